//! Outputs and calls whose devices are slow, broken or gone.

use hill::runtime::control::Command;

use super::rig::{Behavior, Rig};

const LEVELS: &str = r#"
state wanted: int = 0
output a: int to bus.put("a {value}") { safe 0 }
output b: int to bus.put("b {value}") { safe 0; refresh never }
instinct follow { hold a = wanted; hold b = wanted }
instinct alarm { when not healthy(a); do log("a is ill") }
"#;

const WATER: &str = r#"
state wanted: bool = false
output valve: bool to bus.put("valve {value}") { safe false }
output pump: bool to bus.put("pump {value}") { safe false; only_if valve }
instinct water { when wanted; hold valve = true; hold pump = true }
"#;

fn of(rig: &Rig, output: &str) -> Vec<String> {
    rig.done().into_iter().filter(|call| call.starts_with(output)).collect()
}

#[test]
fn a_slow_output_gets_only_the_newest_value_and_delays_no_other() {
    let rig = Rig::start(LEVELS, &[("a 1", Behavior::Hang)]);
    ["1", "2", "3"].into_iter().for_each(|value| rig.set("wanted", value));
    rig.sees("b 3!", 1);
    rig.make("a 1", Behavior::Fine);
    rig.sees("a 3!", 1);
    assert_eq!(of(&rig, "a"), ["a 0", "a 1", "a 3"]);
}

#[test]
fn a_hung_on_write_gives_way_to_the_safe_value() {
    let rig = Rig::start(LEVELS, &[("a 1", Behavior::Hang)]);
    rig.set("wanted", "1");
    rig.set("wanted", "0");
    rig.sees("a 0!", 2);
    assert_eq!(of(&rig, "a"), ["a 0", "a 0"]);
}

#[test]
fn a_write_that_fails_or_panics_is_seen_and_sent_again() {
    for mood in [Behavior::Fail, Behavior::Panic] {
        let rig = Rig::start(LEVELS, &[("a 1", mood)]);
        rig.set("wanted", "1");
        rig.sees("log a is ill", 1);
        rig.sees("a 1", 2);
        rig.make("a 1", Behavior::Fine);
        rig.sees("note `a` can be written again", 1);
        assert_eq!(of(&rig, "a"), ["a 0", "a 1"]);
    }
}

#[test]
fn min_off_counts_from_when_the_device_was_told() {
    let program = r#"state wanted: bool = false
        output motor: bool to bus.put("motor {value}") { safe false; min_off 300ms }
        instinct follow { hold motor = wanted }
        instinct again { when motor; do log("on") }"#;
    let rig = Rig::start(program, &[]);
    rig.set("wanted", "true");
    rig.sees("motor true!", 1);
    rig.make("motor false", Behavior::Hang);
    ["false", "true"].into_iter().for_each(|value| rig.set("wanted", value));
    rig.sees("log on", 2);
    let asked_at = std::time::Instant::now();
    rig.make("motor false", Behavior::Fine);
    rig.sees("motor true!", 2);
    assert!(asked_at.elapsed().as_millis() >= 250, "{:?}", rig.done());
}

#[test]
fn a_reconnect_repeats_all_but_refresh_never() {
    let rig = Rig::start(LEVELS, &[]);
    rig.set("wanted", "1");
    rig.reconnect();
    rig.sees("a 1!", 2);
    rig.set("wanted", "2");
    rig.sees("b 2!", 1);
    assert_eq!(rig.count("b 1"), 1);
}

#[test]
fn a_pump_waits_for_its_valve_but_a_safe_write_does_not_wait_for_long() {
    let rig = Rig::start(WATER, &[("valve true", Behavior::Fail)]);
    rig.set("wanted", "true");
    rig.sees("valve true", 4);
    assert_eq!(rig.count("pump true"), 0);
    rig.make("valve true", Behavior::Fine);
    rig.sees("pump true!", 1);
    rig.reconnect();
    rig.sees("pump true!", 2);
    rig.make("pump false", Behavior::Hang);
    rig.set("wanted", "false");
    rig.sees("valve false!", 2);
    assert_eq!(
        rig.done()[2..],
        ["pump false", "valve true", "pump true", "valve true", "pump true", "valve false"]
    );
}

#[test]
fn an_interrupted_call_is_dropped() {
    let program = r#"state wanted: bool = true
                     instinct work { when wanted; keep job() }
                     action job() { undo { bus.put("undo") }; bus.put("job") }"#;
    let rig = Rig::start(program, &[("job", Behavior::Hang)]);
    rig.sees("job", 1);
    rig.set("wanted", "false");
    rig.sees("undo!", 1);
    rig.make("job", Behavior::Fine);
    rig.set("wanted", "true");
    rig.sees("done work", 1);
    assert_eq!(rig.done(), ["undo", "job"]);
}

#[test]
fn a_panic_in_the_loop_still_writes_the_safe_values_in_order() {
    let mut rig = Rig::start(WATER, &[]);
    rig.set("wanted", "true");
    rig.sees("pump true!", 1);
    rig.make("health", Behavior::Panic);
    rig.ask(Command::Reload);
    assert_eq!(rig.wait().problems, ["hill has a bug, and had to stop: it blew up in the loop"]);
    assert_eq!(rig.done()[4..], ["pump false", "valve false"]);
}
