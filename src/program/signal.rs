//! Values that the engine keeps up to date: `let`s and time operators.

use serde::{Deserialize, Serialize};

use super::{EventId, Expr, Item, PheromoneId};
use crate::value::{Type, Value};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Signal {
    /// A `let` has its own name. Any other is named by its declaration and its position there,
    /// counted among signals of its kind, such as `drain#until0`: that is how memory survives edits.
    pub item: Item,
    pub ty: Type,
    pub kind: SignalKind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SignalKind {
    Let(Expr),
    For {
        condition: Expr,
        length: Expr,
    },
    Within {
        condition: Expr,
        length: Expr,
    },
    Until {
        set: Expr,
        clear: Expr,
    },
    /// `of` is a float. A rate is per second.
    Window {
        statistic: Statistic,
        of: Expr,
        length: Expr,
    },
    Last {
        of: Expr,
        length: Expr,
    },
    Total {
        condition: Expr,
        period: Period,
    },
    Count {
        event: EventId,
        period: Period,
    },
    /// The inputs are floats of one unit, or any one type for `latest` and `best`.
    Fuse {
        method: Fusion,
        inputs: Vec<Expr>,
    },
    /// The confidence of a `let`, a fusion or any other expression.
    Confidence(Expr),
    /// `place` is there for [`Query::At`].
    Board {
        pheromone: PheromoneId,
        query: Query,
        place: Option<Expr>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Statistic {
    Mean,
    Min,
    Max,
    Rate,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Period {
    Last(Expr),
    Since(EventId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fusion {
    Mean,
    Median,
    Latest,
    Best,
    Bayes,
    Ensemble,
}

/// A question put to a pheromone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Query {
    Strength,
    At,
    Strongest,
    Latest,
    Traces,
    Len,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct State {
    pub item: Item,
    pub ty: Type,
    pub initial: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Invariant {
    pub item: Item,
    pub condition: Expr,
}

impl SignalKind {
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Let(value) | Self::Confidence(value) => vec![value],
            Self::For { condition: a, length: b }
            | Self::Within { condition: a, length: b }
            | Self::Until { set: a, clear: b }
            | Self::Window { of: a, length: b, .. }
            | Self::Last { of: a, length: b }
            | Self::Total { condition: a, period: Period::Last(b) } => vec![a, b],
            Self::Total { condition: a, period: Period::Since(_) }
            | Self::Count { period: Period::Last(a), .. } => vec![a],
            Self::Count { period: Period::Since(_), .. } => Vec::new(),
            Self::Fuse { inputs, .. } => inputs.iter().collect(),
            Self::Board { place, .. } => place.iter().collect(),
        }
    }
}
