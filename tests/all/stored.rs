//! What earlier releases stored must keep opening. Never remake a fixture: add one.

use std::fs;

use crate::support::{Project, files};

/// Two runs of its `main.hill` made it, with `--state state`, and printed its `trace.jsonl`.
fn first_format() -> Project {
    let project = Project::new();
    for extension in ["hill", "jsonl", "db", "hillr"] {
        for file in files("tests/fixtures/format-1", extension) {
            let (_, name) = file.to_str().unwrap().split_once("format-1/").unwrap();
            project.write(name, fs::read(&file).unwrap());
        }
    }
    project
}

#[test]
fn a_recording_in_the_first_format_plays() {
    let project = first_format();
    let played = project.hill(&["replay", "--state", "state", "--json"]).succeeds();
    assert_eq!(played.stdout, fs::read_to_string(project.path("trace.jsonl")).unwrap());
}

#[test]
fn state_in_the_first_format_carries_on() {
    let run = ["run", "main.hill", "--state", "state", "--json", "--for", "500ms"];
    let ran = first_format().hill(&run).succeeds();
    let rows = ran.rows();
    let logs: Vec<_> = rows.iter().filter_map(|row| row["log"].as_str()).collect();
    assert_eq!(logs, ["start 3: latched true, knocks 2, worn true", "the run from start 1 ends"]);
    assert!(!ran.stderr.contains("changed") && !ran.stderr.contains("damaged"), "{}", ran.stderr);
}
