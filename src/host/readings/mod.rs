//! Carries readings over restarts and reconnects, with their true age.
//!
//! It keeps the reading of a sense that has `remember true`, and at an orderly stop those of all
//! senses. It also keeps each sense's last message from a broker, by which a retained one is judged.

mod part;

use std::collections::BTreeMap;
use std::mem;

pub use part::Verdict;

use super::context::Context;
use super::deadlines::earliest;
use super::timeline::Timeline;
use crate::engine::{Change, Input, Saved};
use crate::payload::refit;
use crate::program::eval::World;
use crate::program::{self, Live, Millis, SenseId, Table};
use crate::redact::{Mode, Redact};
use crate::value::{Text, Value};
use part::{Arrival, Part, Reading, source_of};

const PREFIX: &str = "reading/";
/// How soon after an orderly stop a start takes up every reading.
const MAX_STOP: Millis = 60_000;
/// How long a change waits for the disk: one that matters at once, and any other.
const PROMPT_DELAY: Millis = 500;
const LAZY_DELAY: Millis = 180_000;
/// A sense may have so many prompt saves in a row, and earns one more in each `LAZY_DELAY`.
const MAX_PROMPT_SAVES: i64 = 10;
/// A reading whose saved form is larger than this is not kept.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Readings {
    records: Table<SenseId, Record>,
    /// The records that the next program may claim, by name.
    unclaimed: BTreeMap<Text, Record>,
    /// The names whose parts are to be deleted.
    orphans: Vec<Text>,
    /// The senses that have changed since they were saved: with `remember true`, and without.
    unsaved: [Vec<SenseId>; 2],
    due: Option<Millis>,
    is_stopped: bool,
}

#[derive(Default)]
struct Record {
    name: Text,
    part: Part,
    is_remembered: bool,
    is_on_disk: bool,
    is_unsaved: bool,
    /// When it will have earned back all its prompt saves.
    rested_at: Millis,
}

impl Readings {
    /// Takes its parts out of the saved state.
    pub fn restore(saved: &mut Saved) -> Self {
        let parts = saved.parts.extract_if(.., |name, _| name.starts_with(PREFIX));
        let records = parts.map(|(name, json)| {
            let part = Part::read(&json).unwrap_or_default();
            (name[PREFIX.len()..].into(), Record { part, is_on_disk: true, ..Record::default() })
        });
        Self { unclaimed: records.collect(), ..Self::default() }
    }

    /// Fits the records to the program. A record stays with its source, whatever the sense is called.
    pub fn configure(&mut self, cx: &mut Context) {
        let mut old = mem::take(&mut self.unclaimed);
        for reading in old.values_mut().filter_map(|it| it.part.reading.as_mut()) {
            reading.value.redact(cx.redactor(), Mode::Unseal);
        }
        old.extend(self.records.iter_mut().map(|it| (it.name.clone(), mem::take(it))));
        let has_moved = |name: &str, part: &Part| {
            let sense = cx.engine().sense(name).map(|id| &cx.program().senses[id]);
            sense.is_none_or(|sense| source_of(cx, sense) != part.source)
        };
        let moved = old.iter_mut().filter(|(name, record)| has_moved(name, &record.part));
        let mut moved = Vec::from_iter(moved.map(|(_, record)| mem::take(&mut record.part)));
        self.records = cx.program().senses.map(|sense| {
            let (name, source) = (sense.item.name.clone(), source_of(cx, sense));
            let mut record = old.remove(&name).unwrap_or_default();
            if record.part.source != source {
                let at = moved.iter().position(|it| it.source == source && sense.source.is_some());
                record.part =
                    Part { source, ..at.map(|at| moved.swap_remove(at)).unwrap_or_default() };
            }
            Record { name, is_remembered: sense.remember, is_unsaved: false, ..record }
        });
        self.orphans.extend(old.into_iter().filter(|it| it.1.is_on_disk).map(|it| it.0));
        cx.track_remembered();
        self.mark_all(cx.now());
    }

