//! One other device: whether it is online, which ports it shares, and its values and events.

use std::collections::BTreeSet;
use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::backlog::{Backlog, Bound};
use super::channel::{Channel, Leftovers};
use super::frame::{Item, Key, Listing, Refusal, Ticket};
use super::{Notice, NoticeKind, Out};
use crate::engine::{Engine, Incoming, Input};
use crate::program::eval::eval;
use crate::program::{
    DeviceId, End, ExprKind, Live, Millis, Outcome, Port, PortId, Program, SAFETY_PRIORITY,
};
use crate::value::{Text, Value};

/// The events that may wait for a device that is offline, and for how long.
const WAITING_EVENTS: Bound = Bound(10_000, 16 << 20);
const OLDEST_EVENT: Millis = 60_000;
/// In bytes. NATS takes no message over 1 MiB unless it is told to.
const LARGEST_ITEM: usize = 512 << 10;
pub const TOO_LARGE: &str = "it is over the 512 KiB that can go between devices";
const PORTS_IN_AN_ITEM: usize = 256;

pub struct Peer {
    pub id: DeviceId,
    pub channel: Channel,
    pub online: Option<bool>,
    /// It is offline if it has not been heard by then.
    pub expected_by: Millis,
    /// Our ends, in the order of their ids. A place in this list names a port on the wire.
    pub ports: Vec<PortId>,
    /// Those that start runs there, by name.
    pub errands: FxHashMap<Text, u32>,
    /// Its list, and our end of each.
    listed: Vec<Listing>,
    matched: Vec<Option<PortId>>,
    pub changed: BTreeSet<PortId>,
    told: FxHashMap<PortId, Value>,
    events: Backlog,
    /// The numbers of our last event, of the last that may have arrived, and of its last.
    announced: u64,
    in_doubt: u64,
    raised: u64,
    /// Items about runs, which go once it is online.
    pub outbox: Vec<Item>,
    pub pings: Vec<Ticket>,
    pub report: Report,
}

/// How another device has fared since the start.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    pub name: Text,
    pub online: bool,
    pub outages: u64,
    /// Messages that were refused.
    pub forged: u64,
    pub replayed: u64,
    pub stale: u64,
    pub dropped_events: u64,
    /// Where its program and ours do not agree.
    pub mismatches: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "The device `{}` is {}",
            self.name,
            if self.online { "online" } else { "offline" }
        )?;
        let counts = [
            ("outages", self.outages),
            ("forged messages", self.forged),
            ("replayed messages", self.replayed),
            ("stale messages", self.stale),
            ("dropped events", self.dropped_events),
        ];
        for (what, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            write!(f, "; {what}: {count}")?;
        }
        write!(f, ".")?;
        self.mismatches.iter().try_for_each(|mismatch| write!(f, "\n  {mismatch}."))
    }
}

pub fn listing(port: &Port) -> Listing {
    Listing {
        name: port.name.clone(),
        shape: port.shape.clone(),
        is_outward: port.end.is_outward(),
    }
}

pub fn is_too_large(item: &Item) -> bool {
    item.size() > LARGEST_ITEM
}

impl Peer {
    pub fn new(program: &Program, id: DeviceId, key: &Key, boot: u64, now: Millis) -> Self {
        let us = &program.devices[program.interface.device.unwrap_or_default()];
        let (it, all) = (&program.devices[id], &program.interface.ports);
        let seals =
            [key.seal(&us.item.name, &it.item.name), key.seal(&it.item.name, &us.item.name)];
        let ports: Vec<_> = all.ids().filter(|&port| all[port].peer == id).collect();
        let errands = ports.iter().zip(0..).filter_map(|(&port, place)| {
            let asks = matches!(all[port].end, End::Ask | End::Lease { .. });
            asks.then(|| (all[port].name.clone(), place))
        });
        Self {
            id,
            channel: Channel::new(seals, [us.silence, it.silence], boot, now),
            online: None,
            expected_by: now.saturating_add(it.silence),
            errands: errands.collect(),
            ports,
            listed: Vec::new(),
            matched: Vec::new(),
            changed: BTreeSet::new(),
            told: FxHashMap::default(),
            events: Backlog::default(),
            announced: 0,
            in_doubt: 0,
            raised: 0,
            outbox: Vec::new(),
            pings: Vec::new(),
            report: Report { name: it.item.name.clone(), ..Report::default() },
        }
    }

    pub fn name(&self) -> &Text {
        &self.report.name
    }

