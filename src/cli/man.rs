use std::path::PathBuf;
use std::{fs, io};

use clap::CommandFactory;

use super::Cli;
use super::failure::Failure;

/// Print the manual page
#[derive(clap::Args)]
pub struct Args {
    /// Write a page for every command into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let Some(folder) = self.out else {
            return Ok(clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?);
        };
        fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .map_err(|error| Failure::Error(format!("cannot write {}: {error}", folder.display())))
    }
}
