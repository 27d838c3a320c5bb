use super::failure::Failure;
use super::live::{self, State};
use crate::payload::parse_duration;
use crate::program::Millis;
use crate::runtime::control::Command;

/// Override an output of a running program, or set a state
#[derive(clap::Args)]
#[command(
    override_usage = "hill set [OPTIONS] [FILE] NAME VALUE\n       hill set [FILE] NAME --clear"
)]
pub struct Args {
    /// The program, unless it is the only one running; the output or state; and its value, such
    /// as true, 21.5degC or eco. Put `--` before a value such as -5degC
    #[arg(required = true, value_name = "WORDS", allow_negative_numbers = true)]
    words: Vec<String>,
    /// How long an override lasts [default: 1h]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    length: Option<Millis>,
    /// End an override, or give a state its first value again
    #[arg(long, conflicts_with = "length")]
    clear: bool,
    #[command(flatten)]
    state: State,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let (file, name, value) = match (live::split_file(&self.words), self.clear) {
            ((file, [name]), true) => (file, name.clone(), None),
            ((file, [name, value]), false) => (file, name.clone(), Some(value.clone())),
            (_, true) => return Err(live::usage("set [FILE] NAME --clear")),
            (_, false) => return Err(live::usage("set [FILE] NAME VALUE")),
        };
        live::order(&self.state.find(file)?, &Command::Set { name, value, duration: self.length })
    }
}
