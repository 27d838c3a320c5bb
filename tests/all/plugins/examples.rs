//! The examples of extending and embedding hill, run as their first lines say.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value as Json;

use super::ChildGuard;
use crate::support::{Project, Ran};

fn source(example: &str) -> String {
    format!("{}/lang-examples/{example}/main.hill", env!("CARGO_MANIFEST_DIR"))
}

fn cargo_run(example: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--offline", "--example", example, "--"]);
    // Build scripts watch the variables that cargo sets for tests, and would all run again.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs an example live, and gives the first values of its one output, and what it logged by then.
fn watch(mut hill: Command, example: &str) -> (Vec<Json>, Vec<Json>) {
    let state = tempfile::TempDir::new().unwrap();
    hill.args(["run", &source(example), "--json", "--for", "2min", "--state"]).arg(state.path());
    let mut hill = ChildGuard::start(hill.stdout(Stdio::piped()));
    let (mut values, mut logs) = (Vec::new(), Vec::new());
    for line in BufReader::new(hill.0.stdout.take().unwrap()).lines() {
        let row: Json = serde_json::from_str(&line.unwrap()).unwrap();
        values.extend(row.get("output").map(|_| row["value"].clone()));
        logs.extend(row.get("log").cloned());
        if values.len() == 4 {
            break;
        }
    }
    (values, logs)
}

#[test]
#[ignore = "needs python3"]
fn a_plugin_in_python_closes_the_loop() {
    let project = Project::new();
    let (values, logs) = watch(project.command(&[]), "process-plugin");
    assert_eq!(values, [false, true, false, true]);
    assert_eq!(logs, ["Filling tank T-1000"]);
}

#[test]
fn a_plugin_in_rust_closes_the_loop_and_is_checked() {
    Ran::of(cargo_run("rust-plugin").args(["test", &source("rust-plugin")])).succeeds();
    assert_eq!(watch(cargo_run("rust-plugin"), "rust-plugin").0, [false, true, false, true]);
    let project = Project::with("link pot = kettle(start: 3m)");
    Ran::of(cargo_run("rust-plugin").arg("check").arg(project.path("main.hill")))
        .fails(1, "unit-mismatch");
}

#[test]
fn the_embedded_engine_stops_the_cart() {
    let ran = Ran::of(&mut cargo_run("embedding")).succeeds();
    let speeds: Vec<_> = ran.stdout.lines().filter_map(|line| line.split(": ").nth(1)).collect();
    assert_eq!(speeds, ["0 m/s", "2 m/s", "0.5 m/s", "0 m/s"]);
    assert!(ran.stdout.ends_with("0.5 m from the wall: 0 m/s\n"), "{}", ran.stdout);
}
