//! The declarations of a file, as a tree.

use crate::check::SymbolKind;
use crate::source::{FileId, Span};
use crate::syntax::ast::{ClauseKind, Decl, DeclKind, Name};
use crate::syntax::parse;

pub struct Symbol {
    pub name: Name,
    /// `None` for a test.
    pub kind: Option<SymbolKind>,
    /// The word that declares it.
    pub keyword: String,
    pub span: Span,
    pub children: Vec<Symbol>,
}

pub fn outline(text: &str) -> Vec<Symbol> {
    symbols(text, &parse(FileId(0), text).0.decls)
}

fn symbols(text: &str, decls: &[Decl]) -> Vec<Symbol> {
    let leaf = |name: &Name, kind, span: Span| {
        let keyword = text[span.range()].split_whitespace().next().filter(|_| span != name.span);
        let keyword = keyword.unwrap_or_default().into();
        Symbol { name: name.clone(), kind, keyword, span, children: Vec::new() }
    };
    let symbol = |decl: &Decl| {
        let (name, kind) = match &decl.kind {
            DeclKind::Test { name, .. } => (name, None),
            DeclKind::Unit { name, .. } => (name, Some(SymbolKind::Unit)),
            _ => (decl.name.as_ref()?, Some(SymbolKind::of(decl))),
        };
        let children = match &decl.kind {
            DeclKind::Agent { decls, .. } => symbols(text, decls),
            DeclKind::Plan { tasks, .. } => {
                tasks.iter().map(|it| leaf(&it.name, Some(SymbolKind::Task), it.span)).collect()
            }
            DeclKind::Enum(variants) => {
                variants.iter().map(|it| leaf(it, Some(SymbolKind::Variant), it.span)).collect()
            }
            DeclKind::Plugin(_) => (decl.clauses.iter())
                .filter_map(|clause| match &clause.kind {
                    ClauseKind::Function(it) => {
                        Some(leaf(&it.name, Some(SymbolKind::PluginFunction), clause.span))
                    }
                    _ => None,
                })
                .collect(),
            _ => Vec::new(),
        };
        // Editors refuse a symbol with no name, such as `test ""`.
        (!name.text.trim().is_empty()).then(|| Symbol { children, ..leaf(name, kind, decl.span) })
    };
    decls.iter().filter_map(symbol).collect()
}
