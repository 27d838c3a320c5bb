//! Editing a program while it runs.

use std::fs;

use rustix::process::Signal;

use super::process::{Process, hill_ok, holds, read};
use crate::support::Project;

const SHED: &str = r#"
sense temp: degC from exec.lines("sh", ["-c", "printf x >> starts; echo 5; exec sleep 600"]) { stale never }
output heater: bool to file.append("heater", "{value} ") { safe false }
instinct warm { when temp < 8degC until temp > 12degC; hold heater = true; do log("cold") }
"#;

#[test]
fn an_edit_keeps_readings_latches_and_sources() {
    let project = Project::with(SHED);
    let hill = Process::start(&project, &[]);
    holds(&project, "heater", "false true ");
    let more =
        "output lamp: bool { safe false }\ninstinct glow { when known(temp); hold lamp = true }";
    project.write("main.hill", format!("{more}{}", SHED.replace("8degC", "2degC")));
    hill.signal(Signal::HUP);
    hill.writes("lamp", true);
    assert_eq!(hill.logs(), ["cold"]);
    hill.stop().succeeds();
    assert_eq!([read(&project, "heater"), read(&project, "starts")], ["false true false ", "x"]);
}

#[test]
fn a_program_that_cannot_run_leaves_the_old_one_running() {
    let project = Project::with(SHED);
    let hill = Process::start(&project, &[]);
    holds(&project, "heater", "false true ");
    for (edit, why) in [
        (SHED.replace("8degC", "8m"), "unit-mismatch"),
        (format!("{SHED}link hub = mqtt(env(\"HILL_TEST_URL\"))"), "HILL_TEST_URL"),
        (format!("{SHED}link hub = mqtt(\"gopher://\")"), "cannot open `hub`"),
    ] {
        project.write("main.hill", edit);
        project.hill(&["reload"]).fails(1, why);
        hill.says(why);
    }
    assert_eq!(read(&project, "heater"), "false true ");
    hill.stop().succeeds();
}

#[test]
fn an_output_that_moves_or_goes_is_made_safe_the_old_way() {
    let project = Project::with(SHED);
    let _hill = Process::start(&project, &[]);
    holds(&project, "heater", "false true ");
    project.write("main.hill", SHED.replace("\"heater\"", "\"moved\""));
    hill_ok(&project, "reload");
    assert_eq!(read(&project, "heater"), "false true false ");
    holds(&project, "moved", "true ");
    project.write("main.hill", "event nothing");
    hill_ok(&project, "reload");
    assert_eq!(read(&project, "moved"), "true false ");
}

#[test]
fn a_pump_stops_while_its_valve_moves() {
    let program = r#"
        output valve: bool to file.append("wires", "old {value}, ") { safe false }
        output pump: bool to file.append("wires", "pump {value}, ") { safe false; only_if valve }
        instinct water { hold valve = true; hold pump = true }"#;
    let project = Project::with(program);
    let _hill = Process::start(&project, &[]);
    holds(&project, "wires", "old true, pump true, ");
    project.write("wires", "").write("main.hill", program.replace("\"old", "\"new"));
    hill_ok(&project, "reload");
    holds(&project, "wires", "pump false, old false, new true, pump true, ");
}

#[test]
fn a_changed_action_is_undone_under_its_old_code() {
    let program = r#"action job() { undo { log("old undo") }; log("old job"); wait 1h }
                     instinct work { keep job() }"#;
    let project = Project::with(program);
    let hill = Process::start(&project, &[]);
    project.write("main.hill", program.replace("old", "new"));
    hill_ok(&project, "reload");
    hill.logs_line("new job");
    assert_eq!(hill.logs(), ["old job", "old undo", "new job"]);
}

#[test]
fn watch_follows_imports_that_are_saved_by_renaming() {
    let project = Project::with(
        r#"use "lib/levels.hill"
           output level: int { safe 0 }
           instinct show { hold level = levels.wanted }"#,
    );
    project.write("lib/levels.hill", "let wanted = 1");
    let hill = Process::start(&project, &["--watch"]);
    let save = |text| {
        project.write("lib/draft", text);
        fs::rename(project.path("lib/draft"), project.path("lib/levels.hill")).unwrap();
    };
    save("let wanted = 2");
    hill.writes("level", 2);
    save("let wanted = ");
    hill.says("not reloaded");
    save("let wanted = 3");
    hill.writes("level", 3);
}

#[test]
fn a_reload_reports_and_keeps_a_tripped_latch_unless_it_is_forced() {
    let plant =
        "sense leak: bool\noutput pump: bool { safe false }\ninstinct fill { hold pump = true }";
    let guard = "reflex guard { when leak until false; hold pump = false }";
    let project = Project::with(&format!("{plant}\n{guard}\nstate dose: mL = 500mL"));
    let hill = Process::start(&project, &[]);
    hill_ok(&project, "set leak true");
    project.write("main.hill", format!("{plant}\nstate dose: L = 0.5L"));
    for args in [&["reload"][..], &["reload", "--dry-run"]] {
        project.hill(args).fails(1, "through the latch `leak until false`");
    }
    let report = hill_ok(&project, "reload --dry-run --force").stdout;
    assert!(report.starts_with("converted the state `dose` from 500mL to 0.5L\n"), "{report}");
    hill.stop().succeeds();

    let hill = Process::start(&project, &[]);
    hill.says("the edit is refused");
    assert!(!hill.values("pump").contains(&true.into()));
    assert_eq!(hill_ok(&project, "reload --force").stdout, report);
    hill.writes("pump", true);
    hill.stop().succeeds();
    let replay = project.hill(&["replay", "main.hill"]).succeeds();
    assert!(!replay.stderr.contains("not what happened"), "{}", replay.stderr);
}
