//! The parser: what it accepts, what it says about the rest, and what it survives.

mod mistakes;
mod recovery;
mod shapes;

use hill::diagnostic::Diagnostic;
use hill::source::FileId;
use hill::syntax::{self, ast};

const EVERYTHING: &str = include_str!("everything.hill");

fn parse(text: &str) -> (ast::File, Vec<Diagnostic>) {
    syntax::parse(FileId(0), text)
}

#[track_caller]
fn clean(text: &str) -> ast::File {
    let (file, errors) = parse(text);
    let places: Vec<_> = errors.iter().map(|e| (&e.message, &text[e.span.range()])).collect();
    assert!(errors.is_empty(), "{places:?} in\n{text}");
    file
}

#[track_caller]
fn only_error(text: &str) -> Diagnostic {
    let (_, mut errors) = parse(text);
    assert_eq!(errors.len(), 1, "{errors:#?} in\n{text:.300}");
    errors.remove(0)
}
