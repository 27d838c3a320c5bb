//! hill's kinds of name, as the protocol's nearest ones.

use lsp_types::{CompletionItemKind as Item, SymbolKind as Symbol};

use crate::check::SymbolKind;
use crate::ide::CompletionKind;

pub const TOKEN_TYPES: [&str; 11] = [
    "variable",
    "parameter",
    "property",
    "event",
    "function",
    "method",
    "namespace",
    "class",
    "type",
    "enumMember",
    "struct",
];
pub const TOKEN_MODIFIERS: [&str; 3] = ["declaration", "readonly", "defaultLibrary"];

fn kinds(kind: SymbolKind) -> (&'static str, Symbol, Item) {
    use SymbolKind::*;
    match kind {
        Sense | Output | State | Local | Pheromone => {
            ("variable", Symbol::VARIABLE, Item::VARIABLE)
        }
        Let | Invariant => ("variable", Symbol::CONSTANT, Item::CONSTANT),
        Parameter => ("parameter", Symbol::VARIABLE, Item::VARIABLE),
        Field => ("property", Symbol::FIELD, Item::FIELD),
        Event => ("event", Symbol::EVENT, Item::EVENT),
        Action | Fn | Plan | Rule => ("function", Symbol::FUNCTION, Item::FUNCTION),
        PluginFunction | Task => ("method", Symbol::METHOD, Item::METHOD),
        Module | Agent | Plugin | Link | Model => ("namespace", Symbol::NAMESPACE, Item::MODULE),
        Template => ("class", Symbol::CLASS, Item::CLASS),
        Type => ("type", Symbol::STRUCT, Item::STRUCT),
        Unit => ("type", Symbol::TYPE_PARAMETER, Item::UNIT),
        Variant => ("enumMember", Symbol::ENUM_MEMBER, Item::ENUM_MEMBER),
        Device | Resource | Worker => ("struct", Symbol::OBJECT, Item::REFERENCE),
    }
}

/// An index into [`TOKEN_TYPES`].
pub fn token_type(kind: SymbolKind) -> u32 {
    TOKEN_TYPES.iter().position(|name| *name == kinds(kind).0).unwrap_or_default() as u32
}

/// The protocol's kind for a symbol. A test has none of its own.
pub fn symbol(kind: Option<SymbolKind>) -> Symbol {
    kind.map_or(Symbol::METHOD, |kind| kinds(kind).1)
}

pub fn completion(kind: CompletionKind) -> Item {
    match kind {
        CompletionKind::Keyword => Item::KEYWORD,
        CompletionKind::BuiltIn => Item::FUNCTION,
        CompletionKind::Symbol(kind) => kinds(kind).2,
    }
}
