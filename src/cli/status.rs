use super::failure::Failure;
use super::live::{self, Running};
use crate::runtime::control::Command;

/// Show the senses, outputs, runs and timers of a running program
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    running: Running,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        live::print(&live::ask(&self.running.find()?, &Command::Status)?, self.json)
    }
}
