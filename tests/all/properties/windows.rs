//! Windows, against a list of every reading.

use hill::{EffectKind, Engine, Setup, Value};

use crate::support::seeds;

const STATISTICS: [&str; 4] = ["mean", "min", "max", "rate"];
/// No statistic comes to this, so it stands for unknown.
const SAFE: f64 = -1e9;

/// By the words of the language. `readings` are those younger than the window.
fn expected(statistic: &str, latest: Option<f64>, readings: &[(i64, f64)]) -> Option<f64> {
    let (latest, values) = (latest?, readings.iter().map(|reading| reading.1));
    match (statistic, readings) {
        ("rate", [first, .., last]) => Some((last.1 - first.1) * 1e3 / (last.0 - first.0) as f64),
        ("rate", _) => None,
        (_, []) => Some(latest),
        ("mean", _) => Some(values.sum::<f64>() / readings.len() as f64),
        ("min", _) => values.reduce(f64::min),
        _ => values.reduce(f64::max),
    }
}

#[test]
fn each_statistic_is_that_of_the_readings_in_its_window() {
    for seed in seeds(40) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (length, of) = ([50, 1000, 9000][rng.usize(..3)], ["x", "copy"][rng.usize(..2)]);
        let shown = STATISTICS.map(|name| {
            let plain = if name == "rate" { "* 1s" } else { "" };
            format!(
                "output {name}_of: float {{ safe {SAFE} }}
                 instinct show_{name} {{ hold {name}_of = {of}.{name}({length}ms) {plain} }}"
            )
        });
        let program = format!("sense x: float\nlet copy = x * 1.0\n{}", shown.join("\n"));
        let mut engine = Engine::new(hill::compile("w.hill", &program).unwrap(), Setup::default());
        let sense = engine.sense("x").unwrap();
        let panel = engine.panel(&[sense]).unwrap();
        let outputs = STATISTICS.map(|name| engine.output(&format!("{name}_of")).unwrap());
        let (mut readings, mut latest, mut written) = (Vec::new(), None, [SAFE; 4]);
        engine.step();
        for _ in 0..600 {
            let longest = if rng.u8(..50) == 0 { 2 * length } else { 60 };
            let now = engine.now() + 10 * rng.i64(1..=longest / 10);
            engine.advance(now);
            if rng.u8(..5) > 0 {
                latest = (rng.u8(..20) > 0).then(|| f64::from(rng.i8(-20..20)) / 4.0);
                readings.extend(latest.map(|value| (now, value)));
                match latest.unwrap_or(f64::NAN) {
                    reading if rng.bool() => engine.give_panel(&panel, &[reading]),
                    reading => engine.give(sense, reading),
                }
            }
            engine.step();
            for effect in engine.effects() {
                if let EffectKind::Write { output, value: Value::Float(value), .. } = effect.kind {
                    written[outputs.iter().position(|&it| it == output).unwrap()] = value;
                }
            }
            readings.retain(|(at, _)| now - at < length);
            for (name, found) in STATISTICS.into_iter().zip(written) {
                let expected = expected(name, latest, &readings).unwrap_or(SAFE);
                assert!(
                    (found - expected).abs() < 1e-9,
                    "seed {seed}: {of}.{name}({length}ms) is {found} at {now}, not {expected}"
                );
            }
        }
    }
}
