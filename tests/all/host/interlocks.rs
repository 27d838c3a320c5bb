//! `only_if` at the devices, when writes fail, hang or land late.

use super::rig::{Fate, Rig};

const GARDEN: &str = r#"
    sense zone: int
    output lawn: bool to hub.publish("lawn", value) { safe false }
    output beds: bool to hub.publish("beds", value) { safe false }
    let open = lawn or beds
    output pump: bool to hub.publish("pump", value) { safe false; only_if open }
    instinct water { when zone > 0; hold lawn = zone == 1; hold beds = zone == 2; hold pump = true }"#;

fn watering() -> Rig {
    let mut rig = Rig::started(GARDEN);
    assert_eq!(rig.give("zone", 1).wait(1000).heard(), ["1000 lawn=true", "1000 pump=true"]);
    rig
}

#[test]
fn a_pump_stops_while_its_only_valve_cannot_be_written() {
    let mut rig = watering();
    rig.fate("beds", Fate::Fails).give("zone", 2).wait(1500);
    assert_eq!(rig.heard(), ["2000 pump=false", "3000 lawn=false"]);
    let why = rig.host.engine().why("pump").unwrap();
    assert!(why.contains("To `only_if`, `beds` is unknown, as its last write failed."), "{why}");
    rig.fate("beds", Fate::Arrives(0)).wait(5000);
    assert_eq!(rig.heard(), ["3750 beds=true", "3750 pump=true"]);
}

#[test]
fn a_pump_pauses_while_its_next_valve_is_slow() {
    let mut rig = watering();
    rig.fate("beds", Fate::Arrives(3000)).give("zone", 2).wait(5000);
    assert_eq!(
        rig.heard(),
        ["2000 beds=true", "3000 pump=false", "4000 lawn=false", "5000 pump=true"]
    );
}

#[test]
fn a_pump_runs_on_through_a_prompt_change_of_valves() {
    let mut rig = watering();
    rig.fate("beds", Fate::Arrives(300)).give("zone", 2).wait(5000);
    assert_eq!(rig.heard(), ["2000 beds=true", "2300 lawn=false"]);
}

#[test]
fn exclusive_valves_shut_first_and_the_pump_pauses_only_if_the_next_is_slow() {
    let mut rig = Rig::started(&format!("{GARDEN}\nexclusive lawn, beds"));
    rig.give("zone", 1).wait(1000).heard();
    rig.fate("beds", Fate::Arrives(3000)).give("zone", 2).wait(5000);
    assert_eq!(
        rig.heard(),
        ["2000 lawn=false", "2000 beds=true", "3000 pump=false", "5000 pump=true"]
    );
    assert_eq!(rig.give("zone", 1).wait(500).heard(), ["7000 beds=false"]);
    rig.fate("beds", Fate::Arrives(0)).wait(5000).heard();
    assert_eq!(rig.give("zone", 2).wait(5000).heard(), ["12500 lawn=false", "12500 beds=true"]);
}

#[test]
fn a_write_that_was_given_up_does_not_get_the_last_word() {
    let mut rig = Rig::started(
        r#"sense want: bool
        output lamp: bool to hub.publish("lamp", value) { safe false; refresh never }
        instinct light { when want; hold lamp = true }"#,
    );
    rig.fate("lamp", Fate::Hangs).give("want", true).wait(1000);
    rig.fate("lamp", Fate::Arrives(0)).give("want", false).wait(600_000);
    let repeats = Vec::from_iter((0..=12).map(|n| format!("{} lamp=false", 2500 + n * 10_000)));
    assert_eq!(rig.heard(), repeats);
}

#[test]
fn a_write_that_arrives_late_takes_nothing_from_min_on() {
    let mut rig = Rig::started(
        r#"sense warm: bool
        output cooler: bool to hub.publish("cooler", value) { safe false; min_on 5min }
        instinct cool { when warm; hold cooler = true }"#,
    );
    rig.fate("cooler", Fate::Fails).give("warm", true).wait(15_000).give("warm", false);
    let heard = rig.fate("cooler", Fate::Arrives(0)).wait(600_000).heard();
    assert_eq!(heard, ["16750 cooler=true", "316750 cooler=false"]);
}

#[test]
fn an_output_that_only_changes_its_value_is_saved_in_batches() {
    let mut rig = Rig::started(
        r#"sense demand: int
        output fan: int to hub.publish("fan", value) { safe 0; max_on 8h }
        instinct follow { hold fan = demand }"#,
    );
    let before = rig.saves;
    for demand in 1..=100 {
        rig.give("demand", demand).wait(100);
    }
    assert_eq!(rig.heard().len(), 100);
    assert!(rig.saves - before <= 21, "{}", rig.saves - before);
}
