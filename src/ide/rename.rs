//! Renaming, which is refused unless every program means the same afterwards.

use std::ops::Range;

use super::navigate::{programs_with, references};
use super::workspace::Texts;
use super::{Location, View, Workspace};
use crate::check::{Checked, Mention, SymbolKind};
use crate::source::{FileId, Span};
use crate::stdlib;
use crate::syntax::{TokenKind, tokens};

/// The name at `offset`, or why it cannot be renamed.
pub fn renamable(view: &View, offset: usize) -> Result<Range<usize>, String> {
    Ok(target(view, offset)?.span.range())
}

fn target(view: &View, offset: usize) -> Result<&Mention, String> {
    let mention = view.mention_at(offset).ok_or("there is no declared name here")?;
    let (sources, declaration) = (&view.checked.program.sources, mention.declaration);
    let file = sources.file(declaration.file);
    let is_alias = file.text[..declaration.start as usize].trim_end().ends_with(" as");
    let why = match mention.kind {
        _ if file.name.starts_with(stdlib::PREFIX) => "it is built in",
        SymbolKind::Field => "a field is also a key in payloads",
        SymbolKind::PluginFunction => "the plugin knows it by this name",
        SymbolKind::Module if !is_alias => "it is the name of a file; add `as NAME` to the `use`",
        _ => return Ok(mention),
    };
    Err(format!("`{}` cannot be renamed: {why}", sources.text(mention.span)))
}

/// The places in which to write `name`.
pub fn rename(
    workspace: &Workspace,
    view: &View,
    offset: usize,
    name: &str,
) -> Result<Vec<Location>, String> {
    let mention = target(view, offset)?;
    if !tokens(name)
        .next()
        .is_some_and(|it| it.kind == TokenKind::Name && it.range() == (0..name.len()))
    {
        return Err(format!("`{name}` cannot be a name"));
    }
    let places = references(workspace, view, offset, true);
    let edits = edited(&places, name);
    let old = view.checked.program.sources.text(mention.span);
    for Location { checked: before, .. } in programs_with(workspace, view, mention.declaration) {
        let sources = &before.program.sources;
        if let Some(span) = unread_use(&before, old) {
            let place = sources.place(span);
            return Err(format!("fix the errors first: the `{old}` at {place} may be this one"));
        }
        let root = &sources.files()[0].name;
        let after = workspace.check(root, &edits).ok_or_else(|| format!("cannot read {root}"))?;
        let errors = |it: &Checked| it.diagnostics.iter().filter(|it| it.is_error()).count();
        if errors(&after) > errors(&before) || !bindings(&after).eq(bindings(&before)) {
            return Err(format!("`{name}` would clash with another name in {root}"));
        }
    }
    Ok(places)
}

/// The files with `name` in each of the places, which are in order.
fn edited(places: &[Location], name: &str) -> Texts {
    let edit = |places: &[Location]| {
        let (source, mut text, mut from) = (places[0].source(), String::new(), 0);
        for place in places {
            text.extend([&source.text[from..place.span.start as usize], name]);
            from = place.span.end as usize;
        }
        (source.name.clone(), text + &source.text[from..])
    };
    places.chunk_by(|a, b| a.source().name == b.source().name).map(edit).collect()
}

/// For each name in order, which of them declares it.
fn bindings(checked: &Checked) -> impl Iterator<Item = Result<usize, usize>> {
    checked
        .index
        .iter()
        .map(|mention| checked.index.binary_search_by_key(&mention.declaration, |it| it.span))
}

/// A place that spells `name`, but that an error kept the checker from reading.
fn unread_use(checked: &Checked, name: &str) -> Option<Span> {
    let files = (0..).map(FileId).zip(checked.program.sources.files());
    let mut own =
        files.filter(|(_, it)| checked.has_errors() && !it.name.starts_with(stdlib::PREFIX));
    own.find_map(|(file, source)| {
        tokens(&source.text).find_map(|token| {
            let text = &source.text[token.range()];
            let start = match token.kind {
                TokenKind::Name => (text == name).then_some(0),
                TokenKind::String | TokenKind::OpenString => {
                    text.find('{').and_then(|brace| Some(brace + text[brace..].find(name)?))
                }
                _ => None,
            };
            let start = token.start + start? as u32;
            let span = Span { file, start, end: token.end };
            checked.mention_at(file, start).is_none().then_some(span)
        })
    })
}
