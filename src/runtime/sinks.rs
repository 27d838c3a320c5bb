//! Sends each output's newest value until it is confirmed, in an order that breaks no interlock.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::job::{Answer, Invocation, Job, Leash};
use super::links::Links;
use super::trouble::Trouble;
use super::turn::Core;
use crate::backoff::Backoff;
use crate::compile::Compiled;
use crate::engine::{Engine, Input};
use crate::plugins::Error;
use crate::program::eval::World;
use crate::program::{Live, Millis, OutputId, Part, Program, Refresh, Table, Target};
use crate::value::{Text, Value};

const BACKOFF: Backoff = Backoff { first: 250, max: 30_000 };
/// How long a safe write waits for an earlier write to a tied output.
const TIED_WAIT: Millis = 1000;
/// How long a safe write waits for an on-write to its own output, which is then cancelled.
const HUNG_WAIT: Millis = 500;

#[derive(Default)]
pub struct Sinks {
    pub all: Table<OutputId, Sink>,
    by_name: FxHashMap<Text, OutputId>,
    /// Counts writes.
    serial: u64,
    /// Outputs of which one, or one tied to it, may have something to send.
    stirred: Vec<OutputId>,
    timers: BTreeSet<(Millis, OutputId)>,
}

#[derive(Default)]
pub struct Sink {
    /// This output and all that are tied to it, if any are.
    tied: Option<Rc<[OutputId]>>,
    /// The engine's newest.
    value: Value,
    is_on: bool,
    /// The write that last turned it on or off.
    turned: u64,
    /// It is kept safe, whatever the engine says.
    is_parked: bool,
    /// The newest write, until it is confirmed.
    owed: Option<Write>,
    flight: Option<(Write, Option<Leash>)>,
    sent: Option<Invocation>,
    retry_at: Option<Millis>,
    /// The last write that the device may have had is a safe one, and it has confirmed that.
    is_at_rest: bool,
    /// When `min_off` ends for the device, which hears of a change later than the engine makes it.
    rests_until: Option<Millis>,
    /// In a row.
    failures: u32,
    pub trouble: Trouble,
    /// As the engine was last told.
    pub is_healthy: Option<bool>,
}

#[derive(Clone, Copy)]
struct Write {
    serial: u64,
    /// Its place in line: the serial of the first unconfirmed write that it stands in for.
    place: u64,
    is_on: bool,
    since: Millis,
}

impl Sink {
    pub fn is_confirmed(&self) -> bool {
        self.owed.is_none()
    }

    fn place(&self) -> Option<u64> {
        self.flight.as_ref().map(|(write, _)| *write).or(self.owed).map(|write| write.place)
    }
}

impl Sinks {
    /// Fits the sinks to a program. Each keeps its state by name, unless it has `moved`.
    pub fn serve(&mut self, compiled: &Compiled, moved: &[OutputId]) {
        let outputs = &compiled.program.outputs;
        moved.iter().for_each(|id| self.all[*id] = Sink::default());
        self.all = outputs.map(|output| match self.by_name.get(&output.item.name) {
            Some(old) => Sink { tied: None, ..mem::take(&mut self.all[*old]) },
            None => Sink::default(),
        });
        self.by_name = outputs.entries().map(|(id, it)| (it.item.name.clone(), id)).collect();
        self.stirred = outputs.ids().collect();
        self.timers.clear();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for id in outputs.ids() {
            compiled
                .tie_group(id)
                .into_iter()
                .for_each(|at| groups.entry(at).or_default().push(id));
        }
        for group in groups.into_values().map(Rc::<[_]>::from) {
            group.iter().for_each(|id| self.all[*id].tied = Some(group.clone()));
        }
    }

    pub fn due(&self) -> Option<Millis> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn wake(&mut self, now: Millis) {
        while self.due().is_some_and(|due| due <= now) {
            self.stirred.extend(self.timers.pop_first().map(|(_, output)| output));
        }
    }

    /// Cuts the pauses after failures short.
    pub fn hurry(&mut self, outputs: impl Iterator<Item = OutputId>) {
        for output in outputs {
            (self.all[output].retry_at, self.all[output].failures) = (None, 0);
            self.stirred.push(output);
        }
    }

