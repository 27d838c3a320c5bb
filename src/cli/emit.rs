use super::failure::Failure;
use super::live::{self, State};
use crate::runtime::control::Command;

/// Raise an event in a running program
#[derive(clap::Args)]
#[command(override_usage = "hill emit [OPTIONS] [FILE] NAME [VALUE]")]
pub struct Args {
    /// The program, unless it is the only one running; the event; and its value, if it has one
    #[arg(required = true, value_name = "WORDS", allow_negative_numbers = true)]
    words: Vec<String>,
    #[command(flatten)]
    state: State,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let (file, name, value) = match live::split_file(&self.words) {
            (file, [name]) => (file, name.clone(), None),
            (file, [name, value]) => (file, name.clone(), Some(value.clone())),
            _ => return Err(live::usage("emit [FILE] NAME [VALUE]")),
        };
        let command = Command::Emit { name, value };
        live::order(&self.state.find(file)?, &command)
    }
}
