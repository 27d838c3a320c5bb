use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Project, Ran};

const UNTIDY: &str = "let a=1";
const TIDY: &str = "let a = 1\n";

fn text(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path(name)).unwrap()
}

#[test]
fn a_broken_file_is_left_alone_and_the_others_are_formatted() {
    let project = Project::with(UNTIDY);
    project.write("a/broken.hill", "let  a = (").write("a/b/c.hill", UNTIDY).write("d.txt", UNTIDY);
    project.hill(&["fmt"]).fails(1, "broken.hill:1");
    assert_eq!(text(&project, "a/broken.hill"), "let  a = (");
    assert_eq!(text(&project, "d.txt"), UNTIDY);
    assert_eq!([text(&project, "main.hill"), text(&project, "a/b/c.hill")], [TIDY; 2]);
    project.hill(&["fmt", "missing.hill"]).fails(1, "cannot read missing.hill");
    Project::new().hill(&["fmt"]).fails(1, "no .hill files");
}

#[test]
fn check_names_the_files_and_changes_none() {
    let project = Project::with(UNTIDY);
    project.write("tidy.hill", TIDY);
    assert_eq!(project.hill(&["fmt", "--check"]).fails(1, "").stdout, "main.hill\n");
    assert_eq!(text(&project, "main.hill"), UNTIDY);
    project.hill(&["fmt", "--check", "tidy.hill"]).succeeds();
}

#[test]
fn standard_input_goes_to_standard_output() {
    let piped = |input: &str, args: &[&str]| {
        let project = Project::with(input);
        Ran::of(project.command(args).stdin(File::open(project.path("main.hill")).unwrap()))
    };
    assert_eq!(piped(UNTIDY, &["fmt", "-"]).succeeds().stdout, TIDY);
    assert_eq!(piped(TIDY, &["fmt", "-"]).succeeds().stdout, TIDY);
    assert_eq!(piped(TIDY, &["fmt", "--check", "-"]).succeeds().stdout, "");
    piped(UNTIDY, &["fmt", "--check", "-"]).fails(1, "<stdin>");
    assert_eq!(piped("let a =", &["fmt", "-"]).fails(1, "<stdin>:1").stdout, "");
}

#[test]
fn a_file_keeps_its_encoding() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let project = Project::new();
        project.write("main.hill", encode("\u{feff}let é=1\r\n")).hill(&["fmt"]).succeeds();
        assert_eq!(fs::read(project.path("main.hill")).unwrap(), encode("\u{feff}let é = 1\r\n"));
        project.hill(&["fmt", "--check"]).succeeds();
    }
    Project::new().write("old.hill", b"// 5\xB0C").hill(&["fmt"]).fails(1, "not UTF-8");
}

#[test]
fn links_and_permissions_stay() {
    let project = Project::with(UNTIDY);
    let main = project.path("main.hill");
    symlink(&main, project.path("link.hill")).unwrap();
    fs::set_permissions(&main, Permissions::from_mode(0o444)).unwrap();
    project.hill(&["fmt", "link.hill"]).fails(1, "read-only");
    fs::set_permissions(&main, Permissions::from_mode(0o640)).unwrap();
    project.hill(&["fmt", "link.hill"]).succeeds();
    assert_eq!(text(&project, "main.hill"), TIDY);
    assert!(project.path("link.hill").is_symlink());
    assert_eq!(fs::metadata(&main).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 2);
}