    /// These outputs, and all that are tied to them.
    pub fn with_tied(&self, outputs: &[OutputId]) -> Vec<OutputId> {
        let tied = outputs.iter().flat_map(|id| self.all[*id].tied.as_deref().unwrap_or_default());
        Vec::from_iter(tied.chain(outputs).copied().collect::<BTreeSet<_>>())
    }
}

/// The call that sends a value of an output, if it has a `to`.
pub fn route(
    engine: &Engine,
    links: &Links,
    output: OutputId,
    value: &Value,
) -> Option<Result<Invocation, Error>> {
    let request = engine.sink_request(output, value)?.map_err(Error::new);
    Some(
        request
            .and_then(|request| links.invocation(engine.program(), request.target, request.args)),
    )
}

impl Core {
    pub fn write(&mut self, output: OutputId, value: Value) {
        let is_on = value != self.engine.program().outputs[output].safe;
        self.sinks.serial += 1;
        let sink = &mut self.sinks.all[output];
        if is_on != sink.is_on {
            sink.turned = self.sinks.serial;
        }
        (sink.value, sink.is_on) = (value, is_on);
        if !sink.is_parked {
            self.owe(output);
        }
    }

    /// Keeps outputs safe, whatever the engine says. The last to come on goes off first.
    pub fn park(&mut self, mut outputs: Vec<OutputId>) {
        outputs.sort_by_key(|id| std::cmp::Reverse(self.sinks.all[*id].turned));
        for output in outputs {
            self.sinks.all[output].is_parked = true;
            self.owe(output);
        }
    }

    /// After a reload, whether it went through or not: sends what devices have not been told.
    pub fn unpark(&mut self) {
        let mut behind = Vec::new();
        for (id, output) in self.engine.program().outputs.entries() {
            let sink = &mut self.sinks.all[id];
            sink.value = self.engine.live(Live::Output(id));
            sink.is_on = sink.value.is_known() && sink.value != output.safe;
            let route = route(&self.engine, &self.links, id, &sink.value).and_then(Result::ok);
            if mem::take(&mut sink.is_parked) || (sink.is_confirmed() && route != sink.sent) {
                behind.push(id);
            }
        }
        self.send_again(behind);
    }

    pub fn came_up(&mut self, is_its: impl Fn(&Program, Target) -> bool, is_reconnect: bool) {
        let outputs = &self.engine.program().outputs;
        let is_on_link = |id: &OutputId| {
            outputs[*id]
                .sink
                .as_ref()
                .is_some_and(|sink| is_its(self.engine.program(), sink.target))
        };
        let on_link = outputs.ids().filter(is_on_link);
        self.sinks.hurry(on_link.clone());
        if is_reconnect {
            self.send_again(on_link.filter(|id| outputs[*id].refresh != Refresh::Never).collect());
        }
    }

    /// Safe values first, then the others in the order in which they came on.
    fn send_again(&mut self, mut outputs: Vec<OutputId>) {
        outputs.retain(|id| self.sinks.all[*id].value.is_known());
        outputs.sort_by_key(|id| (self.sinks.all[*id].is_on, self.sinks.all[*id].turned));
        outputs.into_iter().for_each(|output| self.owe(output));
    }

    fn owe(&mut self, output: OutputId) {
        if self.life.is_dry_run || self.engine.program().outputs[output].sink.is_none() {
            return;
        }
        self.sinks.serial += 1;
        let (serial, since) = (self.sinks.serial, self.now());
        let sink = &mut self.sinks.all[output];
        let is_on = sink.is_on && !sink.is_parked;
        sink.owed = Some(match sink.owed {
            Some(older) if older.is_on == is_on => Write { serial, ..older },
            _ => Write { serial, place: serial, is_on, since },
        });
        sink.retry_at = None;
        self.sinks.stirred.push(output);
    }

