//! A device whose state is in doubt is not left on, and gets its rest.

use hill::Input;

use super::rig::{Fate, Rig};

fn pump(topic: &str, clauses: &str) -> String {
    format!(
        r#"sense wanted: bool
        output pump: bool to hub.publish("{topic}", value) {{ safe false; {clauses} }}
        instinct run {{ when wanted; hold pump = true }}"#
    )
}

/// A pump that has been on for a second, with nothing heard so far.
fn running(program: &str) -> Rig {
    let mut rig = Rig::started(program);
    rig.give("wanted", true).wait(1000).heard();
    rig
}

#[test]
fn a_start_writes_an_output_with_a_limit_even_under_refresh_never() {
    let mut rig = Rig::new(&pump("p", "refresh never; max_on 1min"));
    assert_eq!(rig.wait(1000).heard(), ["0 p=false"]);
}

#[test]
fn a_safe_write_that_failed_is_still_owed_after_a_restart_under_refresh_never() {
    let program = pump("p", "refresh never");
    let mut rig = running(&program);
    rig.fate("p", Fate::Fails).give("wanted", false).wait(1000);
    rig.fate("p", Fate::Arrives(0)).restart(&program);
    assert_eq!(rig.wait(1000).heard(), ["3000 p=false"]);
}

#[test]
fn a_crash_leaves_alone_a_lamp_that_hill_had_switched_off() {
    let program = pump("p", "refresh never");
    let mut rig = running(&program);
    rig.give("wanted", false).wait(1000).heard();
    assert_eq!(rig.restart(&program).wait(60_000).heard(), [""; 0]);
}

#[test]
fn min_off_counts_from_when_an_unconfirmed_safe_write_may_land() {
    let mut rig = running(&pump("p", "min_off 20s"));
    rig.fate("p", Fate::Fails).give("wanted", false).wait(30_000);
    rig.fate("p", Fate::LosesAnswer).wait(2000);
    assert_eq!(rig.heard(), ["33750 p=false"]);
    rig.fate("p", Fate::Arrives(0)).give("wanted", true).wait(180_000);
    assert_eq!(rig.heard()[0], "173750 p=true");
}

#[test]
fn min_off_is_still_owed_after_a_restart_if_the_safe_write_had_failed() {
    let program = pump("p", "min_off 20s");
    let mut rig = running(&program);
    rig.fate("p", Fate::Fails).give("wanted", false).wait(30_000);
    rig.fate("p", Fate::Arrives(0)).restart(&program).wait(1000).give("wanted", true).wait(25_000);
    assert_eq!(rig.heard()[..2], ["32000 p=false", "52000 p=true"]);
}

#[test]
fn a_write_that_may_land_late_is_put_right_after_a_stop_and_a_start() {
    let program = pump("p", "");
    let mut rig = Rig::started(&program);
    rig.fate("p", Fate::Hangs).give("wanted", true).wait(100);
    rig.fate("p", Fate::Arrives(0)).give("wanted", false).input(Input::Stop).wait(900).heard();
    assert_eq!(rig.restart(&program).wait(15_000).heard(), ["2000 p=false", "12000 p=false"]);
}

#[test]
fn a_write_that_may_land_late_is_put_right_at_an_old_place() {
    let mut rig = Rig::started(&pump("old", ""));
    rig.fate("old", Fate::Hangs).give("wanted", true).wait(100);
    rig.fate("old", Fate::Arrives(0)).reload(&pump("new", ""), false).wait(60_000).heard();
    assert!(rig.wait(10_000).heard().concat().contains("old=false"));
    rig.wait(120_000).heard();
    assert_eq!(rig.wait(60_000).heard(), [""; 0]);
}

#[test]
fn an_emergency_stop_does_not_make_a_retained_reading_new() {
    let program = r#"sense cold: bool from hub.topic("cold") { stale 1min }
        output heater: bool to hub.publish("heater", value) { safe false }
        instinct warm { when cold; hold heater = true }"#;
    let mut rig = Rig::started(program);
    rig.publish("cold", "true", false).input(Input::Halt).wait(600_000).heard();
    rig.restart(program).wait(1000).publish("cold", "true", true).wait(1000);
    assert_eq!(rig.heard(), ["601000 heater=false"]);
}