    pub fn deadline(&self) -> Millis {
        let deadline = self.channel.deadline();
        if self.online.is_none() { deadline.min(self.expected_by) } else { deadline }
    }

    /// Our end of the port at this place in its list.
    pub fn our_end(&self, place: u32) -> Option<PortId> {
        *self.matched.get(place as usize)?
    }

    pub fn place(&self, port: PortId) -> u32 {
        self.ports.partition_point(|&other| other < port) as u32
    }

    fn say(&self, kind: NoticeKind, text: String, out: &mut Out) {
        out.notices.push_back(Notice { peer: self.id, kind, text });
    }

    /// Each doubling of a count is told, so that a flood does not flood the log.
    pub fn refuse(&mut self, refusal: Refusal, out: &mut Out) {
        let count = match refusal {
            Refusal::Forged | Refusal::Version(_) => &mut self.report.forged,
            Refusal::Replayed => &mut self.report.replayed,
            Refusal::Stale => &mut self.report.stale,
        };
        *count += 1;
        // A few stale ones follow every restart.
        let (count, least) = (*count, if refusal == Refusal::Stale { 64 } else { 1 });
        if count >= least && count.is_power_of_two() {
            let name = self.name();
            let text =
                format!("refused a message in the name of `{name}`: {refusal} ({count} so far)");
            self.say(NoticeKind::Fault, text, out);
        }
    }

    fn drop_event(&mut self, why: &str, out: &mut Out) {
        self.report.dropped_events += 1;
        let count = self.report.dropped_events;
        if count.is_power_of_two() {
            let text =
                format!("an event for `{}` was dropped: {why} ({count} so far)", self.name());
            self.say(NoticeKind::Fault, text, out);
        }
    }

    /// Has every value sent again.
    pub fn review(&mut self, program: &Program) {
        let is_told = |port: &&PortId| matches!(program.interface.ports[**port].end, End::Send(_));
        self.changed.extend(self.ports.iter().filter(is_told));
    }

    pub fn open(&mut self, program: &Program, has_restarted: bool, out: &mut Out) {
        let ports: Vec<_> =
            self.ports.iter().map(|&id| listing(&program.interface.ports[id])).collect();
        for chunk in ports.chunks(PORTS_IN_AN_ITEM) {
            self.channel.push(Item::Ports { ports: chunk.to_vec(), is_last: false });
        }
        self.channel.push(Item::Ports { ports: Vec::new(), is_last: true });
        self.told.clear();
        self.review(program);
        if has_restarted {
            self.raised = 0;
            while matches!(self.events.front(), Some(Item::Event { number, .. }) if *number <= self.in_doubt)
            {
                self.events.pop();
                self.drop_event("the device has restarted, and may have had it already", out);
            }
        }
    }

    pub fn close(&mut self, leftovers: Leftovers, out: &mut Out) {
        let waiting = self.events.drain();
        for (item, was_sent) in leftovers {
            if let Item::Event { number, .. } = item {
                self.in_doubt = self.in_doubt.max(if was_sent { number } else { 0 });
                self.events.push(item);
            }
        }
        waiting.for_each(|item| self.events.push(item));
        (self.listed, self.matched, self.outbox, self.pings) = Default::default();
        if self.online.replace(false) != Some(false) {
            (self.report.online, self.report.outages) = (false, self.report.outages + 1);
            out.tell(Incoming::Online(self.id, Some(false)));
            self.say(NoticeKind::Fault, format!("`{}` is offline", self.name()), out);
        }
    }

    /// It is online once its whole list has come.
    pub fn learn_ports(
        &mut self,
        program: &Program,
        ports: Vec<Listing>,
        is_last: bool,
        out: &mut Out,
    ) {
        self.listed.extend(ports);
        if !is_last {
            return;
        }
        let other_end = |&id: &PortId| {
            let ours = listing(&program.interface.ports[id]);
            Listing { is_outward: !ours.is_outward, ..ours }
        };
        let wanted: Vec<_> = self.ports.iter().map(other_end).collect();
        let ends: FxHashMap<_, _> = wanted.iter().zip(&self.ports).collect();
        self.matched = self.listed.iter().map(|listed| ends.get(listed).map(|&&id| id)).collect();
        let mismatches = mismatches(self.name(), &wanted, &self.listed);
        let kind = if self.online.replace(true).is_none() {
            NoticeKind::FirstOnline
        } else {
            NoticeKind::OnlineAgain
        };
        self.report.online = true;
        out.tell(Incoming::Online(self.id, Some(true)));
        self.say(kind, format!("`{}` is online", self.name()), out);
        if self.report.mismatches != mismatches {
            mismatches.iter().for_each(|text| self.say(NoticeKind::Fault, text.clone(), out));
            self.report.mismatches = mismatches;
        }
    }

