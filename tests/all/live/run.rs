//! Starting, stopping and the trace.

use std::os::unix::net::UnixDatagram;
use std::process::Stdio;

use rustix::process::Signal;

use super::process::{Process, hill_ok, holds, read};
use crate::servers::WAIT_TIMEOUT;
use crate::support::{Project, Ran, eventually};

pub const HEATER: &str = r#"
output heater: bool to file.write("heater", value) { safe false }
instinct warm { hold heater = true }
"#;

#[test]
fn a_signal_writes_the_safe_values() {
    for signal in [Signal::TERM, Signal::INT, Signal::QUIT] {
        let project = Project::with(HEATER);
        let hill = Process::start(&project, &[]);
        holds(&project, "heater", "true");
        hill.signal(signal);
        let rows = hill.wait().succeeds().rows();
        assert_eq!(read(&project, "heater"), "false");
        assert_eq!(rows[0].to_string(), r#"{"t":0,"output":"heater","value":true,"by":"warm"}"#);
    }
}

#[test]
fn a_second_signal_does_not_wait_for_an_atomic_block() {
    let project = Project::with(&format!(
        r#"{HEATER} instinct grip {{ do {{ atomic 1h {{ log("gripping"); wait 50min }} }} }}"#
    ));
    let hill = Process::start(&project, &[]);
    hill.logs_line("gripping");
    hill.signal(Signal::TERM);
    eventually("the stop", || {
        hill_ok(&project, "status").stdout.contains("stopping").then_some(())
    });
    holds(&project, "heater", "true");
    hill.stop().succeeds();
    assert_eq!(read(&project, "heater"), "false");
}

#[test]
fn a_safe_value_that_is_not_confirmed_fails_the_run() {
    let project = Project::with(r#"output fan: bool to exec.run("false") { safe false }"#);
    let ran = project.hill(&["run", "main.hill", "--for", "10ms"]);
    let ran = ran.fails(1, "the safe value of `fan` was not confirmed");
    assert_eq!(ran.stderr.matches("cannot write `fan`").count(), 1, "{}", ran.stderr);
}

#[test]
fn the_trace_for_people_shows_readings_without_a_flood() {
    let project = Project::with(
        r#"sense level: cm from exec.lines("sh", ["-c", "seq 20000; exec sleep 600"]) { stale never }
           output full: bool { safe false }
           instinct watch { when level >= 12345cm; hold full = true }"#,
    );
    let hill = Process::spawn(&project, &mut project.command(&["run", "main.hill"]));
    eventually("the last reading", || hill.read("out").contains("level = 20000cm").then_some(()));
    let trace = hill.stop().succeeds().stdout;
    let lines: Vec<_> = trace.lines().map(|line| line.split_once("  ").unwrap().1).collect();
    assert!(lines.windows(2).any(|two| two == ["read level = 12345cm", "full = true  (by watch)"]));
    assert!(lines.len() < 100, "{trace}");
}

#[test]
fn a_reading_that_is_shown_late_has_its_own_time() {
    let source = r#"exec.lines("sh", ["-c", "echo 7; exec sleep 600"])"#;
    let sense = |number| format!("sense s{number}: int from {source} {{ stale never }}\n");
    let project = Project::with(&String::from_iter((0..12).map(sense)));
    let hill = Process::spawn(&project, &mut project.command(&["run", "main.hill"]));
    eventually("all readings", || (hill.read("out").matches(" = 7").count() == 12).then_some(()));
    let trace = hill.stop().succeeds().stdout;
    let times = Vec::from_iter(trace.lines().map(|line| line.split_once("  ").unwrap().0));
    assert_eq!(times, [times[0]; 12]);
}

#[test]
fn a_trace_that_nobody_reads_stops_nothing() {
    for is_closed in [false, true] {
        let project = Project::with(
            r#"output done: bool to file.write("done", value) { safe false }
               instinct talk { do { repeat 5000 { log("a line that fills the pipe") }; hold done = true; wait 1h } }"#,
        );
        let mut command = project.command(&["run", "main.hill", "--for", "2min"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take_if(|_| is_closed));
        holds(&project, "done", "true");
        hill_ok(&project, "stop");
        assert!(eventually("hill to end", || child.try_wait().unwrap()).success());
    }
}

#[test]
fn a_dry_run_reads_but_leaves_no_mark() {
    let project = Project::with(
        r#"sense temp: degC from file.read("temp") { every 20ms }
           output heater: bool to file.write("heater", value) { safe false }
           instinct warm { when temp < 8degC; hold heater = true; do { file.append("log", "x"); log("sent") } }"#,
    );
    project.write("temp", "5\n");
    let hill = Process::start(&project, &["--dry-run", "--state", "state"]);
    hill.writes("heater", true);
    hill.logs_line("sent");
    hill.stop().succeeds();
    for name in ["heater", "log", "state"] {
        assert!(!project.path(name).exists(), "{name}");
    }
}

#[test]
fn missing_variables_are_all_named_before_anything_is_written() {
    let project = Project::with(&format!(
        r#"{HEATER} link hub = mqtt(env("HILL_TEST_URL"), password: secret("HILL_TEST_WORD"))"#
    ));
    project
        .hill(&["run", "main.hill", "--state", "state"])
        .fails(1, "HILL_TEST_URL, HILL_TEST_WORD");
    assert!(!project.path("heater").exists() && !project.path("state").exists());
}

#[test]
fn a_secret_reaches_no_trace_status_or_state() {
    let project = Project::with(
        r#"sense leak: string from exec.run("echo", [secret("TOKEN")]) { every 20ms }
           sense broken: int from file.read(secret("TOKEN")) { every 20ms }
           state excuse: string = ""
           instinct try_it {
             when known(leak)
             do { try { exec.run(secret("TOKEN")) } catch why { excuse = why }; log("{leak} {excuse}"); log("over") }
           }"#,
    );
    let mut command = project.command(&["run", "main.hill", "--json", "--state", "state"]);
    let hill = Process::spawn(&project, command.env("TOKEN", "hunter2-\"x")).ready();
    hill.logs_line("over");
    let commands = ["status", "status --json", "logs", "logs --json", "why leak", "why broken"];
    let mut said: String = commands.map(|words| hill_ok(&project, words).stdout).concat();
    let ran = hill.stop().succeeds();
    said += &(ran.stdout + &ran.stderr);
    said += &String::from_utf8_lossy(&std::fs::read(project.path("state/state.db")).unwrap());
    assert!(said.contains("***") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_call_prints_its_result() {
    let project = Project::with(
        r#"action double(x: m): m { log("thinking"); wait 10ms; return x * 2 }
           action refuse() { fail "not today" }"#,
    );
    assert_eq!(hill_ok(&project, "run main.hill --call double(150cm)").stdout, "3\n");
    assert_eq!(
        hill_ok(&project, "run main.hill --json --call double(2m)").rows().pop().unwrap()["result"],
        4
    );
    project.hill(&["run", "main.hill", "--call", "refuse()"]).fails(1, "failed: not today");
    project.hill(&["run", "main.hill", "--call", "doubel(1m)"]).fails(1, "double");
}

#[test]
fn systemd_hears_of_readiness_life_and_the_stop() {
    let project = Project::with(HEATER);
    let socket = UnixDatagram::bind(project.path("notify")).unwrap();
    socket.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let mut command = project.command(&["run", "main.hill"]);
    command.env("NOTIFY_SOCKET", project.path("notify")).env("WATCHDOG_USEC", "300000");
    let hill = Process::spawn(&project, command.env_remove("WATCHDOG_PID"));
    let receive = || {
        let mut message = [0; 256];
        let length = socket.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    };
    assert_eq!([receive(), receive(), receive()], ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);
    hill.signal(Signal::TERM);
    while receive() != "STOPPING=1" {}
    drop(socket);
    hill.wait().succeeds();
}

#[test]
fn a_loop_that_was_held_up_says_so() {
    let project = Project::with(
        r#"sense temp: degC from file.read("temp") { every 50ms }
           output alarm: bool { safe false }
           reflex hot { when temp > 45degC; hold alarm = true }"#,
    );
    project.write("temp", "50");
    let hill = Process::start(&project, &[]);
    hill.writes("alarm", true);
    hill.signal(Signal::STOP);
    std::thread::sleep(std::time::Duration::from_secs(1));
    hill.signal(Signal::CONT);
    hill.says("reflexes may have been");
}

#[test]
fn a_program_with_errors_does_not_start() {
    let project = Project::with("output heater: bool { }");
    Ran::of(&mut project.command(&["run", "main.hill"])).fails(1, "missing-safe");
}
