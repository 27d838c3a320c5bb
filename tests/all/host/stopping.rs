//! What a stop and a start do to the devices.

use hill::{Input, Value};

use super::rig::{Fate, Rig};

const LAMP: &str = r#"
    sense dark: bool
    output lamp: bool to hub.publish("lamp", value) { safe false; keep_at_stop true }
    instinct light { when dark; hold lamp = true }"#;

fn lit() -> Rig {
    let mut rig = Rig::new(LAMP);
    assert_eq!(rig.wait(1000).give("dark", true).wait(1000).heard(), ["1000 lamp=true"]);
    rig
}

#[test]
fn keep_at_stop_carries_a_device_through_a_restart() {
    let mut rig = lit();
    let ending = rig.input(Input::Stop).wait(61_000).ending.take().unwrap();
    assert_eq!(ending.notes, ["`lamp` has `keep_at_stop`, and was left as it is"]);
    rig.restart(LAMP).wait(5000).reload(LAMP, false).give("dark", true).wait(60_000);
    assert!(rig.heard().iter().all(|it| it == "68000 lamp=true"));
}

#[test]
fn with_no_holder_a_kept_output_goes_safe_ten_seconds_after_the_start() {
    assert_eq!(Rig::new(LAMP).wait(60_000).heard(), ["10000 lamp=false"]);
    // After a crash, an earlier write may still be on its way.
    assert_eq!(lit().restart(LAMP).wait(20_000).heard(), ["12000 lamp=false", "22000 lamp=false"]);
}

#[test]
fn an_emergency_stop_overrules_keep_at_stop_and_ends_overrides() {
    let mut rig = lit();
    let lamp = rig.host.engine().output("lamp").unwrap();
    rig.input(Input::SetOverride(lamp, Some((Value::Bool(true), 3_600_000))));
    assert_eq!(rig.input(Input::Halt).wait(1000).heard(), ["2000 lamp=false"]);
    assert_eq!(rig.restart(LAMP).wait(60_000).heard(), ["13000 lamp=false"]);
}

#[test]
fn an_emergency_stop_late_in_a_stop_waits_for_the_kept_output() {
    let fan = r#"output fan: bool to hub.publish("fan", value) { safe false }
        instinct air { when dark; hold fan = true }"#;
    let mut rig = Rig::started(&format!("{LAMP}\n{fan}"));
    rig.give("dark", true).wait(1000).fate("fan", Fate::Hangs).fate("lamp", Fate::Arrives(100));
    // The stop is about to give up on the fan.
    assert!(rig.input(Input::Stop).wait(4999).ending.is_none());
    let ending = rig.input(Input::Halt).wait(60_000).ending.take().unwrap();
    assert_eq!(ending.problems, ["the safe value of `fan` was not confirmed: there was no answer"]);
}

#[test]
fn a_stop_says_what_it_takes_from_a_reflex() {
    let mut rig = Rig::started(
        r#"sense high: bool
        output pump: bool to hub.publish("pump", value) { safe false }
        reflex flood { when high; hold pump = true }"#,
    );
    let ending = rig.give("high", true).input(Input::Stop).wait(1000).ending.take().unwrap();
    assert_eq!(ending.notes, ["the stop takes `pump` from the reflex `flood`"]);
}
