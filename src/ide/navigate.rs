//! From a name to its declaration, and to its uses.

use std::collections::BTreeMap;

use super::{Location, View, Workspace};
use crate::check::SymbolKind;
use crate::source::Span;
use crate::stdlib;

/// Where the name at `offset` is declared. For a module, that is the start of its file.
pub fn definition(view: &View, offset: usize) -> Option<Location> {
    let mention = view.mention_at(offset);
    let at = match mention {
        Some(it) if it.kind != SymbolKind::Module => return Some(view.location(it.declaration)),
        Some(module) => module.declaration,
        None => Span::new(view.file, offset..offset),
    };
    let holds = |span: Span| span.file == at.file && span.range().contains(&at.range().start);
    let &(_, file) = view.checked.imports.iter().find(|(span, _)| holds(*span))?;
    Some(view.location(Span::new(file, 0..0)))
}

/// Each program that can see a declaration, with where it is in that program.
pub(super) fn programs_with(
    workspace: &Workspace,
    view: &View,
    declaration: Span,
) -> Vec<Location> {
    let path = &view.checked.program.sources.file(declaration.file).name;
    if path.starts_with(stdlib::PREFIX) {
        return vec![view.location(declaration)];
    }
    workspace.views(path).map(|it| it.location(Span { file: it.file, ..declaration })).collect()
}

/// The uses of the name at `offset` in all programs, by file and place.
pub fn references(
    workspace: &Workspace,
    view: &View,
    offset: usize,
    with_declaration: bool,
) -> Vec<Location> {
    let Some(mention) = view.mention_at(offset) else { return Vec::new() };
    let mut found = BTreeMap::new();
    for Location { checked, span: declaration } in
        programs_with(workspace, view, mention.declaration)
    {
        for it in checked.index.iter().filter(|it| it.declaration == declaration) {
            let location = Location { checked: checked.clone(), span: it.span };
            if with_declaration || it.span != declaration {
                found.insert((location.source().name.clone(), it.span.start), location);
            }
        }
    }
    found.into_values().collect()
}
