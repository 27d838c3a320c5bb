//! Text to a tree, however broken the text.

pub mod ast;

use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};

/// Parses a whole file. Spans are byte offsets into `text`.
pub fn parse(file: FileId, text: &str) -> (ast::File, Vec<Diagnostic>) {
    let span = Span::new(file, 0..text.len());
    (ast::File::default(), vec![Diagnostic::error("syntax", span, "there is no parser yet")])
}

/// Parses text that is one expression, such as `book("ants")`.
pub fn parse_expression(file: FileId, text: &str) -> (ast::Expr, Vec<Diagnostic>) {
    let span = Span::new(file, 0..text.len());
    (ast::Expr { kind: ast::ExprKind::Error, span }, parse(file, text).1)
}
