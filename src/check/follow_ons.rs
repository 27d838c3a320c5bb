//! Keeps the analyses from reporting as missing what an earlier error left out of the program.

use crate::diagnostic::Diagnostic;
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
