//! A wrong wall clock renews no limit, and schedules work again once it is corrected.

use hill::{Input, Millis};

use super::rig::Rig;

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;
const YEAR: Millis = 365 * 24 * HOUR;

const HOURLY: &str = r#"site { zone "UTC" }
    instinct feed { on cron("30 * * * *"); do log("feed {clock}") }"#;
const LAMP: &str = r#"site { zone "UTC" }
    output lamp: bool to hub.publish("lamp", value) { safe false }
    instinct day { when clock in 00:01..23:59; hold lamp = true }"#;
const LIMITED: &str = r#"event ask
    output pump: bool to hub.publish("pump", value) { safe false; quota 10min per 5h }
    output fan: bool to hub.publish("fan", value) { safe false; min_off 5h }
    output lamp: bool to hub.publish("lamp", value) { safe false }
    instinct run { hold pump = true;  hold lamp = true }
    instinct dose { on ask; cooldown 5h; do { log("dose"); wait 5h; log("waited") } }
    instinct blow { on ask; do { hold fan = true; wait 1s } }
    instinct cool { on ask; cooldown 5h; do log("cooled") }"#;

/// The times of day at which it has fed since the last call.
fn feeds(rig: &mut Rig) -> Vec<String> {
    rig.trace.drain(..).filter_map(|it| Some(it.split_once(" feed ")?.1[..5].into())).collect()
}

fn is_lit(rig: &mut Rig) -> bool {
    rig.wait(0).heard().last().unwrap().ends_with("true")
}

/// A program whose limits and whose override of `lamp` have about 5 h to go.
fn limited() -> Rig {
    let mut rig = Rig::started(LIMITED);
    let lamp = rig.host.engine().output("lamp").unwrap();
    rig.input(Input::SetOverride(lamp, Some((false.into(), 5 * HOUR)))).emit("ask");
    rig.wait(11 * MINUTE).heard();
    rig.trace.clear();
    rig
}

/// What has come free since.
fn freed(rig: &mut Rig) -> Vec<&'static str> {
    let heard = rig.wait(0).emit("ask").heard().concat();
    let outputs =
        ["pump", "fan", "lamp"].into_iter().filter(|it| heard.contains(&format!("{it}=true")));
    outputs.chain(["cooled", "waited"].into_iter().filter(|it| rig.said(it))).collect()
}

const ALL: [&str; 5] = ["pump", "fan", "lamp", "cooled", "waited"];

#[test]
fn a_schedule_fires_once_for_each_time_after_a_wrong_moment() {
    for error in [YEAR, -YEAR, 3 * HOUR, -3 * HOUR] {
        let mut rig = Rig::started(HOURLY);
        assert_eq!(feeds(rig.wait(35 * MINUTE)), ["08:30"]);
        rig.set_clock(error + 10 * MINUTE).wait(1000).set_clock(0).wait(4 * HOUR);
        assert_eq!(feeds(&mut rig), ["09:30", "10:30", "11:30", "12:30"], "{error}");
    }
}

#[test]
fn a_time_that_passed_while_the_clock_was_wrong_fires_if_it_is_not_too_late() {
    let mut rig = Rig::started(HOURLY);
    rig.wait(29 * MINUTE).set_clock(YEAR - 20 * MINUTE).wait(5 * MINUTE).set_clock(0);
    assert_eq!(feeds(&mut rig), ["08:34"]);
}

#[test]
fn a_time_that_fired_early_does_not_fire_again_but_next_years_does() {
    let mut rig = Rig::started(HOURLY);
    assert_eq!(feeds(rig.set_clock(2 * HOUR).wait(45 * MINUTE)), ["10:30"]);
    rig.set_clock(0).wait(1000).restart(HOURLY);
    assert_eq!(feeds(rig.wait(3 * HOUR)), ["09:30", "11:30"]);

    assert_eq!(feeds(rig.set_clock(48 * HOUR).wait(HOUR)).len(), 1);
    assert_eq!(feeds(rig.set_clock(0).wait(50 * HOUR)).len(), 50);
}

