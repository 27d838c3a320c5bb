//! Values that the engine keeps up to date: `let`s and time operators.

use serde::{Deserialize, Serialize};

use super::{EventId, Expr, Item, PheromoneId, Query};
use crate::value::{Type, Value};

/// A value that the engine keeps up to date.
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
    /// The events that it counts, or counts from.
    pub fn events(&self) -> impl Iterator<Item = EventId> {
        let (counted, period) = match self {
            Self::Count { event, period } => (Some(*event), Some(period)),
            Self::Total { period, .. } => (None, Some(period)),
            _ => (None, None),
        };
        let since = if let Some(Period::Since(event)) = period { Some(*event) } else { None };
        counted.into_iter().chain(since)
    }
}
