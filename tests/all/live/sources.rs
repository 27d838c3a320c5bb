//! Sources that fail, hang, panic or flood.

use super::rig::{Behavior, Rig};

const POLLED: &str = r#"
sense x: int from probe.get("x") { every 10ms; stale never }
output state: string { safe "" }
instinct show { hold state = "{x} {healthy(x)}" }
"#;

#[test]
fn a_poll_that_goes_wrong_is_unknown_at_once_and_mends() {
    let rig = Rig::start(POLLED, &[]);
    for (round, mood) in [Behavior::Fail, Behavior::Hang, Behavior::Panic].into_iter().enumerate() {
        rig.sees("state = \"1 true\"  (by show)", round + 1);
        rig.make("x", mood);
        rig.sees("state = \"unknown false\"  (by show)", round + 1);
        rig.make("x", Behavior::Fine);
    }
}

#[test]
fn a_stream_is_restarted_until_its_retries_are_spent() {
    let rig = Rig::start(
        r#"sense lucky: int from probe.feed("lucky") { path "a"; stale never }
           sense doomed: int from probe.feed("doomed") { path "a"; stale never; retry 1 }
           instinct note { when lucky == 2 and not healthy(doomed); do log("as expected") }"#,
        &[("lucky", Behavior::Panic), ("doomed", Behavior::Fail)],
    );
    rig.sees("fault the source of `lucky` failed: the plugin panicked: it blew up", 1);
    rig.make("lucky", Behavior::Fine);
    rig.sees("log as expected", 1);
    let last = "it is jammed; its `retry` is spent, so only a reload starts it again";
    rig.sees(&format!("fault gave up on the source of `doomed`: {last}"), 1);
    assert_eq!(rig.count("doomed"), 2);
}

#[test]
#[ignore = "slow"]
fn a_stream_that_falls_silent_is_restarted() {
    let rig = Rig::start(r#"sense x: int from probe.feed("x") { path "a"; stale 1s }"#, &[]);
    rig.sees("x!", 2);
}

#[test]
fn the_fields_of_one_payload_arrive_in_one_step() {
    let rig = Rig::start(
        r#"sense a: int from probe.feed("both") { path "a"; stale never }
           sense b: int from probe.feed("both") { path "b"; stale never }
           instinct torn { when a != b; do log("torn") }
           instinct whole { when a == 2 and b == 2; do log("whole") }"#,
        &[],
    );
    rig.sees("log whole", 1);
    assert_eq!((rig.count("both"), rig.count("log torn")), (1, 0));
}

#[test]
fn neither_a_flood_nor_a_long_computation_starves_the_rest() {
    let rig = Rig::start(
        r#"sense loud: int from probe.feed("loud") { path "a"; stale never }
           sense quiet: int from probe.get("quiet") { every 10ms }
           instinct think priority 10 { every 1ms; do { let n = 0; while true { n = n + 1 } } }
           reflex tick { when loud == 3; every 10ms; do bus.put("tick") }"#,
        &[("loud", Behavior::Flood)],
    );
    rig.sees("quiet!", 5);
    rig.sees("tick!", 5);
}
