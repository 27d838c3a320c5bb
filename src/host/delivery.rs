//! Sends each output's newest value until it is confirmed, in an order that breaks no interlock.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Context;
use super::deadlines::{Deadlines, earliest};
use super::errors::RateLimitedErrors;
use super::link::{Call, Link};
use super::protocol::{Action, RequestId, Requester};
use super::status::Connection;
use crate::backoff::Backoff;
use crate::engine::Input;
use crate::program::eval::World;
use crate::program::{Live, Millis, OutputId, Part, Refresh, Table};
use crate::value::{Text, Value};

const BACKOFF: Backoff = Backoff { first: 250, max: 30_000 };
/// How long a safe write waits for an earlier write to a tied output.
const TIED_TIMEOUT: Millis = 1000;
/// How long a safe write waits for an on-write to its own output, which is then cancelled.
const ON_WRITE_TIMEOUT: Millis = 500;

#[derive(Default)]
pub struct Delivery {
    sinks: Table<OutputId, Sink>,
    is_dry_run: bool,
    /// Numbers writes, and their tries.
    serial: u64,
    /// The outputs that may have something to send, or may have made way for a tied one.
    dirty: Vec<OutputId>,
    /// For each group of tied outputs, those with an unconfirmed write, by their place in line.
    queues: FxHashMap<usize, BTreeSet<(u64, OutputId)>>,
    /// The output of each try that is in flight.
    requests: FxHashMap<u64, OutputId>,
    deadlines: Deadlines<OutputId>,
}

/// What is known of one output's device.
#[derive(Default)]
struct Sink {
    name: Text,
    /// The group of outputs that `only_if` and `exclusive` tie it to.
    group: Option<usize>,
    /// The place that it has in its group's queue.
    queued: Option<u64>,
    /// The engine's newest value, and whether that is other than the safe one.
    value: Value,
    is_on: bool,
    /// The serial number of the write that last turned it on or off.
    switched: u64,
    /// It is kept safe, whatever the engine says.
    is_forced_safe: bool,
    /// The newest write, until it is confirmed.
    pending: Option<PendingWrite>,
    in_flight: Option<InFlight>,
    last_sent: Option<Call>,
    retry_at: Option<Millis>,
    /// The last write that the device may have had is a safe one, and it has confirmed that.
    is_confirmed_off: bool,
    /// When `min_off` ends for the device, which hears of a change later than the engine makes it.
    off_until: Option<Millis>,
    /// How many tries in a row have failed.
    failures: u32,
    is_failing: bool,
    errors: RateLimitedErrors,
}

#[derive(Clone, Copy)]
struct PendingWrite {
    serial: u64,
    /// Its place in line: the serial number of the first unconfirmed write that it replaces.
    place: u64,
    is_on: bool,
    since: Millis,
}

#[derive(Clone, Copy)]
struct InFlight {
    write: PendingWrite,
    request: u64,
    timeout: Millis,
    deadline: Millis,
}

impl Sink {
    fn place(&self) -> Option<u64> {
        self.in_flight.map(|it| it.write).or(self.pending).map(|write| write.place)
    }

    /// When the pending write may go out, or push aside the one in flight.
    fn ready_at(&self, is_first_in_line: bool) -> Option<Millis> {
        let (write, retry_at) = (self.pending?, self.retry_at.unwrap_or(Millis::MIN));
        let ready = match self.in_flight {
            Some(flying) if flying.write.is_on && !write.is_on => write.since + ON_WRITE_TIMEOUT,
            Some(_) => return None,
            None if is_first_in_line => retry_at,
            None if write.is_on => return None,
            None => retry_at.max(write.since + TIED_TIMEOUT),
        };
        Some(self.off_until.filter(|_| write.is_on).map_or(ready, |end| end.max(ready)))
    }
}

impl Delivery {
    pub fn new(is_dry_run: bool) -> Self {
        Self { is_dry_run, ..Self::default() }
    }