#[test]
fn the_calendar_works_after_a_whole_start_with_a_wrong_clock() {
    for error in [YEAR, -YEAR] {
        let program = format!("{LAMP}\n{}", HOURLY.lines().last().unwrap());
        let mut rig = Rig::started(&program);
        rig.clocks.error = error;
        rig.restart(&program).wait(HOUR).clocks.error = 0;
        for time in ["09:30", "10:30"] {
            rig.trace.clear();
            assert!(is_lit(rig.restart(&program)));
            assert_eq!(feeds(rig.wait(HOUR)), [time]);
        }
    }
}

#[test]
fn a_clock_that_is_behind_after_a_reboot_is_not_believed_until_it_is_set() {
    let mut rig = Rig::started(LAMP);
    rig.synchronise().wait(1000);
    for _ in 0..2 {
        assert!(!is_lit(rig.reboot(LAMP, HOUR, -YEAR, false).wait(HOUR)));
    }
    assert!(rig.said("the clock is earlier than the last save"));
    assert!(is_lit(rig.synchronise()));
}

#[test]
fn if_either_clock_may_be_the_wrong_one_the_present_one_soon_wins() {
    let mut rig = Rig::started(LAMP);
    assert!(is_lit(rig.reboot(LAMP, HOUR, YEAR, false)));
    assert!(!is_lit(rig.reboot(LAMP, HOUR, 0, false)));
    assert!(is_lit(rig.wait(10 * MINUTE)));
    assert!(is_lit(rig.reboot(LAMP, HOUR, YEAR, false).reboot(LAMP, HOUR, 0, true)));
}

#[test]
fn a_step_is_not_time_down() {
    for error in [6 * HOUR, YEAR, -YEAR] {
        let mut rig = limited();
        assert_eq!(freed(rig.set_clock(error).wait(MINUTE)), [""; 0]);
        assert_eq!(freed(rig.restart(LIMITED)), [""; 0]);
        rig.clocks.error = 2 * error;
        assert_eq!(freed(rig.restart(LIMITED)), [""; 0]);
        rig.now += 6 * HOUR;
        assert_eq!(freed(rig.restart(LIMITED)), ALL);
    }
}

#[test]
fn an_uncertain_gap_earns_no_limit_anything() {
    let mut rig = limited();
    assert_eq!(freed(rig.reboot(LIMITED, 0, 6 * HOUR, false)), ["waited"]);
    assert!(rig.said("is not known to be right"));
    assert_eq!(freed(rig.wait(4 * HOUR).restart(LIMITED)), ["waited"]);
    assert_eq!(freed(rig.wait(6 * HOUR)), ALL);
    assert_eq!(freed(limited().reboot(LIMITED, 0, YEAR, false)), [""; 0]);
}

#[test]
fn a_quota_that_was_counting_is_not_renewed_by_an_uncertain_gap() {
    let mut rig = Rig::started(LIMITED);
    rig.wait(9 * MINUTE).heard();
    assert!(!freed(rig.reboot(LIMITED, 0, 5 * HOUR - 9 * MINUTE, false)).contains(&"pump"));
}

#[test]
fn a_gap_between_synchronised_clocks_counts_in_full() {
    let mut rig = limited();
    // What the time server said stands, whatever is done to the clock afterwards.
    rig.synchronise().clocks.is_synchronised = false;
    rig.set_clock(YEAR).wait(1000);
    assert_eq!(freed(rig.reboot(LIMITED, 6 * HOUR, 0, true)), ALL);
}

#[test]
fn a_board_that_is_stepped_forward_after_its_boot_gains_nothing() {
    let mut rig = limited();
    rig.synchronise().wait(1000).reboot(LIMITED, 6 * HOUR, -6 * HOUR, false).wait(MINUTE);
    assert_eq!(freed(rig.synchronise().wait(MINUTE).restart(LIMITED)), [""; 0]);
}
