//! An edit does not release a safety hold by losing what it rests on.

use hill::host::{Config, Host, Storage};
use hill::{Input, Setup};

use super::{WAYS, Way, runs, set, times_heard};
use crate::host::rig::Rig;

const LATCHED: &str = "reflex guard { when leak until reset; hold pump = false }";
const FLAGGED: &str = "state tripped: bool = false
    instinct guard priority 100 { when tripped or leak; hold pump = false }";

fn plant(guard: &str) -> String {
    format!(
        r#"link hub = mqtt("mqtt://a")
        sense leak: bool
        sense reset: bool
        sense smoke: bool
        output pump: bool to hub.publish("pump", value) {{ safe false }}
        instinct fill {{ hold pump = true }}
        {guard}"#
    )
}

fn all_is_well(rig: &mut Rig) -> &mut Rig {
    rig.give("leak", false).give("reset", false).give("smoke", false).wait(1000)
}

fn tripped(guard: &str) -> Rig {
    let mut rig = Rig::started(&plant(guard));
    if guard.contains("state tripped") {
        set(&mut rig, "tripped", true);
    }
    all_is_well(rig.give("reset", false).give("leak", true)).heard();
    rig
}

#[test]
fn an_edit_that_loses_a_latch_or_a_state_behind_a_hold_is_refused() {
    let edits = [
        (LATCHED, "", "the latch `leak until reset`"),
        (LATCHED, "reflex guard { when smoke until reset; hold pump = false }", "the latch"),
        (LATCHED, "reflex guard { when leak; hold pump = false }", "the latch"),
        (FLAGGED, &FLAGGED.replace("tripped", "wet"), "the state `tripped`"),
        (
            FLAGGED,
            &FLAGGED.replace("bool = false", "int = 0").replace("tripped or", "tripped > 0 or"),
            "the state",
        ),
    ];
    for (way, (before, after, reason)) in
        WAYS.iter().flat_map(|way| edits.iter().map(move |it| (way, it)))
    {
        let mut rig = tripped(before);
        // A refused start leaves the state as it was, so the next is refused too.
        for _ in 0..2 {
            all_is_well(way.offer(&mut rig, &plant(after)));
            assert!(runs(&rig, before), "{way:?} {after}");
        }
        let why = format!("`guard` is holding `pump` at false through {reason}");
        let refusal = rig.reloaded.clone().and_then(Result::err).unwrap_or_default();
        assert!(refusal.contains(&why) || rig.said(&why), "{refusal} {:?}", rig.trace);
        assert_eq!(times_heard(&mut rig, "true"), 0);
        assert_eq!(times_heard(all_is_well(rig.reload(&plant(after), true)), "true"), 1);
    }
}

#[test]
fn an_edit_that_keeps_the_hold_or_has_none_to_lose_goes_ahead() {
    for way in WAYS {
        let mut rig = tripped(LATCHED);
        let moved =
            "let wet = leak until reset\nreflex block { when smoke or wet; hold pump = false }";
        assert_eq!(times_heard(all_is_well(way.edit(&mut rig, &plant(moved))), "true"), 0);
        way.edit(rig.give("reset", true), &plant(""));

        // At a start it is blind, which is no reason.
        let mut rig = Rig::started(&plant(FLAGGED));
        way.edit(all_is_well(&mut rig), &plant(&FLAGGED.replace("tripped", "wet")));

        way.edit(
            &mut tripped(&LATCHED.replace("reflex guard", "instinct guard priority 99")),
            &plant(""),
        );
        way.edit(&mut tripped(LATCHED), "link hub = mqtt(\"mqtt://a\")");
    }
}

#[test]
fn a_latch_that_trips_while_a_reload_waits_is_not_lost() {
    let slow = "instinct slow { do { undo { wait 2s }; wait 1h } }";
    let mut rig = Rig::started(&plant(&format!("{LATCHED}\n{slow}")));
    all_is_well(&mut rig)
        .reload(&plant(""), false)
        .give("leak", true)
        .give("leak", false)
        .wait(5000);
    assert!(rig.reloaded.unwrap().unwrap_err().contains("through the latch"));
}

#[test]
fn a_forced_start_goes_ahead() {
    let compiled = hill::compile("test.hill", &plant("")).unwrap();
    let mut config = Config::new(compiled, Setup::default());
    (config.storage, config.force) = (Storage::Volatile(tripped(LATCHED).disk), true);
    assert!(Host::new(config).engine().why("guard").is_err());
}

#[test]
fn state_without_an_outline_is_read_by_the_source_that_it_has() {
    let (renamed, gone) = (LATCHED.replace("guard", "block"), String::new());
    for (after, running) in [(&renamed, &*renamed), (&gone, LATCHED)] {
        let mut rig = tripped(LATCHED);
        rig.input(Input::Stop).wait(0).disk.parts.remove("program/outline").unwrap();
        all_is_well(Way::Crash.offer(&mut rig, &plant(after)));
        assert!(runs(&rig, running));
        assert_eq!(times_heard(&mut rig, "true"), 0);
    }
}
