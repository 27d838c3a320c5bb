//! What `hill check --report` prints.

use std::io::{self, Write};

use serde_json::json;

use crate::check::analysis::{reflex_waits, reflexes_on_store};
use crate::program::facts::{Calls, Placement};
use crate::program::{Placed, Program};
use crate::value::{Json, Value};

pub fn print(program: &Program, as_json: bool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let mut line = |words: String, data: serde_json::Value| {
        writeln!(out, "{}", if as_json { data.to_string() } else { words })
    };
    for wait in reflex_waits(program) {
        let (name, cause) = (&program.rules[wait.reflex].item.name, wait.cause(program));
        let seconds = Value::from(wait.wait.map(|millis| millis as f64 / 1000.0));
        let bound = wait.wait.map_or("with no bound".into(), |_| format!("at most {seconds}s"));
        let data = json!({ "reflex": name, "wait": Json(&seconds), "cause": cause });
        line(format!("reflex {name} waits {bound}: {cause}"), data)?;
    }
    for wait in reflexes_on_store(program, &Calls::new(program)) {
        let name = &program.rules[wait.reflex].item.name;
        let pheromone = &program.pheromones[wait.pheromone].item.name;
        let words =
            format!("reflex {name} also waits for the store, with no bound: it uses `{pheromone}`");
        line(words, json!({ "reflex": name, "store": pheromone }))?;
    }
    let placement = Placement::new(program);
    for (id, device) in program.devices.entries() {
        let rules = placement.things_on(id).iter().filter_map(|thing| match thing {
            Placed::Rule(rule) => Some(program.rules[*rule].item.name.as_str()),
            _ => None,
        });
        let (name, rules) = (&device.item.name, rules.collect::<Vec<_>>());
        let list = if rules.is_empty() { "no rules".into() } else { rules.join(", ") };
        line(format!("device {name} runs {list}"), json!({ "device": name, "rules": rules }))?;
    }
    Ok(())
}
