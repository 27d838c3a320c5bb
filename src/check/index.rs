//! Where each name is declared and used, for editors.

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
    Template,
    Type,
    Unit,
    Worker,
}
