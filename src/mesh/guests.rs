//! The runs that this device has going for other devices. They end when those fall silent.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::frame::{Item, Ticket};
use super::peer::{TOO_LARGE, is_too_large};
use super::{Node, Out};
use crate::engine::{CallId, Incoming, Input, RemoteCall, RemoteRunRequest, RunId};
use crate::program::{End, Outcome, Service};
use crate::value::Value;

pub struct Guests {
    by_run: FxHashMap<RunId, Guest>,
    by_ticket: BTreeMap<(usize, Ticket), RunId>,
    by_family: BTreeSet<(u64, RunId)>,
    last_id: u64,
}

struct Guest {
    peer: usize,
    ticket: Ticket,
    family: u64,
    is_lease: bool,
    /// A lease that is being taken away waits on this.
    revoking: Option<CallId>,
}

impl Guests {
    /// Their ids are far above the engine's own, and those of an earlier start.
    pub fn new(boot: u64) -> Self {
        let (by_run, by_ticket, by_family) = Default::default();
        Self { by_run, by_ticket, by_family, last_id: 1 << 62 | boot >> 3 }
    }

    fn remove(&mut self, run: RunId) -> Option<Guest> {
        let guest = self.by_run.remove(&run)?;
        self.by_ticket.remove(&(guest.peer, guest.ticket));
        self.by_family.remove(&(guest.family, run));
        Some(guest)
    }

    fn relatives(&self, family: u64) -> impl DoubleEndedIterator<Item = RunId> {
        self.by_family.range((family, RunId(0))..=(family, RunId(u64::MAX))).map(|(_, run)| *run)
    }

    pub fn dismiss(&mut self, peer: usize, ticket: Ticket, out: &mut Out) {
        let Some(&run) = self.by_ticket.get(&(peer, ticket)) else { return };
        out.inputs.push(Input::Interrupt(run));
        let revoking = self.remove(run).and_then(|guest| guest.revoking);
        out.inputs.extend(revoking.map(|call| Input::Answer(call, Ok(Value::Unknown))));
    }

    pub fn dismiss_all(&mut self, peer: usize, out: &mut Out) {
        let tickets: Vec<_> = self.by_ticket.keys().filter(|key| key.0 == peer).copied().collect();
        tickets.into_iter().for_each(|(_, ticket)| self.dismiss(peer, ticket, out));
    }
}

impl Node {
    pub(super) fn family(&self, run: RunId) -> u64 {
        self.guests.by_run.get(&run).map_or(self.boot ^ run.0, |guest| guest.family)
    }

    pub(super) fn start_guest(
        &mut self,
        peer: usize,
        port: u32,
        ticket: Ticket,
        family: u64,
        args: Vec<Value>,
    ) {
        let program = &self.compiled.program;
        let end = self.peers[peer].our_end(port).map(|port| &program.interface.ports[port].end);
        let Some(&End::Serve { action, service, .. }) = end else {
            let us = &program.devices[program.interface.device.unwrap_or_default()].item.name;
            let why =
                format!("`{us}` runs another version of the program, which does not offer that");
            return self.peers[peer].outbox.push(Item::Ended(ticket, Outcome::Failed, why.into()));
        };
        // It shares the resources that its own family has here, and does not wait for them.
        let lends = |run: &RunId| self.guests.by_run[run].is_lease || self.asks.has_any(*run);
        let ancestor = Some(RunId(family ^ self.boot)).filter(|&run| self.asks.has_any(run));
        let lender = self.guests.relatives(family).rfind(lends).or(ancestor);
        let is_lease = service == Service::Lease;
        self.guests.last_id += 1;
        let run = RunId(self.guests.last_id);
        self.guests.by_run.insert(run, Guest { peer, ticket, family, is_lease, revoking: None });
        self.guests.by_ticket.insert((peer, ticket), run);
        self.guests.by_family.insert((family, run));
        self.out.tell(Incoming::Run(Box::new(RemoteRunRequest { run, action, args, lender })));
    }

    pub(super) fn guest_started(&mut self, run: RunId) {
        if let Some(lease) = self.guests.by_run.get(&run).filter(|guest| guest.is_lease) {
            self.peers[lease.peer].outbox.push(Item::Granted(lease.ticket));
        }
    }

    pub(super) fn revoke(&mut self, errand: &RemoteCall) {
        match self.guests.by_run.get_mut(&errand.run) {
            Some(guest) => {
                guest.revoking = Some(errand.call);
                self.peers[guest.peer].outbox.push(Item::Revoked(guest.ticket));
            }
            None => self.out.inputs.push(Input::Answer(errand.call, Ok(Value::Unknown))),
        }
    }

    pub(super) fn guest_ended(&mut self, run: RunId, outcome: Outcome, value: &Value) {
        let Some(Guest { peer, ticket, .. }) = self.guests.remove(run) else { return };
        let mut ended = Item::Ended(ticket, outcome, value.clone());
        if is_too_large(&ended) {
            let why = format!("it was done, but its result is lost: {TOO_LARGE}");
            ended = Item::Ended(ticket, Outcome::Failed, why.into());
        }
        self.peers[peer].outbox.push(ended);
    }
}
