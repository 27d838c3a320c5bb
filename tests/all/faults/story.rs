//! Random stories of a virtual hour for the programs of `program.rs`.

use fastrand::Rng;
use hill::sim::DEFAULT_START;
use hill::sim::world::{FaultKind, Site, Step, Story, random_fault};
use hill::{Millis, Value};

const LENGTH: Millis = 3_600_000;

#[derive(Clone, Copy)]
enum Trouble {
    Fault(FaultKind),
    Silence,
    BadReading,
    Edit,
    Twin,
    Override,
}

pub fn story(site: &Site, rng: &mut Rng) -> Story {
    let mut troubles = Vec::from(FaultKind::ALL.map(Trouble::Fault));
    troubles.extend([Trouble::Silence, Trouble::BadReading, Trouble::Twin, Trouble::Override]);
    rng.shuffle(&mut troubles);
    troubles.truncate(rng.usize(1..=5));
    troubles.extend([Trouble::Edit; 2].into_iter().filter(|_| site.versions() > 1));

    let sensors = site.sensors().iter().map(|it| &it.name);
    let sensors = Vec::from_iter(sensors.filter(|name| !readings(name).is_empty()));
    let report = |sensor: &hill::Text, rng: &mut Rng| {
        Some(Step::Report { sensor: sensor.clone(), value: rng.choice(readings(sensor))? })
    };
    let mut steps = Vec::new();
    for sensor in &sensors {
        steps.extend(report(sensor, rng).map(|step| (rng.i64(0..2000), step)));
    }
    // Things come in bursts, as most faults show only if they meet a switch.
    for _ in 0..rng.usize(5..=30) {
        let mut at = rng.i64(0..LENGTH);
        for _ in 0..rng.usize(1..=5) {
            let (sensor, length) = (rng.choice(&sensors).copied(), duration(rng));
            let step = match troubles[rng.usize(..troubles.len())] {
                _ if rng.bool() => sensor.and_then(|sensor| report(sensor, rng)),
                Trouble::Fault(kind) => random_fault(kind, length, site, rng),
                Trouble::Silence => sensor.map(|it| Step::Silence { sensor: it.clone() }),
                Trouble::BadReading => {
                    sensor.map(|it| Step::Report { sensor: it.clone(), value: Value::Unknown })
                }
                Trouble::Edit => Some(Step::Edit {
                    version: rng.usize(..site.versions()),
                    reloads: rng.u8(..4) > 0,
                }),
                Trouble::Twin => Some(Step::Twin { machine: 1, length }),
                Trouble::Override => rng.choice(site.actuators()).map(|it| {
                    let on = if it.safe == false.into() { true.into() } else { 90.0.into() };
                    let value = if rng.u8(..4) > 0 { on } else { it.safe.clone() };
                    Step::Override { actuator: it.name.clone(), value, length }
                }),
            };
            steps.extend(step.map(|step| (at, step)));
            at += [1, 8, 20, 600, 3000, 12_000, 60_000][rng.usize(..7)];
        }
    }
    steps.sort_by_key(|(at, _)| *at);
    Story {
        from: DEFAULT_START,
        seed: rng.u64(..),
        retains: rng.bool(),
        has_time_server: rng.bool(),
        steps,
        length: LENGTH,
        max_steps: 100_000,
    }
}

fn duration(rng: &mut Rng) -> Millis {
    let most = [100, 2000, 15_000, 90_000, 90_000, 600_000][rng.usize(..6)];
    rng.i64(most / 4..=most)
}

/// What a sensor may say. One that reads back an actuator says nothing by itself.
fn readings(sensor: &str) -> Vec<Value> {
    match sensor.trim_end_matches('\'') {
        "temp" => [10.0, 25.0, 25.0, 35.0, 50.0].map(Value::from).into(),
        "zone" => [0, 1, 2, 3].map(Value::Int).into(),
        "demand" => [0.0, 10.0, 40.0, 60.0, 100.0].map(Value::from).into(),
        "leak" => [false, false, true].map(Value::from).into(),
        "high" | "dark" | "crowded" => [true, true, false].map(Value::from).into(),
        "go" | "ring" | "refill" | "batch" => vec![true.into()],
        _ => Vec::new(),
    }
}
