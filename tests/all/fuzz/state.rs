//! Saved state, and the snapshots of a reload or a recording.

use std::sync::LazyLock;

use hill::{Engine, Setup};
use regex::Regex;

use super::{Evidence, exercise, fuzz, mutate, pick};
use crate::properties::program::Sample;
use crate::properties::world::World;

/// What only the store's checksums vouch for: times and counts so large that a sum of them
/// overflows, and whether a run's place in its code goes with the blocks that it is inside.
static HUGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(92233|18446)\d{14,}").unwrap());
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(pc|catch|body)":\d{1,2}\b|"kind":\{?"\w+"#).unwrap());

const BULKY: &str = r#"
event job: int
instinct give { do { let xs = [1]; repeat 8 { xs = xs + xs }; repeat 40 { emit job(1) }; wait 1s; log("{xs.sum}") } }
instinct take { on job as size; do { wait 1s; log("{size + 1}") } }
"#;

#[test]
fn restored_and_resumed() {
    let mut snapshots = Vec::new();
    for sample in (0..12).map(Sample::new) {
        let mut world = World::new(&sample, sample.compiled());
        while (0..25).all(|_| world.go_on()) {
            let engine = &world.engine;
            snapshots.push((engine.compiled().clone(), [engine.save(), engine.snapshot()]));
        }
    }
    // A long queue and a large local are saved in parts of their own.
    let mut bulky = Engine::new(hill::compile("main.hill", BULKY).unwrap(), Setup::default());
    bulky.step();
    snapshots.extend(vec![(bulky.compiled().clone(), [bulky.save(), bulky.snapshot()]); 5]);
    fuzz(600, |rng| {
        let ((compiled, both), is_snapshot) = (pick(rng, &snapshots), rng.u8(..3) == 0);
        let mut saved = both[usize::from(is_snapshot)].clone();
        // The long parts have the most to go wrong.
        let parts = saved.parts.iter().flat_map(|(name, part)| vec![name; 1 + part.len() / 50]);
        let name = rng.choice(Vec::from_iter(parts)).unwrap().clone();
        let whole = saved.parts.remove(&name).unwrap();
        let part = mutate::json(rng, &whole);
        let [before, after] =
            [&whole, &part].map(|it| Vec::from_iter(PLACE.find_iter(it).map(|it| it.as_str())));
        if after.len() >= before.len() && after != before {
            return false;
        }
        let part = HUGE.replace_all(&part, "9007199254740993").into_owned();
        let evidence = format!("{name}: {part}");
        let _evidence = Evidence(evidence.as_bytes());
        match rng.u8(..20) {
            0 => None,
            1 => saved.parts.insert(mutate::text(rng, &name, ""), part),
            _ => saved.parts.insert(name, part),
        };
        let setup = Setup { wall: saved.wall().unwrap_or(0), ..Setup::default() };
        let engine = match is_snapshot {
            true => Engine::resume(compiled.clone(), setup, &saved),
            false => Engine::restore(compiled.clone(), setup, &saved, 500),
        };
        let Ok(mut engine) = engine else { return false };
        exercise(&mut engine);
        engine.stop();
        exercise(&mut engine);
        true
    });
}
