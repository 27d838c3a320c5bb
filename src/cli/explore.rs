//! `hill test --explore`.

use std::io::{self, Write};

use super::failure::{Failure, GREEN, RED, unless_closed, warn};
use super::load::Disk;
use crate::check::check;
use crate::compile::Compiled;
use crate::explore::{Options, Report, Violation, explore};
use crate::plugins::Registry;
use crate::program::Program;
use crate::sim::run_test;

/// Explores a program and prints what came of it. True if it found a violation.
pub fn run(
    program: &Program,
    options: Options,
    json: bool,
    plugins: &Registry,
) -> Result<bool, Failure> {
    let report = explore(program, options);
    let print = if json { print_json } else { print_words };
    unless_closed(print(program, &report))?;
    if report.violation.as_ref().is_some_and(|found| !fails_when_pasted(program, found, plugins)) {
        warn(
            "this test needs editing before it runs: it may use a name that the main file cannot see",
        );
    }
    Ok(report.violation.is_some())
}

fn fails_when_pasted(program: &Program, violation: &Violation, plugins: &Registry) -> bool {
    let main = &program.sources.files()[0];
    let checked =
        check(&main.name, &format!("{}\n{}", main.text, violation.test), &Disk::new(plugins));
    let in_main = checked.program.tests.iter().filter(|test| test.span.file.0 == 0);
    let pasted = in_main.max_by_key(|test| test.span.start).cloned();
    pasted.filter(|_| !checked.has_errors()).is_some_and(|test| {
        let outcome = run_test(&Compiled::new(checked.program).into(), &test, violation.seed);
        outcome.is_err_and(|failure| failure.message == violation.message)
    })
}

fn print_words(program: &Program, report: &Report) -> io::Result<()> {
    let mut out = anstream::stdout();
    let (file, Report { runs, cut_short, .. }) = (&program.sources.files()[0].name, report);
    if let Some(Violation { message, test, .. }) = &report.violation {
        writeln!(out, "{RED}FOUND{RED:#}   {message} ({file}, run {runs})")?;
        return writeln!(out, "    Paste this into the program to see it fail:\n\n{test}");
    }
    writeln!(out, "{GREEN}ok{GREEN:#}      no violation in {runs} runs ({file})")?;
    if program.invariants.is_empty() {
        writeln!(out, "    It has no `invariant`, so only endless activity could be found.")?;
    }
    if *cut_short > 0 {
        writeln!(out, "    {cut_short} of the runs took too many steps, and were ended early.")?;
    }
    report.never_active.iter().map(|&id| &program.rules[id].item).try_for_each(|rule| {
        writeln!(out, "    `{}` was never active ({})", rule.name, program.sources.place(rule.span))
    })
}

fn print_json(program: &Program, report: &Report) -> io::Result<()> {
    let never_active = report.never_active.iter().map(|&id| &program.rules[id].item.name);
    let mut result = serde_json::json!({
        "file": program.sources.files()[0].name,
        "ok": report.violation.is_none(),
        "runs": report.runs,
        "cut_short": report.cut_short,
        "never_active": never_active.collect::<Vec<_>>(),
    });
    if let Some(violation) = &report.violation {
        result["message"] = violation.message.as_str().into();
        result["test"] = violation.test.as_str().into();
        result["steps"] = violation.steps.into();
        result["seed"] = violation.seed.into();
    }
    writeln!(io::stdout(), "{result}")
}
