//! `hill sim` over a million input lines, beside only parsing them into `serde_json::Value`.

use std::fmt::Write;
use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use hill::check::{NoFiles, check};
use hill::compile::Compiled;
use hill::sim::input::{Inputs, Options};
use hill::sim::{self, Printer, Simulator};
use hill::trace::Trace;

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

fn simulate(compiled: &Arc<Compiled>, input: &str) -> Vec<u8> {
    let setup = sim::setup(&compiled.program, sim::DEFAULT_START, 0);
    let printer = Printer { trace: Trace { json: true, ..Trace::default() }, out: Vec::new() };
    let mut inputs =
        Inputs::open(input.as_bytes(), &compiled.program, &Options::default()).unwrap();
    let mut simulator = Simulator::new(compiled.clone(), setup, printer);
    simulator.play(&mut inputs, None).unwrap();
    simulator.watcher.out
}

fn million_lines(criterion: &mut Criterion) {
    let checked = check("bench.hill", PROGRAM, &NoFiles);
    assert!(!checked.has_errors(), "{:?}", checked.diagnostics);
    let (compiled, input) = (Arc::new(Compiled::new(checked.program)), input());
    let mut group = criterion.benchmark_group("sim");
    group.sample_size(10).throughput(Throughput::Elements(LINES));
    group.bench_function("hill", |bencher| bencher.iter(|| simulate(&compiled, &input)));
    group.bench_function("serde_json", |bencher| {
        let parse =
            |line| drop(black_box(serde_json::from_str::<serde_json::Value>(line).unwrap()));
        bencher.iter(|| input.lines().for_each(parse));
    });
    group.finish();
}

criterion_group!(benches, million_lines);
criterion_main!(benches);
