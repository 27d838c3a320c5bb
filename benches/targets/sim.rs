//! `hill sim` over a million input lines, beside only parsing them into `serde_json::Value`.

use std::fmt::Write;
use std::hint::black_box;

use criterion::{SamplingMode, Throughput};

use crate::tools::{criterion, finish, folder, hill, seconds};
use crate::verdict::at_most;

const LINES: u64 = 1_000_000;
const PROGRAM: &str = "
sense temp: degC { stale 30min }
sense humidity: % { stale 30min }
sense door: bool
output heater: bool { safe false; min_off 2min }
output vent: bool { safe false }
instinct keep_warm { when (temp < 8degC until temp > 12degC) and not door; hold heater = true }
instinct air { when humidity > 80% for 5min; hold vent = true }
reflex overheat { when temp > 45degC; hold heater = false }
";

/// Two random walks and a door, read every ten seconds.
fn input() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut tenths, mut humidity, mut text) = (100, 60, String::new());
    for line in 0..LINES {
        tenths = (tenths + random.i32(-5..=5)).clamp(0, 500);
        humidity = (humidity + random.i32(-1..=1)).clamp(0, 100);
        let (t, temp, door) = (line * 10, f64::from(tenths) / 10.0, line % 500 < 5);
        writeln!(text, r#"{{"t":{t},"temp":{temp},"humidity":{humidity},"door":{door}}}"#).unwrap();
    }
    text
}

pub fn run() {
    let (folder, input, mut criterion) = (folder(), input(), criterion());
    std::fs::write(folder.path().join("main.hill"), PROGRAM).unwrap();
    std::fs::write(folder.path().join("input.jsonl"), &input).unwrap();
    let mut sim = hill(folder.path(), &["sim", "main.hill", "--input", "input.jsonl", "--json"]);
    let mut group = criterion.benchmark_group("sim");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(LINES));
    group.bench_function("hill", |bencher| bencher.iter(|| finish(&mut sim)));
    group.bench_function("serde_json", |bencher| {
        let parse =
            |line| drop(black_box(serde_json::from_str::<serde_json::Value>(line).unwrap()));
        bencher.iter(|| input.lines().for_each(parse));
    });
    group.finish();
    at_most("sim: hill / serde_json", seconds("sim/hill") / seconds("sim/serde_json"), 1.5);
}
