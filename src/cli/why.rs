use std::io::{self, Write};
use std::path::Path;

use super::failure::{Failure, say};
use super::live::{self, State};
use super::load;
use super::scenario::Scenario;
use crate::plugins::Registry;
use crate::runtime::control::Command;

/// Explain a rule, output, sense or let: in a running program, or at a moment of a simulation
#[derive(clap::Args)]
#[command(
    override_usage = "hill why [FILE] NAME\n       hill why FILE NAME --input FILE --at TIME"
)]
#[command(group = clap::ArgGroup::new("simulation")
    .args(["at", "input", "length", "from"]).multiple(true).conflicts_with("state"))]
pub struct Args {
    /// The program, unless it is the only one running; and the name to explain
    #[arg(required = true, value_name = "WORDS")]
    words: Vec<String>,
    #[command(flatten)]
    state: State,
    /// Simulate up to this moment: 90s from the start, or 2025-03-08T12:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "length")]
    at: Option<String>,
    #[command(flatten)]
    scenario: Scenario,
}

impl Args {
    pub fn run(mut self, plugins: &Registry) -> Result<(), Failure> {
        self.scenario.until = self.at.take();
        let Scenario { input, length, from, until, .. } = &self.scenario;
        let is_simulated = input.is_some() || length.is_some() || from.is_some() || until.is_some();
        let text = match (&self.words[..], is_simulated) {
            ([file, name], true) => self.simulate(Path::new(file), name, plugins)?,
            (_, true) => return Err(live::usage("why FILE NAME --input FILE --at TIME")),
            ([file, name], false) => self.ask(Some(Path::new(file)), name)?,
            ([name], false) => self.ask(None, name)?,
            _ => return Err(live::usage("why [FILE] NAME")),
        };
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }

    fn ask(&self, file: Option<&Path>, name: &str) -> Result<String, Failure> {
        Ok(live::ask(&self.state.find(file)?, &Command::Why { name: name.into() })?.text)
    }

    fn simulate(&self, file: &Path, name: &str, plugins: &Registry) -> Result<String, Failure> {
        let simulator = self.scenario.play(&load::compile(file, plugins)?, |_, _| ())?;
        if simulator.is_down() {
            say("The program is down at that moment. This is how it was when it crashed.");
        }
        simulator.engine().why(name).map_err(Failure::Error)
    }
}
