//! What the grammar made of each token, for tools that work on tokens and not on the tree.

use crate::syntax::layout::{Layout, Line};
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
    /// An operator between its operands.
    Infix,
    /// A line of an enum.
    Variants,
}

/// Marks a line that matched `rule`. `marks` has one for each byte of the text, or is empty.
pub fn mark_line(marks: &mut [Mark], layout: &Layout, line: &Line, rule: Rule, parts: Nodes) {
    let Some(first) = marks.get_mut(layout.items[line.start].start as usize) else { return };
    first.starts_line = true;
    if rule == Rule::variants {
        first.part = Part::Variants;
        return;
    }
    for node in parts.flattened() {
        marks[layout.items[node.items.start].start as usize].part = match node.rule {
            Rule::block => Part::Block,
            Rule::type_ => Part::Type,
            Rule::primary | Rule::lambda | Rule::together => Part::Value,
            Rule::operator => Part::Infix,
            _ => continue,
        };
    }
}
