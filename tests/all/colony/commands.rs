use std::process::Stdio;

use serde_json::json;

use crate::live::process::{Process, hill_ok};
use crate::support::{Project, Ran, eventually, tool};

const REVIEW: &str = r#"
type Verdict = { pass: bool, why: string }
worker person
worker clerk
plan review(title: string) {
  task draft: string by clerk { log("drafting"); return "all about {title}" }
  /// Read the draft.
  task approve: Verdict by person after draft priority 80
  task sign by person priority 10
}"#;

fn review(project: &Project) -> Process<'_> {
    Process::start(project, &["--call", "review(\"ants\")"])
}

#[test]
fn a_person_finishes_tasks_with_typed_results_across_a_crash() {
    let project = Project::with(REVIEW);
    let first = review(&project);
    let listed = hill_ok(&project, "task list --json").rows();
    assert_eq!(
        listed.iter().map(|it| &it["task"]).collect::<Vec<_>>(),
        ["review.approve", "review.sign"]
    );
    assert!(
        hill_ok(&project, "task list").stdout.contains("Read the draft.\n    title = \"ants\"")
    );
    assert!(hill_ok(&project, "status").stdout.contains("Plan review(\"ants\")"));

    let task = hill_ok(&project, "task next --worker person --json").rows().remove(0);
    assert_eq!(task["inputs"], json!({"title": "ants", "draft": "all about ants"}));
    assert_eq!(hill_ok(&project, "task next --json").stdout, "", "the worker has one slot");
    project.hill(&["task", "next", "--worker", "persn"]).fails(1, "did you mean `person`?");
    drop(first);

    let second = review(&project);
    let (id, sign) = (task["id"].to_string(), listed[1]["id"].to_string());
    project.hill(&["task", "done", &id]).fails(1, "needs a result of type");
    project.hill(&["task", "done", &id, "7"]).fails(1, "has type");
    project.hill(&["task", "done", &id, r#"{"pas": true, "why": "x"}"#]).fails(1, "lacks `pass`");
    project.hill(&["task", "done", "approve"]).fails(2, "not a task's id");
    project.hill(&["task", "done", "main.hill", &id, r#"{pass: true, why: "fine"}"#]).succeeds();
    project.hill(&["task", "fail", &id]).fails(1, "is waiting");
    hill_ok(&project, &format!("task done {sign}"));
    let ran = second.wait().succeeds();
    assert_eq!(
        ran.rows().pop().unwrap()["result"]["approve"],
        json!({"pass": true, "why": "fine"})
    );
    assert!(!ran.stdout.contains("drafting"), "{}", ran.stdout);
}

#[test]
fn a_task_that_is_failed_fails_the_call() {
    let project = Project::with(REVIEW);
    let process = review(&project);
    for _ in 0..2 {
        let id = hill_ok(&project, "task next --wait 1min --json").rows()[0]["id"].to_string();
        project.hill(&["task", "fail", &id, "too long"]).succeeds();
    }
    process.wait().fails(1, "the task `review.approve` failed: too long");
}

const TRAILS: &str = r#"
event ask: string
pheromone question: string { decay ttl(1h) }
pheromone answer: string { decay half_life(1h) }
instinct asker { on ask as text; do question.deposit(text, at: "desk") }
instinct oracle { on question as trace; do answer.deposit("{trace.value}!") }
"#;

#[test]
fn the_board_is_shown_live_and_along_one_trail() {
    let project = Project::with(TRAILS);
    let _process = Process::start(&project, &[]);
    assert_eq!(hill_ok(&project, "board").stdout, "There are no traces.\n");
    hill_ok(&project, "emit ask ants");
    hill_ok(&project, "emit ask bees");
    let values = |words: &str| {
        Vec::from_iter(
            hill_ok(&project, words).rows().iter().map(|it| it["trace"]["value"].clone()),
        )
    };
    assert_eq!(values("board main.hill answer --json"), ["ants!", "bees!"]);
    assert_eq!(values("board --last 1 --json"), ["bees!"]);
    let trail = hill_ok(&project, "board --json").rows()[0]["trace"]["trail"].to_string();
    assert_eq!(values(&format!("board --trail {trail} --json")), ["ants", "ants!"]);
    assert!(hill_ok(&project, "board").stdout.contains("question   desk"));
    project.hill(&["board", "answers"]).fails(1, "the program has `");

    let follower =
        Process::spawn(&project, &mut project.command(&["board", "answer", "-f", "--json"]));
    hill_ok(&project, "emit ask wasps");
    let rows = eventually("three answers", || Some(follower.rows()).filter(|rows| rows.len() == 3));
    assert_eq!(rows[2]["trace"]["value"], "wasps!");
}

#[test]
fn the_board_is_shown_as_it_was() {
    let project = Project::with(TRAILS);
    let process = Process::start(&project, &[]);
    hill_ok(&project, "emit ask ants");
    // Well clear of both, as the recording's clock is not this one.
    let pause = || std::thread::sleep(std::time::Duration::from_millis(100));
    pause();
    let between = jiff::Timestamp::now();
    pause();
    hill_ok(&project, "emit ask bees");
    process.stop().succeeds();
    let rows = hill_ok(&project, &format!("board main.hill answer --json --at {between}")).rows();
    assert_eq!((rows.len(), &rows[0]["trace"]["value"]), (1, &json!("ants!")));
}

#[test]
fn the_board_is_shown_at_a_moment_of_a_simulation() {
    let project = Project::with(TRAILS);
    project.write("in.jsonl", r#"{"t": 0, "ask": "ants"}"#);
    let rows = hill_ok(&project, "board main.hill --input in.jsonl --at 1h --json").rows();
    assert_eq!((rows.len(), &rows[0]["trace"]["strength"]), (1, &json!(0.5)));
}

#[test]
fn until_idle_waits_for_the_last_run() {
    let program = r#"pheromone p: int { decay never }
        instinct seed { on start; do p.deposit(3) }
        instinct count { on p as it; when it.value > 0; do { wait 300ms; log("{it.value}"); p.deposit(it.value - 1) } }"#;
    let project = Project::with(program);
    let mut command = project.command(&["run", "main.hill", "--json", "--until-idle=100ms"]);
    let rows = Process::spawn(&project, &mut command).wait().succeeds().rows();
    assert_eq!(Vec::from_iter(rows.iter().filter_map(|row| row["log"].as_str())), ["3", "2", "1"]);
}

#[test]
#[ignore = "needs script"]
fn a_call_shows_its_progress_on_a_terminal_only() {
    let project =
        Project::with("worker w\nplan p() { task t by w each x in [1, 2, 3] { wait 200ms } }");
    let piped = project.hill(&["run", "main.hill", "--call", "p()"]).succeeds();
    assert!(!piped.stderr.contains("of 3 tasks"));
    let line = format!(
        "stty cols 80; '{}' run main.hill --state here --call 'p()'",
        env!("CARGO_BIN_EXE_hill")
    );
    let mut script = tool("script");
    script.args(["-qec", &line, "/dev/null"]).current_dir(project.path("")).stdin(Stdio::null());
    script.env("TERM", "xterm").env("HOME", project.path("")).env_remove("NO_COLOR");
    let shown = Ran::of(&mut script).succeeds().stdout;
    assert!(shown.contains("of 3 tasks"), "{shown}");
}
