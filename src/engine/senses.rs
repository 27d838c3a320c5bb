//! Readings. Most cross no threshold, and cost two comparisons and two stores.

use super::EffectKind;
use super::machine::Machine;
use super::timers::{NEVER, Owner};
use crate::compile::Compiled;
use crate::compile::slots::{Kind, Slot};
use crate::program::eval::World;
use crate::program::{Id, Live, Millis, Part, SenseId};
use crate::value::Value;

/// The readings, from `low` up to `high`, at which no comparison of a sense with a constant changes.
#[derive(Debug, Clone, Copy)]
pub struct Band {
    low: f64,
    high: f64,
    /// The time of the latest reading.
    seen: Millis,
    /// Which of all the edges `high` is.
    edge: u32,
    is_followed: bool,
}

impl Default for Band {
    /// That of an unknown sense, which no reading is in.
    fn default() -> Self {
        Self { low: 0.0, high: 0.0, seen: NEVER, edge: 1, is_followed: false }
    }
}

impl Band {
    /// Notes the time of a reading, and says whether it is inside.
    #[inline(always)]
    pub fn take(&mut self, number: f64, now: Millis) -> bool {
        self.seen = now;
        (self.low <= number) & (number < self.high)
    }

    pub fn seen(&self) -> Option<Millis> {
        (self.seen != NEVER).then_some(self.seen)
    }
}

impl Machine {
    #[inline(always)]
    pub(super) fn give_number(&mut self, compiled: &Compiled, sense: SenseId, number: f64) {
        let band = &mut self.values.bands[sense];
        if !band.take(number, self.now) {
            return self.cross(compiled, sense, number);
        }
        let is_followed = band.is_followed;
        self.keep(compiled, sense, number, is_followed);
    }

    /// Moves the band past one edge at a time, and marks the comparison at each.
    #[inline(never)]
    pub(super) fn cross(&mut self, compiled: &Compiled, sense: SenseId, number: f64) {
        let (band, edges) = (&mut self.values.bands[sense], &compiled.senses.edges[..]);
        self.is_at_rest = false;
        loop {
            let rising = u32::from(number >= band.high);
            let Some(node) = edges[(band.edge + rising - 1) as usize].node else {
                return self.give_afresh(compiled, sense, number.into());
            };
            self.values.dirty.insert(node);
            band.edge = band.edge + 2 * rising - 1;
            (band.low, band.high) =
                (edges[band.edge as usize - 1].at, edges[band.edge as usize].at);
            if band.take(number, self.now) {
                break;
            }
        }
        let is_followed = band.is_followed;
        self.keep(compiled, sense, number, is_followed);
    }

    #[inline(always)]
    fn number_reading(&mut self, sense: SenseId) {
        self.is_at_rest = false;
        self.serials[sense] = self.readings + 1;
    }

    /// Stores a reading that is inside its sense's band, and tells its followers.
    #[inline(always)]
    fn keep(&mut self, compiled: &Compiled, sense: SenseId, number: f64, is_followed: bool) {
        self.values.numbers[Slot(sense.0)] = number;
        if is_followed {
            self.number_reading(sense);
            for nodes in &compiled.senses.followers[sense] {
                self.values.dirty.insert_word(nodes.word as usize, nodes.bits);
            }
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
    fn give_afresh(&mut self, compiled: &Compiled, sense: SenseId, value: Value) {
        let is_valid =
            value.as_float().is_none_or(|number| compiled.senses.is_valid(sense, number));
        let confidence = compiled.graph.layout.slot(Live::Confidence(sense));
        self.values.set_number(compiled, confidence, compiled.program.senses[sense].confidence);
        self.place(compiled, sense, if is_valid { &value } else { &Value::Unknown });
        self.values.bands[sense].seen = self.now;
        self.number_reading(sense);
        self.values.dirty.extend(&compiled.graph.listeners[sense]);
        if let Some(stale) = compiled.senses.plans[sense].stale {
            self.timers.set(Owner::Sense, sense.index(), self.now.saturating_add(stale));
        }
    }

    /// Stores a sense's value, marks all that read it, and finds its band.
    pub(super) fn place(&mut self, compiled: &Compiled, sense: SenseId, value: &Value) {
        let (slot, values) = (Slot(sense.0), &mut self.values);
        values.set(compiled, slot, value);
        if compiled.graph.layout.kinds[slot] != Kind::Number {
            return;
        }
        compiled.graph.thresholds[slot].iter().for_each(|&(_, node)| values.dirty.insert(node));
        let (band, edges) = (&mut values.bands[sense], compiled.senses.edges_of(sense));
        *band = Band { seen: band.seen, ..Band::default() };
        if let Some(number) = value.as_float() {
            let above = edges.partition_point(|edge| edge.at <= number);
            (band.low, band.high) = (edges[above - 1].at, edges[above].at);
            band.edge = (compiled.senses.plans[sense].edges.0 + above) as u32;
            band.is_followed = !compiled.senses.followers[sense].is_empty();
        }
    }

    /// Readings inside the band do not move the timer, so it may be early.
    pub(super) fn check_stale(&mut self, compiled: &Compiled, sense: SenseId) {
        let (Some(seen), Some(stale)) =
            (self.values.bands[sense].seen(), compiled.senses.plans[sense].stale)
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
        self.values.bands[sense].seen = seen.min(self.now);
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
        self.values.bands[sense].seen = seen;
        self.timers.set(Owner::Sense, sense.index(), self.now);
    }
}
