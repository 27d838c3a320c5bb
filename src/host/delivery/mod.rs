//! Sends each output's newest value until it is confirmed, in an order that breaks no interlock.

mod old_places;
mod readback;
mod sink;
mod ties;
mod write;

use std::cmp::Reverse;
use std::mem;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::old_places::OldPlaces;
pub use self::old_places::{LeftOn, OldPlace, SavedPlaces};
use self::readback::Readbacks;
use self::sink::{Options, Rest, Sink};
use self::ties::Ties;
use self::write::Write;
use super::context::Context;
use super::deadlines::{Deadlines, earliest};
use super::link::{Call, Link};
use super::status::Connection;
use crate::program::eval::World;
use crate::program::facts::holds_in;
use crate::program::{Live, Millis, OutputId, Refresh, SenseId, Table};
use crate::recording::Source;
use crate::value::{Text, Value};

/// How long the safe write of an output that others need waits for their writes.
pub const TIED_TIMEOUT: Millis = 1000;

#[derive(Default)]
pub struct Delivery {
    sinks: Table<OutputId, Sink>,
    switches: Table<OutputId, Switch>,
    ties: Ties,
    readbacks: Readbacks,
    old_places: OldPlaces,
    /// The program that the sinks belong to.
    source: Arc<Source>,
    is_dry_run: bool,
    has_sources: bool,
    /// Numbers writes, and their tries.
    serial: u64,
    /// The outputs that may have something to send, or may have made way for a tied one.
    dirty: Vec<OutputId>,
    /// The outputs that are kept safe until the writes before theirs are confirmed.
    suspended: Vec<OutputId>,
    /// The output of each try that is in flight.
    requests: FxHashMap<u64, OutputId>,
    deadlines: Deadlines<OutputId>,
    has_unsaved_places: bool,
    /// The rests of devices that no sink has at present, by the names of their outputs.
    rests: FxHashMap<Text, Rest>,
}

/// What the engine wants of an output.
#[derive(Default, Clone)]
struct Switch {
    value: Value,
    is_on: bool,
    /// The serial number of the write that last turned it on or off.
    switched: u64,
    /// It is kept safe for a reload or after a panic, whatever the engine says.
    is_forced_safe: bool,
}

impl Delivery {
    /// It starts with the places that an earlier process may have left on.
    pub fn new(is_dry_run: bool, has_sources: bool, left_on: LeftOn) -> Self {
        let rests = left_on.rests.into_iter().collect();
        let mut delivery = Self { is_dry_run, has_sources, rests, ..Self::default() };
        delivery.old_places.add(left_on.places);
        delivery
    }

    /// Fits the sinks to the engine's program. What is known of a device follows its place.
    pub fn configure(&mut self, cx: &mut Context) {
        let compiled = cx.engine().compiled().clone();
        let holds = compiled.program.actions.iter().flat_map(holds_in);
        let held = FxHashSet::from_iter(holds.map(|hold| hold.output));
        (self.ties, self.readbacks) = (Ties::new(&compiled), Readbacks::new(&compiled.program));
        cx.track_readings(self.readbacks.reads_senses());
        let options =
            Vec::from_iter(compiled.program.outputs.ids().map(|id| self.options(cx, id, &held)));

        let (mut old, old_switches) = (mem::take(&mut self.sinks), mem::take(&mut self.switches));
        let ancestors = pair(&old, &options);
        let by_name =
            FxHashMap::from_iter(old.entries().map(|(id, it)| (it.options().name.clone(), id)));
        for (options, ancestor) in options.into_iter().zip(ancestors) {
            let mut sink = ancestor.map(|id| mem::take(&mut old[id])).unwrap_or_default();
            let mut switch = ancestor.map(|id| old_switches[id].clone()).unwrap_or_default();
            if let (None, Some(&id)) = (ancestor, by_name.get(&options.name)) {
                sink.inherit_rest(&old[id]);
                switch = Switch { is_forced_safe: true, ..old_switches[id].clone() };
            }
            if let (Some(rest), None) = (self.rests.remove(&options.name), ancestor) {
                sink.restore_rest(rest);
            }
            sink.configure(cx, options);
            self.sinks.push(sink);
            self.switches.push(switch);
        }
        for id in old.ids() {
            self.retire(cx, mem::take(&mut old[id]));
        }
        let places = self
            .sinks
            .entries()
            .filter_map(|(id, it)| Some((it.options().place.as_ref()?.key(), id)));
        let places = FxHashMap::from_iter(places);
        self.old_places.configure(cx, |cx, call| {
            places.get(&call.key()).map(|id| self.sinks[*id].assume_on(cx)).is_some()
        });

        self.source = Arc::new(Source::of(&compiled.program));
        self.requests =
            self.sinks.entries().filter_map(|(id, it)| Some((it.request()?, id))).collect();
        (self.deadlines, self.suspended) = Default::default();
        (self.dirty, self.has_unsaved_places) = (self.sinks.ids().collect(), true);
    }

