//! A write is confirmed only by what the device says.

use hill::Input;

use super::rig::{Fate, Rig};

fn program(clauses: &str) -> String {
    format!(
        r#"sense want: bool
        sense plug: bool from hub.topic("plug") {{ stale never }}
        output heater: bool to hub.publish("heater", value) {{ safe false; readback plug; {clauses} }}
        instinct warm {{ when want; hold heater = true }}"#
    )
}

/// The heater is on, and has said so.
fn heating(clauses: &str) -> Rig {
    let mut rig = Rig::started(&program(clauses));
    rig.publish("plug", "false", false).give("want", true).publish("plug", "true", false);
    assert_eq!(rig.wait(59_000).heard(), ["1000 heater=true"]);
    rig
}

fn is_confirmed(rig: &Rig) -> bool {
    rig.host.connections().iter().any(|it| it.confirmed == Some(true))
}

#[test]
fn a_write_that_the_device_ignores_fails_after_settle_and_is_sent_again() {
    let mut rig = Rig::started(&program("settle 3s"));
    rig.publish("plug", "false", false).give("want", true).wait(7000);
    assert_eq!(rig.heard(), ["1000 heater=true", "4250 heater=true", "7750 heater=true"]);
    assert!(rig.said("4000 cannot write `heater`, and will try again: its `readback` is false"));
    assert_eq!(rig.publish("plug", "true", false).wait(60_000).heard(), [""; 0]);
    assert!(is_confirmed(&rig) && rig.said("8000 `heater` can be written again"));
}

#[test]
fn a_device_that_reboots_is_put_right() {
    let mut rig = heating("");
    assert_eq!(rig.publish("plug", "false", false).wait(11_000).heard(), ["70250 heater=true"]);
}

#[test]
fn a_short_difference_is_no_failure() {
    let mut rig = heating("");
    rig.publish("plug", "false", false).wait(9000).publish("plug", "true", false);
    assert_eq!(rig.wait(60_000).heard(), [""; 0]);
}

#[test]
fn under_refresh_never_only_an_output_with_a_limit_is_put_right() {
    let mut rig = heating("refresh never");
    assert_eq!(rig.publish("plug", "false", false).wait(11_000).heard(), [""; 0]);
    let mut rig = heating("refresh never; max_on 1h");
    assert_eq!(rig.publish("plug", "false", false).wait(11_000).heard(), ["70250 heater=true"]);
}

#[test]
fn after_an_unconfirmed_write_only_a_newer_reading_counts() {
    let mut rig = Rig::started(&program(""));
    rig.publish("plug", "false", false).give("want", true).wait(100).give("want", false).wait(100);
    assert!(!is_confirmed(&rig));
    assert!(is_confirmed(rig.publish("plug", "false", false)));
}

#[test]
fn a_refresh_earns_a_silent_device_no_time() {
    let mut rig = Rig::new(&program("refresh 4s"));
    assert!(rig.wait(10_000).said("10000 cannot write `heater`"), "{:?}", rig.trace);
}

#[test]
fn a_stop_waits_for_the_readback() {
    let mut rig = heating("");
    assert!(rig.input(Input::Stop).wait(8000).ending.is_none());
    rig.publish("plug", "false", false).wait(0);
    assert_eq!(rig.ending.unwrap().problems, [""; 0]);

    let mut rig = heating("");
    let problems = rig.input(Input::Stop).wait(10_000).ending.take().unwrap().problems;
    assert_eq!(problems, ["the safe value of `heater` was not confirmed: its `readback` is true"]);
}

#[test]
fn a_pump_waits_until_its_valve_says_that_it_is_open() {
    let mut rig = Rig::started(
        r#"sense want: bool
        sense open: bool from hub.topic("open") { stale never }
        output valve: bool to hub.publish("valve", value) { safe false; readback open }
        output pump: bool to hub.publish("pump", value) { safe false; only_if valve }
        instinct water { when want; hold valve = true; hold pump = true }"#,
    );
    rig.fate("valve", Fate::Arrives(10)).publish("open", "false", false).give("want", true);
    rig.wait(4000).publish("open", "true", false);
    assert_eq!(rig.heard(), ["1000 valve=true", "5000 pump=true"]);
}
