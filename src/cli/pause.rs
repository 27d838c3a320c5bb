use super::failure::Failure;
use super::live::{self, Running};
use crate::runtime::control::Command;

/// Let only the reflexes and safety instincts of a running program act
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    running: Running,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        live::order(&self.running.find()?, &Command::Pause)
    }
}
