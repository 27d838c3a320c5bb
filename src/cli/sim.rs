use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use indicatif::ProgressBar;

use super::failure::Failure;
use super::load;
use super::scenario::Scenario;
use crate::plugins::Registry;
use crate::sim::Printer;
use crate::trace::TracePrinter;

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
    /// Also plot what happened, as an SVG picture
    #[cfg(feature = "plot")]
    #[arg(long, value_name = "FILE.svg", value_parser = parse_svg_path)]
    #[cfg_attr(feature = "dashboard", arg(conflicts_with = "dashboard"))]
    plot: Option<PathBuf>,
}

impl Args {
    pub fn run(self, plugins: &Registry) -> Result<(), Failure> {
        let compiled = load::compile(&self.file, plugins)?;
        #[cfg(feature = "dashboard")]
        if let Some(show) = self.show.open(&self.file)? {
            return show.simulate(&self.scenario, &compiled, self.json);
        }
        #[cfg(feature = "plot")]
        if let Some(path) = &self.plot {
            return self.run_and_plot(&compiled, path);
        }
        let watcher =
            |trace, progress| self.printer(trace, Stdout { progress, outlives_reader: false });
        Ok(self.scenario.play(&compiled, watcher)?.watcher.out.flush()?)
    }

    /// A simulation that fails is plotted as far as it went.
    #[cfg(feature = "plot")]
    fn run_and_plot(
        &self,
        compiled: &std::sync::Arc<crate::compile::Compiled>,
        path: &std::path::Path,
    ) -> Result<(), Failure> {
        let (mut plot, mut axis) = (crate::pictures::Plot::new(&compiled.program), None);
        let played = self.scenario.play(compiled, |trace, progress| {
            axis = Some(trace.clone());
            (self.printer(trace, Stdout { progress, outlives_reader: true }), &mut plot)
        });
        let played = played.and_then(|mut simulator| Ok(simulator.watcher.0.out.flush()?));
        if let Some(trace) = axis {
            std::fs::write(path, plot.into_svg(&trace)?)
                .map_err(|why| Failure::cannot_write(path, why))?;
        }
        played
    }

    fn printer(&self, trace: TracePrinter, out: Stdout) -> Printer<BufWriter<Stdout>> {
        Printer {
            trace: TracePrinter { json: self.json, ..trace },
            out: BufWriter::with_capacity(1 << 16, out),
        }
    }
}

/// Takes only a name in `.svg`, so that a slip cannot overwrite the program or its input.
#[cfg(feature = "plot")]
fn parse_svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_svg = text.to_ascii_lowercase().ends_with(".svg");
    if is_svg { Ok(text.into()) } else { Err("a plot is SVG, so its name must end in .svg") }
}

/// Standard output, which on a terminal has to print around the progress bar.
struct Stdout {
    progress: ProgressBar,
    /// Whether the simulation goes on when the pipe is closed.
    outlives_reader: bool,
}

impl Stdout {
    fn forgive<T>(&self, result: io::Result<T>, instead: T) -> io::Result<T> {
        match result {
            Err(error) if self.outlives_reader && error.kind() == io::ErrorKind::BrokenPipe => {
                Ok(instead)
            }
            other => other,
        }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout();
        let written = if out.is_terminal() {
            self.progress.suspend(|| out.write(bytes))
        } else {
            out.write(bytes)
        };
        self.forgive(written, bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.forgive(io::stdout().flush(), ())
    }
}
