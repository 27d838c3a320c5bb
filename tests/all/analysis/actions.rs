use hill::check::analysis::reflex_waits;

use super::{assert_codes, assert_finds, checked};

const PRELUDE: &str = r#"
sense near: bool
sense count: int
resource arm
worker crew
output fan: bool { safe false }
output lamp: bool { safe false }
model brain = openai("small", url: "http://localhost:8080/v1") { budget calls(10, per: 1h) }
plan job() { task work by crew { wait 1s } }
action retract() uses arm { wait 1s }
action mark() { checkpoint }
action guarded() { undo 2s { log("undo") }; atomic 1s { wait 1s } }
"#;

#[test]
fn hold_has_no_effect() {
    let wrong = [
        "action a() { hold lamp = true; hold fan = true; log(\"on\") }",
        "action a() { step s { hold fan = true }; wait 1s }",
        "action a() { if near { hold fan = true; return }; wait 1s }",
        "action a() { while true { wait 1s; hold fan = true; break } }",
        "action a() { hold fan = true; undo { wait 1s } }",
    ];
    let right = [
        "action a() { if near { hold fan = true }; if near { wait 1s } }",
        "action a() { repeat 3 { wait 1s; hold fan = true } }",
        "action a() { hold fan = true; step s { retract() } }",
        "action a() { atomic 1s { hold fan = true }; wait until near }",
        "action a() { try { hold fan = true; fail \"no\" } catch why { wait 1s } }",
    ];
    assert_finds("hold-has-no-effect", PRELUDE, &wrong, &right);
}

#[test]
fn misplaced_checkpoint() {
    let wrong = [
        "action a() { atomic 1s { if near { checkpoint } } }
             action b() { undo { a() } }",
        "action a() { mark() }
             action b() { try { a() } catch why { } }",
    ];
    let right = ["action a() { step s { mark() }; try { wait 1s } catch why { checkpoint } }"];
    assert_finds("misplaced-checkpoint", PRELUDE, &wrong, &right);
}

#[test]
fn task_cycle() {
    let wrong = ["plan p() {
               task a: int by crew after c { return 1 }
               task b: int by crew { return a }
               task c by crew after b { wait 1s }
             }"];
    assert_finds("task-cycle", PRELUDE, &wrong, &[]);
}

#[test]
fn reflex_too_slow() {
    let wrong = [
        "action think() { log(brain.ask(\"Why?\")) }
             reflex r { when near; do think() }",
        "reflex r { when near; do job() }",
    ];
    assert_finds("reflex-too-slow", PRELUDE, &wrong, &["instinct i { when near; do job() }"]);
}

#[test]
fn plan_with_resources() {
    let wrong = ["action a() { retract(); job() }
             instinct i { when near; do a() }"];
    let right = ["plan p() { task t by crew uses arm { retract() } }; action a() { p() }"];
    assert_finds("plan-with-resources", PRELUDE, &wrong, &right);
}

#[test]
fn deadline_missed() {
    let wrong = [
        "instinct i { do { retract(); guarded() } }
             reflex r { when near; deadline 2500ms; do retract() }",
        "instinct i { do { while true { retract(); guarded() } } }
             reflex r { when near; deadline 1h; do retract() }",
    ];
    let right = [
        "instinct i { do { retract(); guarded() } }; reflex r { when near; deadline 3s; do retract() }",
        "instinct i { do guarded() }; reflex r { when near; deadline 1ms; do retract() }",
        "reflex top priority 201 { when near; do { retract(); guarded() } }
         reflex r { when near; deadline 1ms; do retract() }",
    ];
    assert_finds("deadline-missed", PRELUDE, &wrong, &right);
}

#[test]
fn the_worst_wait_follows_branches_loops_and_checkpoints() {
    for (body, seconds) in [
        ("wait 1h", Some(0)),
        ("undo { }; atomic 3s { }; guarded()", Some(3 + 5 + 2)),
        ("if near { undo 4s { } } else { undo 1s { } }; undo 1s { }", Some(5)),
        ("undo 4s { }; mark(); undo 1s { }; undo 2s { }", Some(4)),
        ("undo 4s { }; if near { checkpoint }; undo 1s { }", Some(5)),
        ("repeat 1000 { guarded() }", Some(1 + 2000)),
        ("for x in [1, 2, 3] { undo 1s { } }", Some(3)),
        ("repeat count { guarded() }", None),
        ("while near { undo 1s { }; checkpoint; undo 2s { } }", Some(3)),
        ("while near { undo 1s { }; if near { checkpoint } }", None),
        ("while true { undo 1s { }; if near { break }; checkpoint }; undo 2s { }", Some(3)),
    ] {
        let text = format!(
            "{PRELUDE}action a() uses arm {{ {body} }}
             instinct i {{ do a() }}
             reflex r {{ when near; do retract() }}"
        );
        assert_codes(&text, &[]);
        let waits = reflex_waits(&checked(&text).program);
        assert_eq!(waits[0].wait, seconds.map(|seconds| seconds * 1000), "{body}");
    }
}
