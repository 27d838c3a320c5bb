//! The checks that look at a whole program.

mod actions;
mod devices;
mod rules;

use hill::check::{Checked, NoFiles, check};

/// Checks a program, leaving out the warnings about names that a short test does not use.
fn checked(text: &str) -> Checked {
    let mut checked = check("main.hill", text, &NoFiles);
    checked.diagnostics.retain(|found| found.is_error() || found.code.starts_with("never-"));
    checked
}

#[track_caller]
fn assert_codes(text: &str, expected: &[&str]) -> String {
    let Checked { diagnostics, program, .. } = checked(text);
    let shown: String = diagnostics.iter().map(|it| it.render(&program.sources, false)).collect();
    let codes: Vec<_> = diagnostics.iter().map(|found| found.code).collect();
    assert_eq!(codes, expected, "\n{text}\n\n{shown}");
    shown
}

/// With `prelude`, each of the `wrong` programs gives `code` alone, and the `right` ones nothing.
#[track_caller]
fn assert_finds(code: &str, prelude: &str, wrong: &[&str], right: &[&str]) {
    let whole = |text: &str| format!("{}\n{prelude}", text.replace("\n             ", "\n"));
    for text in right {
        assert_codes(&whole(text), &[]);
    }
    let show = |text: &&str| {
        let source = text.replace("\n             ", "\n");
        format!("----- source\n{source}\n----- message\n{}", assert_codes(&whole(text), &[code]))
    };
    let messages: String = wrong.iter().map(show).collect();
    insta::assert_snapshot!(code, messages);
}
