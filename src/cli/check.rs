use std::io::{self, Write};
use std::path::PathBuf;

use super::failure::{Failure, say, unless_closed};
use super::{load, report};
use crate::diagnostic::Diagnostic;
use crate::plugins::Registry;

/// Find the mistakes in programs without running them
#[derive(clap::Args)]
pub struct Args {
    /// Programs, or folders to look for .hill files in
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print each finding as a line of JSON
    #[arg(long)]
    json: bool,
    /// Also print how long each reflex can be kept waiting, and the rules on each device
    #[arg(long)]
    report: bool,
}

impl Args {
    pub fn run(self, plugins: &Registry) -> Result<(), Failure> {
        let (files, mut is_fine) = (load::find_programs(&self.paths)?, true);
        if files.is_empty() {
            return Err(Failure::error("found no .hill files"));
        }
        for file in &files {
            let checked = load::check(file, None, plugins)?;
            is_fine &= !checked.has_errors();
            if self.json {
                let json = |it: &Diagnostic| it.to_json(&checked.program.sources);
                let mut lines = checked.diagnostics.iter().map(json);
                unless_closed(lines.try_for_each(|line| writeln!(io::stdout(), "{line}")))?;
            } else if load::report(&checked).is_ok() {
                say(format_args!("{}: no errors", file.display()));
            }
            if self.report && !checked.has_errors() {
                unless_closed(report::print(&checked.program, self.json))?;
            }
        }
        if is_fine { Ok(()) } else { Err(Failure::Reported) }
    }
}