    /// Fits the sinks to the engine's program. Each keeps its state by name, unless `has_moved`.
    pub fn configure(&mut self, cx: &mut Context, has_moved: impl Fn(OutputId) -> bool) {
        let mut old = FxHashMap::default();
        for id in self.sinks.ids().filter(|id| !has_moved(*id)) {
            old.insert(self.sinks[id].name.clone(), mem::take(&mut self.sinks[id]));
        }
        let (compiled, mut requests) = (cx.engine().compiled(), FxHashMap::default());
        let sinks = compiled.program.outputs.entries().map(|(id, output)| {
            let (name, group) = (output.item.name.clone(), compiled.tie_group(id));
            let sink = old.remove(&name).unwrap_or_default();
            requests.extend(sink.in_flight.map(|flying| (flying.request, id)));
            Sink { name, group, queued: None, ..sink }
        });
        self.sinks = sinks.collect();
        let mut dropped = Vec::from_iter(mem::replace(&mut self.requests, requests).into_keys());
        dropped.retain(|request| !self.requests.contains_key(request));
        dropped.sort_unstable();
        for request in dropped {
            cx.push(Action::Cancel(RequestId(Requester::Write(request))));
        }
        (self.queues, self.deadlines) = Default::default();
        self.dirty = self.sinks.ids().collect();
    }

    /// The engine has a new value for an output, or repeats one.
    pub fn write(&mut self, cx: &Context, output: OutputId, value: &Value) {
        let is_on = *value != cx.program().outputs[output].safe;
        self.serial += 1;
        let sink = &mut self.sinks[output];
        if is_on != sink.is_on {
            sink.switched = self.serial;
        }
        (sink.value, sink.is_on) = (value.clone(), is_on);
        if !sink.is_forced_safe {
            self.enqueue(cx, output);
        }
    }

    /// Keeps outputs safe, whatever the engine says. The last to come on goes off first.
    pub fn force_safe(&mut self, cx: &Context, mut outputs: Vec<OutputId>) {
        outputs.sort_by_key(|id| Reverse(self.sinks[*id].switched));
        for output in outputs {
            self.sinks[output].is_forced_safe = true;
            self.enqueue(cx, output);
        }
    }

    /// After a reload, whether it went through or not: sends what devices have not been told.
    pub fn catch_up(&mut self, cx: &Context) {
        let mut behind = Vec::new();
        for (id, output) in cx.program().outputs.entries() {
            let sink = &mut self.sinks[id];
            sink.value = cx.engine().live(Live::Output(id));
            sink.is_on = sink.value.is_known() && sink.value != output.safe;
            let call = cx.links().write(cx.engine(), id, &sink.value).and_then(Result::ok);
            let differs = sink.pending.is_none() && call != sink.last_sent;
            if mem::take(&mut sink.is_forced_safe) || differs {
                behind.push(id);
            }
        }
        self.send_again(cx, behind);
    }

    /// A link has connected. After a reconnect, its devices may have lost what they were told.
    pub fn on_link_up(&mut self, cx: &Context, link: &Link, is_reconnect: bool) {
        let outputs = &cx.program().outputs;
        let on_link = outputs.ids().filter(|id| {
            let sink = outputs[*id].sink.as_ref();
            sink.is_some_and(|sink| **cx.links().of(cx.engine(), sink.target) == *link)
        });
        self.retry_now(on_link.clone());
        if is_reconnect {
            let repeated = on_link.filter(|id| outputs[*id].refresh != Refresh::Never);
            self.send_again(cx, repeated.collect());
        }
    }

    /// Cuts the pauses after failures short.
    pub fn retry_now(&mut self, outputs: impl Iterator<Item = OutputId>) {
        for output in outputs {
            (self.sinks[output].retry_at, self.sinks[output].failures) = (None, 0);
            self.dirty.push(output);
        }
    }

    /// Safe values go first, then the others in the order in which they came on.
    fn send_again(&mut self, cx: &Context, mut outputs: Vec<OutputId>) {
        outputs.retain(|id| self.sinks[*id].value.is_known());
        outputs.sort_by_key(|id| (self.sinks[*id].is_on, self.sinks[*id].switched));
        outputs.into_iter().for_each(|output| self.enqueue(cx, output));
    }

