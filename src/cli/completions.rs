use std::io::{self, Write};

use clap::CommandFactory;

use super::Cli;
use super::failure::Failure;

/// Print the script that makes a shell complete hill's commands
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        // `generate` panics if it cannot write, so it gets a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "hill", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