    /// Sends every write whose turn it is.
    #[inline]
    pub fn send_writes(&mut self) {
        if self.sinks.stirred.is_empty() {
            return;
        }
        let mut stirred = mem::take(&mut self.sinks.stirred);
        for output in stirred.drain(..) {
            let Some(tied) = &self.sinks.all[output].tied else {
                self.send_if_ready(output, true);
                continue;
            };
            let places = tied.iter().filter_map(|id| Some((self.sinks.all[*id].place()?, *id)));
            for (position, (_, output)) in BTreeSet::from_iter(places).into_iter().enumerate() {
                self.send_if_ready(output, position == 0);
            }
        }
        self.sinks.stirred = stirred;
    }

    fn send_if_ready(&mut self, output: OutputId, is_first_in_line: bool) {
        let now = self.now();
        let sink = &mut self.sinks.all[output];
        let Some(write) = sink.owed else { return };
        let ready = match &sink.flight {
            Some((flying, _)) if flying.is_on && !write.is_on => write.since + HUNG_WAIT,
            Some(_) => return,
            None if is_first_in_line => sink.retry_at.unwrap_or(now),
            None if write.is_on => return,
            None => sink.retry_at.unwrap_or(now).max(write.since + TIED_WAIT),
        };
        let ready = sink.rests_until.filter(|_| write.is_on).map_or(ready, |end| end.max(ready));
        if ready > now {
            self.sinks.timers.insert((ready, output));
        } else if let Some((_, leash)) = &mut sink.flight {
            *leash = None;
        } else {
            self.send(output, write);
        }
    }

    fn send(&mut self, output: OutputId, write: Write) {
        let program = self.engine.program();
        let (declared, sink) = (&program.outputs[output], &mut self.sinks.all[output]);
        let value = if write.is_on { &sink.value } else { &declared.safe };
        let (Some(endpoint), Some(route)) =
            (&declared.sink, route(&self.engine, &self.links, output, value))
        else {
            sink.owed = None;
            return;
        };
        sink.sent = route.as_ref().ok().cloned();
        let name = declared.item.name.clone();
        let timeout = program.functions[endpoint.target.function].timeout;
        let (job, leash) = Job::new(route.map_err(Err), Some(timeout), move |core, answer| {
            core.landed(&name, write.serial, answer);
        });
        sink.flight = Some((write, Some(leash)));
        sink.is_at_rest &= !write.is_on;
        self.jobs.push_back(job);
    }

    fn landed(&mut self, name: &Text, serial: u64, answer: Option<Answer>) {
        let (Some(&output), now) = (self.sinks.by_name.get(name), self.now()) else { return };
        let sink = &mut self.sinks.all[output];
        let Some((write, _)) = sink.flight.take_if(|(write, _)| write.serial == serial) else {
            return;
        };
        self.sinks.stirred.push(output);
        let is_newest = sink.owed.is_some_and(|owed| owed.serial == serial);
        let Some(answer) = answer else { return };
        if sink.is_healthy.replace(answer.is_ok()) != Some(answer.is_ok()) {
            self.engine.feed(Input::SetHealthy(Part::Output(output), answer.is_ok()));
        }
        if let Err(why) = answer {
            sink.failures += 1;
            sink.retry_at = is_newest.then(|| now + BACKOFF.after(sink.failures.saturating_sub(1)));
            if let Some(text) = sink.trouble.report(now, why.to_string()) {
                self.fault(format!("cannot write `{name}`, and will try again: {text}"));
            }
            return;
        }
        sink.failures = 0;
        if !write.is_on && !mem::replace(&mut sink.is_at_rest, true) {
            let rest = self.engine.program().outputs[output].min_off;
            let rest = rest.zip(self.engine.off_since(output));
            sink.rests_until = rest.map(|(length, since)| since + length + (now - write.since));
        }
        // What was newer no longer stands in for this one, and so cannot hold others up for ever.
        sink.owed = sink.owed.filter(|_| !is_newest).map(|owed| match owed.place == write.place {
            true => Write { place: owed.serial, ..owed },
            false => owed,
        });
        if sink.trouble.mend() {
            self.remark(format!("`{name}` can be written again"));
        }
    }
}
