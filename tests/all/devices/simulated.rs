//! Devices on one virtual clock. What goes wrong between them is in `tests/cases/apart`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fs, io};

use hill::check::analysis::{Understood, analyse};
use hill::check::{NoFiles, check};
use hill::compile::Compiled;
use hill::compile::split::{SimulatedParts, split};
use hill::engine::{Effect, EffectKind, Engine};
use hill::program::{DeviceId, Millis, Placed, Program};
use hill::sim::input::{Inputs, Options};
use hill::sim::{self, Simulator, Watcher};
use hill::value::Value;

use crate::cases::Case;
use crate::support::{Project, files};

const TWO_DEVICES: &str = r#"
link spare = mqtt("mqtt://localhost")
device one { via spare; runs * }
device two { via spare }
"#;

/// The changes that last beyond their instant, and what was logged at each instant.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    outputs: BTreeMap<String, Vec<(Millis, Value)>>,
    logs: Vec<(Millis, String)>,
}

impl Watcher for Outcome {
    fn effect(&mut self, engine: &Engine, effect: &Effect) -> io::Result<()> {
        match &effect.kind {
            EffectKind::Write { output, value, .. } => {
                let name = engine.program().outputs[*output].item.name.to_string();
                let changes = self.outputs.entry(name).or_default();
                changes.pop_if(|(at, _)| *at == effect.at);
                if changes.last().is_none_or(|(_, last)| last != value) {
                    changes.push((effect.at, value.clone()));
                }
            }
            EffectKind::Log(text) => {
                self.logs.push((effect.at, text.to_string()));
                self.logs.sort();
            }
            _ => {}
        }
        Ok(())
    }
}

fn play(program: &Program, case: &Case, is_apart: bool) -> Outcome {
    let option = |name| Some(&case.options[case.options.iter().position(|it| it == name)? + 1]);
    let from = option("--from").map(|text| text.parse::<jiff::Timestamp>().unwrap());
    let setup = sim::setup(program, from.map_or(sim::DEFAULT_START, |it| it.as_millisecond()), 0);
    let mut simulator = match is_apart {
        true => {
            Simulator::distributed(SimulatedParts::new(program, None), setup, Outcome::default())
        }
        false => {
            Simulator::new(Arc::new(Compiled::new(program.clone())), setup, Outcome::default())
        }
    };
    let mut inputs = Inputs::open(case.input.as_bytes(), program, &Options::default()).unwrap();
    let end = option("--for").map(|text| hill::payload::parse_duration(text).unwrap());
    simulator.play(&mut inputs, end.map(|end| end.min(1_800_000))).unwrap();
    simulator.watcher
}

/// Runs the cases in these folders whole, and with some of their things on a second device.
fn differences(folders: &[&str], moved: fn(&Program) -> Vec<Placed>) -> Vec<String> {
    let (mut different, mut compared) = (Vec::new(), 0);
    for file in folders.iter().flat_map(|it| files(format!("tests/cases/{it}"), "hill")) {
        let text = fs::read_to_string(&file).unwrap();
        let (case, checked) = (Case::read(&text), check("case", &(text + TWO_DEVICES), &NoFiles));
        let mut program = checked.program.clone();
        let runs = moved(&program).into_iter().map(|thing| (thing, Default::default()));
        program.devices[DeviceId(1)].runs = runs.collect();
        if checked.has_errors()
            || analyse(&program, Understood::Everything).iter().any(|finding| finding.is_error())
        {
            continue;
        }
        compared += 1;
        let (whole, apart) = (play(&program, &case, false), play(&program, &case, true));
        if whole != apart {
            println!("{}:\n  whole: {whole:?}\n  apart: {apart:?}", file.display());
            different.push(file.file_stem().unwrap().to_string_lossy().into_owned());
        }
    }
    assert!(compared > 20, "only {compared} cases could be split");
    different
}

