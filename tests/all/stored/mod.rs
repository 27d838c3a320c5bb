//! What earlier releases stored must keep opening. Never remake a fixture: add one.

mod release_0_1_0;

use std::fs;

use crate::live::process::{Process, hill_ok};
use crate::servers::{Kind, Server};
use crate::support::{Project, files};

/// Two runs of its `main.hill` made it, with `--state state`, and printed its `trace.jsonl`.
fn first_format() -> Project {
    Project::copy_of("tests/fixtures/format-1")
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

#[test]
fn a_recording_plays_although_its_calls_and_tasks_are_numbered_otherwise() {
    plays_when_renumbered("");
}

#[test]
#[ignore = "needs redis-server"]
fn a_recording_with_a_shared_store_plays_although_it_is_numbered_otherwise() {
    let server = Server::new(Kind::Redis);
    plays_when_renumbered(&format!("link hub = redis(\"{}\"); store hub", server.url()));
}

fn plays_when_renumbered(store: &str) {
    let project = Project::with(&format!(
        r#"{store}
           worker person
           plan review() {{ task verdict: string by person each page in [1, 2] }}
           instinct a {{ on go; do {{ log(file.read("a")); log(file.read("b")) }} }}
           instinct b {{ on go; do {{ log(file.read("b") + "!"); log(review().verdict.join()) }} }}
           event go"#
    ));
    project.write("a", "first").write("b", "second");
    Process::start(&project, &[]).stop();
    let hill = Process::start(&project, &[]);
    hill_ok(&project, "emit go");
    for verdict in ["yes", "no"] {
        let id = &hill_ok(&project, "task next --wait 1min --json").rows()[0]["id"];
        hill_ok(&project, &format!("task done {id} {verdict}"));
    }
    hill.logs_line("yesno");
    let live = hill.logs();
    hill.stop().succeeds();

    // With another count in its saved state, the replay gives each number to something else.
    let segment = files(project.path(""), "hillr").into_iter().max().unwrap();
    let bytes = fs::read(&segment).unwrap();
    let length = u32::from_le_bytes(bytes[12..16].try_into().unwrap()) as usize;
    let (header, records) = bytes[24..].split_at(length);
    let header = String::from_utf8(header.to_vec()).unwrap();
    let shifted = header.replace(r#"\"issued\":0"#, r#"\"issued\":1"#);
    assert_ne!(shifted, header);
    let sum = ring::digest::digest(&ring::digest::SHA256, shifted.as_bytes());
    fs::write(segment, [&bytes[..16], &sum.as_ref()[..8], shifted.as_bytes(), records].concat())
        .unwrap();

    let played = hill_ok(&project, "replay main.hill --json");
    let rows = played.rows();
    assert_eq!(Vec::from_iter(rows.iter().filter_map(|row| row["log"].as_str())), live);
    assert!(!played.stderr.contains("not what happened"), "{}", played.stderr);
}
