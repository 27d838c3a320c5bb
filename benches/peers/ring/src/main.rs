//! Times the `ring` workload in hill, hand-written Rust, LuaJIT and Arachnite, side by side.
//!
//! An argument picks the workloads whose title contains it.
//! With the path of a Python that has Arachnite in `PEERS_PYTHON`, that is timed too.

mod by_hand;
mod embedded;
mod lua;
#[expect(dead_code, reason = "this benchmark has no lower bound")]
#[path = "../../../targets/verdict.rs"]
mod verdict;
mod workload;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::Write;
use std::process::{Command, Stdio};

use by_hand::ByHand;
use embedded::Hill;
use lua::{LuaJit, VARIANTS};
use workload::{Condition, Steps, Workload};

/// Each figure is the best of this many runs, taken in turns.
const RUNS: usize = 7;
const READINGS: usize = 1_000_000;

fn main() -> Result<(), Box<dyn Error>> {
    use Condition::{Arithmetic, Thresholds, Timer, Window};
    let filter = std::env::args().nth(1).unwrap_or_default();
    println!("| Workload | hill | By hand | LuaJIT |");
    println!("|---|---|---|---|");
    let mut sparse = BTreeMap::new();
    for (condition, rules, is_dense) in [
        (Thresholds, 50, true),
        (Thresholds, 1000, true),
        (Thresholds, 100, false),
        (Thresholds, 1000, false),
        (Thresholds, 10_000, false),
        (Arithmetic, 1000, true),
        (Timer, 1000, true),
        (Window, 1000, true),
    ] {
        if title(condition, rules, is_dense).contains(&filter) {
            let time = compare(condition, rules, is_dense)?;
            sparse.extend((!is_dense).then_some((rules, time)));
        }
    }
    // The rest has no target: a live program gets one reading a step, which `mixed` measures.
    if let (Some(few), Some(many)) = (sparse.get(&100), sparse.get(&10_000)) {
        verdict::at_most("ring, sparse: 10,000 rules / 100", many / few, 2.0);
    }
    if let Some(python) = std::env::var_os("PEERS_PYTHON") {
        for (rules, steps) in [(50, 400), (1000, 20)] {
            compare_with_arachnite(
                Command::new(&python),
                &Workload::new(Thresholds, rules, true, steps),
            )?;
        }
    }
    Ok(())
}

fn title(condition: Condition, rules: usize, is_dense: bool) -> String {
    format!("{condition:?}, {}, {rules}", if is_dense { "dense" } else { "sparse" })
}

/// Prints a row, and gives hill's nanoseconds for a step.
fn compare(condition: Condition, rules: usize, is_dense: bool) -> Result<f64, Box<dyn Error>> {
    // The peers look at every rule in every step, so they get only the first of the sparse steps.
    let shared =
        Workload::new(condition, rules, is_dense, READINGS / rules * if is_dense { 1 } else { 5 });
    let long = (!is_dense).then(|| Workload::new(condition, rules, false, READINGS));
    let compiled = hill::compile("ring.hill", &shared.program())?;
    let (_, switched) = shared.time(Hill::new(compiled.clone()));
    let agreed = |(time, count): (f64, u64)| {
        assert_eq!(count, switched, "the peers disagree on {condition:?}");
        time
    };
    let (mut hill, mut by_hand, mut lua) = (f64::INFINITY, f64::INFINITY, f64::INFINITY);
    for run in 0..RUNS {
        hill = hill.min(long.as_ref().unwrap_or(&shared).time(Hill::new(compiled.clone())).0);
        if condition == Condition::Thresholds {
            by_hand = by_hand.min(agreed(shared.time(ByHand::new(rules))));
        }
        for variant in VARIANTS.into_iter().filter(|_| run % 3 == 0) {
            lua = lua.min(agreed(shared.time(LuaJit::new(&shared, variant)?)));
        }
    }
    let times = [hill, by_hand, lua].map(format_time).join(" | ");
    println!("| {} | {times} |", title(condition, rules, is_dense));
    Ok(hill)
}

fn compare_with_arachnite(mut python: Command, workload: &Workload) -> Result<(), Box<dyn Error>> {
    let Steps::Dense(readings) = &workload.steps else { return Ok(()) };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../arachnite_ring.py");
    let mut child = python.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let steps: Vec<_> =
        [&workload.first[..]].into_iter().chain(readings.chunks(workload.rules)).collect();
    write!(child.stdin.take().ok_or("no pipe to Python")?, "{steps:?}")?;
    let answer = String::from_utf8(child.wait_with_output()?.stdout)?;
    let (time, count) = answer.trim().split_once(' ').ok_or("Arachnite gave no figures")?;

    let (hill, switched) =
        workload.time(Hill::new(hill::compile("ring.hill", &workload.program())?));
    assert_eq!(count.parse::<u64>()?, switched, "Arachnite disagrees");
    let time: f64 = time.parse()?;
    println!(
        "Arachnite, dense, {}: {}, or {:.0} times hill's",
        workload.rules,
        format_time(time),
        time / hill
    );
    Ok(())
}

fn format_time(nanoseconds: f64) -> String {
    match nanoseconds {
        f64::INFINITY => String::new(),
        ..1000.0 => format!("{nanoseconds:.0} ns"),
        _ => format!("{:.1} µs", nanoseconds / 1000.0),
    }
}
