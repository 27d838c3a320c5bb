//! Gives windows their readings. Every reading concerns one, so neighbours go together.

use super::Memory;
use crate::compile::Compiled;
use crate::compile::formula::BATCH;
use crate::compile::graph::{NodeId, WindowId};
use crate::compile::slots::length;
use crate::engine::machine::Machine;
use crate::engine::marks::ones;
use crate::engine::timers::NEVER;
use crate::program::Id;

impl Machine {
    /// Their nodes begin at `node`, and are among the same 64.
    #[inline(never)]
    pub(in crate::engine) fn update_windows(
        &mut self,
        compiled: &Compiled,
        node: NodeId,
        first: WindowId,
        count: usize,
    ) {
        let (now, values, word) = (self.now, &mut self.values, node.index() / 64);
        let plans = &compiled.graph.windows.rows()[first.index()..][..count];
        let wakes = &mut self.timers.nodes_mut(word)[node.index() % 64..];
        let (mut earliest, mut results) = (NEVER, [f64::NAN; BATCH]);
        for ((plan, wake), result) in plans.iter().zip(wakes).zip(&mut results) {
            let Memory::Window(window) = &mut self.memories[plan.operator] else { continue };
            let operands = || &compiled.graph.operators[plan.operator].operands;
            let serial = match plan.only_sense {
                Some(sense) => Some(self.serials[sense]),
                None => operands()[0].senses.iter().map(|&sense| self.serials[sense]).max(),
            };
            let reading = values.numbers[plan.reading];
            let is_new = window.is_new(reading, serial);
            self.unsaved.windows |= is_new;
            // While its length is unknown it keeps all that it is given, and says nothing.
            let length = plan.length.or_else(|| length(values.numbers[operands()[1].slot]));
            let followed = window.follow(now, reading, is_new, length.unwrap_or(NEVER));
            (*result, *wake) = length.map_or((f64::NAN, NEVER), |_| followed);
            earliest = earliest.min(*wake);
        }
        self.timers.wake_nodes_by(word, earliest);
        self.set_windows(compiled, first, &results[..count]);
    }

    /// Apart from the rest, so that no window has to wait for the last one's division.
    #[inline]
    fn set_windows(&mut self, compiled: &Compiled, first: WindowId, results: &[f64]) {
        let (graph, values) = (&compiled.graph, &mut self.values);
        let plans = &graph.windows.rows()[first.index()..];
        for index in ones(values.window_bands.outside(first, results)) {
            let (id, slot, result) =
                (WindowId::new(first.index() + index), plans[index].slot, results[index]);
            values.pass_thresholds(compiled, slot, values.numbers[slot], result);
            values.set_number(compiled, slot, result);
            let band = match graph.readers[slot].is_empty() && !result.is_nan() {
                true => band_around(result, &graph.thresholds[slot]),
                false => (0.0, 0.0),
            };
            values.window_bands.set(id, band);
        }
        plans.iter().zip(results).for_each(|(plan, &result)| values.numbers[plan.slot] = result);
    }
}

fn band_around(number: f64, thresholds: &[(f64, NodeId)]) -> (f64, f64) {
    let (below, above) = thresholds.split_at(thresholds.partition_point(|&(at, _)| at <= number));
    (below.last().map_or(f64::MIN, |it| it.0), above.first().map_or(f64::MAX, |it| it.0))
}
