//! Types, parameters and modifiers.

use super::Builder;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{Expr, Modifiers, Name, Param, Path, Type, TypeKind};
use crate::syntax::tree::{Node, Nodes, Rule};

/// Whatever an action, a step, a task or a plugin's function says after its signature.
#[derive(Default)]
pub struct Head {
    pub modifiers: Modifiers,
    pub priority: Option<Expr>,
    pub after: Vec<Name>,
    pub each: Option<(Name, Expr)>,
    pub repeatable: bool,
    pub needs: Option<Name>,
}

impl Builder<'_> {
    pub(super) fn optional_type(&mut self, parts: &mut Nodes) -> Option<Type> {
        parts.optional(Rule::type_).map(|node| self.ty(node))
    }

    pub(super) fn ty(&mut self, Node { items, mut parts, .. }: Node) -> Type {
        let span = self.span(&items);
        let second = if items.len() > 1 { self.layout.word(items.start + 1) } else { "" };
        let kind = match (self.layout.word(items.start), second) {
            ("{", _) => {
                let mut fields = Vec::new();
                while parts.peek().is_some() {
                    fields.push((self.key(&mut parts), self.ty(parts.required())));
                }
                TypeKind::Record(fields)
            }
            (_, "<") => {
                TypeKind::Generic(self.name_at(items.start), Box::new(self.ty(parts.required())))
            }
            (_, "(") => TypeKind::Action(parts.map(|node| self.ty(node)).collect()),
            (_, "/") => TypeKind::Ratio(self.names(parts)),
            _ => TypeKind::Named(Path { names: self.names(parts), span }),
        };
        Type { kind, span }
    }

    pub(super) fn params(&mut self, parts: &mut Nodes) -> Option<Vec<Param>> {
        let params = parts.optional(Rule::params)?.parts.map(|Node { mut parts, .. }| Param {
            name: self.name(&mut parts),
            ty: self.optional_type(&mut parts),
            default: self.optional_value(&mut parts),
        });
        Some(params.collect())
    }

    /// A parameter of a lambda or a mock.
    pub(super) fn binder(&mut self, mut node: Node) -> Param {
        let name = self.name_at(node.items.start);
        Param { name, ty: self.optional_type(&mut node.parts), default: None }
    }

    pub(super) fn head(&mut self, parts: &mut Nodes) -> Head {
        let mut head = Head::default();
        let mut seen: Vec<(&str, Span)> = Vec::new();
        while let Some(mut node) = parts.peek().filter(|node| node.rule != Rule::block) {
            parts.next();
            let (word, span) =
                (self.layout.word(node.items.start), self.item_span(node.items.start));
            if let Some(&(_, first)) = seen.iter().find(|(earlier, _)| *earlier == word) {
                self.report(repeated(word, span, first));
                continue;
            }
            seen.push((word, span));
            let parts = &mut node.parts;
            match word {
                "uses" => head.modifiers.uses = self.paths(*parts),
                "timeout" => head.modifiers.timeout = Some(self.value(parts)),
                "retry" => head.modifiers.retry = Some(self.value(parts)),
                "priority" => head.priority = Some(self.value(parts)),
                "after" => head.after = self.names(*parts),
                "each" => head.each = Some((self.name(parts), self.value(parts))),
                "needs" => head.needs = Some(self.name(parts)),
                _ => head.repeatable = true,
            }
        }
        head
    }
}

/// A clause or a modifier that may be said only once.
pub(super) fn repeated(word: &str, span: Span, first: Span) -> Diagnostic {
    let (message, help) = match word {
        "do" | "keep" => (
            "a rule has at most one `do` or `keep`".to_owned(),
            "put several statements in one block: `do { first(); second() }`",
        ),
        "when" | "only_if" => (format!("`{word}` is given twice"), "join the two with `and`"),
        "on" | "uses" | "after" => (format!("`{word}` is given twice"), "list them with commas"),
        _ => (format!("`{word}` is given twice"), "remove one of them"),
    };
    Diagnostic::error("duplicate-clause", span, message)
        .label(first, "the first is here")
        .help(help)
}
