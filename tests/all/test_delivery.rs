//! Under `hill test`, writes and polls go through the same host as they do live.

use crate::test_blocks::{assert_passes, test};

const LAMP: &str = r#"
    state works: bool = false
    output lamp: bool to file.write("lamp", value) { safe false }
    instinct glow { hold lamp = true }"#;

#[test]
fn a_failed_write_is_sent_again_after_pauses_that_double() {
    let pauses = [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000];
    let tries = pauses.iter().zip(1..).map(|(pause, count)| {
        let (almost, next) = (pause - 1, count + 1);
        format!(
            "wait {almost}ms; expect len(logs) == {count}; wait 1ms; expect len(logs) == {next}\n"
        )
    });
    assert_passes(&format!(
        r#"{LAMP}
        test "t" {{
          mock file.write() {{ log("try"); if not works {{ fail "busy" }} }}
          {}
          expect lamp and not healthy(lamp)
          works = true
          wait 30s
          expect len(logs) == 11 and healthy(lamp)
        }}"#,
        tries.collect::<String>()
    ));
}

#[test]
fn a_write_that_hangs_times_out_and_the_trace_says_so() {
    let block = r#"test "t" { mock file.write() { wait 1d }; wait 1min; expect healthy(lamp) }"#;
    test(&format!("{LAMP}\n{block}"))
        .fails(1, "cannot write `lamp`, and will try again: no answer");
}

#[test]
fn a_pump_is_not_sent_on_until_its_valve_has_been() {
    assert_passes(
        r#"link hub = mqtt("mqtt://localhost")
        state stuck: bool = false
        sense dry: bool
        output valve: bool to hub.publish("valve", if value then "on" else "off") { safe false }
        output pump: bool to hub.publish("pump", if value then "on" else "off") {
          safe false
          only_if valve
        }
        instinct water { when dry; hold valve = true; hold pump = true }
        test "t" {
          dry = false
          mock hub.publish(topic, payload) {
            if topic == "valve" and stuck { fail "stuck" }
            log("{topic} {payload}")
          }
          stuck = true
          dry = true
          wait 1s
          expect not pump and logs == ["pump off"]
          stuck = false
          wait 750ms
          expect logs == ["pump off", "valve on", "pump on"]
          dry = false
          expect logs == ["pump off", "valve on", "pump on", "pump off", "valve off"]
        }"#,
    );
}

const POLLED: &str = r#"
    sense level: int from http.get("http://localhost/level") { every 1min; stale never }"#;

#[test]
fn a_poll_times_out_and_is_tried_again_before_its_period() {
    assert_passes(&format!(
        r#"{POLLED}
        test "t" {{
          mock http.get() {{ return "7" }}
          expect level == 7
          mock http.get() {{ log("try"); wait 1d }}
          wait 74s
          expect level == 7
          wait 1s
          expect not known(level) and not healthy(level) and len(logs) == 1
          wait 1s
          expect len(logs) == 2
          mock http.get() {{ return "8" }}
          restart()
          expect level == 8
        }}"#
    ));
}

#[test]
fn a_failed_poll_leaves_the_reading_only_to_a_sense_that_gives_stale_a_duration() {
    assert_passes(
        r#"sense kept: int from http.get("http://localhost/level") { every 1min; stale 5min }
        sense lost: int from http.get("http://localhost/level") { every 1min }
        test "t" {
          mock http.get() { return "7" }
          expect kept == 7 and lost == 7
          mock http.get() { fail "down" }
          wait 299s
          expect kept == 7 and not healthy(kept) and not known(lost)
          wait 1s
          expect not known(kept)
        }"#,
    );
}

#[test]
fn a_mock_that_was_made_from_a_recording_starts_no_polls() {
    assert_passes(&format!(
        r#"{POLLED}
        test "t" {{
          mock http.get(first) {{ if first != "http://localhost/name" {{ wait 3650d }}; return "pi" }}
          level = 7
          wait 1h
          expect level == 7 and healthy(level)
        }}"#
    ));
}

#[test]
fn a_device_of_a_fleet_retries_its_writes_too() {
    assert_passes(&format!(
        r#"{LAMP}
        link mesh = nats("nats://localhost")
        device one {{ via mesh; runs * }}
        device two {{ via mesh }}
        test "t" {{
          mock file.write() {{ log("try"); fail "busy" }}
          cut(two)
          wait 1750ms
          expect len(logs) == 4
        }}"#
    ));
}
