//! What a reading has to do, packed for the engine's hottest path.

use super::graph::Graph;
use super::slots::Slot;
use crate::program::{Millis, Program, SenseId, Table};

#[derive(Debug)]
pub struct SensePlan {
    /// The open interval of good readings.
    pub valid: (f64, f64),
    pub stale: Option<Millis>,
    /// Whether anything cares about readings that change nothing.
    pub is_listened_to: bool,
    /// Whether it is only ever compared with constants.
    pub has_band: bool,
}

pub fn plans(program: &Program, graph: &Graph) -> Table<SenseId, SensePlan> {
    let plans = program.senses.entries().map(|(id, sense)| {
        let is_listened_to = !graph.listeners[id].is_empty();
        let valid = sense.decoding.valid.map(|(low, high)| (low.next_down(), high.next_up()));
        SensePlan {
            valid: valid.unwrap_or((f64::NEG_INFINITY, f64::INFINITY)),
            stale: sense.stale,
            is_listened_to,
            has_band: !is_listened_to && graph.readers[Slot(id.0)].is_empty(),
        }
    });
    plans.collect()
}
