//! Text to a tree, however broken the text.
//!
//! `token` finds the tokens, `layout` cuts them into blocks and lines, `tree` matches each line
//! against `grammar/hill.pest`, and `build` makes the [`ast`] of it. A line that does not match is
//! left out, and `explain` says why.

pub mod ast;
mod brackets;
mod build;
mod cursor;
mod explain;
mod layout;
mod place;
mod quotes;
mod token;
mod tree;

pub use build::marks::{Mark, Part};
pub use cursor::Cursor;
pub use place::Place;
pub use token::{Token, TokenKind, tokens};

use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};

/// The size of a program's files together, in bytes. Checking takes some fifty times as much memory.
pub const MAX_SOURCE: usize = 16 << 20;
/// Brackets inside brackets on one line, and blocks inside blocks.
pub const MAX_NESTING: usize = 48;
/// The depth of a declaration's tree. Each operator of a chain, and each `else if`, is a level.
pub const MAX_DEPTH: usize = 200;

/// Parses a whole file. Spans are byte offsets into `text`.
pub fn parse(file: FileId, text: &str) -> (ast::File, Vec<Diagnostic>) {
    if let Some(refusal) = refuse_size(file, text) {
        return (ast::File::default(), vec![refusal]);
    }
    let mut builder = build::Builder::new(file, text);
    (builder.file(), builder.finish())
}

/// Parses text that is one expression, such as `book("ants")`.
pub fn parse_expression(file: FileId, text: &str) -> (ast::Expr, Vec<Diagnostic>) {
    if let Some(refusal) = refuse_size(file, text) {
        return (ast::Expr { kind: ast::ExprKind::Error, span: refusal.span }, vec![refusal]);
    }
    let mut builder = build::Builder::new(file, text);
    (builder.lone_expr(0..text.len()), builder.finish())
}

/// What starts at each byte of a file, or `None` if it does not parse.
pub fn marks(text: &str) -> Option<Vec<Mark>> {
    (text.len() <= MAX_SOURCE).then(|| build::Builder::new(FileId(0), text).marks())?
}

fn refuse_size(file: FileId, text: &str) -> Option<Diagnostic> {
    (text.len() > MAX_SOURCE).then(|| {
        let message = format!("this file is larger than {} MiB", MAX_SOURCE >> 20);
        Diagnostic::error("too-large", Span::new(file, 0..0), message)
    })
}
