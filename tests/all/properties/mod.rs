//! What must hold of every program, tried on random ones. `HILL_SEEDS=100..900` tries others.

mod actions;
mod expressions;
mod judge;
mod program;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use hill::compile::Compiled;
use hill::engine::Saved;
use hill::program::Output;

use self::program::Sample;
use self::world::World;

/// How long a world goes on after a crash before it is wound up.
const AFTERMATH: i64 = 4000;

fn for_samples(count: u64, mut property: impl FnMut(&Sample)) {
    let asked = std::env::var("HILL_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("HILL_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let fails = |&seed: &u64| {
        let sample = Sample::new(seed);
        let verdict = catch_unwind(AssertUnwindSafe(|| property(&sample)));
        verdict
            .inspect_err(|_| eprintln!("seed {seed}:\n{}", sample.declarations.join("\n")))
            .is_err()
    };
    let failed: Vec<_> = asked.unwrap_or(0..count).filter(fails).take(5).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

/// The trace of a whole life, in which `meddle` is called after each move.
fn life(
    sample: &Sample,
    compiled: Arc<Compiled>,
    mut meddle: impl FnMut(&mut World),
) -> Vec<String> {
    let mut world = World::new(sample, compiled);
    while world.go_on() {
        meddle(&mut world);
    }
    world.wind_up()
}

#[track_caller]
fn assert_same(expected: &[String], found: &[String]) {
    let same = expected.iter().zip(found).take_while(|(a, b)| a == b).count();
    let near = |trace: &[String]| trace[same..trace.len().min(same + 8)].concat();
    assert!(
        expected == found,
        "after\n{}expected\n{}but found\n{}",
        expected[same.saturating_sub(40)..same].concat(),
        near(expected),
        near(found)
    );
}

/// Each world's judge watches the limits, the calls and the undos.
#[test]
fn a_crash_at_any_step_breaks_no_promise() {
    for_samples(8, |sample| {
        life(sample, sample.compiled(), |world| {
            let [from_disk, from_save] = [world.disk(), world.engine.save()].map(|saved| {
                let mut crashed = world.crashed(&saved);
                crashed.end_after(AFTERMATH);
                while crashed.go_on() {}
                crashed.wind_up()
            });
            assert_same(&from_save, &from_disk);
        });
    });
}

#[test]
fn crash_after_crash_breaks_no_promise() {
    let mut seen = String::new();
    for_samples(60, |sample| {
        let mut rng = fastrand::Rng::with_seed(sample.seed);
        let trace = life(sample, sample.compiled(), |world| {
            if rng.u8(..6) == 0 {
                let disk = world.disk();
                *world = world.crashed(&disk);
            }
        });
        seen.extend(trace);
    });
    let hard = ["outcome unknown", "log undo", "interrupted", "will try", "`atomic` block took"];
    for words in hard.into_iter().chain([": max_on", ": quota", ": min_off", ": only_if"]) {
        assert!(seen.matches(words).count() > 5, "the samples seldom come to `{words}`");
    }
}

#[test]
fn the_judge_notices_each_limit_that_is_taken_away() {
    type Removal = fn(&mut Output);
    let removals: [(&str, Removal); 5] = [
        ("max_on", |output| output.max_on = None),
        ("quota", |output| output.quota = None),
        ("min_off", |output| output.min_off = None),
        ("min_on", |output| output.min_on = None),
        ("only_if", |output| output.only_if = None),
    ];
    for (limit, remove) in removals {
        let is_noticed = (0..500).map(Sample::new).any(|sample| {
            let mut program = sample.program.clone();
            program.outputs.iter_mut().for_each(remove);
            let lawless = Arc::new(Compiled::new(program));
            let verdict = catch_unwind(AssertUnwindSafe(|| life(&sample, lawless, |_| {})));
            verdict.is_err_and(|why| {
                why.downcast_ref().is_some_and(|why: &String| why.contains(limit))
            })
        });
        assert!(is_noticed, "{limit}");
    }
}

#[test]
fn resuming_from_a_snapshot_changes_nothing() {
    for_samples(25, |sample| {
        let compiled = sample.compiled();
        let resumed = life(sample, compiled.clone(), World::resume);
        assert_same(&life(sample, compiled, |_| {}), &resumed);
    });
}

#[test]
fn the_order_of_declarations_changes_nothing() {
    for_samples(100, |sample| {
        let mut shuffled = sample.declarations.clone();
        fastrand::Rng::with_seed(sample.seed).shuffle(&mut shuffled);
        let shuffled = Arc::new(Compiled::new(program::check(&shuffled).unwrap()));
        assert_same(&life(sample, sample.compiled(), |_| {}), &life(sample, shuffled, |_| {}));
    });
}

#[test]
fn shortcuts_change_nothing() {
    for_samples(60, |sample| {
        let plodding = Arc::new(Compiled::without_shortcuts(sample.program.clone()));
        assert_same(&life(sample, plodding, |_| {}), &life(sample, sample.compiled(), |_| {}));
    });
}

/// However seldom the changes are taken, they leave the parts that a whole save has.
#[test]
fn changes_in_batches_add_up_to_a_save() {
    for_samples(60, |sample| {
        let mut rng = fastrand::Rng::with_seed(sample.seed);
        life(sample, sample.compiled(), |world| {
            if rng.u8(..16) == 0 {
                let names = |saved: Saved| Vec::from_iter(saved.parts.into_keys());
                assert_eq!(names(world.disk()), names(world.engine.save()));
            }
        });
    });
}

/// Samples share their names, so each is a wild edit of any other.
#[test]
fn any_edit_and_any_question_can_be_taken() {
    for_samples(15, |sample| {
        let programs = [sample.compiled(), Sample::new(sample.seed + 1).compiled()];
        let mut rng = fastrand::Rng::with_seed(sample.seed);
        life(sample, sample.compiled(), |world| match rng.u8(..16) {
            0 => world.reload(&programs[rng.usize(..2)]),
            1 => world.restart_as(&programs[rng.usize(..2)]),
            2 => world.ask_everything(),
            _ => {}
        });
    });
}
