use super::failure::Failure;
use super::live::{self, Running};
use crate::runtime::control::Command;

/// End a pause
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    running: Running,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        live::order(&self.running.find()?, &Command::Resume)
    }
}
