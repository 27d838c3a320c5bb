//! A secret that comes back from a plugin stays off the disk and the terminal.

use std::fs;
use std::process::Command;

use super::process::{Process, hill_ok};
use super::rig::{Behavior, Rig};
use crate::support::{Project, Ran, eventually, files};

const KEY: &str = "tr0ub4dor\"and-3";

#[test]
fn a_secret_that_a_plugin_returns_is_never_saved_and_never_lost() {
    let project = Project::with(
        r#"state token: string = ""
           state raw: bytes
           state forged: string = ""
           pheromone notes: string { decay never }
           action fetch() {
             file.write("echo", "<{secret("KEY")}>")
             let answer = file.read("echo")
             token = answer
             raw = file.read_bytes("echo")
             forged = "\u{fdd0}KEY 0 1\u{fdd1}"
             notes.deposit(answer, at: answer)
             emit fetched(answer)
             wait 10ms
           }
           event fetched: string
           instinct keep_it { on fetched as text; do { wait 1h; log(text) } }
           action tell() {
             file.write("told", "{token} {notes.latest.value} {notes.strongest} {raw.len} {forged.len}")
           }"#,
    );
    let run = |call: &str, key: &str| {
        let mut hill = project.command(&["run", "main.hill", "--state", "state", "--call", call]);
        let ran = Ran::of(hill.env("KEY", key)).succeeds();
        assert!(!(ran.stdout + &ran.stderr).contains("tr0ub4dor"));
        super::process::read(&project, "told")
    };
    run("fetch()", KEY);
    assert_eq!(run("tell()", KEY), format!("<{KEY}> <{KEY}> <{KEY}> 17 9"));
    let kept = ["db", "hillr"].into_iter().flat_map(|kind| files(project.path("state"), kind));
    for file in kept {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains("tr0ub4dor") && !text.contains("116,114,48,117"), "{file:?}");
    }
    assert_eq!(run("tell()", "another"), "<***> <***> <***> 5 9");
}

#[test]
fn a_secret_in_json_that_is_shown_as_text_is_hidden() {
    let project = Project::with(
        r#"state answer: string = ""
           instinct fetch { do {
             file.write("echo", {key: secret("KEY")})
             answer = file.read("echo")
             fail answer
           } }"#,
    );
    let mut command = project.command(&["run", "main.hill", "--json"]);
    let hill = Process::spawn(&project, command.env("KEY", KEY)).ready();
    eventually("the failure", || hill.read("out").contains("failed").then_some(()));
    for question in ["why answer", "why fetch", "status"] {
        let told = hill_ok(&project, question).stdout;
        assert!(told.contains("***") && !told.contains("tr0ub4dor"), "{told}");
    }
}

#[test]
fn a_plugins_panic_does_not_print_a_secret() {
    // The message goes to the process's own standard error, so the test runs itself to read that.
    if let Some(owner) = std::env::var_os("PANIC_OWNER") {
        let program =
            r#"instinct go { on start; do { bus.put("x"); bus.put(secret("PANIC_KEY")) } }"#;
        let rig = Rig::launch(program, &[("x", Behavior::Panic)], owner == "hill");
        return rig.sees("x", 1);
    }
    let mut itself = Command::new(std::env::current_exe().unwrap());
    itself.args(["a_plugins_panic_does_not_print_a_secret", "--nocapture"]);
    let ran = Ran::of(itself.env("PANIC_KEY", "blew").env("PANIC_OWNER", "hill")).succeeds();
    assert!(ran.stderr.contains("it *** up") && !ran.stderr.contains("blew"), "{}", ran.stderr);
    // In another program's process, the panic hook is left alone.
    let ran = Ran::of(itself.env("PANIC_OWNER", "host")).succeeds();
    assert!(ran.stderr.contains("it blew up"), "{}", ran.stderr);
}
