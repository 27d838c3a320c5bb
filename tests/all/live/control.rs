//! The commands that talk to a running program.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use super::process::{Process, hill_ok};
use crate::support::Project;

const SHED: &str = r#"
enum Mode { off, eco }
state mode: Mode = Mode.off
state target: degC = 8degC
sense temp: degC
event ring: int
event report
output heater: bool { safe false }
output siren: bool { safe false }
instinct keep_warm { when temp < target; hold heater = true }
reflex overheat { when temp > 45degC; hold heater = false; hold siren = true }
instinct door { on ring as times; do log("rang {times}") }
instinct tell { on report; do log("{mode} {target}") }
"#;

#[test]
fn an_override_beats_goals_and_yields_to_reflexes() {
    let project = Project::with(SHED);
    let hill = Process::start(&project, &[]);
    hill_ok(&project, "set temp 20");
    assert!(hill_ok(&project, "set heater on").stderr.contains("for 1h"));
    hill.writes("heater", true);
    hill_ok(&project, "set main.hill heater --clear");
    hill.writes("heater", false);
    hill_ok(&project, "set heater true --for 50ms");
    crate::support::eventually("it to lapse", || (hill.values("heater").len() == 5).then_some(()));
    hill_ok(&project, "set temp 50degC");
    assert!(hill_ok(&project, "set heater true").stderr.contains("overheat"));
    assert_eq!(hill.values("heater"), [false, true, false, true, false]);
}

#[test]
fn a_margin_on_another_scale_is_not_set_as_a_temperature() {
    let project = Project::with(
        "sense temp: degC
         agent Zone() { state band = 1degC; event nudge: degC; let hot = temp > 20degC + band
           instinct tell { on nudge as by; do log(temp + by) } }
         agent bed = Zone()",
    );
    let _hill = Process::start(&project, &[]);
    project.hill(&["set", "bed.band", "4degF"]).fails(1, "`2.22degC` for the margin");
    project.hill(&["emit", "bed.nudge", "4degF"]).fails(1, "`2.22degC` for the margin");
    hill_ok(&project, "set bed.band 2degC");
    hill_ok(&project, "set temp 50degF");
}

#[test]
fn states_are_set_and_events_raised_as_people_type_them() {
    let project = Project::with(SHED);
    let hill = Process::start(&project, &[]);
    for (set, shown) in [
        ("set mode eco", "eco 8"),
        ("set target 50degF", "eco 10"),
        ("set target -2", "eco -2"),
        ("set target -- -3degC", "eco -3"),
        ("set mode --clear", "off -3"),
    ] {
        hill_ok(&project, set);
        hill_ok(&project, "emit report");
        hill.logs_line(shown);
    }
    hill_ok(&project, "emit main.hill ring 3");
    hill.logs_line("rang 3");
    for (words, status, why) in [
        ("set heatr true", 1, "did you mean `heater`?"),
        ("set target 3m", 1, "has type degC"),
        ("set mode turbo", 1, "eco"),
        ("set mode eco --for 1h", 1, "is for outputs"),
        ("set mode", 2, "NAME VALUE"),
        ("emit ring", 1, "needs a value"),
        ("emit report 1", 1, "takes no value"),
        ("why keep_wrm", 1, "keep_warm"),
    ] {
        project.hill(&Vec::from_iter(words.split(' '))).fails(status, why);
    }
}

#[test]
fn status_why_and_logs_tell_what_is_going_on() {
    let project = Project::with(SHED);
    let hill = Process::start(&project, &[]);
    hill_ok(&project, "set temp 5");
    for words in ["status", "status --json", "why heater", "why main.hill keep_warm", "logs"] {
        assert!(hill_ok(&project, words).stdout.contains("keep_warm"), "{words}");
    }
    let follower = Process::spawn(&project, &mut project.command(&["logs", "--follow", "--json"]));
    follower.writes("heater", true);
    hill_ok(&project, "emit ring 1");
    follower.logs_line("rang 1");
    hill_ok(&project, "stop");
    assert_eq!(follower.wait().succeeds().stdout, hill.wait().succeeds().stdout);
}

#[test]
fn a_pause_leaves_the_reflexes_at_work() {
    let project = Project::with(SHED);
    let hill = Process::start(&project, &[]);
    hill_ok(&project, "set temp 5");
    hill.writes("heater", true);
    hill_ok(&project, "pause");
    hill.writes("heater", false);
    hill_ok(&project, "set temp 50");
    hill.writes("siren", true);
    hill_ok(&project, "set temp 5");
    hill_ok(&project, "resume");
    hill.writes("heater", true);
    hill_ok(&project, "stop --now");
    hill.writes("heater", false);
    hill.wait().succeeds();
}

#[test]
fn a_program_is_found_by_its_file_or_its_state() {
    let project = Project::with(SHED);
    project.write("other.hill", "event ping");
    project.hill(&["status"]).fails(1, "no hill program is running");
    let far = "a-folder-whose-name-is-too-long-for-a-socket/".repeat(4);
    let first = Process::start(&project, &["--state", &far]);
    project.hill(&["status", "other.hill"]).fails(1, "other.hill is not running");
    let second = Process::spawn(&project, &mut project.command(&["run", "other.hill"]));
    crate::support::eventually("both", || {
        project.hill(&["emit", "other.hill", "ping"]).status.filter(|it| *it == 0)
    });
    project.hill(&["stop"]).fails(1, "several programs are running");
    hill_ok(&project, &format!("stop --state {far}"));
    first.wait().succeeds();
    hill_ok(&project, "stop");
    second.wait().succeeds();
}

#[test]
fn the_socket_is_private_and_refuses_what_it_cannot_read() {
    let project = Project::with(SHED);
    let _hill = Process::start(&project, &["--state", "state"]);
    let socket = project.path("state/control.sock");
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for (request, why) in [
        ("status\n".to_owned(), "malformed"),
        ("{\"version\":2,\"command\":\"stop\"}\n".to_owned(), "version 2"),
        ("{\"version\":1,\"command\":\"dance\"}\n".to_owned(), "dance"),
        ("x".repeat((1 << 20) + 1), "larger than 1 MiB"),
    ] {
        let mut stream = UnixStream::connect(&socket).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let reply = BufReader::new(stream).lines().next().unwrap().unwrap();
        assert!(reply.contains("\"ok\":false") && reply.contains(why), "{reply}");
    }
    hill_ok(&project, "status");
}

#[test]
fn why_works_at_any_moment_of_a_simulation() {
    let project = Project::with(SHED);
    project.write("day.jsonl", "{\"t\": 10, \"temp\": 5.25}\n{\"t\": 120, \"temp\": 51.5}\n");
    let why = |at| {
        hill_ok(&project, &format!("why main.hill keep_warm --input day.jsonl --at {at}")).stdout
    };
    assert!(why("1min").contains("5.25") && why("120").contains("51.5"));
    assert_eq!(why("2025-01-01T00:01:00Z"), why("60s"));
    project
        .hill(&["why", "main.hill", "heater", "--input", "day.jsonl", "--at", "teatime"])
        .fails(2, "--at teatime");
}