    fn enqueue(&mut self, cx: &Context, output: OutputId) {
        if self.is_dry_run || cx.program().outputs[output].sink.is_none() {
            return;
        }
        self.serial += 1;
        let (serial, sink) = (self.serial, &mut self.sinks[output]);
        let is_on = sink.is_on && !sink.is_forced_safe;
        sink.pending = Some(match sink.pending {
            Some(older) if older.is_on == is_on => PendingWrite { serial, ..older },
            _ => PendingWrite { serial, place: serial, is_on, since: cx.now() },
        });
        sink.retry_at = None;
        self.dirty.push(output);
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Millis> {
        self.deadlines.next()
    }

    /// Times out the writes that are overdue, and sends every write whose turn it is.
    #[inline]
    pub fn flush(&mut self, cx: &mut Context) {
        while let Some(output) = self.deadlines.pop_due(cx.now()) {
            self.dirty.push(output);
            if let Some(flying) = self.sinks[output].in_flight.filter(|it| it.deadline <= cx.now())
            {
                self.cancel(cx, output);
                let why = format!("no answer in {} s", flying.timeout as f64 / 1000.0);
                self.on_failure(cx, output, flying.write, &why);
            }
        }
        while !self.dirty.is_empty() {
            self.send_dirty(cx);
        }
    }

    fn send_dirty(&mut self, cx: &mut Context) {
        let count = self.dirty.len();
        for &output in &self.dirty {
            let sink = &mut self.sinks[output];
            let Some(queue) = sink.group.map(|group| self.queues.entry(group).or_default()) else {
                continue;
            };
            if let Some(place) = sink.queued {
                queue.remove(&(place, output));
            }
            sink.queued = sink.place();
            queue.extend(sink.queued.map(|place| (place, output)));
        }
        for index in 0..count {
            let output = self.dirty[index];
            let queue = self.sinks[output].group.and_then(|group| self.queues[&group].first());
            let first = queue.map_or(output, |&(_, first)| first);
            self.send_if_ready(cx, first, true);
            if output != first {
                self.send_if_ready(cx, output, false);
            }
        }
        self.dirty.drain(..count);
    }

    fn send_if_ready(&mut self, cx: &mut Context, output: OutputId, is_first_in_line: bool) {
        let sink = &self.sinks[output];
        match (sink.ready_at(is_first_in_line), sink.in_flight, sink.pending) {
            (Some(ready), Some(_), _) if ready <= cx.now() => self.cancel(cx, output),
            (Some(ready), None, Some(write)) if ready <= cx.now() => self.send(cx, output, write),
            (ready, flying, _) => {
                self.deadlines.set(output, earliest([ready, flying.map(|it| it.deadline)]));
            }
        }
    }

    fn send(&mut self, cx: &mut Context, output: OutputId, write: PendingWrite) {
        let (declared, sink) = (&cx.program().outputs[output], &mut self.sinks[output]);
        let value = if write.is_on { &sink.value } else { &declared.safe };
        let (Some(endpoint), Some(call)) =
            (&declared.sink, cx.links().write(cx.engine(), output, value))
        else {
            sink.pending = None;
            return self.dirty.push(output);
        };
        sink.last_sent = call.as_ref().ok().cloned();
        sink.is_confirmed_off &= !write.is_on;
        let call = match call {
            Ok(call) => call,
            Err(why) => return self.on_failure(cx, output, write, &why),
        };
        self.serial += 1;
        let timeout = cx.program().functions[endpoint.target.function].timeout;
        let (request, deadline) = (self.serial, cx.now().saturating_add(timeout.max(1)));
        sink.in_flight = Some(InFlight { write, request, timeout, deadline });
        self.requests.insert(request, output);
        self.deadlines.set(output, Some(deadline));
        cx.push(Action::Call(RequestId(Requester::Write(request)), call));
    }

    fn cancel(&mut self, cx: &mut Context, output: OutputId) {
        if let Some(flying) = self.sinks[output].in_flight.take() {
            self.requests.remove(&flying.request);
            self.dirty.push(output);
            cx.push(Action::Cancel(RequestId(Requester::Write(flying.request))));
        }
    }

    pub fn on_answer(&mut self, cx: &mut Context, request: u64, answer: Result<Value, Text>) {
        let Some(output) = self.requests.remove(&request) else { return };
        let Some(InFlight { write, .. }) = self.sinks[output].in_flight.take() else { return };
        match answer {
            Ok(_) => self.on_success(cx, output, write),
            Err(why) => self.on_failure(cx, output, write, &why),
        }
    }

    fn on_success(&mut self, cx: &mut Context, output: OutputId, write: PendingWrite) {
        self.set_failing(cx, output, false);
        let sink = &mut self.sinks[output];
        sink.failures = 0;
        if !write.is_on && !mem::replace(&mut sink.is_confirmed_off, true) {
            let rest = cx.program().outputs[output].min_off.zip(cx.engine().off_since(output));
            sink.off_until = rest.map(|(length, since)| since + length + (cx.now() - write.since));
        }
        // A newer write no longer stands in for this one, and so cannot hold others up for ever.
        sink.pending.take_if(|pending| pending.serial == write.serial);
        if let Some(newer) = sink.pending.as_mut().filter(|newer| newer.place == write.place) {
            newer.place = newer.serial;
        }
        if sink.errors.recover() {
            cx.note(format!("`{}` can be written again", sink.name));
        }
    }

    fn on_failure(&mut self, cx: &mut Context, output: OutputId, write: PendingWrite, why: &str) {
        self.set_failing(cx, output, true);
        let sink = &mut self.sinks[output];
        let is_newest = sink.pending.is_some_and(|pending| pending.serial == write.serial);
        sink.retry_at = is_newest.then(|| cx.now() + BACKOFF.after(sink.failures));
        sink.failures = sink.failures.saturating_add(1);
        if let Some(text) = sink.errors.report(cx.now(), why) {
            cx.fault(format!("cannot write `{}`, and will try again: {text}", sink.name));
        }
    }

    fn set_failing(&mut self, cx: &mut Context, output: OutputId, is_failing: bool) {
        self.sinks[output].is_failing = is_failing;
        self.dirty.push(output);
        let part = Part::Output(output);
        if cx.engine().live(Live::Healthy(part)) != Value::Bool(!is_failing) {
            cx.feed(Input::SetHealthy(part, !is_failing));
        }
    }

    /// These outputs, and all that are tied to them.
    pub fn with_tied(&self, outputs: &FxHashSet<OutputId>) -> Vec<OutputId> {
        let groups = FxHashSet::from_iter(outputs.iter().filter_map(|id| self.sinks[*id].group));
        let is_tied = |id| self.sinks[id].group.is_some_and(|group| groups.contains(&group));
        self.sinks.ids().filter(|id| outputs.contains(id) || is_tied(*id)).collect()
    }

    /// Whether the device has confirmed the output's newest value.
    pub fn is_confirmed(&self, output: OutputId) -> bool {
        self.sinks[output].pending.is_none()
    }

    /// The name of each output whose newest value is not confirmed, and why.
    pub fn unconfirmed(&self) -> impl Iterator<Item = (&Text, &str)> {
        self.sinks.iter().filter(|sink| sink.pending.is_some()).map(|sink| {
            let why = sink.errors.last().filter(|_| sink.is_failing);
            (&sink.name, why.unwrap_or("there was no answer"))
        })
    }

    pub fn connections(&self, cx: &Context) -> impl Iterator<Item = Connection> {
        let sinks = cx.program().outputs.iter().zip(self.sinks.iter());
        sinks.filter(|(output, _)| output.sink.is_some()).map(|(_, sink)| Connection {
            confirmed: Some(sink.pending.is_none()),
            ..Connection::new(&sink.name, "sink", &sink.errors)
        })
    }
}