    /// Gives an engine that has been restored the readings that it may take up.
    pub fn on_restored(&mut self, cx: &mut Context, timeline: &Timeline) {
        let now = timeline.stamp(cx.now());
        for id in self.records.ids() {
            let Record { part, is_remembered, .. } = &mut self.records[id];
            let stop = part.stopped.take().and_then(|stopped| now.since(&stopped));
            if !*is_remembered && stop.is_none_or(|gap| gap > MAX_STOP) {
                part.reading = None;
            }
            self.take_up(cx, timeline, id);
        }
    }

    /// Gives the readings their true ages, now that more is known of the clocks.
    pub fn on_clock_news(&mut self, cx: &mut Context, timeline: &Timeline) {
        self.records.ids().for_each(|id| self.take_up(cx, timeline, id));
        self.mark_all(cx.now());
    }

    fn take_up(&mut self, cx: &mut Context, timeline: &Timeline, id: SenseId) {
        let (record, now, read_at) = (&mut self.records[id], cx.now(), cx.engine().read_at(id));
        if let Some(arrival) = record.part.message.as_mut().map(|it| &mut it.arrival) {
            let is_in_force = read_at == Some(arrival.time);
            if arrival.verify(timeline, now) && is_in_force {
                cx.feed(Input::Backdate(program::Part::Sense(id), now - arrival.time));
            }
        }
        if let Some(Reading { value, ty, arrival }) = &mut record.part.reading {
            arrival.verify(timeline, now);
            if arrival.is_certain()
                && read_at.is_none()
                && let Ok(value) =
                    refit(value.clone(), ty, &cx.program().senses[id].ty, &cx.program().units)
            {
                cx.feed(Input::Recall(id, value, now - arrival.time));
            }
        }
        record.part.reading.take_if(|_| !record.is_remembered);
    }

    /// Notes that a sense's source is about to be sent what the broker has retained.
    pub fn on_subscribed(&mut self, sense: SenseId) {
        if let Some(message) = &mut self.records[sense].part.message {
            message.on_subscribed();
        }
    }

    /// Judges a retained message. One that is new must then be [noted](Self::on_message).
    pub fn judge(&mut self, cx: &Context, sense: SenseId, payload: &Value) -> Verdict {
        let message = self.records[sense].part.message.get_or_insert_default();
        let verdict = message.judge(payload, cx.redactor());
        self.mark(sense, cx.now(), matches!(verdict, Verdict::New));
        verdict
    }

    /// Notes a sense's latest message, which came at `time`.
    #[inline]
    pub fn on_message(&mut self, sense: SenseId, payload: Value, time: Millis) {
        let message = &mut self.records[sense].part.message;
        let is_first = message.is_none();
        message.get_or_insert_default().replace(payload, time);
        self.mark(sense, time, is_first);
    }

    /// Has it saved that a sense is stale, so that no restart takes its last message for a new one.
    pub fn on_stale(&mut self, now: Millis, sense: SenseId) {
        if self.records[sense].is_on_disk || self.records[sense].is_unsaved {
            self.mark(sense, now, true);
        }
    }

    /// Has the next save take every reading, for the next start.
    pub fn on_stopped(&mut self, now: Millis) {
        self.is_stopped = true;
        self.mark_all(now);
    }

    /// Has the next save take the last messages, by which the next start judges retained ones.
    pub fn on_halted(&mut self, now: Millis) {
        self.due = Some(now);
    }

    /// Notes the new readings of senses with `remember true`, and says when a save is due.
    #[inline]
    pub fn after_step(&mut self, cx: &mut Context) -> Option<Millis> {
        while let Some(sense) = cx.next_remembered() {
            self.mark(sense, cx.now(), true);
        }
        self.due
    }

