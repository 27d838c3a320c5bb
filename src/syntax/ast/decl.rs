//! Declarations.

use super::{Block, Clause, Expr, Modifiers, Name, Param, Path, Type};
use crate::source::Span;
use crate::value::Text;

#[derive(Debug, Clone, PartialEq)]
pub struct Decl {
    pub kind: DeclKind,
    pub span: Span,
    /// The `///` lines above it, without their marks.
    pub doc: Option<Text>,
    /// Whether a line of it had a syntax error and was left out. Whatever then seems to be missing
    /// from it (a clause, a member, a `return`) must not be reported.
    pub incomplete: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum DeclKind {
    /// `use std.climate`, `use "zones.hill" as z`.
    Use {
        target: UseTarget,
        alias: Option<Name>,
    },
    Let {
        name: Name,
        ty: Option<Type>,
        value: Expr,
    },
    /// `state doses: int = 0`. It has a type, a value or both.
    State {
        name: Name,
        ty: Option<Type>,
        value: Option<Expr>,
    },
    Fn {
        name: Name,
        params: Vec<Param>,
        returns: Option<Type>,
        body: Expr,
    },
    Type {
        name: Name,
        ty: Type,
    },
    Enum {
        name: Name,
        variants: Vec<Name>,
    },
    /// `unit pallet`, `unit inch = 2.54cm`.
    Unit {
        name: Name,
        value: Option<Expr>,
    },
    Site {
        clauses: Vec<Clause>,
    },
    /// `link hub = mqtt(...)`.
    Link {
        name: Name,
        value: Expr,
    },
    /// `model claude = anthropic(...) { budget ... }`.
    Model {
        name: Name,
        value: Expr,
        clauses: Vec<Clause>,
    },
    Sense {
        name: Name,
        ty: Type,
        source: Option<Expr>,
        clauses: Vec<Clause>,
    },
    Event {
        name: Name,
        ty: Option<Type>,
        source: Option<Expr>,
        clauses: Vec<Clause>,
    },
    Output {
        name: Name,
        ty: Type,
        sink: Option<Expr>,
        clauses: Vec<Clause>,
    },
    Exclusive {
        outputs: Vec<Path>,
    },
    Rule(Rule),
    Resource {
        name: Name,
    },
    /// `decide greedy`, `decide inference(beta: 1.0)`: a name or a call.
    Decide {
        strategy: Expr,
    },
    /// `decide by my_fn`.
    DecideBy {
        function: Path,
    },
    Action(Action),
    Pheromone {
        name: Name,
        ty: Option<Type>,
        clauses: Vec<Clause>,
    },
    Worker {
        name: Name,
        clauses: Vec<Clause>,
    },
    Plan {
        name: Name,
        params: Vec<Param>,
        tasks: Vec<Task>,
    },
    /// `agent Zone(...) { ... }`.
    Agent {
        name: Name,
        params: Vec<Param>,
        decls: Vec<Decl>,
    },
    /// `agent bed = Zone(...)`.
    Instance {
        name: Name,
        value: Expr,
    },
    Device {
        name: Name,
        clauses: Vec<Clause>,
    },
    Store {
        link: Path,
    },
    Invariant {
        name: Name,
        condition: Expr,
    },
    /// The name is the title, without its quotes.
    Test {
        name: Name,
        from: Option<Expr>,
        body: Block,
    },
    Plugin(Plugin),
    /// One whose first line could not be read. Uses of its name must raise no further error.
    /// `keyword` is its first word as written, such as `sense`.
    Broken {
        keyword: Option<Name>,
        name: Option<Name>,
    },
}

impl Decl {
    /// Whether it says, or may have said, where things run or how devices talk.
    pub fn is_placement(&self) -> bool {
        use DeclKind::{Broken, Device, Link, Store};
        matches!(self.kind, Device { .. } | Store { .. } | Link { .. } | Broken { .. })
    }

    /// The name that it adds to its scope. A `use`, a unit and a test add none here.
    pub fn name(&self) -> Option<&Name> {
        use DeclKind as Kind;
        match &self.kind {
            Kind::Let { name, .. }
            | Kind::State { name, .. }
            | Kind::Fn { name, .. }
            | Kind::Type { name, .. }
            | Kind::Enum { name, .. }
            | Kind::Link { name, .. }
            | Kind::Model { name, .. }
            | Kind::Sense { name, .. }
            | Kind::Event { name, .. }
            | Kind::Output { name, .. }
            | Kind::Rule(Rule { name, .. })
            | Kind::Resource { name }
            | Kind::Action(Action { name, .. })
            | Kind::Pheromone { name, .. }
            | Kind::Worker { name, .. }
            | Kind::Plan { name, .. }
            | Kind::Agent { name, .. }
            | Kind::Instance { name, .. }
            | Kind::Device { name, .. }
            | Kind::Invariant { name, .. }
            | Kind::Plugin(Plugin { name, .. }) => Some(name),
            Kind::Broken { name, .. } => name.as_ref(),
            Kind::Use { .. }
            | Kind::Unit { .. }
            | Kind::Site { .. }
            | Kind::Exclusive { .. }
            | Kind::Decide { .. }
            | Kind::DecideBy { .. }
            | Kind::Store { .. }
            | Kind::Test { .. } => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum UseTarget {
    Module(Path),
    /// The path, without its quotes.
    File(Name),
}

/// An instinct or a reflex.
#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub is_reflex: bool,
    pub name: Name,
    pub priority: Option<Expr>,
    pub clauses: Vec<Clause>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Action {
    pub name: Name,
    pub params: Vec<Param>,
    pub returns: Option<Type>,
    pub modifiers: Modifiers,
    pub body: Block,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub name: Name,
    pub doc: Option<Text>,
    pub ty: Option<Type>,
    pub worker: Path,
    pub priority: Option<Expr>,
    pub after: Vec<Name>,
    /// `each title in outline`.
    pub each: Option<(Name, Expr)>,
    pub modifiers: Modifiers,
    /// `None` if it is done from outside.
    pub body: Option<Block>,
    pub span: Span,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Plugin {
    pub name: Name,
    /// `None` without `( )`: it is used by its own name, not through a link.
    pub params: Option<Vec<Param>>,
    pub clauses: Vec<Clause>,
}

/// `call read(path: string): string repeatable needs read timeout 5s`, or a `stream`.
#[derive(Debug, Clone, PartialEq)]
pub struct PluginFunction {
    pub is_stream: bool,
    pub name: Name,
    pub doc: Option<Text>,
    pub params: Vec<Param>,
    pub returns: Option<Type>,
    pub repeatable: bool,
    pub needs: Option<Name>,
    pub timeout: Option<Expr>,
}
