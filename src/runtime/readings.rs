//! The readings in a trace for people: each that made something happen, and a sample of the rest.

use std::collections::VecDeque;

use super::journal::Journal;
use crate::engine::Input;
use crate::host::Record;
use crate::program::{Millis, Part, Program, SenseId, Table};
use crate::value::Value;

/// Readings that made nothing happen are shown once in a period for each sense, and only so many.
const PERIOD: Millis = 1000;
const MAX_SHOWN: usize = 10;

pub struct Readings {
    senses: Table<SenseId, Sense>,
    /// Senses whose latest reading may not have been shown, longest waiting first.
    waiting: VecDeque<SenseId>,
    next_sample: Millis,
    samples: RateLimit,
    events: RateLimit,
    /// What the next step has been given.
    causes: Vec<(Part, Value)>,
}

#[derive(Default)]
struct Sense {
    latest: Value,
    at: Millis,
    shown: Value,
    /// Until then, a reading that made nothing happen waits.
    quiet_until: Millis,
    is_waiting: bool,
}

/// The period in which something was last shown, and how many were.
#[derive(Default)]
struct RateLimit(Millis, usize);

impl RateLimit {
    fn take(&mut self, now: Millis) -> bool {
        let Self(period, count) = *self;
        *self = Self(now / PERIOD, if period == now / PERIOD { count + 1 } else { 1 });
        self.1 <= MAX_SHOWN
    }
}

impl Readings {
    pub fn new(program: &Program) -> Self {
        let (waiting, samples, events, causes) = Default::default();
        let senses = program.senses.map(|_| Sense::default());
        Self { senses, waiting, next_sample: Millis::MIN, samples, events, causes }
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        (!self.waiting.is_empty()).then_some(self.next_sample)
    }

    #[inline]
    pub fn on_record(&mut self, now: Millis, record: &Record, journal: &mut Journal) {
        match record {
            Record::Input(Input::Give(id, value)) => {
                let sense = &mut self.senses[*id];
                (sense.latest, sense.at) = (value.clone(), now);
                if !sense.is_waiting && sense.shown != *value {
                    sense.is_waiting = true;
                    self.waiting.push_back(*id);
                }
                self.causes.push((Part::Sense(*id), value.clone()));
            }
            Record::Input(Input::Emit(id, value)) => {
                self.causes.push((Part::Event(*id), value.clone()))
            }
            Record::Stepped(effects, _) => self.show_causes(now, *effects > 0, journal),
            _ => {}
        }
    }

    #[inline]
    fn show_causes(&mut self, now: Millis, had_effects: bool, journal: &mut Journal) {
        for (part, value) in self.causes.drain(..) {
            if let Part::Sense(id) = part {
                let sense = &mut self.senses[id];
                let is_due = sense.quiet_until <= now && sense.shown != value;
                if !(had_effects || is_due && self.samples.take(now)) {
                    continue;
                }
                (sense.shown, sense.quiet_until) = (value.clone(), now + PERIOD);
            } else if !(had_effects || self.events.take(now)) {
                continue;
            }
            journal.add_reading(now, part, value);
        }
    }

    /// Shows the latest readings of the senses that have waited longest, if it is time.
    pub fn sample(&mut self, now: Millis, journal: &mut Journal) {
        if self.next_deadline().is_none_or(|due| due > now) {
            return;
        }
        self.next_sample = now + PERIOD;
        while let Some(&id) = self.waiting.front() {
            let sense = &mut self.senses[id];
            if sense.shown != sense.latest {
                if !self.samples.take(now) {
                    break;
                }
                (sense.shown, sense.quiet_until) = (sense.latest.clone(), now + PERIOD);
                journal.add_reading(sense.at, Part::Sense(id), sense.latest.clone());
            }
            sense.is_waiting = false;
            self.waiting.pop_front();
        }
    }
}