    /// A value or an event has come.
    pub fn take(&mut self, program: &Program, item: Item, offset: Millis, out: &mut Out) {
        let end = |place| self.our_end(place).map(|port| &program.interface.ports[port].end);
        match item {
            Item::Value { port, value, read_at } => {
                if let Some(&End::Receive(sense)) = end(port) {
                    let read_at = read_at.map(|at| at.saturating_add(offset));
                    out.tell(Incoming::Reading(sense, value, read_at));
                }
            }
            Item::Event { port, value, number, .. } if number > self.raised => {
                if let Some(&End::Raise(event)) = end(port) {
                    out.inputs.push(Input::Emit(event, value));
                }
                self.raised = number;
            }
            _ => {}
        }
    }

    pub fn announce(&mut self, port: PortId, value: &Value, at: Millis, out: &mut Out) {
        self.announced += 1;
        let (port, value, number) = (self.place(port), value.clone(), self.announced);
        let event = Item::Event { port, value, at, number };
        if is_too_large(&event) {
            return self.drop_event(TOO_LARGE, out);
        }
        self.events.push(event);
        while self.events.is_past(WAITING_EVENTS) {
            self.events.pop();
            self.drop_event("too many are waiting", out);
        }
    }

    /// Values go first, so that an event or an answer finds them as they were when it was made.
    pub fn flush(&mut self, engine: &Engine, out: &mut Out) {
        while self.channel.has_room()
            && let Some(port) = self.changed.pop_first()
        {
            self.tell(engine, port, out);
        }
        while self.channel.has_room()
            && let Some(event) = self.events.pop()
        {
            match event {
                Item::Event { at, .. } if engine.now() - at > OLDEST_EVENT => {
                    self.drop_event("it had waited for over a minute", out);
                }
                _ => self.channel.push(event),
            }
        }
        if self.online == Some(true) {
            let pongs =
                self.pings.drain(..).map(|it| Item::Ended(it, Outcome::Done, Value::Unknown));
            self.outbox.drain(..).chain(pongs).for_each(|item| self.channel.push(item));
        }
    }

    fn tell(&mut self, engine: &Engine, id: PortId, out: &mut Out) {
        let port = &engine.program().interface.ports[id];
        let End::Send(told) = &port.end else { return };
        let is_paused = engine.is_paused() && told.priority.is_some_and(|it| it < SAFETY_PRIORITY);
        let value =
            if is_paused { false.into() } else { eval(&told.value, &mut Vec::new(), engine) };
        let before = self.told.insert(id, value.clone());
        if told.each_reading.is_none() && before.as_ref() == Some(&value) {
            return;
        }
        let read_at = match told.value.kind {
            ExprKind::Live(Live::Sense(sense)) => engine.read_at(sense),
            _ => None,
        };
        let mut item = Item::Value { port: self.place(id), value, read_at };
        if is_too_large(&item) {
            item = Item::Value { port: self.place(id), value: Value::Unknown, read_at };
            let text = format!("`{}` is unknown on `{}`: {TOO_LARGE}", port.name, self.name());
            self.say(NoticeKind::Fault, text, out);
        }
        self.channel.push(item);
    }
}

/// A sentence for each port that only one side has, or that the two see differently.
fn mismatches(peer: &str, wanted: &[Listing], listed: &[Listing]) -> Vec<String> {
    fn key(port: &Listing) -> (&Text, bool) {
        (&port.name, port.is_outward)
    }
    let shapes: FxHashMap<_, _> = listed.iter().map(|port| (key(port), &port.shape)).collect();
    let known: FxHashSet<_> = wanted.iter().map(key).collect();
    let ours = wanted.iter().filter_map(|port @ Listing { name, shape, .. }| {
        match shapes.get(&key(port)) {
            Some(&other) if other == shape => None,
            Some(other) => Some(format!("`{name}` is `{shape}` here, but `{other}` there")),
            None => Some(format!("it knows nothing of `{name}`")),
        }
    });
    let its = listed.iter().filter(|port| !known.contains(&key(port)));
    let its = its.map(|port| format!("its `{}` has no other end here", port.name));
    ours.chain(its)
        .map(|what| format!("`{peer}` runs another version of the program: {what}"))
        .collect()
}
