//! Tries to break a program's invariants with tests that nobody wrote.
//!
//! Each try is a real test, run as `hill test` runs one, so what is printed fails in the same way.

mod generate;
mod scenario;
mod shrink;
mod space;
mod thresholds;
mod trial;

use crate::program::{Program, RuleId};
use crate::value::Text;
use space::SearchSpace;
use trial::{Coverage, Ending};

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub seed: u64,
    pub runs: u32,
}

/// What a search found.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    /// How many runs were made. The search ends at the first violation.
    pub runs: u32,
    /// How many of them took too many steps, and were ended early.
    pub cut_short: u32,
    /// The rules that were never active, and never started a run.
    pub never_active: Vec<RuleId>,
    pub violation: Option<Violation>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Violation {
    /// The failure, as `hill test` words it.
    pub message: String,
    /// A `test` block to paste at the end of the program.
    pub test: String,
    /// The `--seed` that the test needs. It is 0 unless chance plays a part.
    pub seed: u64,
    pub steps: usize,
}

/// Searches for a test that fails. The same program and options always give the same report.
pub fn explore(program: &Program, options: Options) -> Report {
    let space = SearchSpace::new(program);
    let mut random = fastrand::Rng::with_seed(options.seed);
    let mut coverage = Coverage::new(program);
    let (mut runs, mut cut_short, mut violation) = (0, 0, None);
    while runs < options.runs && violation.is_none() {
        runs += 1;
        let scenario = generate::scenario(&space, &mut random);
        match trial::run(program, &scenario, &mut coverage) {
            Ending::Held => {}
            Ending::CutShort => cut_short += 1,
            Ending::Failed(message) => {
                let ending = Ending::Failed(message.clone());
                let scenario = shrink::shrink(scenario, &space, |it| {
                    trial::run(program, it, &mut ()) == ending
                });
                let test = scenario.to_text(program, &title(program, &message));
                violation = Some(Violation {
                    message,
                    test,
                    seed: scenario.seed,
                    steps: scenario.steps.len(),
                });
            }
        }
    }
    Report { runs, cut_short, never_active: coverage.into_unseen(), violation }
}

/// A title that none of the program's tests has.
fn title(program: &Program, message: &str) -> Text {
    let mut names = program.invariants.iter().map(|invariant| &invariant.item.name);
    let base = match names.find(|name| message.contains(&format!("invariant `{name}`"))) {
        Some(name) => format!("{name} holds"),
        None => "the program comes to rest".into(),
    };
    let mut titles = [base.clone()].into_iter().chain((2..).map(|n| format!("{base}, {n}")));
    let is_free = |title: &String| program.tests.iter().all(|test| test.title != *title);
    titles.find(is_free).unwrap_or_default().into()
}
