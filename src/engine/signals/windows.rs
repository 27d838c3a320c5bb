//! Gives windows their readings. Every reading concerns one, so neighbours go together.

use super::Memory;
use crate::compile::Compiled;
use crate::compile::graph::{NodeId, WindowId};
use crate::compile::slots::length;
use crate::engine::machine::Machine;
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
        let mut earliest = NEVER;
        for (plan, wake) in plans.iter().zip(wakes) {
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
            let (value, due) = length.map_or((f64::NAN, NEVER), |_| followed);
            values.set_tested(compiled, plan.slot, value);
            *wake = due;
            earliest = earliest.min(*wake);
        }
        self.timers.wake_nodes_by(word, earliest);
    }
}
