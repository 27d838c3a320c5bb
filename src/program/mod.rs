//! A checked program: every name resolved, every agent expanded, every unit converted.
//!
//! It is plain data. Items refer to each other by id, and names such as `bed.thirsty` are kept
//! only for people and for saved state.

mod action;
mod address;
mod builtin;
mod colony;
mod device;
pub mod eval;
mod expr;
mod fault;
mod id;
mod interface;
mod io;
pub mod path;
mod rule;
mod signal;
mod walk;

use serde::{Deserialize, Serialize};

pub use action::*;
pub use address::Address;
pub use builtin::*;
pub use colony::*;
pub use device::*;
pub use expr::*;
pub use fault::*;
pub use id::*;
pub use interface::*;
pub use io::*;
pub use path::PathStep;
pub use rule::*;
pub use signal::*;

use crate::source::{Sources, Span};
use crate::value::Text;

/// A length of time, or a time on the engine's clock, in milliseconds.
pub type Millis = i64;

/// Whether a time that was stored or sent is one that a clock can show, so that no sum of a few
/// such times overflows. It allows for nearly 300,000 years.
pub fn is_plausible(time: Millis) -> bool {
    time.unsigned_abs() <= 1 << 53
}

/// A checked program, to give to [`Compiled::new`](crate::Compiled::new).
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Program {
    /// Its files, which [`Diagnostic::render`](crate::Diagnostic::render) needs.
    pub sources: Sources,
    #[doc(hidden)]
    pub site: Site,
    #[doc(hidden)]
    pub strategy: Strategy,
    /// Every `env` and `secret` that it reads outside its tests.
    #[doc(hidden)]
    pub variables: Vec<Variable>,
    #[doc(hidden)]
    pub links: Table<LinkId, Link>,
    /// The signatures that the program uses.
    #[doc(hidden)]
    pub functions: Table<FunctionId, PluginFunction>,
    #[doc(hidden)]
    pub commands: Vec<Command>,
    #[doc(hidden)]
    pub senses: Table<SenseId, Sense>,
    #[doc(hidden)]
    pub events: Table<EventId, Event>,
    #[doc(hidden)]
    pub outputs: Table<OutputId, Output>,
    #[doc(hidden)]
    pub exclusives: Vec<Exclusive>,
    #[doc(hidden)]
    pub states: Table<StateId, State>,
    #[doc(hidden)]
    pub signals: Table<SignalId, Signal>,
    #[doc(hidden)]
    pub fns: Table<FnId, PureFn>,
    #[doc(hidden)]
    pub resources: Table<ResourceId, Item>,
    #[doc(hidden)]
    pub rules: Table<RuleId, Rule>,
    #[doc(hidden)]
    pub actions: Table<ActionId, Action>,
    #[doc(hidden)]
    pub invariants: Table<InvariantId, Invariant>,
    #[doc(hidden)]
    pub tests: Vec<Test>,
    #[doc(hidden)]
    pub pheromones: Table<PheromoneId, Pheromone>,
    #[doc(hidden)]
    pub workers: Table<WorkerId, Worker>,
    #[doc(hidden)]
    pub plans: Table<PlanId, Plan>,
    #[doc(hidden)]
    pub models: Table<ModelId, Model>,
    #[doc(hidden)]
    pub devices: Table<DeviceId, Device>,
    /// `store LINK`.
    #[doc(hidden)]
    pub store: Option<(LinkId, Span)>,
    #[doc(hidden)]
    pub interface: Interface,
}

impl Program {
    /// A sense as expressions see it, after its `only_if`.
    #[doc(hidden)]
    pub fn reading(&self, sense: SenseId) -> Live {
        self.senses[sense].gate.map_or(Live::Sense(sense), Live::Signal)
    }

    /// The sense of which this signal is the [`Sense::gate`].
    #[doc(hidden)]
    pub fn gated_by(&self, signal: &SignalKind) -> Option<SenseId> {
        let SignalKind::Let(Expr { kind: ExprKind::If(parts), .. }) = signal else { return None };
        let ExprKind::Live(Live::Sense(sense)) = parts[1].kind else { return None };
        self.senses[sense].gate.map(|_| sense)
    }
}

/// What every declaration has.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Item {
    /// The full name, such as `bed.thirsty`.
    pub name: Text,
    /// Where the name is declared.
    pub span: Span,
    pub doc: Text,
    /// If it is in an agent of the standard library: where the user makes that agent.
    #[serde(skip)]
    pub made_at: Option<Span>,
}

impl Item {
    /// Where the user can change it.
    pub fn place(&self) -> Span {
        self.made_at.unwrap_or(self.span)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Site {
    pub zone: Option<Text>,
    /// Latitude and longitude, in degrees.
    pub position: Option<(f64, f64)>,
}
