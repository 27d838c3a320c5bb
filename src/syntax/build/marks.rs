//! What the grammar made of each token, for tools that work on tokens and not on the tree.

use super::Builder;
use crate::syntax::layout::Line;
use crate::syntax::tree::{Nodes, Rule};

/// What starts at a token.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mark {
    /// A declaration, a clause or a statement.
    pub starts_line: bool,
    pub part: Part,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Other,
    Block,
    Type,
    Value,
    /// An operator before its operand.
    Prefix,
    /// An operator between its operands.
    Infix,
    /// A line of an enum.
    Variants,
}

impl Builder<'_> {
    /// The mark at each byte of the text, unless it has a mistake.
    pub fn marks(mut self) -> Option<Vec<Mark>> {
        self.marks = vec![Mark::default(); self.layout.text.len()];
        self.file();
        self.diagnostics.is_empty().then_some(self.marks)
    }

    pub(super) fn mark_line(&mut self, line: &Line, rule: Rule, parts: Nodes) {
        let Some(first) = self.marks.get_mut(self.layout.items[line.start].start as usize) else {
            return;
        };
        first.starts_line = true;
        match rule {
            Rule::variants => first.part = Part::Variants,
            _ => self.mark_parts(parts),
        }
    }

    fn mark_parts(&mut self, parts: Nodes) {
        for node in parts.flattened() {
            let part = match node.rule {
                Rule::block => Part::Block,
                Rule::type_ => Part::Type,
                Rule::primary | Rule::lambda | Rule::together => Part::Value,
                Rule::prefix => Part::Prefix,
                Rule::operator => Part::Infix,
                _ => continue,
            };
            self.marks[self.layout.items[node.items.start].start as usize].part = part;
        }
    }
}
