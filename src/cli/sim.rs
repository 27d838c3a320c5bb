use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use indicatif::ProgressBar;

use super::failure::Failure;
use super::load;
use super::scenario::Scenario;
use crate::plugins::Registry;
use crate::sim::Printer;
use crate::trace::Trace;

/// Run a program on a virtual clock, with recorded or made-up inputs, and print its trace
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("extent").args(["input", "length"]).required(true).multiple(true))]
pub struct Args {
    /// The program
    file: PathBuf,
    #[command(flatten)]
    scenario: Scenario,
    /// Print the trace as JSON Lines
    #[arg(long)]
    json: bool,
    #[cfg(feature = "dashboard")]
    #[command(flatten)]
    show: super::dashboard::Show,
}

impl Args {
    pub fn run(self, plugins: &Registry) -> Result<(), Failure> {
        let compiled = load::compile(&self.file, plugins)?;
        #[cfg(feature = "dashboard")]
        if let Some(show) = self.show.open(&self.file)? {
            return show.simulate(&self.scenario, &compiled, self.json);
        }
        let mut simulator = self.scenario.play(&compiled, |trace, progress| Printer {
            trace: Trace { json: self.json, ..trace },
            out: BufWriter::with_capacity(1 << 16, Stdout(progress)),
        })?;
        Ok(simulator.watcher.out.flush()?)
    }
}

/// Standard output, which on a terminal has to print around the progress bar.
struct Stdout(ProgressBar);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout();
        if out.is_terminal() { self.0.suspend(|| out.write(bytes)) } else { out.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
