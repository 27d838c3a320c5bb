//! A run cannot report a dose that it never gave.

use super::rig::{Fate, Rig};

fn doser(body: &str) -> Rig {
    Rig::started(&program(body))
}

fn program(body: &str) -> String {
    format!(
        r#"event go
        output pump: bool to hub.publish("pump", value) {{ safe false }}
        instinct dose {{ on go; do {{ {body} }} }}"#
    )
}

fn ends(rig: &Rig) -> Vec<&String> {
    rig.trace.iter().filter(|line| line.contains(" Done") || line.contains(" Failed")).collect()
}

#[test]
fn a_confirmed_dose_ends_on_time() {
    let mut rig = doser("hold pump = true; wait 2s");
    rig.fate("pump", Fate::Arrives(500)).emit("go").wait(60_000);
    assert_eq!(ends(&rig), ["3000 Done"]);
}

#[test]
fn a_dose_that_never_went_out_fails_however_its_hold_ends() {
    for body in [
        "hold pump = true; wait 2s",
        "step a { hold pump = true; wait 2s }; wait 1min",
        "hold pump = true; wait 2s; release pump; wait 1min",
        "hold pump = true; wait 2s; hold pump = false; wait 1min",
    ] {
        let mut rig = doser(body);
        rig.fate("pump", Fate::Fails).emit("go").wait(120_000);
        assert_eq!(ends(&rig), ["3000 Failed: the hold did not reach `pump`"], "{body}");
    }
}

#[test]
fn a_long_hold_is_given_up_ten_seconds_after_its_write_failed() {
    let mut rig = doser("hold pump = true; wait 1h");
    rig.fate("pump", Fate::Fails).emit("go").wait(60_000);
    assert_eq!(ends(&rig), ["11000 Failed: the hold did not reach `pump`"]);
}

#[test]
fn a_write_that_succeeds_in_time_saves_the_run() {
    let mut rig = doser("hold pump = true; wait 1min");
    rig.fate("pump", Fate::Fails).emit("go").wait(5000);
    rig.fate("pump", Fate::Arrives(0)).wait(120_000);
    assert_eq!(ends(&rig), ["61000 Done"]);
}

#[test]
fn a_short_hold_waits_for_its_confirmation_with_the_output_released() {
    let mut rig = doser("hold pump = true; wait 100ms");
    rig.fate("pump", Fate::Arrives(400)).emit("go").wait(200);
    let why = rig.host.engine().why("dose").unwrap();
    assert!(why.contains("waiting for `pump` to confirm its hold"), "{why}");
    assert_eq!(rig.wait(5000).heard(), ["1000 pump=true", "1400 pump=false"]);
    assert_eq!(ends(&rig), ["1400 Done"]);
}

#[test]
fn retry_repeats_a_dose_only_if_it_certainly_did_not_arrive() {
    let body = "step a retry 3 { hold pump = true; wait 100ms }";
    let mut rig = doser(body);
    rig.fate("pump", Fate::Fails).emit("go").wait(500);
    rig.fate("pump", Fate::Arrives(0)).wait(60_000);
    assert_eq!(ends(&rig), ["2200 Done"]);

    for fate in [Fate::LosesAnswer, Fate::Hangs] {
        let mut rig = doser(body);
        rig.fate("pump", fate).emit("go").wait(50).fate("pump", Fate::Arrives(0)).wait(60_000);
        let [end] = ends(&rig)[..] else { panic!("{:?}", rig.trace) };
        assert!(end.ends_with("Failed: outcome unknown: `pump` did not confirm the hold"), "{end}");
        assert!(rig.heard().iter().all(|it| it == "1000 pump=true" || it.ends_with("false")));
    }
}

#[test]
fn a_crash_before_the_confirmation_leaves_the_outcome_unknown() {
    let body = "hold pump = true; wait 2s";
    let mut rig = doser(body);
    rig.fate("pump", Fate::Hangs).emit("go").wait(1000);
    rig.now += 5000;
    rig.fate("pump", Fate::Arrives(0)).restart(&program(body)).wait(60_000);
    let [end] = ends(&rig)[..] else { panic!("{:?}", rig.trace) };
    assert!(end.starts_with("7000 Failed: outcome unknown"), "{end}");
}

#[test]
fn a_hold_of_the_safe_value_is_never_given_up() {
    let mut rig = Rig::started(
        r#"sense hot: bool
        output heater: bool to hub.publish("heater", value) { safe false }
        instinct warm { when hot ?? true; hold heater = true }
        reflex cool { when hot; do { hold heater = false; wait until not hot } }"#,
    );
    rig.fate("heater", Fate::Fails).give("hot", true).wait(30_000);
    assert_eq!(rig.fate("heater", Fate::Arrives(0)).wait(60_000).heard(), ["32750 heater=false"]);
    assert_eq!(ends(&rig), [""; 0]);
}

#[test]
fn a_host_that_is_behind_does_not_take_every_overdue_step() {
    let mut rig =
        Rig::new("instinct tick { on start; do { while true { log(\"t\"); wait 1ms } } }");
    rig.wait(0).now = 60_000;
    assert_eq!(rig.wait(0).trace.len(), 1 + 32 + 1);
}
