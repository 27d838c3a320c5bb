//! A declaration in one line.

use crate::check::{Checked, SymbolKind};
use crate::source::Span;
use crate::syntax::{TokenKind, tokens};
use crate::value::Type;

/// A declaration in one line, such as `sense temp: degC`.
pub fn headline(
    checked: &Checked,
    name: &str,
    kind: SymbolKind,
    declaration: Span,
    ty: Option<&Type>,
) -> String {
    use SymbolKind::*;
    let typed = |head: &str| ty.map_or(head.into(), |ty| format!("{head}: {ty}"));
    if declaration.range().is_empty() || matches!(kind, Parameter | Field | Variant) {
        return if kind == Unit { format!("unit {name}") } else { typed(name) };
    }
    let text = &checked.program.sources.file(declaration.file).text;
    let (before, from_name) = text.split_at(declaration.start as usize);
    let keyword = before.trim_end().rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let rest = match (kind, ty) {
        (Type, Some(crate::value::Type::Enum(it))) if keyword == "enum" => {
            format!("{name} {{ {} }}", it.members.join(", "))
        }
        (Type, Some(ty)) => format!("{name} = {ty}"),
        (Module, _) => return format!("use {name}"),
        (Plan, _) => head(from_name, true),
        (Action | Fn | PluginFunction, _) => typed(&head(from_name, true)),
        (Sense | Event | Output | State | Let | Local | Pheromone | Task, _) => typed(name),
        _ => head(from_name, false),
    };
    format!("{keyword} {rest}")
}

/// The start of `text` on one line, up to its block or its end, or to the end of its parameters.
pub fn head(text: &str, ends_with_parameters: bool) -> String {
    use TokenKind::*;
    let (mut head, mut depth, mut end, mut last) = (std::string::String::new(), 0, 0, OpenParen);
    for token in tokens(text) {
        match token.kind {
            OpenBrace | CloseBrace | Newline | Semicolon | Comment if depth == 0 => break,
            Newline | Comment => continue,
            OpenParen | OpenBracket | OpenBrace => depth += 1,
            CloseParen | CloseBracket | CloseBrace => depth -= 1,
            _ => {}
        }
        if token.kind == CloseParen {
            head.truncate(head.trim_end_matches(',').len());
        } else if token.start > end && last != OpenParen {
            head.push(' ');
        }
        head += &text[token.range()];
        (end, last) = (token.end, token.kind);
        if depth <= 0 && last == CloseParen && ends_with_parameters {
            break;
        }
    }
    head
}
