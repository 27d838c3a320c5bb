//! Occurrences of events, from being raised to being seen.

use super::machine::Machine;
use super::saved::Key;
use crate::compile::Compiled;
use crate::compile::names::BuiltinEvent;
use crate::program::{EventId, Live, Origin, Table};
use crate::value::Value;

pub struct Occurrence {
    pub event: EventId,
    pub value: Value,
    /// It came from the host, so it goes off while the program is down.
    pub is_outside: bool,
}

pub struct Events {
    pending: Vec<Occurrence>,
    /// An empty list whose room is used again.
    spare: Vec<Occurrence>,
    /// How many times each is occurring at this very moment.
    pub occurring: Table<EventId, u32>,
    /// The last known value of each condition after `on`.
    pub edges: Table<EventId, Option<bool>>,
}

impl Events {
    pub fn new(compiled: &Compiled) -> Self {
        let events = &compiled.program.events;
        Self {
            pending: Vec::new(),
            spare: Vec::new(),
            occurring: events.map(|_| 0),
            edges: events.map(|_| None),
        }
    }

    #[inline]
    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn forget_pending(&mut self) {
        self.pending.clear();
    }

    pub fn raise(&mut self, event: EventId, value: Value, is_outside: bool) {
        self.pending.push(Occurrence { event, value, is_outside });
    }
}

impl Machine {
    pub(super) fn happen(&mut self, compiled: &Compiled, happening: BuiltinEvent, value: Value) {
        if let Some(event) = compiled.names.event(happening) {
            self.events.raise(event, value, false);
        }
    }

    pub(super) fn edge_changed(&mut self, event: EventId, truth: Option<bool>) {
        let last = self.events.edges[event];
        if truth.is_some() && truth != last {
            self.events.edges[event] = truth;
            self.unsaved.insert(Key::Edge(event));
            if last == Some(false) {
                self.events.raise(event, Value::Unknown, false);
            }
        }
    }

    /// Values see the occurrences first, so that a rule's `when` can count the one that it is for.
    pub(super) fn deliver_events(&mut self, compiled: &Compiled) {
        while self.events.has_pending() {
            let spare = std::mem::take(&mut self.events.spare);
            let mut batch = std::mem::replace(&mut self.events.pending, spare);
            order_by_name(compiled, &mut batch);
            for occurrence in &batch {
                self.events.occurring[occurrence.event] += 1;
                self.values.set_live(compiled, Live::Occurring(occurrence.event), true);
            }
            self.propagate(compiled);
            for occurrence in &batch {
                for &rule in &compiled.listeners[occurrence.event] {
                    self.offer(compiled, rule, occurrence);
                }
                self.end_waits_for(compiled, occurrence.event);
                for &port in compiled.remote.announcers(occurrence.event) {
                    self.tell_mesh(super::Outgoing::Occurred(port, occurrence.value.clone()));
                }
            }
            for occurrence in batch.drain(..) {
                self.events.occurring[occurrence.event] = 0;
                self.values.set_live(compiled, Live::Occurring(occurrence.event), false);
            }
            self.events.spare = batch;
            self.propagate(compiled);
        }
    }
}

/// The engine finds some occurrences in the order of their declarations, which must not matter.
fn order_by_name(compiled: &Compiled, batch: &mut [Occurrence]) {
    let event = |occurrence: &Occurrence| &compiled.program.events[occurrence.event];
    let is_found = |occurrence: &Occurrence| {
        matches!(
            event(occurrence).origin,
            Origin::Edge(_) | Origin::Schedule(_) | Origin::Broken(_)
        )
    };
    for together in batch.chunk_by_mut(|a, b| is_found(a) && is_found(b)) {
        together.sort_by_key(|occurrence| &event(occurrence).item.name);
    }
}
