//! Readings outlast restarts and reconnects with their true age, and no dead sensor is revived.

use hill::host::{Event, Payload};
use hill::{Input, Millis};

use super::rig::Rig;

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;

fn sense(clauses: &str) -> String {
    format!(r#"sense x: degC from hub.topic("x") {{ {clauses} }}"#)
}

/// The value of `x`, and its age in seconds.
fn x(rig: &mut Rig) -> String {
    let sense = rig.wait(0).send(Event::Tick).host.engine().status().senses.remove(0);
    match sense.reading.value.as_f64() {
        Some(value) => format!("{value} at {}", sense.age.unwrap().round()),
        None => "unknown".into(),
    }
}

fn with_reading(program: &str) -> Rig {
    let mut rig = Rig::started(program);
    rig.publish("x", "5", false).wait(1000);
    rig
}

fn stop(rig: &mut Rig, down: Millis) -> &mut Rig {
    assert!(rig.input(Input::Stop).wait(0).ending.is_some());
    rig.wait(down)
}

fn reconnect(rig: &mut Rig, retained: &[&str]) -> String {
    for request in rig.streams("x") {
        rig.send(Event::StreamDown { request, why: "cut".into(), with_link: true }).wait(1000);
    }
    retained.iter().for_each(|payload| _ = rig.publish("x", payload, true));
    x(rig)
}

#[test]
fn a_start_within_a_minute_of_a_stop_takes_up_the_readings() {
    let program = sense("stale 1h");
    assert_eq!(x(stop(&mut with_reading(&program), MINUTE).restart(&program)), "5 at 61");
    assert_eq!(x(stop(&mut with_reading(&program), MINUTE + 1).restart(&program)), "unknown");
    assert_eq!(x(with_reading(&program).restart(&program)), "unknown");
    assert_eq!(x(with_reading(&program).input(Input::Halt).wait(0).restart(&program)), "unknown");
}

#[test]
fn a_reading_that_was_taken_up_goes_stale_on_time_and_is_not_taken_up_after_a_kill() {
    let (program, mut rig) = (sense("stale 30s"), with_reading(&sense("stale 30s")));
    assert_eq!(x(stop(&mut rig, 9000).restart(&program).wait(19_999)), "5 at 30");
    assert_eq!(x(rig.wait(1)), "unknown");

    let mut rig = with_reading(&program);
    stop(&mut rig, 0).restart(&program).wait(1000).publish("x", "6", false);
    assert_eq!(x(rig.restart(&program)), "unknown");
}

#[test]
fn a_remembered_reading_outlasts_kills_until_it_is_stale() {
    let program = sense("stale 25h; remember true");
    let mut rig = with_reading(&program);
    assert_eq!(x(rig.wait(HOUR).restart(&program)), "5 at 3601");
    rig.now += 23 * HOUR;
    assert_eq!(x(rig.restart(&program)), "5 at 86401");
    rig.now += HOUR;
    assert_eq!(x(rig.restart(&program)), "unknown");
    assert!(rig.host.engine().why("x").unwrap().contains("goes stale after"));
}

#[test]
fn a_reboot_needs_a_synchronised_clock_on_both_sides() {
    let program = sense("stale 25h; remember true");
    assert_eq!(x(with_reading(&program).reboot(&program, HOUR, 0, true)), "unknown");

    let mut rig = with_reading(&program);
    rig.synchronise().wait(1000);
    assert_eq!(x(rig.reboot(&program, HOUR, 0, true)), "5 at 3622");
    // A board boots with its last saved time, twice, and then reaches a time server.
    assert_eq!(x(rig.reboot(&program, HOUR, -HOUR, false)), "unknown");
    assert_eq!(x(rig.reboot(&program, HOUR, -2 * HOUR, false).wait(MINUTE)), "unknown");
    assert_eq!(x(rig.synchronise()), "5 at 10922");

    rig.reboot(&program, HOUR, -HOUR, false).publish("x", "6", false);
    assert_eq!(x(rig.synchronise()), "6 at 0");
}

#[test]
fn a_talkative_sense_does_not_wear_the_disk() {
    for (clauses, most) in [("stale 1h; remember true", 31), ("stale 1h", 21), ("stale 500ms", 31)]
    {
        let mut rig = Rig::started(&sense(clauses));
        rig.saves = 0;
        (0..3600).for_each(|it| _ = rig.publish("x", &it.to_string(), false).wait(1000));
        assert!((19..=most).contains(&rig.saves), "{clauses}: {}", rig.saves);
    }
}

#[test]
fn an_edit_of_the_source_drops_the_reading() {
    let program = sense("stale 1h; remember true");
    let after = |from, to| x(with_reading(&program).restart(&program.replace(from, to)));
    assert_eq!(after("1h", "2h"), "5 at 1");
    assert_eq!(after("\"x\"", "\"y\""), "unknown");
    assert_eq!(after("stale", "path \"t\"; stale"), "unknown");
    assert_eq!(after("degC", "bool"), "unknown");
}

#[test]
fn a_secret_in_a_reading_is_sealed() {
    let program = r#"sense x: string from hub.topic("x") { stale 1h; remember true }
        link hub = mqtt("mqtt://a", password: secret("KEY"))
        output same: bool to hub.publish("same", value) { safe false }
        instinct compare { hold same = x == "hunter{1 + 1}" }"#;
    let mut rig = Rig::started(program);
    rig.publish("x", "hunter2", false).wait(1000).heard();
    assert!(!rig.disk.parts.values().any(|part| part.contains("hunter2")));
    assert_eq!(rig.restart(program).wait(0).heard(), ["2000 same=true"]);
}

#[test]
fn a_reading_that_is_taken_up_is_no_new_one() {
    let program = sense("stale 1h")
        + "\nevent ask\nlet mean = x.mean(1h)\ninstinct tell { on ask; do log(\"mean {mean}\") }";
    let mut rig = Rig::started(&program);
    rig.publish("x", "0", false).wait(1000).publish("x", "6", false).wait(1000).emit("ask");
    let before = rig.trace.iter().rfind(|it| it.contains("mean")).unwrap().clone();
    stop(&mut rig, 0).restart(&program).wait(0).trace.clear();
    assert!(rig.emit("ask").said(&before), "{before}: {:?}", rig.trace);
}

#[test]
fn a_retained_message_that_came_during_an_outage_is_a_new_reading() {
    let mut rig = with_reading(&sense("stale 1h"));
    assert_eq!(reconnect(&mut rig, &["6"]), "6 at 0");
    assert_eq!(
        x(rig.wait(1000).restart(&sense("stale 1h")).wait(0).publish("x", "7", true)),
        "7 at 0"
    );
}

#[test]
fn a_retained_message_that_repeats_the_last_keeps_its_age() {
    for clauses in ["stale 1min", "stale never"] {
        let mut rig = with_reading(&sense(clauses));
        assert_eq!(reconnect(&mut rig, &["5"]), "5 at 2");
        assert_eq!(x(rig.restart(&sense(clauses)).wait(0).publish("x", "5", true)), "5 at 2");
    }
}

#[test]
fn a_dead_sensor_stays_dead() {
    let program = sense("stale 1min");
    let mut rig = with_reading(&program);
    rig.publish("x", "6", false).wait(MINUTE + 1000);
    assert_eq!(x(rig.restart(&program).wait(0).publish("x", "6", true)), "unknown");
    assert_eq!(reconnect(&mut rig, &["6"]), "unknown");
    assert_eq!(x(rig.reboot(&program, HOUR, -2 * HOUR, false).publish("x", "6", true)), "unknown");
}

#[test]
fn the_age_of_a_retained_message_is_put_right_with_the_clock() {
    let program = sense("stale 1h");
    let mut rig = with_reading(&program);
    rig.synchronise().wait(1000).reboot(&program, 2 * HOUR, -2 * HOUR, false);
    assert_eq!(x(rig.publish("x", "5", true)), "5 at 22");
    assert_eq!(x(rig.synchronise()), "unknown");
}

#[test]
fn a_retained_message_from_before_the_last_reading_makes_the_sense_unknown() {
    let mut rig = Rig::started(&sense("stale 1h"));
    rig.publish("x", "1", true).publish("x", "2", false);
    assert_eq!(reconnect(&mut rig, &["1"]), "unknown");
    assert_eq!(reconnect(&mut rig, &["2"]), "2 at 2");
    assert_eq!(reconnect(&mut rig, &["1"]), "1 at 0");
}

#[test]
fn the_retained_messages_of_a_wildcard_revive_nothing() {
    let mut rig = Rig::started(&sense("stale 1min"));
    assert_eq!(reconnect(&mut rig, &["1", "2", "3"]), "3 at 0");
    assert_eq!(reconnect(&mut rig, &["1", "2", "3"]), "3 at 1");
    assert_eq!(reconnect(rig.wait(MINUTE), &["1", "2", "3"]), "unknown");
}

#[test]
fn the_level_of_a_pin_is_always_a_new_reading() {
    let mut rig = Rig::started(
        "sense x: int from gpio.edges(4) { stale never; decode (it: bool) => if it then 1 else 0 }",
    );
    rig.publish("4", "false", true).publish("4", "true", false);
    assert_eq!(x(rig.publish("4", "false", true)), "0 at 0");
}

#[test]
fn a_message_that_waited_has_its_true_age() {
    let program = sense("stale 2s")
        + r#"
        event press: int from hub.topic("press")
        instinct open { on press as number; expires 1s; do log("press {number}") }"#;
    let mut rig = Rig::started(&program);
    let mut queued = |topic, payload: &str, age| {
        let (request, payload) = (rig.streams(topic)[0], Payload::Raw(payload.as_bytes()));
        x(rig.send(Event::QueuedMessage { request, payload, retained: false, age }))
    };
    assert_eq!([queued("x", "1", 1000), queued("x", "2", 2000)], ["1 at 1", "unknown"]);
    queued("press", "1", 1000);
    queued("press", "2", 1001);
    assert!(rig.said("press 1") && !rig.said("press 2"));
}

#[test]
fn a_reading_that_is_brought_back_confirms_no_write() {
    let program = r#"sense plug: bool from hub.topic("x") { stale never }
        sense wanted: bool
        output heater: bool to hub.publish("heater", value) { safe false; readback plug }
        instinct warm { when wanted; hold heater = true }"#;
    let mut rig = Rig::started(program);
    rig.publish("x", "false", false);
    rig.give("wanted", true).wait(100).give("wanted", false).wait(100);
    reconnect(&mut rig, &["false"]);
    let is_confirmed =
        |rig: &Rig| rig.host.connections().iter().any(|it| it.confirmed == Some(true));
    assert!(!is_confirmed(&rig));
    assert!(is_confirmed(rig.publish("x", "false", false)));
}
