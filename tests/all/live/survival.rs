//! Crashes, and disks that fail.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use hill::runtime::control::{self, Client};
use rustix::process::Signal;

use super::process::{Process, hill_ok, holds, read};
use super::run::HEATER;
use crate::support::{Project, eventually};

#[test]
#[ignore = "slow"]
fn a_hundred_kills_lose_nothing_that_was_confirmed() {
    let project = Project::with(
        r#"state confirmed: int = 0
           state sent: int = 0
           instinct report { on start; do log("{confirmed}") }
           instinct send { every 1ms; do { sent = sent + 1; file.append("sent", "{sent}\n") } }"#,
    );
    let client = Client::find(None, Some(&project.path("state"))).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let confirmed = AtomicI64::new(0);
    for _ in 0..100 {
        let mut command = project.command(&["run", "main.hill", "--json", "--state", "state"]);
        let hill = Process::spawn(&project, &mut command);
        let found: i64 = eventually("the start", || hill.logs().first()?.parse().ok());
        let floor = confirmed.swap(found, SeqCst);
        assert!(found == floor || found == floor + 1, "{floor} was confirmed, but {found} found");
        let is_dead = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_dead.load(SeqCst) {
                    let value = Some((confirmed.load(SeqCst) + 1).to_string());
                    let set =
                        control::Command::Set { name: "confirmed".into(), value, duration: None };
                    if client.ask(&set).is_ok_and(|reply| reply.ok) {
                        confirmed.fetch_add(1, SeqCst);
                    }
                }
            });
            std::thread::sleep(Duration::from_millis(random.u64(0..60)));
            hill.signal(Signal::KILL);
            is_dead.store(true, SeqCst);
        });
        assert!(!hill.wait().stderr.contains("state.db"));
    }
    // Each call was on the disk before it went out, so no number is used twice.
    let sent: Vec<i64> = read(&project, "sent").lines().map(|line| line.parse().unwrap()).collect();
    assert!(sent.is_sorted_by(|a, b| a < b), "{sent:?}");
    assert!(!sent.is_empty() && confirmed.into_inner() > 0);
}

#[test]
fn a_crash_buys_an_output_no_extra_time() {
    let project = Project::with(
        "state wanted: bool = false
         output pump: bool { safe false; max_on 2s }
         instinct fill { when wanted; hold pump = true }",
    );
    let hill = Process::start(&project, &[]);
    hill_ok(&project, "set wanted true");
    drop(hill);
    std::thread::sleep(Duration::from_secs(2));
    let hill = Process::start(&project, &[]);
    hill.writes("pump", false);
    assert_eq!(hill.values("pump"), [false]);
}

#[test]
fn a_call_resumes_where_it_was_cut_off() {
    let project = Project::with(
        r#"state go: bool = false
           action job(name: string): string {
             file.append("steps", "a")
             log("waiting")
             wait until go
             file.append("steps", "b")
             return "{name} done"
           }"#,
    );
    let call = ["--call", "job(\"ants\")"];
    let hill = Process::start(&project, &call);
    hill.logs_line("waiting");
    hill_ok(&project, "set go false");
    drop(hill);
    Process::start(&project, &call).stop().fails(1, "stopped before");
    let hill = Process::start(&project, &call);
    hill_ok(&project, "set go true");
    assert_eq!(hill.wait().succeeds().rows().pop().unwrap()["result"], "ants done");
    assert_eq!(read(&project, "steps"), "ab");
}

#[test]
fn a_call_resumes_with_or_without_its_empty_brackets() {
    let project = Project::with(
        r#"state go: bool = false
           action job() { file.append("steps", "a"); log("waiting"); wait until go }"#,
    );
    let hill = Process::start(&project, &["--call", "job"]);
    hill.logs_line("waiting");
    hill.stop().fails(1, "stopped before");
    Process::start(&project, &["--call", "job"]).stop().fails(1, "stopped before");
    let hill = Process::start(&project, &["--call", "job()"]);
    hill_ok(&project, "set go true");
    hill.wait().succeeds();
    assert_eq!(read(&project, "steps"), "a");
}

#[test]
fn a_second_process_is_refused_and_disturbs_nothing() {
    let project = Project::with(HEATER);
    let _first = Process::start(&project, &[]);
    holds(&project, "heater", "true");
    project.hill(&["run", "./main.hill", "--for", "0s"]).fails(1, "already running");
    assert_eq!(read(&project, "heater"), "true");
    hill_ok(&project, "status");
}

