//! An edit never leaves a device on at a place that the program no longer has.

use hill::Input;

use super::rig::{Fate, Rig};

fn heater(topic: &str, clauses: &str) -> String {
    format!(
        r#"output heater: bool to hub.publish("{topic}", value) {{ safe false; {clauses} }}
        instinct warm {{ hold heater = true }}"#
    )
}

#[test]
fn a_reload_makes_the_old_place_safe_first() {
    let mut rig = Rig::started(&heater("old", ""));
    rig.reload(&heater("new", ""), false).wait(60_000);
    assert_eq!(rig.heard(), ["1000 old=false", "1000 new=true"]);
}

#[test]
fn min_off_goes_on_counting_at_the_new_place() {
    let mut rig = Rig::started(&heater("old", "min_off 5min"));
    rig.reload(&heater("new", "min_off 5min"), false).wait(600_000);
    assert_eq!(rig.heard(), ["1000 old=false", "301000 new=true"]);
}

#[test]
fn a_new_login_or_a_new_name_is_no_new_place() {
    let mut rig = Rig::started(&heater("a", "refresh never"));
    let link = "link hub = mqtt(\"mqtt://a\", user: \"shed\")\n";
    rig.reload(&format!("{link}{}", heater("a", "refresh never")), false).wait(1000);
    assert_eq!(rig.heard(), [""; 0]);
    rig.reload(&heater("a", "refresh never").replace("heater", "stove"), false).wait(1000);
    assert!(!rig.heard().concat().contains("false") && rig.reloaded == Some(Ok(())));
}

#[test]
fn only_an_emergency_stop_writes_a_lamp_that_is_left_to_people() {
    let lamp = r#"output lamp: bool to hub.publish("lamp", value) { safe false; refresh never }"#;
    let mut rig = Rig::new(lamp);
    assert_eq!(rig.wait(1000).reload(lamp, false).wait(1000).heard(), [""; 0]);
    assert_eq!(rig.input(Input::Halt).wait(1000).heard(), ["2000 lamp=false"]);
}

#[test]
fn a_reload_is_refused_while_the_old_place_may_be_on() {
    let mut rig = Rig::started(&heater("old", ""));
    rig.fate("old", Fate::Fails).reload(&heater("new", ""), false).wait(6000);
    let why = rig.reloaded.take().unwrap().unwrap_err();
    assert!(why.starts_with("`heater` may be on") && why.contains("--force"), "{why}");
    assert_eq!(rig.heard(), [""; 0]);

    rig.reload(&heater("new", ""), true).wait(6000);
    assert_eq!((rig.heard(), rig.reloaded.take()), (vec!["12000 new=true".into()], Some(Ok(()))));
    // It is still owed after a crash, and after another edit.
    rig.restart(&heater("newer", "")).wait(1000).heard();
    assert!(rig.fate("old", Fate::Arrives(0)).wait(1000).heard()[0].ends_with(" old=false"));
    assert!(!rig.restart(&heater("newer", "")).wait(60_000).heard().concat().contains("old"));
}

#[test]
fn a_wrong_address_can_be_put_right() {
    let mut rig = Rig::new(&heater("typo", ""));
    rig.fate("typo", Fate::Fails).wait(1000).reload(&heater("new", ""), false).wait(0);
    assert_eq!((rig.heard(), rig.reloaded), (vec!["1000 new=true".into()], Some(Ok(()))));
}

#[test]
fn after_a_crash_a_start_makes_the_old_place_safe() {
    for edited in [heater("new", ""), "event nothing".into()] {
        let mut rig = Rig::started(&heater("old", ""));
        let heard = rig.restart(&edited).wait(60_000).heard();
        // A write from before the crash may still land there, so the safe value is repeated.
        let repeats = (1000..=61_000).step_by(10_000).map(|at| format!("{at} old=false"));
        let old = heard.into_iter().filter(|it| it.contains("old"));
        assert_eq!(Vec::from_iter(old), Vec::from_iter(repeats));
    }
}

#[test]
fn after_a_clean_stop_the_old_place_is_owed_nothing() {
    let mut rig = Rig::started(&heater("old", ""));
    assert_eq!(rig.input(Input::Stop).wait(1000).heard(), ["1000 old=false"]);
    assert_eq!(rig.restart(&heater("new", "")).wait(60_000).heard(), ["2000 new=true"]);
}
