//! The traces at one place, or on a whole board: their sum, and their order.

use std::collections::BTreeSet;

use super::curve::Curve;
use super::sum::ExactSum;
use crate::engine::timers::NEVER;
use crate::program::{Decay, Millis};

/// A key that is lower for a higher number, as [`f64::total_cmp`] has it.
pub fn falling(number: f64) -> i64 {
    let bits = (number + 0.0).to_bits() as i64;
    !(bits ^ ((bits >> 63) as u64 >> 1) as i64)
}

/// What an index knows of a trace.
#[derive(Clone, Copy)]
pub struct Entry {
    pub id: u64,
    pub curve: Curve,
    pub repels: bool,
    pub end: Millis,
}

/// The sum and the order of some traces.
#[derive(Debug, Clone, Default)]
pub struct TraceIndex {
    level: ExactSum,
    slope: i64,
    /// Strongest first, then oldest. Traces of one sign fade alike, so the order lasts.
    by_strength: BTreeSet<(bool, i64, u64)>,
    by_end: BTreeSet<(Millis, u64)>,
}

impl Entry {
    fn rank(&self) -> (bool, i64, u64) {
        (self.repels, falling(self.curve.level.0), self.id)
    }
}

impl TraceIndex {
    pub fn add(&mut self, entry: &Entry) {
        self.count(&entry.curve, 1);
        self.by_strength.insert(entry.rank());
        if entry.end != NEVER {
            self.by_end.insert((entry.end, entry.id));
        }
    }

    pub fn remove(&mut self, entry: &Entry) {
        self.count(&entry.curve, -1);
        self.by_strength.remove(&entry.rank());
        self.by_end.remove(&(entry.end, entry.id));
    }

    fn count(&mut self, curve: &Curve, sign: i64) {
        self.level.add(curve.level.1 * sign as f64);
        self.level.add(curve.level.0 * sign as f64);
        self.slope += curve.slope * sign;
    }

    pub fn curve(&self, decay: Decay, epoch: i64) -> Curve {
        Curve { decay, epoch, level: self.level.split(), slope: self.slope }
    }

    /// Among indexes of one slope, the order of their sums.
    pub fn standing(&self) -> (i64, i64) {
        (self.slope, falling(self.level.nearest()))
    }

    /// The ids of its traces, strongest first.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = u64> {
        self.by_strength.iter().map(|&(.., id)| id)
    }

    pub fn has_repellents(&self) -> bool {
        self.by_strength.last().is_some_and(|&(repels, ..)| repels)
    }

    /// The next trace to evaporate, and when.
    pub fn first_to_end(&self) -> Option<(Millis, u64)> {
        self.by_end.first().copied()
    }

    /// The traces that will have evaporated by then.
    pub fn ended_by(&self, time: Millis) -> impl Iterator<Item = u64> {
        self.by_end.range(..=(time, u64::MAX)).map(|&(_, id)| id)
    }

    pub fn next_end(&self) -> Millis {
        self.first_to_end().map_or(NEVER, |(end, _)| end)
    }
}