    #[inline]
    fn mark(&mut self, sense: SenseId, now: Millis, is_prompt: bool) {
        let record = &mut self.records[sense];
        if !mem::replace(&mut record.is_unsaved, true) {
            self.unsaved[usize::from(!record.is_remembered)].push(sense);
        }
        let due = match is_prompt {
            true => {
                (now + PROMPT_DELAY).max(record.rested_at - (MAX_PROMPT_SAVES - 1) * LAZY_DELAY)
            }
            false => now + LAZY_DELAY,
        };
        self.due = earliest([self.due, Some(due)]);
    }

    fn mark_all(&mut self, now: Millis) {
        self.unsaved = Default::default();
        for id in self.records.ids() {
            self.records[id].is_unsaved = false;
            self.mark(id, now, false);
        }
        self.due = Some(now);
    }

    /// What to save. Remembered readings go with any save, so that they are never older than the
    /// latches and edges that followed from them.
    pub fn take_changes(&mut self, cx: &Context, timeline: &Timeline) -> Vec<Change> {
        let (now, mut senses) = (cx.now(), mem::take(&mut self.unsaved[0]));
        let is_due = self.due.take_if(|due| *due <= now).is_some();
        if is_due || self.unsaved[1].is_empty() {
            senses.append(&mut self.unsaved[1]);
            self.due = None;
        }
        let name_of = |name: &Text| format!("{PREFIX}{name}");
        let mut changes = Vec::from_iter(self.orphans.drain(..).map(|it| (name_of(&it), None)));
        for id in senses {
            let record = &mut self.records[id];
            let json = record.write(cx, timeline, id, self.is_stopped);
            if is_due && json.is_some() {
                let rested_at = record.rested_at.max(now) + LAZY_DELAY;
                record.rested_at = rested_at.min(now + MAX_PROMPT_SAVES * LAZY_DELAY);
            }
            record.is_unsaved = false;
            if mem::replace(&mut record.is_on_disk, json.is_some()) || json.is_some() {
                changes.push((name_of(&record.name), json));
            }
        }
        changes
    }

    /// All its parts, as they would be saved at this instant.
    pub fn take_all(&mut self, cx: &Context, timeline: &Timeline) -> Vec<Change> {
        self.mark_all(cx.now());
        self.take_changes(cx, timeline)
    }
}

impl Record {
    /// Its part as it is saved, if there is anything to save.
    fn write(
        &mut self,
        cx: &Context,
        timeline: &Timeline,
        id: SenseId,
        is_stopped: bool,
    ) -> Option<String> {
        match cx.engine().read_at(id) {
            Some(time) if self.is_remembered || is_stopped => {
                self.part.reading = self.present_reading(cx, id, time);
            }
            _ if self.is_remembered => {}
            _ => self.part.reading = None,
        }
        if let Some(message) = &mut self.part.message {
            message.hash(cx.redactor());
        }
        let (mut reading, mut message) = (self.part.reading.clone(), self.part.message.clone());
        if let Some(reading) = &mut reading {
            reading.value.redact(cx.redactor(), Mode::Seal);
            reading.arrival.stamp(timeline);
        }
        if let Some(message) = &mut message {
            message.arrival.stamp(timeline);
        }
        reading.take_if(|it| !serde_json::to_vec(it).is_ok_and(|json| json.len() <= MAX_BYTES));
        let stopped = is_stopped.then(|| timeline.stamp(cx.now()));
        let is_empty = reading.is_none() && message.is_none();
        let part = Part { source: self.part.source, reading, message, stopped };
        serde_json::to_string(&part).ok().filter(|_| !is_empty)
    }

    /// The engine's reading, which came at `time`. Another device sends its own again.
    fn present_reading(&self, cx: &Context, id: SenseId, time: Millis) -> Option<Reading> {
        let (program, value) = (cx.program(), cx.engine().live(Live::Sense(id)));
        // A reading that a retained message brought back is no more certain of its age than that.
        let message = self.part.message.as_ref().filter(|it| it.arrival.time == time);
        let arrival = message.map_or(Arrival::at(time), |it| it.arrival.clone());
        let is_kept = value.is_known() && program.interface.home_of(id).is_none();
        is_kept.then(|| Reading { value, ty: program.senses[id].ty.to_string(), arrival })
    }
}