    fn options(&self, cx: &Context, id: OutputId, held: &FxHashSet<OutputId>) -> Options {
        let output = &cx.program().outputs[id];
        let function =
            output.sink.as_ref().map(|sink| &cx.program().functions[sink.target.function]);
        Options {
            id,
            name: output.item.name.clone(),
            place: cx.links().place(cx.engine(), id),
            timeout: function.map_or(0, |function| function.timeout),
            is_reported: (held.contains(&id) || output.min_on.is_some())
                && self.is_delivered(cx, id),
            is_left_alone: cx.engine().compiled().is_left_alone(id),
            min_off: output.min_off,
            may_be_unread: !self.has_sources,
        }
    }

    /// Whether there is anything to send or to confirm.
    fn is_delivered(&self, cx: &Context, output: OutputId) -> bool {
        !self.is_dry_run && cx.program().outputs[output].is_delivered()
    }

    /// Goes on making a sink safe that no output has any more.
    fn retire(&mut self, cx: &mut Context, mut sink: Sink) {
        sink.abandon(cx);
        let Options { name, place, timeout, .. } = sink.options();
        let place = place.clone().filter(|_| sink.may_be_on() || sink.has_stray());
        self.rests.extend(sink.rest().map(|rest| (name.clone(), rest)));
        let source = self.source.clone();
        self.old_places.add(place.map(|call| {
            OldPlace::new(name.clone(), source, call, *timeout, cx.now(), sink.has_stray())
        }));
    }

    /// The engine has a new value for an output, or repeats one. True if that turns it on.
    pub fn write(&mut self, cx: &mut Context, output: OutputId, value: &Value) -> bool {
        let declared = &cx.program().outputs[output];
        let (is_on, switch) = (*value != declared.safe, &mut self.switches[output]);
        self.serial += 1;
        if is_on != switch.is_on {
            switch.switched = self.serial;
        }
        switch.value = value.clone();
        let was_on = mem::replace(&mut switch.is_on, is_on);
        if switch.is_forced_safe || self.suspended.contains(&output) {
            self.sinks[output].report_lost(cx, value);
        } else {
            self.enqueue(cx, output);
        }
        is_on && !was_on
    }

    /// Keeps outputs safe, whatever the engine says. The last to come on goes off first.
    pub fn force_safe(&mut self, cx: &mut Context, mut outputs: Vec<OutputId>) {
        outputs.sort_by_key(|id| Reverse(self.switches[*id].switched));
        for output in outputs {
            self.switches[output].is_forced_safe = true;
            self.enqueue(cx, output);
        }
    }

    /// After a start, or a reload whether it went through or not: sends what devices have not been told.
    pub fn catch_up(&mut self, cx: &mut Context) {
        let mut behind = Vec::new();
        for (id, output) in cx.program().outputs.entries() {
            let (switch, sink) = (&mut self.switches[id], &self.sinks[id]);
            let was_forced = mem::take(&mut switch.is_forced_safe);
            let value = cx.engine().live(Live::Output(id));
            // A device that has been left alone so far stays so.
            let is_kept = output.keep_at_stop && !switch.value.is_known();
            let is_presumed = sink.options().is_left_alone && value == output.safe;
            // The engine will not write a safe value again that the last process could not deliver.
            let is_owed = is_presumed && sink.may_be_on();
            if !sink.value().is_known() && (is_kept || is_presumed) && !is_owed {
                continue;
            }
            (switch.is_on, switch.value) = (value.is_known() && value != output.safe, value);
            let is_sent = sink.pending().is_some() || sink.was_sent(cx, &switch.value);
            if was_forced || *sink.value() != switch.value || !is_sent {
                behind.push(id);
            }
        }
        self.send_again(cx, behind);
    }

