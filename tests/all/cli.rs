//! The command-line contract: exit statuses and streams.

use crate::support::Project;

#[test]
fn wrong_usage_exits_with_2() {
    Project::new().hill(&["check"]).fails(2, "<PATH>");
    Project::new().hill(&["chekc"]).fails(2, "check");
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let project = Project::new();
    project.hill(&["check", "gone.hill"]).fails(1, "cannot read gone.hill");
    project.write("old.hill", b"\n// 20 \xb0C\n");
    project.hill(&["check", "old.hill"]).fails(1, "line 2 is not UTF-8");
}

#[test]
fn completions_and_manual_pages_cover_the_commands() {
    let project = Project::new();
    assert!(project.hill(&["completions", "bash"]).succeeds().stdout.contains("check"));
    assert!(project.hill(&["man"]).succeeds().stdout.contains(".TH hill"));
    project.hill(&["man", "--out", "pages"]).succeeds();
    assert!(project.path("pages/hill-check.1").exists());
}

#[test]
fn findings_are_data_only_when_asked_for_as_json() {
    let project = Project::with("sense temp: degC\nlet cold = tmep < 5degC");
    assert_eq!(project.hill(&["check", "main.hill"]).fails(1, "did you mean `temp`?").stdout, "");
    let rows = project.hill(&["check", "main.hill", "--json"]).fails(1, "unknown-name").rows();
    assert_eq!([&rows[0]["line"], &rows[0]["column"]], [2, 12]);
}

#[test]
fn check_takes_a_folder_and_suggests_a_missing_extension() {
    let project = Project::with("sense x: nonsense");
    project.hill(&["check", "."]).fails(1, "main.hill:1");
    project.hill(&["check", "main"]).fails(1, "did you mean main.hill?");
    Project::new().hill(&["check", "."]).fails(1, "found no .hill files");
}

#[test]
fn the_report_bounds_the_wait_of_each_reflex() {
    let project = Project::with(
        r#"sense near: bool
        resource arm
        action grip() uses arm { atomic 3s { undo 1s { log("open") }; wait 2s } }
        action brake() uses arm { log("brake") }
        instinct grasp { do grip() }
        reflex halt { when near; do brake() }
        output motor: bool { safe false }
        reflex cut { when near; hold motor = false }"#,
    );
    let words = project.hill(&["check", "main.hill", "--report"]).succeeds().stdout;
    assert!(words.starts_with("reflex halt waits at most 4s: `grasp` may have `arm`"), "{words}");
    let rows = project.hill(&["check", "main.hill", "--report", "--json"]).succeeds().rows();
    assert_eq!((&rows[0]["wait"], &rows[1]["wait"]), (&4.into(), &0.into()));
    assert!(words.ends_with("reflex cut waits at most 0s: it only holds outputs\n"), "{words}");
}
