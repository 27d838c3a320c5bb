//! What the operating system does to a running program: signals, kills, and readers that stall.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use rustix::process::{Signal, geteuid};

use super::process::{Process, hill_ok, holds, read};
use super::run::HEATER;
use crate::support::{Project, Ran, eventually, tool};

/// `hill run`, under a program that sets the scene and then becomes it.
fn run_under(project: &Project, mut wrapper: Command) -> Command {
    let hill = project.command(&["run", "main.hill", "--json", "--state", "state"]);
    wrapper.arg(hill.get_program()).args(hill.get_args()).current_dir(project.path(""));
    wrapper.env("HOME", project.path("")).env_remove("XDG_STATE_HOME");
    wrapper
}

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|it| !it.contains("zombie"))
}

#[test]
fn a_signal_that_asks_for_nothing_neither_kills_nor_suspends() {
    let project = Project::with(HEATER);
    let hill = Process::start(&project, &[]);
    holds(&project, "heater", "true");
    let names = "TSTP TTIN TTOU USR1 USR2 ALRM VTALRM PROF IO PIPE XFSZ 16 RTMIN RTMIN+7 RTMAX";
    let script = format!("for it in {names}; do kill -$it {}; done", hill.pid().as_raw_nonzero());
    Ran::of(Command::new("sh").args(["-ec", &script])).succeeds();
    hill.says("not suspended");
    hill_ok(&project, "set heater false");
    holds(&project, "heater", "false");
    hill.stop().succeeds();
}

#[test]
fn a_signal_that_announces_the_end_writes_the_safe_values() {
    for signal in [Signal::ABORT, Signal::XCPU, Signal::POWER, Signal::SYS, Signal::TRAP] {
        let project = Project::with(HEATER);
        let hill = Process::start(&project, &[]);
        holds(&project, "heater", "true");
        hill.signal(signal);
        hill.wait().succeeds();
        assert_eq!(read(&project, "heater"), "false", "{signal:?}");
    }
}

#[test]
#[ignore = "needs script"]
fn a_terminal_that_closes_neither_stops_nor_reloads() {
    let project = Project::with(HEATER);
    let binary = project.command(&[]).get_program().to_string_lossy().into_owned();
    let line = format!("exec '{binary}' run main.hill --state state --for 1min");
    let mut script = tool("script");
    script.args(["-qc", &line, "/dev/null"]).current_dir(project.path("")).stdin(Stdio::piped());
    let terminal = Process::spawn(&project, script.env("HOME", project.path(""))).ready_in("state");
    project.write("main.hill", "");
    drop(terminal);
    let logs = || hill_ok(&project, "logs --state state").stdout;
    eventually("the hangup", || logs().contains("the terminal has closed").then_some(()));
    assert!(hill_ok(&project, "status --state state").stdout.contains("heater"));
    assert!(!logs().contains("reloaded"));
    hill_ok(&project, "stop --state state");
    assert_eq!(read(&project, "heater"), "false");
}

#[test]
fn children_and_what_they_started_die_with_hill() {
    let project = Project::with(
        r#"plugin slow { command "sh", "-c", "sleep 60 & echo $$ $! > plugin; wait"; call go() }
           instinct a { on start; do slow.go() }
           instinct b { on start; do exec.run("sh", ["-c", "sleep 60 & echo $$ $! > run; wait"]) }
           instinct c { on start; do exec.run("sh", ["-c", "sleep 60 >&- 2>&- & echo $! > left"]) }"#,
    );
    let hill = Process::start(&project, &[]);
    let pids = eventually("the children", || {
        let pids = ["plugin", "run", "left"].map(|name| read(&project, name));
        pids.iter().all(|it| it.ends_with('\n')).then(|| pids.concat())
    });
    eventually("`c` to end", || hill.rows().iter().any(|row| row["done"] == "c").then_some(()));
    assert!(pids.split_whitespace().all(is_running));
    hill.signal(Signal::KILL);
    eventually("them to end", || (!pids.split_whitespace().any(is_running)).then_some(()));
}

