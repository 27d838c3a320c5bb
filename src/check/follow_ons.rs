//! Keeps from being reported as missing what an earlier error left out of the program.

use crate::diagnostic::Diagnostic;
use crate::source::Sources;
use crate::syntax::Place;
use crate::syntax::ast::{Decl, DeclKind, File};

/// The findings that rest on every `device` and `store` line having been understood.
const ABOUT_PLACEMENT: [&str; 6] = [
    "unplaced",
    "no-route",
    "not-allowed",
    "no-store",
    "reflex-not-colocated",
    "exclusive-not-colocated",
];

/// How far into a line the name that it declares can be, in bytes.
const MAX_HEAD: usize = 120;

pub fn remove(
    mut found: Vec<Diagnostic>,
    earlier: &[Diagnostic],
    files: &[File],
) -> Vec<Diagnostic> {
    let mut errors: Vec<_> = earlier.iter().filter(|it| it.is_error()).map(|it| it.span).collect();
    if errors.is_empty() {
        return found;
    }
    errors.sort_unstable();
    let has_error = |Decl { span, .. }: &Decl| {
        let from =
            errors.partition_point(|error| (error.file, error.start) < (span.file, span.start));
        errors.get(from).is_some_and(|error| error.file == span.file && error.start <= span.end)
    };
    let placement_is_in_doubt =
        files.iter().flat_map(|file| &file.decls).any(|decl| match decl.kind {
            DeclKind::Device { .. } | DeclKind::Store { .. } | DeclKind::Link { .. } => {
                has_error(decl)
            }
            DeclKind::Broken { .. } => true,
            _ => false,
        });
    // A rule that lost its `when` would seem always to win, so the warnings wait.
    found.retain(|it| {
        it.is_error() && !(placement_is_in_doubt && ABOUT_PLACEMENT.contains(&it.code))
    });
    found
}

/// Takes out the complaints about names that a line with a syntax error may have declared.
pub fn remove_lost_names(found: &mut Vec<Diagnostic>, sources: &Sources, files: &[File]) {
    let line = |error: &Diagnostic| {
        let file = sources.file(error.span.file);
        let starts = file.line_starts();
        let start = starts[starts.partition_point(|&start| start <= error.span.start) - 1];
        let rest = &file.text[start as usize..];
        rest[..rest.floor_char_boundary(MAX_HEAD)].lines().next().unwrap_or_default()
    };
    let broken: Vec<_> = found.iter().filter(|it| it.code == "syntax").map(line).collect();
    let any_may_be_lost = files.iter().any(|file| lacks_a_name(&file.decls));
    found.retain(|it| {
        let name = sources.text(it.span);
        // One with a fix is a slip of its own, unless the broken line spells it too.
        it.code != "unknown-name"
            || !(any_may_be_lost && it.fixes.is_empty()
                || broken.iter().any(|line| spells(line, name)))
    });
}

/// Whether a word of `line` is `name`, perhaps run together with the next.
fn spells(line: &str, name: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| word == name || name.len() > 2 && word.starts_with(name))
}

fn lacks_a_name(decls: &[Decl]) -> bool {
    decls.iter().any(|decl| match &decl.kind {
        DeclKind::Agent { decls, .. } => lacks_a_name(decls),
        DeclKind::Broken { keyword: Some(word), name: None } => {
            let has_none =
                matches!(&*word.text, "exclusive" | "decide" | "store" | "site" | "test");
            !has_none && Place::File.keywords().contains(&&*word.text)
        }
        _ => false,
    })
}
