//! The readings in a trace for people: each that made something happen, and a sample of the rest.

use std::collections::VecDeque;

use super::turn::Core;
use crate::program::{Millis, Part, Program, SenseId, Table};
use crate::value::{Value, with_unit};

/// Readings that made nothing happen are shown once in a period for each sense, and only so many.
const PERIOD: Millis = 1000;
const MOST: usize = 10;

pub struct Readings {
    senses: Table<SenseId, Seen>,
    /// Senses whose latest reading may not have been shown, longest waiting first.
    waiting: VecDeque<SenseId>,
    next_sample: Millis,
    samples: Allowance,
    events: Allowance,
    /// What this turn was given.
    causes: Vec<(Part, Value)>,
}

#[derive(Default)]
struct Seen {
    latest: Value,
    at: Millis,
    shown: Value,
    /// Until then, a reading that made nothing happen waits.
    quiet_until: Millis,
    is_waiting: bool,
}

/// The period in which something was last shown, and how many were.
#[derive(Default)]
struct Allowance(Millis, usize);

impl Allowance {
    fn take(&mut self, now: Millis) -> bool {
        let Self(period, count) = *self;
        *self = Self(now / PERIOD, if period == now / PERIOD { count + 1 } else { 1 });
        self.1 <= MOST
    }
}

impl Readings {
    pub fn new(program: &Program) -> Self {
        let senses = program.senses.map(|_| Seen::default());
        Self {
            senses,
            waiting: VecDeque::new(),
            next_sample: Millis::MIN,
            samples: Allowance::default(),
            events: Allowance::default(),
            causes: Vec::new(),
        }
    }

    pub fn due(&self) -> Option<Millis> {
        (!self.waiting.is_empty()).then_some(self.next_sample)
    }
}

impl Core {
    #[inline]
    pub fn note_reading(&mut self, part: Part, value: &Value) {
        let Some(readings) = &mut self.readings else { return };
        if let Part::Sense(id) = part {
            let sense = &mut readings.senses[id];
            (sense.latest, sense.at) = (value.clone(), self.clock.turn);
            if !sense.is_waiting && sense.shown != *value {
                sense.is_waiting = true;
                readings.waiting.push_back(id);
            }
        }
        readings.causes.push((part, value.clone()));
    }

    #[inline]
    pub fn show_causes(&mut self, had_effects: bool) {
        let Some(readings) = &mut self.readings else { return };
        if !had_effects {
            let now = self.clock.turn;
            readings.causes.retain(|(part, value)| match part {
                Part::Sense(id) => {
                    let sense = &readings.senses[*id];
                    sense.quiet_until <= now && sense.shown != *value && readings.samples.take(now)
                }
                _ => readings.events.take(now),
            });
        }
        if readings.causes.is_empty() {
            return;
        }
        for (part, value) in std::mem::take(&mut readings.causes) {
            self.show(self.clock.turn, part, value);
        }
    }

    pub fn show_readings(&mut self) {
        let now = self.now();
        let is_due = |readings: &&mut Readings| readings.due().is_some_and(|due| due <= now);
        let Some(readings) = self.readings.as_mut().filter(is_due) else { return };
        readings.next_sample = now + PERIOD;
        let mut sample = Vec::new();
        while let Some(&id) = readings.waiting.front() {
            let sense = &mut readings.senses[id];
            let is_news = sense.shown != sense.latest;
            if is_news && !readings.samples.take(now) {
                break;
            }
            sense.is_waiting = false;
            readings.waiting.pop_front();
            sample.extend(is_news.then(|| (sense.at, id, sense.latest.clone())));
        }
        sample.into_iter().for_each(|(at, id, value)| self.show(at, Part::Sense(id), value));
    }

    fn show(&mut self, at: Millis, part: Part, value: Value) {
        if let (Part::Sense(id), Some(readings)) = (part, &mut self.readings) {
            let sense = &mut readings.senses[id];
            (sense.shown, sense.quiet_until) = (value.clone(), self.clock.turn + PERIOD);
        }
        self.journal.reading(at, part, value);
    }
}

/// The kind and the text of a reading's line in the trace.
pub fn describe(program: &Program, part: Part, value: &Value) -> Option<(&'static str, String)> {
    Some(match part {
        Part::Sense(id) => {
            let sense = &program.senses[id];
            ("read", format!("{} = {}", sense.item.name, with_unit(value, &sense.ty)))
        }
        Part::Event(id) => {
            let event = &program.events[id];
            let value = value.is_known().then(|| format!(": {}", with_unit(value, &event.ty)));
            ("event", format!("{}{}", event.item.name, value.unwrap_or_default()))
        }
        Part::Output(_) | Part::Link(_) => return None,
    })
}