#[test]
fn readings_that_change_nothing_cost_no_write() {
    let project = Project::with(&format!(
        r#"{HEATER} sense temp: degC from file.read("temp") {{ every 5ms; stale 1h }}
           reflex hot {{ when temp > 45degC; hold heater = false }}"#
    ));
    project.write("temp", "20");
    let hill = Process::start(&project, &["--state", "state"]);
    hill.writes("heater", true);
    hill_ok(&project, "resume");
    let log = || fs::read(project.path("state/state-wal")).unwrap();
    let before = log();
    std::thread::sleep(Duration::from_millis(1200));
    assert!(before == log());
}

const DOSER: &str = r#"
sense temp: degC
event dose
output pump: bool to file.write("pump", value) { safe false; max_on 1h }
output siren: bool to file.write("siren", value) { safe false }
instinct fill { hold pump = true }
instinct doser { on dose; do { try { file.append("doses", "x") } catch why { log("refused") } } }
reflex hot { when temp > 45degC; hold siren = true; do file.append("alerts", "hot") }
"#;

/// With no memory, a program protects; it acts when told to, but sends nothing it might repeat.
fn still_protects(project: &Project, hill: Process) {
    hill.says("hill resume");
    hill.writes("pump", false);
    project.hill(&["set", "temp", "50"]);
    holds(project, "siren", "true");
    holds(project, "alerts", "hot");
    hill_ok(project, "resume");
    holds(project, "pump", "true");
    hill_ok(project, "emit dose");
    hill.logs_line("refused");
    assert!(hill_ok(project, "status").stdout.contains("Nothing is being saved"));
    hill.stop().fails(1, "the state was not saved");
    assert_eq!(["pump", "siren", "doses"].map(|name| read(project, name)), ["false", "false", ""]);
}

#[test]
fn a_damaged_store_is_left_alone() {
    let project = Project::with(DOSER);
    hill_ok(&project, "run main.hill --state state --for 0s");
    let mut damaged = fs::read(project.path("state/state.db")).unwrap();
    damaged[4096..].fill(0xAB);
    project.write("state/state.db", &damaged);
    let hill = Process::start(&project, &["--state", "state"]);
    hill.says("state.db is damaged");
    still_protects(&project, hill);
    assert!(fs::read(project.path("state/state.db")).unwrap() == damaged);
}

#[test]
fn a_disk_that_takes_no_more_stops_no_reflex() {
    let project = Project::with(DOSER);
    hill_ok(&project, "run main.hill --state state --for 0s");
    // No file may grow past 4 KiB, which is less than one page of the log.
    let hill = project.command(&[]);
    let mut command = Command::new("prlimit");
    command.arg("--fsize=4096").arg(hill.get_program()).current_dir(project.path(""));
    command.args(["run", "main.hill", "--json", "--state", "state"]);
    command.env("HOME", project.path("")).env_remove("XDG_STATE_HOME");
    let hill = Process::spawn(&project, &mut command).ready();
    hill.says("cannot read or write the state");
    still_protects(&project, hill);
    hill_ok(&project, "run main.hill --state state --for 0s");
}

#[cfg(target_os = "linux")]
#[test]
fn a_webhook_keeps_its_requests_while_file_descriptors_run_out() {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let port = crate::servers::free_port();
    let project = Project::with(&format!(
        r#"event bell: string from http.webhook("/bell", {port})
           instinct ring {{ on bell as text; do log(text) }}"#
    ));
    let hill = Process::start(&project, &[]);
    let begin = |body: &str| {
        let mut socket = eventually("the port", || TcpStream::connect(("127.0.0.1", port)).ok());
        let head = "POST /bell HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 3";
        write!(socket, "{head}\r\n\r\n{body}").unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        socket
    };
    let is_answered = |mut socket: TcpStream| {
        let mut answer = String::new();
        socket.read_to_string(&mut answer).is_ok() && answer.contains("204 No Content")
    };
    // `100 Continue` shows that it has been accepted.
    let mut accepted = begin("");
    accepted.read_exact(&mut [0; 12]).unwrap();

    let usual = getrlimit(Resource::Nofile);
    prlimit(Some(hill.pid()), Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();
    let waiting = begin("two");
    // This gives `accept` time to fail.
    std::thread::sleep(std::time::Duration::from_millis(300));
    accepted.write_all(b"one").unwrap();
    assert!(is_answered(accepted), "{}", hill.read("err"));

    prlimit(Some(hill.pid()), Resource::Nofile, usual).unwrap();
    assert!(is_answered(waiting), "{}", hill.read("err"));
    hill.logs_line("one");
    hill.logs_line("two");
}
