//! A reload says what it did, and a dry run what it would do.

use hill::Setup;

use super::{Way, runs, set};
use crate::host::rig::{Fate, Rig};

const HUB: &str = "link hub = mqtt(\"mqtt://a\")\n";

fn preview(rig: &mut Rig, program: &str, force: bool) -> Result<Vec<String>, String> {
    let compiled = hill::compile("test.hill", &format!("{HUB}{program}")).unwrap();
    rig.host.preview_reload(compiled.into(), Setup::default(), force)
}

#[test]
fn a_dry_run_says_what_a_reload_and_a_start_then_say() {
    let before = "state a: mL = 500mL\nstate b: int = 1\nstate c: int = 2
        instinct slow { do { undo { log(\"undone\") }; wait 1h } }";
    let after = "state a: L = 0.5L\nstate c: int = 3";
    let report = [
        "interrupted a run of `slow`, whose code has changed or is gone",
        "converted the state `a` from 500mL to 0.5L",
        "the state `c` stays 2; its new first value, 3, is not in force until `hill set c --clear`",
        "the state `b`, which was 1, is gone from the program; it is set aside for 30 days",
    ];
    let mut rig = Rig::started(before);
    let (disk, trace) = (rig.disk.clone(), rig.trace.clone());
    assert_eq!(preview(&mut rig, after, false).unwrap(), report);
    assert!(runs(rig.wait(1000), before) && rig.disk == disk && rig.trace == trace);

    assert_eq!(Way::Reload.edit(&mut rig, after).host.reload_report(), report);
    assert!(report.iter().all(|line| rig.said(line)));
    let mut rig = Rig::started(before);
    Way::Crash.edit(&mut rig, after);
    assert!(report[1..].iter().all(|line| rig.said(line)) && rig.said("undone"));
}

#[test]
fn a_dry_run_foresees_a_refusal() {
    let pump = "output pump: bool to hub.publish(\"pump\", value) { safe false }";
    let guard = "state full: bool = false\nreflex guard { when full; hold pump = true }";
    let mut rig = Rig::started(&format!("{pump}\n{guard}"));
    set(rig.fate("pump", Fate::LosesAnswer), "full", true).wait(1000);
    assert!(preview(&mut rig, pump, false).unwrap_err().contains("through the state `full`"));
    let moved = format!("{}\n{guard}", pump.replace("\"pump\"", "\"other\""));
    assert!(preview(&mut rig, &moved, false).unwrap_err().contains("`pump` may be on"));
    assert_eq!(preview(&mut rig, &moved, true), Ok(Vec::new()));
}
