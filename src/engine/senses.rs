//! Readings. Most cross no threshold, and cost two comparisons and two stores.

use super::EffectKind;
use super::machine::Machine;
use super::timers::{NEVER, Owner};
use crate::compile::Compiled;
use crate::compile::slots::{Kind, Slot};
use crate::program::eval::World;
use crate::program::{Id, Live, Millis, Part, SenseId};
use crate::value::Value;

/// The open interval in which a sense's next reading changes nothing but the sense itself.
#[derive(Debug, Clone, Copy)]
pub struct Band {
    low: f64,
    high: f64,
    /// The time of the latest reading.
    seen: Millis,
}

impl Default for Band {
    fn default() -> Self {
        Self { low: 0.0, high: 0.0, seen: NEVER }
    }
}

impl Band {
    pub fn seen(&self) -> Option<Millis> {
        (self.seen != NEVER).then_some(self.seen)
    }
}

impl Machine {
    #[inline]
    pub(super) fn give_number(&mut self, compiled: &Compiled, sense: SenseId, number: f64) {
        let band = &mut self.values.bands[sense];
        if (band.low < number) & (number < band.high) {
            band.seen = self.now;
            self.values.numbers[Slot(sense.0)] = number;
        } else {
            self.cross(compiled, sense, number);
        }
    }

    pub(super) fn give(&mut self, compiled: &Compiled, sense: SenseId, value: Value) {
        if compiled.graph.layout.kinds[Slot(sense.0)] == Kind::Number {
            return self.give_number(compiled, sense, value.as_float().unwrap_or(f64::NAN));
        }
        let (low, high) = compiled.senses[sense].valid;
        let is_valid = value.as_float().is_none_or(|number| low < number && number < high);
        let value = if is_valid { value } else { Value::Unknown };
        self.values.set(compiled, Slot(sense.0), &value);
        self.note_reading(compiled, sense);
    }

    #[inline(never)]
    fn cross(&mut self, compiled: &Compiled, sense: SenseId, number: f64) {
        let (low, high) = compiled.senses[sense].valid;
        let is_valid = (low < number) & (number < high);
        self.move_number(compiled, sense, if is_valid { number } else { f64::NAN });
        self.note_reading(compiled, sense);
    }

    /// Stores a number, marks the comparisons that it may have changed, and finds its new band.
    #[inline(always)]
    fn move_number(&mut self, compiled: &Compiled, sense: SenseId, new: f64) {
        let (plan, values) = (&compiled.senses[sense], &mut self.values);
        let old = values.numbers[Slot(sense.0)];
        values.set_number(compiled, Slot(sense.0), new);
        let thresholds = &compiled.graph.thresholds[sense];
        let band = &mut values.bands[sense];
        if new.is_nan() {
            (band.low, band.high) = (0.0, 0.0);
            return thresholds.iter().for_each(|&(_, node)| values.dirty.insert(node));
        }
        let above = thresholds.partition_point(|&(at, _)| at < new);
        if plan.has_band {
            let edge = |index: usize| thresholds.get(index).map(|&(at, _)| at);
            let (low, high) = plan.valid;
            band.low = edge(above.wrapping_sub(1)).map_or(low, |at| at.max(low));
            band.high = edge(above).map_or(high, |at| at.min(high));
            if band.high == new {
                band.low = new;
            }
        }
        // From unknown, every comparison has changed.
        let rising =
            thresholds[..above].iter().rev().take_while(|(at, _)| old.is_nan() || *at >= old);
        let falling =
            thresholds[above..].iter().take_while(|(at, _)| old.is_nan() || *at <= old.max(new));
        rising.chain(falling).for_each(|&(_, node)| values.dirty.insert(node));
    }

    #[inline(always)]
    fn note_reading(&mut self, compiled: &Compiled, sense: SenseId) {
        let plan = &compiled.senses[sense];
        if std::mem::replace(&mut self.values.bands[sense].seen, self.now) == NEVER {
            self.first_reading(compiled, sense);
        }
        if plan.is_listened_to {
            self.readings += 1;
            self.serials[sense] = self.readings;
            self.values.dirty.extend(&compiled.graph.listeners[sense]);
        }
        if let Some(stale) = plan.stale {
            self.timers.set(Owner::Sense, sense.index(), self.now.saturating_add(stale));
        }
    }

    #[cold]
    fn first_reading(&mut self, compiled: &Compiled, sense: SenseId) {
        let confidence = compiled.program.senses[sense].confidence;
        self.values.set_live(compiled, Live::Confidence(sense), confidence);
    }

    /// Readings inside the band do not move the timer, so it may be early.
    pub(super) fn check_stale(&mut self, compiled: &Compiled, sense: SenseId) {
        let (Some(seen), Some(stale)) =
            (self.values.bands[sense].seen(), compiled.senses[sense].stale)
        else {
            return;
        };
        if self.now - seen < stale {
            self.timers.set(Owner::Sense, sense.index(), seen.saturating_add(stale));
        } else if self.view(compiled).live(Live::Sense(sense)).is_known() {
            self.forget(compiled, sense);
            self.report(EffectKind::Stale(sense));
        }
    }

    pub(super) fn set_healthy(&mut self, compiled: &Compiled, part: Part, healthy: bool) {
        self.values.set_live(compiled, Live::Healthy(part), healthy);
        if let Part::Sense(sense) = part
            && !healthy
            && compiled.senses[sense].stale.is_none()
        {
            self.forget(compiled, sense);
        }
    }

    /// Makes a sense unknown without a reading.
    fn forget(&mut self, compiled: &Compiled, sense: SenseId) {
        match compiled.graph.layout.kinds[Slot(sense.0)] {
            Kind::Number => self.move_number(compiled, sense, f64::NAN),
            _ => drop(self.values.set(compiled, Slot(sense.0), &Value::Unknown)),
        }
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
