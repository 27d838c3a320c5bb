//! The command-line contract: exit statuses and streams.

use crate::support::Project;

#[test]
fn wrong_usage_exits_with_2() {
    Project::new().hill(&["check"]).fails(2, "<FILE>");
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