    /// A link has connected. After a reconnect, its devices may have lost what they were told.
    pub fn on_link_up(&mut self, cx: &mut Context, link: &Link, is_reconnect: bool) {
        let is_on_link = |id: &OutputId| {
            self.sinks[*id].options().place.as_ref().is_some_and(|it| *it.link == *link)
        };
        let mut outputs = Vec::from_iter(self.sinks.ids().filter(is_on_link));
        self.old_places.retry_now(cx.now(), Some(link));
        outputs.iter().for_each(|id| self.sinks[*id].retry_now());
        self.dirty.extend(&outputs);
        outputs.retain(|id| is_reconnect && cx.program().outputs[*id].refresh != Refresh::Never);
        self.send_again(cx, outputs);
    }

    /// Cuts all pauses after failures short.
    pub fn retry_now(&mut self, now: Millis) {
        self.old_places.retry_now(now, None);
        self.sinks.iter_mut().for_each(Sink::retry_now);
        self.dirty.extend(self.sinks.ids());
    }

    /// Safe values go first, then the others in the order in which they came on.
    fn send_again(&mut self, cx: &mut Context, mut outputs: Vec<OutputId>) {
        outputs.retain(|id| self.switches[*id].value.is_known());
        outputs.sort_by_key(|id| (self.switches[*id].is_on, self.switches[*id].switched));
        outputs.into_iter().for_each(|output| self.enqueue(cx, output));
    }

    fn enqueue(&mut self, cx: &mut Context, output: OutputId) {
        if !self.is_delivered(cx, output) {
            return;
        }
        let switch = &self.switches[output];
        let is_on = switch.is_on && !switch.is_forced_safe && !self.suspended.contains(&output);
        if switch.is_on && !is_on {
            self.sinks[output].report_lost(cx, &switch.value);
        }
        let value = if is_on { &switch.value } else { &cx.program().outputs[output].safe };
        self.serial += 1;
        let write = Write::new(value.clone(), is_on, self.serial, cx.now());
        self.sinks[output].enqueue(cx, write);
        self.dirty.push(output);
    }

    /// Takes the answer to a write. An error says whether the write may have arrived.
    pub fn on_answer(&mut self, cx: &mut Context, request: u64, answer: Result<(), (Text, bool)>) {
        if let Some(output) = self.requests.remove(&request) {
            return self.update(output, |sink| sink.on_answer(cx, answer));
        }
        let error = answer.as_ref().err().map(|(why, _)| why.as_str());
        let Some(call) = self.old_places.on_answer(cx, request, error) else { return };
        // Only the payload may have been edited, and then this has overwritten the new one.
        let is_near = |place: &Call| place.shares_channel(&call);
        let near = self
            .sinks
            .ids()
            .filter(|id| self.sinks[*id].options().place.as_ref().is_some_and(is_near));
        let near = Vec::from_iter(near);
        near.iter().for_each(|id| self.sinks[*id].assume_off(cx));
        self.send_again(cx, near);
        self.has_unsaved_places = true;
    }

    /// The only way to change a sink's writes, so that what follows from that is not forgotten.
    fn update<T>(&mut self, output: OutputId, change: impl FnOnce(&mut Sink) -> T) -> T {
        let sink = &mut self.sinks[output];
        let (request, saved) = (sink.request(), (sink.is_used(), sink.rest()));
        let result = change(sink);
        if sink.request() != request {
            request.map(|request| self.requests.remove(&request));
            self.requests.extend(sink.request().map(|request| (request, output)));
        }
        self.has_unsaved_places |= (sink.is_used(), sink.rest()) != saved;
        self.dirty.push(output);
        result
    }

