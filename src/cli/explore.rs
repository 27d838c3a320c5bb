//! `hill test --explore`.

use std::io::{self, Write};

use super::failure::{Failure, GREEN, RED, unless_closed, warn};
use super::load::Disk;
use crate::check::check;
use crate::compile::Compiled;
use crate::explore::{Options, Replay, Report, Violation, explore};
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
    if let Some(Violation { message, replay: Replay::Test { text, seed }, .. }) = &report.violation
        && fails_when_pasted(program, text, *seed, plugins).as_ref() != Some(message)
    {
        warn(
            "this test needs editing before it runs: it may use a name that the main file cannot see",
        );
    }
    Ok(report.violation.is_some())
}

/// How a test fails at the end of the main file, if it does.
fn fails_when_pasted(
    program: &Program,
    test: &str,
    seed: u64,
    plugins: &Registry,
) -> Option<String> {
    let main = &program.sources.files()[0];
    let checked = check(&main.name, &format!("{}\n{test}", main.text), &Disk::new(plugins));
    let in_main = checked.program.tests.iter().filter(|test| test.span.file.0 == 0);
    let pasted = in_main.max_by_key(|test| test.span.start).cloned();
    let test = pasted.filter(|_| !checked.has_errors())?;
    Some(run_test(&Compiled::new(checked.program).into(), &test, seed).err()?.message)
}

fn print_words(program: &Program, report: &Report) -> io::Result<()> {
    let mut out = anstream::stdout();
    let (file, cut_short) = (&program.sources.files()[0].name, report.cut_short);
    let runs = report.runs + report.stories;
    if let Some(Violation { message, replay, .. }) = &report.violation {
        writeln!(out, "{RED}FOUND{RED:#}   {message} ({file}, run {runs})")?;
        return match replay {
            Replay::Test { text, .. } => {
                writeln!(out, "    Paste this into the program to see it fail:\n\n{text}")
            }
            Replay::Story { number, lines } => {
                lines.iter().try_for_each(|line| writeln!(out, "    {line}"))?;
                writeln!(out, "    To see it again: hill test {file} --explore --story {number}")
            }
        };
    }
    writeln!(out, "{GREEN}ok{GREEN:#}      no violation in {runs} runs ({file})")?;
    if program.invariants.is_empty() {
        writeln!(out, "    It has no `invariant`, so only endless activity could be found.")?;
    }
    if cut_short > 0 {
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
        "stories": report.stories,
        "cut_short": report.cut_short,
        "never_active": never_active.collect::<Vec<_>>(),
    });
    if let Some(violation) = &report.violation {
        result["message"] = violation.message.as_str().into();
        result["steps"] = violation.steps.into();
        match &violation.replay {
            Replay::Test { text, seed } => {
                (result["test"], result["seed"]) = (text.as_str().into(), (*seed).into());
            }
            Replay::Story { number, lines } => {
                (result["story"], result["trace"]) = ((*number).into(), lines.clone().into());
            }
        }
    }
    writeln!(io::stdout(), "{result}")
}