#[test]
fn instincts_do_the_same_from_another_device() {
    let rules = |program: &Program| {
        let instincts = program.rules.entries().filter(|(_, rule)| !rule.is_reflex());
        instincts.map(|(id, _)| Placed::Rule(id)).collect()
    };
    // Its `on start` reads a state, which is unknown until the other device has been heard.
    assert_eq!(
        differences(&["rules", "actions"], rules),
        ["long_computation_shows_only_its_result"]
    );
}

#[test]
fn outputs_and_resources_do_the_same_on_another_device() {
    let held = |program: &Program| {
        let outputs = program.outputs.ids().map(Placed::Output);
        outputs.chain(program.resources.ids().map(Placed::Resource)).collect()
    };
    assert_eq!(differences(&["rules", "actions"], held), [""; 0]);
}

#[test]
fn the_programs_that_test_their_own_faults_pass() {
    for file in files("tests/cases/apart", "hill") {
        let ran = Project::new().hill(&["test", file.to_str().unwrap()]).succeeds();
        assert!(ran.stdout.contains("ok "), "{} has no tests", file.display());
    }
}

const PAIR: &str = r#"
link mesh = mqtt(env("BROKER"))
link hub = redis(secret("HUB"))
sense temp: degC
sense private: degC from hub.topic("private") { stale never }
output fan: bool { safe false }
instinct cool { when temp > 30degC and private > 0degC; hold fan = true }
sense unread: int
device pi { via mesh; runs temp, fan, unread }
device cloud { via mesh; runs cool, private }
"#;

#[test]
fn a_part_has_only_what_its_device_needs() {
    let parts = split(&check("pair", PAIR, &NoFiles).program);
    let names = |part: &Program| {
        let ports = part.interface.ports.iter().map(|port| port.name.to_string());
        let variables = part.variables.iter().map(|variable| variable.name.to_string());
        (ports.collect::<Vec<_>>().join(" "), variables.collect::<Vec<_>>().join(" "))
    };
    assert_eq!(
        names(&parts[0]),
        ("temp cool@fan.0 cool@when".into(), "BROKER HILL_MESH_KEY".into())
    );
    assert_eq!(names(&parts[1]).1, "BROKER HILL_MESH_KEY HUB");
    assert!(parts[0].senses.iter().all(|sense| sense.item.name != "private"));
    assert!(parts[1].outputs.is_empty() && parts[1].senses.len() == 2);
}

#[test]
fn input_lines_cut_delay_heal_and_crash() {
    let lines = r#"{"t": 1, "temp": 35, "private": 1}
        {"t": 10, "$cut": "cloud"}
        {"t": 20, "$heal": "cloud"}
        {"t": 30, "$delay": "mesh 250ms"}
        {"t": 31, "temp": 20}
        {"t": 32, "temp": 35, "$heal": ""}
        {"t": 40, "$crash": "pi 5s"}
        {"t": 42, "temp": 20}
        {"t": 50, "temp": 36}"#;
    let project = Project::with(PAIR);
    project.write("in.jsonl", lines);
    let ran = project.hill(&["sim", "main.hill", "-i", "in.jsonl", "--json"]).succeeds();
    let writes = ran.rows().into_iter().filter(|row| row["output"] == "fan");
    let writes: Vec<_> = writes.map(|row| format!("{} {}", row["t"], row["value"])).collect();
    let expected = [
        "0 false",
        "1 true",
        "13 false",
        "20 true",
        "31.5 false",
        "32 true",
        "45 false",
        "50 true",
    ];
    assert_eq!(writes, expected);
    assert!(ran.stdout.contains("on `pi`: `cloud` is offline"));

    project.write("in.jsonl", r#"{"t": 1, "$cut": "clod"}"#);
    project.hill(&["sim", "main.hill", "-i", "in.jsonl"]).fails(1, "line 1: `$cut` takes a device");
    let wrong = Project::with(&format!("{PAIR}test \"t\" {{ delay(pi) }}"));
    wrong.hill(&["check", "main.hill"]).fails(1, "and then a duration");
}