    /// A sense has a new reading, or has gone stale.
    pub fn on_sense(&mut self, cx: &mut Context, sense: SenseId, is_reading: bool) {
        for index in 0..self.readbacks.of_sense(sense).len() {
            let output = self.readbacks.of_sense(sense)[index];
            // It may have come on by itself, while an output that it needs is still waiting.
            self.dirty.extend(cx.engine().compiled().gates(output));
            self.update(output, |sink| {
                if is_reading {
                    sink.on_reading();
                }
                sink.verify(cx);
            });
        }
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Millis> {
        earliest([self.deadlines.next(), self.old_places.next_deadline()])
    }

    /// Follows a step: looks at the readbacks, fails what is overdue, and sends what is due.
    #[inline]
    pub fn flush(&mut self, cx: &mut Context) {
        while let Some(sense) = cx.next_reading() {
            self.on_sense(cx, sense, true);
        }
        for index in 0..self.readbacks.volatile().len() {
            self.update(self.readbacks.volatile()[index], |sink| sink.verify(cx));
        }
        let mut has_failed = false;
        while let Some(output) = self.deadlines.pop_due(cx.now()) {
            let was_failing = self.sinks[output].is_failing();
            if self.update(output, |sink| sink.expire(cx)) {
                self.enqueue(cx, output);
            }
            has_failed |= !was_failing && self.sinks[output].is_failing();
        }
        self.old_places.flush(cx, &mut self.serial);
        // The engine hears of a failure first, as it may turn off what needs that output.
        if has_failed && cx.needs_step() {
            return;
        }
        while !self.dirty.is_empty() {
            self.send_dirty(cx);
        }
    }

    fn send_dirty(&mut self, cx: &mut Context) {
        let count = self.dirty.len();
        for &output in &self.dirty {
            self.ties.set_turn(output, self.sinks[output].turn());
        }
        for index in 0..count {
            let output = self.dirty[index];
            match self.ties.first(output) {
                Some(first) if first != output => self.send_if_ready(cx, first),
                Some(_) => {}
                None => self.resume(cx, output),
            }
            self.send_if_ready(cx, output);
        }
        self.dirty.drain(..count);
    }

    fn send_if_ready(&mut self, cx: &mut Context, output: OutputId) {
        let slow_at = self.watch_slow_gate(cx, output);
        let sink = &self.sinks[output];
        let is_blocked = sink.request().is_none() && self.is_blocked(output);
        let ready = match sink.pending().filter(|_| is_blocked) {
            Some(write) if write.is_on => None,
            Some(write) => sink.ready_at().map(|ready| ready.max(write.since + TIED_TIMEOUT)),
            None => sink.ready_at(),
        };
        if ready.is_none_or(|ready| ready > cx.now()) {
            return self.deadlines.set(output, earliest([ready, slow_at, sink.next_deadline()]));
        }
        if sink.request().is_none()
            && self.is_pending(output, false)
            && self.gives_way(cx, output, is_blocked)
        {
            return self.dirty.push(output);
        }
        self.serial += 1;
        let request = self.serial;
        self.update(output, |sink| {
            if !sink.cancel(cx) {
                sink.send(cx, request);
            }
        });
    }

    /// Whether the output's pending write should wait for those of other outputs. A safe write
    /// waits only if another output needs this one.
    fn is_blocked(&self, output: OutputId) -> bool {
        let is_behind = self.ties.first(output).is_some_and(|first| first != output);
        let dependents = self.ties.dependents(output);
        match self.is_pending(output, true) {
            true => is_behind,
            false => {
                !dependents.is_empty()
                    && (is_behind || dependents.iter().any(|id| self.is_going_off(*id)))
            }
        }
    }

    fn is_pending(&self, output: OutputId, is_on: bool) -> bool {
        self.sinks[output].pending().is_some_and(|write| write.is_on == is_on)
    }

    fn is_going_off(&self, output: OutputId) -> bool {
        self.is_pending(output, false) && self.sinks[output].may_be_on()
    }

    /// The outputs that are on, and would lose their `only_if` at the devices if this one went safe.
    fn stranded_by(&self, cx: &Context, gate: OutputId) -> Vec<OutputId> {
        let assured = |id| match self.sinks[id].pending() {
            _ if id == gate && self.is_pending(id, false) => cx.program().outputs[id].safe.clone(),
            Some(_) => self.sinks[id].assured().clone(),
            None => cx.engine().live(Live::Output(id)),
        };
        let is_on = |id: &&OutputId| {
            self.switches[**id].is_on
                && self.sinks[**id].may_be_on()
                && !self.is_pending(**id, false)
                && !self.suspended.contains(id)
        };
        let dependents = self.ties.dependents(gate).iter().filter(is_on);
        dependents.copied().filter(|id| !cx.engine().would_allow(*id, &assured)).collect()
    }

    /// Whether a safe write that could go now waits instead: for the valve that takes over from it
    /// or, if it `is_overdue`, for the pump that would be left with neither.
    fn gives_way(&mut self, cx: &mut Context, output: OutputId, is_overdue: bool) -> bool {
        let stranded = self.stranded_by(cx, output);
        if is_overdue {
            self.suspend(cx, stranded);
            let since = |id: &OutputId| self.sinks[*id].pending().map(|write| write.since);
            let is_later = |id: &OutputId| self.is_going_off(*id) && since(id) > since(&output);
            return self.ties.dependents(output).iter().any(is_later)
                && self.sinks[output].postpone(cx.now());
        }
        let coming_on =
            Vec::from_iter(self.ties.line(output).filter(|id| self.is_pending(*id, true)));
        let needs_it_off = |id: &OutputId| {
            let is_starting =
                self.ties.dependents(output).contains(id) && !self.sinks[*id].may_be_on();
            is_starting || cx.engine().compiled().are_rivals(output, *id)
        };
        let goes_last =
            !stranded.is_empty() && !coming_on.is_empty() && !coming_on.iter().any(needs_it_off);
        if goes_last {
            self.serial += 1;
            self.sinks[output].requeue(self.serial);
            self.ties.set_turn(output, Some(self.serial));
        }
        goes_last
    }

    /// Suspends what depends on an on-write that is taking too long, or says when it would be.
    fn watch_slow_gate(&mut self, cx: &mut Context, output: OutputId) -> Option<Millis> {
        let write =
            self.sinks[output].pending().filter(|_| !self.ties.dependents(output).is_empty());
        let slow_at = write.filter(|write| write.is_on)?.since + TIED_TIMEOUT;
        if slow_at <= cx.now() {
            self.suspend(cx, self.stranded_by(cx, output));
        }
        Some(slow_at).filter(|at| *at > cx.now())
    }

    /// Keeps outputs safe, with those that need them, until their group's writes are confirmed.
    fn suspend(&mut self, cx: &mut Context, mut outputs: Vec<OutputId>) {
        while let Some(id) = outputs.pop() {
            if !self.suspended.contains(&id) {
                let name = &self.sinks[id].options().name;
                cx.note(format!(
                    "`{name}` is kept safe until the outputs that it needs are confirmed"
                ));
                self.suspended.push(id);
                self.enqueue(cx, id);
                outputs.extend(self.stranded_by(cx, id));
            }
        }
    }

    /// Ends the suspensions in this output's group, whose writes have all been confirmed.
    fn resume(&mut self, cx: &mut Context, output: OutputId) {
        let is_tied = |id: &mut OutputId| self.ties.group(*id) == self.ties.group(output);
        let resumed = Vec::from_iter(self.suspended.extract_if(.., is_tied));
        self.send_again(cx, resumed);
    }

    /// The outputs whose place no output of the next program has. Those are given by their keys.
    pub fn moved(&self, places: &FxHashSet<String>) -> Vec<OutputId> {
        let has_moved = |sink: &Sink| {
            sink.options().place.as_ref().is_some_and(|it| !places.contains(&it.key()))
        };
        self.sinks.ids().filter(|id| has_moved(&self.sinks[*id]) && !self.is_dry_run).collect()
    }

    /// These outputs, and all that are tied to one of them that may be on.
    pub fn with_tied(&self, outputs: &[OutputId]) -> Vec<OutputId> {
        let groups =
            outputs.iter().filter(|id| self.may_be_on(**id)).filter_map(|id| self.ties.group(*id));
        let (groups, outputs) = (FxHashSet::from_iter(groups), FxHashSet::from_iter(outputs));
        let is_tied = |id| self.ties.group(id).is_some_and(|group| groups.contains(&group));
        self.sinks.ids().filter(|id| outputs.contains(id) || is_tied(*id)).collect()
    }

    pub fn may_be_on(&self, output: OutputId) -> bool {
        self.sinks[output].may_be_on()
    }

    /// Whether the output's safe value is confirmed, or cannot be sent to a device that is off anyway.
    pub fn is_settled(&self, output: OutputId) -> bool {
        let sink = &self.sinks[output];
        sink.pending().is_none() || sink.is_failing() && !sink.may_be_on()
    }

    /// Whether the output's latest write has failed.
    pub fn is_failing(&self, output: OutputId) -> bool {
        self.sinks[output].is_failing()
    }

    /// Why the output's newest value is not confirmed, if it is not.
    pub fn problem(&self, output: OutputId) -> Option<&str> {
        self.sinks[output].problem()
    }

    /// How much longer than a plain write the slowest unconfirmed one may take, for its `readback`.
    pub fn settle_time(&self, cx: &Context) -> Millis {
        let unconfirmed = self.sinks.iter().filter(|sink| sink.pending().is_some());
        unconfirmed.filter_map(|sink| sink.settle(cx)).max().unwrap_or(0)
    }

    /// A line for each place whose newest value is not confirmed.
    pub fn unconfirmed(&self) -> impl Iterator<Item = String> {
        let sinks =
            self.sinks.iter().filter_map(|it| Some((&it.options().name, "", it.problem()?)));
        let old = self.old_places.problems().map(|(name, why)| (name, " at its old place", why));
        sinks.chain(old).map(|(name, place, why)| {
            format!("the safe value of `{name}` was not confirmed{place}: {why}")
        })
    }

    /// The links of places that no output has any more.
    pub fn old_links(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.old_places.links()
    }

    /// At the end of a stop: the next start owes nothing to a device that is known to be safe.
    pub fn release_places(&mut self) {
        self.sinks.ids().for_each(|id| self.update(id, Sink::release_if_safe));
    }

    #[inline]
    pub fn has_unsaved_places(&self) -> bool {
        self.has_unsaved_places
    }

    /// The places to save, if they have changed.
    pub fn take_places(&mut self) -> Option<SavedPlaces> {
        let used =
            self.sinks.iter().filter(|sink| sink.is_used() && sink.options().place.is_some());
        mem::take(&mut self.has_unsaved_places).then(|| SavedPlaces {
            outputs: used.map(|sink| sink.options().name.clone()).collect(),
            earlier: self.old_places.save(),
            rests: self
                .sinks
                .iter()
                .filter_map(|it| Some((it.options().name.clone(), it.rest()?)))
                .collect(),
        })
    }

    pub fn connections(&self, cx: &Context) -> impl Iterator<Item = Connection> {
        let sinks = cx.program().outputs.iter().zip(self.sinks.iter());
        let sinks = sinks.filter(|(output, _)| output.is_delivered());
        sinks.map(|(_, sink)| sink.connection()).chain(self.old_places.connections())
    }
}

/// For each new sink, the old one of the same place, and best of the same name too.
fn pair(old: &Table<OutputId, Sink>, new: &[Options]) -> Vec<Option<OutputId>> {
    let key = |it: &Options| it.place.as_ref().map_or_else(|| it.name.to_string(), Call::key);
    let mut by_place = FxHashMap::<_, Vec<_>>::default();
    old.entries().for_each(|(id, sink)| by_place.entry(key(sink.options())).or_default().push(id));
    let ancestor = |options: &Options| {
        let candidates = by_place.get_mut(&key(options)).filter(|it| !it.is_empty())?;
        let named = candidates.iter().position(|id| old[*id].options().name == options.name);
        Some(candidates.swap_remove(named.unwrap_or(0)))
    };
    new.iter().map(ancestor).collect()
}
