//! The runs that hold one output, in order of strength.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::compile::outputs::Rank;
use crate::engine::runs::RunKey;

/// A hold's rank, then its serial: of two equals, the later hold wins.
type Strength = (Rank, u64);

/// The runs that hold one output.
#[derive(Default)]
pub struct RunHolds {
    by_strength: BTreeSet<(Strength, usize)>,
    strengths: FxHashMap<usize, Strength>,
}

impl RunHolds {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_strength.is_empty()
    }

    /// Sets the strength of a run's hold, or with `None` removes it.
    pub fn set(&mut self, run: RunKey, strength: Option<Strength>) {
        if let Some(old) = self.strengths.remove(&run.0) {
            self.by_strength.remove(&(old, run.0));
        }
        if let Some(strength) = strength {
            self.strengths.insert(run.0, strength);
            self.by_strength.insert((strength, run.0));
        }
    }

    pub fn strongest_first(&self) -> impl Iterator<Item = RunKey> {
        self.by_strength.iter().rev().map(|&(_, run)| RunKey(run))
    }
}