#[test]
fn a_stop_writes_an_output_with_a_limit_even_under_refresh_never() {
    let mut rig = Rig::started(&pump("p", "refresh never; max_on 1min"));
    assert_eq!(rig.input(Input::Stop).wait(1000).heard(), ["1000 p=false"]);
}

#[test]
fn a_safe_write_that_failed_is_still_owed_to_a_device_that_is_kept_at_a_stop() {
    let program = pump("p", "refresh never; keep_at_stop true");
    let mut rig = running(&program);
    rig.fate("p", Fate::Fails).give("wanted", false).input(Input::Stop).wait(6000);
    rig.fate("p", Fate::Arrives(0)).restart(&program);
    assert_eq!(rig.wait(1000).heard(), ["8000 p=false"]);
}

#[test]
fn a_device_that_says_it_is_on_while_its_writes_fail_is_made_safe_after_an_edit() {
    let sense = r#"sense is_on: bool from hub.topic("is") { stale never }"#;
    let mut rig = Rig::started(&format!("{sense}\n{}", pump("old", "readback is_on")));
    rig.publish("is", "false", false).fate("old", Fate::Fails).give("wanted", true).wait(1000);
    rig.publish("is", "true", false).input(Input::Stop).wait(20_000);
    rig.fate("old", Fate::Arrives(0)).restart("event nothing");
    assert_eq!(rig.wait(1000).heard(), ["22000 old=false"]);
}

#[test]
fn an_on_write_that_failed_is_still_owed_to_a_device_that_is_kept_at_a_stop() {
    let program = pump("p", "refresh never; keep_at_stop true");
    let mut rig = Rig::started(&program);
    rig.fate("p", Fate::Fails).give("wanted", true).input(Input::Stop).wait(6000);
    rig.fate("p", Fate::Arrives(0)).restart(&program).give("wanted", true);
    assert_eq!(rig.wait(1000).heard(), ["7000 p=true"]);
}

#[test]
fn a_reload_does_not_forget_that_a_kept_device_has_yet_to_be_written() {
    let program = pump("p", "keep_at_stop true");
    let mut rig = running(&program);
    rig.restart(&program).wait(1000).reload(&program, false).wait(1000).give("wanted", true);
    assert_eq!(rig.wait(1000).heard(), ["4000 p=true"]);
}

#[test]
fn a_pump_that_comes_on_by_itself_is_stopped_while_its_valve_waits() {
    let mut rig = Rig::started(&format!(
        r#"sense is_on: bool from hub.topic("is") {{ stale never }}
        output valve: bool to hub.publish("valve", value) {{ safe false }}
        instinct open {{ when wanted; hold valve = true }}
        {}"#,
        pump("p", "only_if valve; readback is_on")
    ));
    rig.publish("is", "false", false).fate("valve", Fate::Hangs).give("wanted", true).wait(3000);
    assert_eq!(rig.publish("is", "true", false).wait(1000).heard(), ["4000 p=false"]);
}

/// A doser that `min_on` keeps on after a first dose.
fn doser(topic: &str, clauses: &str) -> String {
    format!(
        r#"event go
        sense is_on: bool from hub.topic("is") {{ stale never }}
        output doser: bool to hub.publish("{topic}", value) {{ safe false; min_on 1min; {clauses} }}
        instinct dose {{ on go; do {{ step give {{ hold doser = true; wait 1s }}; log("dosed") }} }}"#
    )
}

#[test]
fn no_dose_is_reported_from_a_device_that_has_said_it_is_off() {
    let mut rig = Rig::started(&doser("d", "readback is_on"));
    rig.publish("is", "false", false).emit("go").publish("is", "true", false).wait(2000);
    assert!(std::mem::take(&mut rig.trace).concat().contains("dosed"));
    assert!(!rig.publish("is", "false", false).emit("go").wait(3000).said("dosed"));
    assert!(!rig.reload(&doser("d", "readback is_on"), false).wait(2000).said("dosed"));
}

#[test]
fn no_dose_is_reported_from_a_new_place_that_is_still_resting() {
    let mut rig = Rig::started(&doser("old", "min_off 1min"));
    assert!(std::mem::take(&mut rig.emit("go").wait(2000).trace).concat().contains("dosed"));
    rig.reload(&doser("new", "min_off 1min"), false).wait(100);
    assert!(!rig.emit("go").wait(5000).said("dosed"));
}