#[test]
fn a_child_gets_only_the_secrets_that_it_is_passed() {
    let project = Project::with(r#"let size = secret("OLD").len"#);
    let mut command = project.command(&["run", "main.hill", "--json"]);
    for name in ["OLD", "NEW", "HILL_MESH_KEY", "HILL_DASHBOARD_TOKEN", "NOTIFY_SOCKET", "PLAIN"] {
        command.env(name, format!("{}/nothing-{name}", project.path("").display()));
    }
    let _hill = Process::spawn(&project, &mut command).ready();
    project.write(
        "main.hill",
        r#"event go
           plugin spy { command "sh", "-c", "env > a; mv a plugin; sleep 60"; call look() }
           instinct a { on go; do spy.look() }
           link tool = exec_with(["GIVEN={secret("NEW")}"])
           instinct b { on go; do exec.run("sh", ["-c", "env > b; mv b run"]) }
           instinct c { on go; do tool.run("sh", ["-c", "env > c; mv c tool"]) }"#,
    );
    hill_ok(&project, "reload");
    hill_ok(&project, "emit go");
    let seen = |file| {
        let all = eventually(file, || fs::read_to_string(project.path(file)).ok());
        let ours = all.lines().filter(|line| line.contains("/nothing-"));
        let mut names = Vec::from_iter(ours.filter_map(|it| Some(it.split_once('=')?.0)));
        names.sort();
        names.join(" ")
    };
    assert_eq!(["plugin", "run", "tool"].map(seen), ["PLAIN", "PLAIN", "GIVEN PLAIN"]);
}

#[test]
fn a_secret_is_hidden_before_a_childs_errors_are_cut_or_split() {
    let project = Project::with(
        r#"plugin loud { command "sh", "-c", "cat key >&2; sleep 60"; call go() }
           action go() { loud.go() }
           link tool = exec_with(["K={secret("KEY")}"])
           instinct a { on start; do try_all() }
           action try_all() {
             for padding in 470..500 {
               let script = "printf %s \"$K\" >&2; printf %0{padding}d 0 >&2; exit 1"
               try { tool.run("sh", ["-c", script]) } catch why { log(why) }
             }
           }"#,
    );
    let key = "QQQQQQQQ  QQQQ\nQQQQ\tQQQQQQQQ";
    project.write("key", format!("{key}\n"));
    let mut command = project.command(&["run", "main.hill", "--json"]);
    let hill = Process::spawn(&project, command.env("KEY", key));
    hill.says("loud: ***");
    eventually("the failures", || (hill.logs().len() >= 30).then_some(()));
    let ran = hill.stop().succeeds();
    assert!(ran.stdout.contains("***000") && !(ran.stdout + &ran.stderr).contains('Q'));
}

#[test]
fn readers_of_the_trace_that_stall_cost_bounded_memory() {
    let project = Project::with(
        r#"event go
           action flood() {
             let text = "x"
             repeat 19 { text = text + text }
             for i in 0..500 { log(text + "{i}"); let _read = file.read("main.hill") }
             file.write("done", "yes")
           }
           instinct a { on go; do flood() }"#,
    );
    let piped = |args: &[&str]| {
        let mut command = project.command(args);
        command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    };
    let mut hill = piped(&["run", "main.hill", "--record", "off", "--for", "1min"]);
    eventually("the start", || (project.hill(&["pause"]).status == Some(0)).then_some(()));
    hill_ok(&project, "resume");
    let mut follower = piped(&["logs", "--follow"]);
    follower.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    hill_ok(&project, "emit go");
    holds(&project, "done", "yes");
    let memory = super::process::memory_of(hill.id());
    for child in [&mut hill, &mut follower] {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    // The lines have 250 MiB in all.
    assert!(memory < 130 << 10, "{memory} KiB");
}

#[test]
fn the_trace_keeps_no_program_that_was_reloaded() {
    use std::sync::{Arc, Mutex, mpsc};

    use hill::runtime::{Build, Runtime, control};

    let (project, programs) = (Project::new(), Arc::new(Mutex::new(Vec::new())));
    let (state, built) = (project.path("state"), programs.clone());
    let build = move || {
        let text = "output lamp: bool { safe false }\ninstinct lit { hold lamp = true }";
        let build = Build::new(hill::check("main.hill", text, &hill::NoFiles));
        built.lock().unwrap().push(Arc::downgrade(&build.compiled));
        build
    };
    let (release, blocked) = mpsc::channel::<()>();
    let running = std::thread::spawn(move || {
        let mut runtime = Runtime::new(hill::plugins::Registry::default(), build());
        runtime.state = Some(state);
        runtime.loader = Some(Arc::new(move || Ok(build())));
        runtime.listener = Some(Box::new(move |_| _ = blocked.recv()));
        runtime.run().unwrap()
    });
    let client = control::Client::find(None, Some(&project.path("state"))).unwrap();
    for _ in 0..5 {
        eventually("a reload", || client.ask(&control::Command::Reload).ok());
    }
    let kept = Vec::from_iter(programs.lock().unwrap().iter().map(|it| it.strong_count() > 0));
    drop(release);
    client.ask(&control::Command::Stop { now: false }).unwrap();
    running.join().unwrap();
    assert_eq!(kept, [false, false, false, false, false, true]);
}

#[test]
#[ignore = "needs setpriv"]
fn a_read_only_state_folder_is_read_and_can_be_resumed() {
    for ending in [Signal::TERM, Signal::KILL] {
        let project = Project::with(&format!("{HEATER}state doses: int = 0"));
        let hill = Process::start_in(&project, "state");
        hill_ok(&project, "set doses 6 --state state");
        hill_ok(&project, "set doses 7 --state state");
        hill.signal(ending);
        hill.wait();
        let chmod =
            |mode| Ran::of(Command::new("chmod").args(["-R", mode]).arg(project.path("state")));
        chmod("a-w").succeeds();
        let mut setpriv = tool("setpriv");
        setpriv.args(geteuid().is_root().then_some("--bounding-set=-dac_override"));
        let hill = Process::spawn(&project, &mut run_under(&project, setpriv)).ready_in("state");
        hill.says("hill resume");
        holds(&project, "heater", "false");
        let status = hill_ok(&project, "status --json --state state").rows().remove(0);
        assert_eq!(status["states"][0]["value"], 7, "{status}");
        hill_ok(&project, "resume --state state");
        holds(&project, "heater", "true");
        hill.stop().fails(1, "the state was not saved");
        chmod("u+w").succeeds();
    }
}

#[test]
fn a_flipped_bit_in_the_log_renews_no_dose() {
    let project = Project::with(
        r#"state doses: int = 0
           event go
           instinct dose { on go; when doses < 1; do { doses = doses + 1; file.append("doses", "x") } }"#,
    );
    let hill = Process::start_in(&project, "state");
    hill_ok(&project, "resume --state state");
    hill_ok(&project, "emit go --state state");
    holds(&project, "doses", "x");
    drop(hill);
    let mut log = fs::read(project.path("state/state-wal")).unwrap();
    let at = log.windows(11).position(|bytes| bytes == b"state/doses").unwrap();
    log[at] ^= 1;
    project.write("state/state-wal", &log);
    let hill = Process::start_in(&project, "state");
    hill.says("state-wal is damaged");
    hill.says("hill resume");
    hill.stop().fails(1, "the state was not saved");
    assert!(fs::read(project.path("state/state-wal")).unwrap() == log);
}
