//! The parameters of the call that is being typed.

use std::ops::Range;

use super::describe::head;
use super::{View, Workspace, glossary};
use crate::check::{CURSOR, SymbolKind};
use crate::syntax::{Cursor, Token, TokenKind as Kind, tokens};

#[derive(Debug)]
pub struct Signature {
    pub label: String,
    pub doc: String,
    /// Ranges in the label.
    pub params: Vec<Range<usize>>,
    pub active: Option<usize>,
}

pub fn signature(workspace: &Workspace, view: &View, offset: usize) -> Option<Signature> {
    let text = &view.source().text;
    let line = Cursor::new(text, offset)?.tokens();
    let (open, args) = open_call(&line)?;
    let (callee, before) = line[..open].split_last()?;

    let after = line[open].end as usize;
    let marked = format!("{}{CURSOR} {}", &text[..after], &text[after..]);
    let view = workspace.finished(view, &Cursor::new(&marked, after + 1)?)?;
    let (label, doc, skipped) = match view.mention_at(callee.start as usize) {
        Some(it) if it.span == it.declaration => return None,
        Some(it) => {
            let file = view.checked.program.sources.file(it.declaration.file);
            let mut label = head(&file.text[it.declaration.start as usize..], true);
            if let Some(ty) = it.ty.as_ref().filter(|_| it.kind != SymbolKind::Plan) {
                label += &format!(": {ty}");
            }
            (label, it.doc.to_string(), 0)
        }
        None => {
            let entry = glossary::after(&view, before, &text[callee.range()])?;
            let is_method = before.last().is_some_and(|it| it.kind == Kind::Dot);
            let skipped = isize::from(is_method) - isize::from(entry.is_method());
            (entry.form.into(), entry.doc.into(), skipped)
        }
    };
    let params = parameters(&label)?;
    let active = match &line[*args.last()?..] {
        [name, Token { kind: Kind::Colon, .. }, ..] => params
            .iter()
            .position(|param| label[param.clone()].split(':').next() == Some(&text[name.range()])),
        _ => (args.len() - 1).checked_add_signed(skipped).filter(|&at| at < params.len()),
    };
    Some(Signature { label, doc, params, active })
}

/// The `(` of the innermost call that is still open, and where each of its arguments begins.
fn open_call(line: &[Token]) -> Option<(usize, Vec<usize>)> {
    let mut open: Vec<(usize, Vec<usize>)> = Vec::new();
    for (at, token) in line.iter().enumerate() {
        match (token.kind, open.last_mut()) {
            (Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace, _) => {
                open.push((at, vec![at + 1]))
            }
            (Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace, _) => drop(open.pop()),
            (Kind::Comma, Some((_, args))) => args.push(at + 1),
            _ => {}
        }
    }
    let is_call =
        |at: usize| at > 0 && line[at].kind == Kind::OpenParen && line[at - 1].kind == Kind::Name;
    open.into_iter().rfind(|(at, _)| is_call(*at))
}

/// The range of each parameter in a label, or `None` if it has no brackets.
fn parameters(label: &str) -> Option<Vec<Range<usize>>> {
    let all: Vec<_> = tokens(label).collect();
    let open = all.iter().position(|it| it.kind == Kind::OpenParen)?;
    let mut depth = 0;
    let close = open
        + all[open..].iter().position(|it| {
            depth += i32::from(it.kind == Kind::OpenParen) - i32::from(it.kind == Kind::CloseParen);
            depth == 0
        })?;
    let (_, starts) = open_call(&all[..close])?;
    let ends = starts[1..].iter().map(|next| next - 1).chain([close]);
    let params = starts.iter().zip(ends).filter(|(start, end)| *start < end);
    Some(params.map(|(&start, end)| all[start].start as usize..all[end - 1].end as usize).collect())
}
