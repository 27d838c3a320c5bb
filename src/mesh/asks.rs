//! What this device's runs have asked of other devices: calls, holds and leases.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::frame::{Item, Ticket};
use super::peer::{Peer, TOO_LARGE, is_too_large};
use super::{Node, Out};
use crate::engine::{CallId, Engine, Incoming, Input, RemoteCall, RunId};
use crate::program::{DeviceId, End, Loss, Outcome, OutputId, Remote, proxy_name};
use crate::value::{Text, Value};

#[derive(Default)]
pub struct Asks {
    open: BTreeMap<Ticket, Asked>,
    by_call: FxHashMap<CallId, Ticket>,
    serial: u64,
}

struct Asked {
    peer: usize,
    /// What the run is waiting on, if it is.
    call: Option<CallId>,
    kind: Kind,
}

enum Kind {
    /// By its name, for messages.
    Call(Text),
    Confirm,
    /// By name, as ids do not outlast a reload.
    Hold(Text, Value),
    /// With what asks for it.
    Lease(Loss, Item),
}

fn tickets_of(run: RunId) -> RangeInclusive<Ticket> {
    Ticket { run: run.0, serial: 0 }..=Ticket { run: run.0, serial: u64::MAX }
}

fn answer(call: Option<CallId>, answer: Result<Value, Text>, out: &mut Out) {
    out.inputs.extend(call.map(|call| Input::Answer(call, answer)));
}

fn grant(call: Option<CallId>, device: DeviceId, out: &mut Out) {
    call.into_iter().for_each(|call| out.tell(Incoming::Granted(call, device)));
}

impl Asks {
    fn ticket(&mut self, run: RunId) -> Ticket {
        self.serial += 1;
        Ticket { run: run.0, serial: self.serial }
    }

    fn add(&mut self, ticket: Ticket, asked: Asked) {
        self.by_call.extend(asked.call.map(|call| (call, ticket)));
        self.open.insert(ticket, asked);
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Asked> {
        let asked = self.open.remove(&ticket)?;
        asked.call.and_then(|call| self.by_call.remove(&call));
        Some(asked)
    }

    fn find(&self, run: RunId, is_it: impl Fn(&Asked) -> bool) -> Option<(Ticket, &Asked)> {
        self.open.range(tickets_of(run)).map(|(id, asked)| (*id, asked)).find(|(_, it)| is_it(it))
    }

    pub fn has_any(&self, run: RunId) -> bool {
        self.find(run, |_| true).is_some()
    }

    fn withdraw(&mut self, ticket: Ticket, peers: &mut [Peer]) {
        if let Some(Asked { peer, .. }) = self.remove(ticket)
            && peers[peer].online != Some(false)
        {
            peers[peer].outbox.push(Item::Cancel(ticket));
        }
    }

    /// Nobody waits for this call any more. False if it was not for another device.
    pub fn cancel(&mut self, call: CallId, peers: &mut [Peer]) -> bool {
        let ticket = self.by_call.get(&call).copied();
        ticket.map(|ticket| self.withdraw(ticket, peers)).is_some()
    }

    pub fn release(&mut self, run: RunId, peers: &mut [Peer]) {
        while let Some((ticket, _)) = self.find(run, |_| true) {
            self.withdraw(ticket, peers);
        }
    }

    pub fn granted(&mut self, ticket: Ticket, device: DeviceId, out: &mut Out) {
        let call = self.open.get_mut(&ticket).and_then(|asked| asked.call.take());
        call.and_then(|call| self.by_call.remove(&call));
        grant(call, device, out);
    }

    /// The lease stays until the run has undone its work.
    pub fn revoked(&mut self, ticket: Ticket, out: &mut Out) {
        if self.open.contains_key(&ticket) {
            out.tell(Incoming::Outranked(RunId(ticket.run)));
        }
    }

    pub fn ended(&mut self, ticket: Ticket, outcome: Outcome, value: Value, out: &mut Out) {
        let (Some(Asked { call, kind, .. }), run) = (self.remove(ticket), RunId(ticket.run)) else {
            return;
        };
        let why = || Text::from(value.to_string());
        match (outcome, kind) {
            (Outcome::Done, _) => answer(call, Ok(value), out),
            (Outcome::Failed, Kind::Hold(output, _)) => {
                out.tell(Incoming::Refused(Box::new((run, output, why()))));
            }
            (Outcome::Failed, _) => answer(call, Err(why()), out),
            (Outcome::Interrupted, _) => {
                out.tell(Incoming::Outranked(run));
                // For a run that is in `atomic` or an undo, and so goes on.
                answer(call, Err("it was interrupted on its own device".into()), out);
            }
        }
    }

    /// Only a `keep` that has yet to begin waits for a device that is offline.
    pub fn lose(&mut self, index: usize, peer: &Peer, out: &mut Out) {
        let is_lost = |(_, asked): &(&Ticket, &Asked)| {
            let waits =
                matches!(asked.kind, Kind::Lease(Loss::Interrupts, _)) && asked.call.is_some();
            asked.peer == index && !waits
        };
        let lost: Vec<_> = self.open.iter().filter(is_lost).map(|(ticket, _)| *ticket).collect();
        for ticket in lost {
            if let Some(asked) = self.remove(ticket) {
                fail(RunId(ticket.run), asked, peer, out);
            }
        }
    }

    /// Asks for the leases that have waited for a device to come back.
    pub fn ask_again(&mut self, index: usize, peer: &mut Peer) {
        for asked in self.open.values().filter(|asked| asked.peer == index) {
            if let Kind::Lease(_, start) = &asked.kind {
                peer.outbox.push(start.clone());
            }
        }
    }
}

/// The device is offline, or was until now online.
fn fail(run: RunId, Asked { call, kind, .. }: Asked, peer: &Peer, out: &mut Out) {
    let why = Text::from(format!("`{}` is offline", peer.name()));
    match (kind, call) {
        (Kind::Call(name), Some(call)) if peer.online == Some(true) => {
            let why = format!("outcome unknown: `{}` went offline during `{name}`", peer.name());
            out.tell(Incoming::OutcomeUnknown(call, why.into()));
        }
        (Kind::Hold(output, _), _) => out.tell(Incoming::Refused(Box::new((run, output, why)))),
        (Kind::Lease(Loss::Harmless, _), _) => grant(call, peer.id, out),
        (Kind::Lease(Loss::Interrupts, _), _) => out.tell(Incoming::Outranked(run)),
        (Kind::Lease(Loss::Fails, _), _) => out.tell(Incoming::Abandon(run, why)),
        (Kind::Call(_) | Kind::Confirm, _) => answer(call, Err(why), out),
    }
}

impl Node {
    pub(super) fn ask(&mut self, engine: &Engine, errand: &RemoteCall) {
        let RemoteCall { call, run, ref remote, ref args } = *errand;
        let (Remote::Do(device, _) | Remote::Lease(device) | Remote::Confirm(device)) = *remote
        else {
            return;
        };
        let (Some(peer), Some(root)) = (self.index(device), engine.root(run)) else {
            let why = "that is on a device which this one does not talk to";
            return answer(Some(call), Err(why.into()), &mut self.out);
        };
        if engine.caller(call) != Some(run) {
            return;
        }
        let (ticket, program) = (self.asks.ticket(run), engine.program());
        let asked = |kind| Asked { peer, call: Some(call), kind };
        match remote {
            Remote::Do(_, name) => {
                let port = proxy_name(&program.actions[root].item.name, name);
                self.start(ticket, asked(Kind::Call(name.clone())), &port, args.clone());
            }
            Remote::Lease(_) => {
                let lease = engine.compiled().remote.leases(root).iter().find(|it| it.0 == device);
                let Some((id, &End::Lease { loss, .. })) =
                    lease.map(|&(_, id)| (id, &program.interface.ports[id].end))
                else {
                    return grant(Some(call), device, &mut self.out);
                };
                let (port, family) = (self.peers[peer].place(id), self.family(run));
                let start = Item::Start { port, ticket, family, args: args.clone() };
                let asked = asked(Kind::Lease(loss, start.clone()));
                match self.peers[peer].online {
                    Some(true) => self.send(ticket, asked, start),
                    Some(false) if loss != Loss::Interrupts => self.send(ticket, asked, start),
                    _ => self.asks.add(ticket, asked),
                }
            }
            _ => self.send(ticket, asked(Kind::Confirm), Item::Ping(ticket)),
        }
    }

