//! Readings. Most cross no threshold, and cost two comparisons and two stores.

use super::EffectKind;
use super::bands::{EMPTY, is_inside};
use super::machine::Machine;
use super::timers::Owner;
use crate::compile::Compiled;
use crate::compile::slots::{Kind, Slot};
use crate::program::eval::World;
use crate::program::{Id, Live, Millis, Part, SenseId};
use crate::value::Value;

impl Machine {
    #[inline(always)]
    pub(super) fn give_number(&mut self, compiled: &Compiled, sense: SenseId, number: f64) {
        if self.values.bands.take(sense, number, self.now)
            || self.cross_alone(compiled, sense, number)
        {
            self.values.numbers[Slot(sense.0)] = number;
            if compiled.senses.is_followed[sense] {
                self.tell_followers(compiled, sense);
            }
        }
    }

    #[inline(never)]
    fn cross_alone(&mut self, compiled: &Compiled, sense: SenseId, number: f64) -> bool {
        self.cross(compiled, sense, number)
    }

    /// Moves the band past one edge at a time, and marks the comparison at each. Says whether that
    /// has found the reading's band; if not, the reading has been given afresh.
    #[inline(always)]
    pub(super) fn cross(&mut self, compiled: &Compiled, sense: SenseId, number: f64) -> bool {
        let (mut edge, edges) = (self.values.bands.edge(sense), &compiled.senses.edges[..]);
        self.is_at_rest = false;
        let rising = u32::from(number >= edges[edge as usize].at);
        loop {
            let Some(node) = edges[(edge + rising - 1) as usize].node else {
                self.give_afresh(compiled, sense, number.into());
                return false;
            };
            self.values.dirty.insert(node);
            edge = edge + 2 * rising - 1;
            if is_inside(edges[edge as usize - 1].at, number, edges[edge as usize].at) {
                self.values.bands.move_below(sense, edge, edges);
                return true;
            }
        }
    }

    #[inline(always)]
    fn number_reading(&mut self, sense: SenseId) {
        self.is_at_rest = false;
        self.serials[sense] = self.readings + 1;
    }

    #[inline(always)]
    fn tell_followers(&mut self, compiled: &Compiled, sense: SenseId) {
        self.number_reading(sense);
        for nodes in &compiled.senses.followers[sense] {
            self.values.dirty.insert_word(nodes.word as usize, nodes.bits);
        }
    }

    #[inline]
    pub(super) fn give(&mut self, compiled: &Compiled, sense: SenseId, value: Value) {
        match value {
            Value::Float(number) => self.give_number(compiled, sense, number),
            value => self.give_afresh(compiled, sense, value),
        }
    }

    /// A reading that no band helps with: it is not a float, or is bad, or follows a gap.
    #[inline(never)]
    fn give_afresh(&mut self, compiled: &Compiled, sense: SenseId, value: Value) {
        let is_valid =
            value.as_float().is_none_or(|number| compiled.senses.is_valid(sense, number));
        let confidence = compiled.graph.layout.slot(Live::Confidence(sense));
        self.values.set_number(compiled, confidence, compiled.program.senses[sense].confidence);
        self.place(compiled, sense, if is_valid { &value } else { &Value::Unknown });
        self.values.bands.set_seen(sense, self.now);
        self.number_reading(sense);
        self.values.dirty.extend(&compiled.graph.listeners[sense]);
        if let Some(stale) = compiled.senses.plans[sense].stale {
            self.timers.set(Owner::Sense, sense.index(), self.now.saturating_add(stale));
        }
    }

    /// Stores a sense's value, marks all that read it, and finds its band.
    pub(super) fn place(&mut self, compiled: &Compiled, sense: SenseId, value: &Value) {
        let (slot, values) = (Slot(sense.0), &mut self.values);
        let kind = compiled.graph.layout.kinds[slot];
        // An int has no band, and a panel has already stored its floats.
        let old = values.get(slot, kind).as_int().map_or(f64::NAN, |old| old as f64);
        values.pass_thresholds(compiled, slot, old, value.as_float().unwrap_or(f64::NAN));
        values.set(compiled, slot, value);
        if kind != Kind::Number {
            return;
        }
        let edge =
            value.as_float().map_or(EMPTY, |number| compiled.senses.edge_above(sense, number));
        values.bands.move_below(sense, edge, &compiled.senses.edges);
    }

    /// Readings inside the band do not move the timer, so it may be early.
    pub(super) fn check_stale(&mut self, compiled: &Compiled, sense: SenseId) {
        let (Some(seen), Some(stale)) =
            (self.values.bands.seen(sense), compiled.senses.plans[sense].stale)
        else {
            return;
        };
        if self.now - seen < stale {
            self.timers.set(Owner::Sense, sense.index(), seen.saturating_add(stale));
        } else if self.view(compiled).live(Live::Sense(sense)).is_known() {
            self.place(compiled, sense, &Value::Unknown);
            self.report(EffectKind::Stale(sense));
        }
    }

    pub(super) fn set_healthy(&mut self, compiled: &Compiled, part: Part, healthy: bool) {
        self.values.set_live(compiled, Live::Healthy(part), healthy);
        if let Part::Sense(sense) = part
            && !healthy
            && compiled.senses.plans[sense].stale.is_none()
        {
            self.place(compiled, sense, &Value::Unknown);
        }
    }

    /// The reading that was just given was taken at `seen`, on another device.
    pub(super) fn backdate(&mut self, sense: SenseId, seen: Millis) {
        self.values.bands.set_seen(sense, seen.min(self.now));
    }

    /// Puts back a reading that was taken at `seen`.
    pub(super) fn restore_reading(
        &mut self,
        compiled: &Compiled,
        sense: SenseId,
        value: Value,
        seen: Millis,
    ) {
        self.give(compiled, sense, value);
        self.values.bands.set_seen(sense, seen);
        self.timers.set(Owner::Sense, sense.index(), self.now);
    }
}
