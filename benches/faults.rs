//! Runs many seeds of the fault simulator on every core, and times them.
//!
//!     cargo bench --no-default-features --bench faults -- 0..100000
//!
//! It lists the seeds that fail, and shrinks and shows the first of each kind.

#[path = "../tests/all/faults/seed.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod seed;
#[path = "targets/verdict.rs"]
#[allow(dead_code, reason = "the other benchmarks use more of it")]
mod verdict;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::thread;
use std::time::Instant;

use seed::Case;

fn main() -> ExitCode {
    let range = std::env::args().skip(1).find(|it| it != "--bench").unwrap_or("0..1000".into());
    let number = |text: &str| text.parse::<u64>().expect("give a SEED, or FIRST..END");
    let seeds = match range.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&range)..number(&range) + 1,
    };
    let (began, cores) = (Instant::now(), thread::available_parallelism().map_or(1, usize::from));
    let mut failures = thread::scope(|scope| {
        let shares = (0..cores).map(|core| seeds.clone().skip(core).step_by(cores));
        let run = |seed| Some((seed, Case::new(seed).run().err()?));
        let threads =
            shares.map(|share| scope.spawn(move || Vec::from_iter(share.filter_map(run))));
        Vec::from_iter(Vec::from_iter(threads).into_iter().flat_map(|it| it.join().unwrap()))
    });
    let (count, seconds) = (seeds.count(), began.elapsed().as_secs_f64());

    failures.sort_by_key(|(seed, _)| *seed);
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for (seed, violation) in &failures {
        let seeds = kinds.entry(violation.promise).or_default();
        if seeds.is_empty() {
            println!("{}", seed::report(*seed, violation));
        }
        seeds.push(*seed);
    }
    for (promise, seeds) in kinds {
        println!("{promise}: {} seeds, from {:?}", seeds.len(), &seeds[..seeds.len().min(10)]);
    }
    println!("{} of {count} seeds failed, in {seconds:.1} s on {cores} cores", failures.len());
    verdict::at_least(
        "faults: stories of an hour in a minute",
        count as f64 * 60.0 / seconds,
        1000.0,
    );
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