    /// A run has taken, changed or let go of a hold on another device's output.
    pub(super) fn hold(&mut self, engine: &Engine, run: RunId, output: OutputId) {
        let Some((device, name)) = engine.compiled().remote.remote_output(output) else { return };
        let (Some(peer), value) = (self.index(*device), engine.held(run, output)) else { return };
        let is_it = |asked: &Asked| matches!(&asked.kind, Kind::Hold(held, _) if held == name);
        if let Some((ticket, Asked { kind: Kind::Hold(_, before), .. })) =
            self.asks.find(run, is_it)
        {
            if Some(before) == value.as_ref() {
                return;
            }
            self.asks.withdraw(ticket, &mut self.peers);
        }
        if let (Some(value), Some(root)) = (value, engine.root(run)) {
            let port = proxy_name(&engine.program().actions[root].item.name, name);
            let asked = Asked { peer, call: None, kind: Kind::Hold(name.clone(), value.clone()) };
            let ticket = self.asks.ticket(run);
            self.start(ticket, asked, &port, vec![value]);
        }
    }

    fn start(&mut self, ticket: Ticket, asked: Asked, port: &Text, args: Vec<Value>) {
        let (peer, family) = (&self.peers[asked.peer], self.family(RunId(ticket.run)));
        let start = peer.errands.get(port).map(|&port| Item::Start { port, ticket, family, args });
        let why = match start {
            Some(start) if !is_too_large(&start) => return self.send(ticket, asked, start),
            Some(_) => TOO_LARGE.into(),
            None => format!("only a rule or a task can have `{}` do that", peer.name()),
        };
        self.asks.add(ticket, asked);
        self.asks.ended(ticket, Outcome::Failed, why.into(), &mut self.out);
    }

    fn send(&mut self, ticket: Ticket, asked: Asked, item: Item) {
        let peer = &mut self.peers[asked.peer];
        if peer.online == Some(false) {
            return fail(RunId(ticket.run), asked, peer, &mut self.out);
        }
        peer.outbox.push(item);
        self.asks.add(ticket, asked);
    }
}
