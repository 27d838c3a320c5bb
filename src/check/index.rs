//! Where each name is declared and used: for editors, and to find what is never used.

use std::mem;

use rustc_hash::FxHashSet;

use super::checker::Checker;
use super::load::MAIN;
use super::types::Ty;
use crate::diagnostic::Diagnostic;
use crate::program::Item;
use crate::source::Span;
use crate::value::{Text, Type};

/// One place where a name is written. At its declaration, `span` and `declaration` are equal.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention {
    pub span: Span,
    pub declaration: Span,
    pub kind: SymbolKind,
    /// The type of its value or result, if it has one.
    pub ty: Option<Type>,
    pub doc: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Action,
    /// An instance, as in `agent bed = Zone(...)`.
    Agent,
    Device,
    Event,
    Fn,
    Invariant,
    Let,
    Link,
    Local,
    Model,
    Module,
    Output,
    Parameter,
    Pheromone,
    Plan,
    Plugin,
    PluginFunction,
    Resource,
    Rule,
    Sense,
    State,
    Task,
    /// An agent's definition, as in `agent Zone(...) { }`.
    Template,
    Type,
    Unit,
    Worker,
}

impl Mention {
    pub(super) fn new(span: Span, declaration: Span, kind: SymbolKind, ty: &Ty) -> Self {
        let ty = (!matches!(ty, Ty::Error | Ty::Nothing)).then(|| ty.to_type());
        Self { span, declaration, kind, ty, doc: Text::new() }
    }
}

impl Checker<'_> {
    pub fn index(&mut self) -> Vec<Mention> {
        let declared = self.names.entities.map(|entity| {
            let Item { span, doc, .. } = &entity.item;
            Mention { doc: doc.clone(), ..Mention::new(*span, *span, entity.kind, &entity.ty()) }
        });
        let mut index = mem::take(&mut self.mentions);
        index.extend(self.uses.iter().map(|&(span, id)| Mention { span, ..declared[id].clone() }));
        index.extend(declared.iter().cloned());
        // What is built in, such as the unit `s`, is declared nowhere.
        index.retain(|mention| !mention.declaration.range().is_empty());
        index.sort_by_key(|mention| mention.span);
        index.dedup_by_key(|mention| mention.span);
        index
    }

    /// A mistake may hide a use, so a program with errors gets none of these warnings.
    pub fn warn_of_unused(&mut self) {
        if self.has_errors {
            return;
        }
        let entities = &self.names.entities;
        let used: FxHashSet<_> = self.uses.iter().map(|&(_, id)| entities[id].item.span).collect();
        let mut unused = mem::take(&mut self.unused_locals);
        unused.extend(
            entities
                .iter()
                .filter(|it| {
                    matches!(it.kind, SymbolKind::Let | SymbolKind::Fn | SymbolKind::State)
                })
                .map(|entity| entity.item.span)
                .filter(|span| !used.contains(span)),
        );
        for span in unused.into_iter().filter(|span| span.file == MAIN) {
            let name = self.program.sources.text(span);
            if !name.starts_with('_') {
                let warning =
                    Diagnostic::warning("unused", span, format!("`{name}` is never used"))
                        .help(format!("remove it, or call it `_{name}` to say that this is meant"));
                self.report(warning);
            }
        }
    }
}
