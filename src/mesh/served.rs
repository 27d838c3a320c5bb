//! The runs that this device has going for other devices. They end when those fall silent.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::frame::{Item, Ticket};
use super::outbox::Outbox;
use super::peer::{Peer, Peers, TOO_LARGE, is_too_large, send_to};
use super::requests::Requests;
use crate::engine::{
    CallId, Delivery, Engine, Incoming, Input, RemoteCall, RemoteRunRequest, RunId,
};
use crate::program::{DeviceId, End, Outcome, Program, Service};
use crate::value::Value;

pub struct ServedRuns {
    by_run: FxHashMap<RunId, ServedRun>,
    by_ticket: BTreeMap<(DeviceId, Ticket), RunId>,
    by_family: BTreeSet<(u64, RunId)>,
    /// The runs that hold an output, until the device has confirmed that. Their peers wait for it.
    unconfirmed: BTreeSet<RunId>,
    /// Those that have not had their first step.
    new_holds: Vec<RunId>,
    boot: u64,
    /// The ids of these runs are far above the engine's own, and those of an earlier start.
    last_id: u64,
}

struct ServedRun {
    peer: DeviceId,
    ticket: Ticket,
    family: u64,
    is_lease: bool,
    /// The call that waits while a lease is being taken away.
    revoking: Option<CallId>,
}

impl ServedRuns {
    pub fn new(boot: u64) -> Self {
        let (by_run, by_ticket, by_family, unconfirmed, new_holds) = Default::default();
        Self {
            by_run,
            by_ticket,
            by_family,
            unconfirmed,
            new_holds,
            boot,
            last_id: 1 << 62 | boot >> 3,
        }
    }

    /// A number that is the same for all that one run causes, on any device.
    pub fn family(&self, run: RunId) -> u64 {
        self.by_run.get(&run).map_or(self.boot ^ run.0, |served| served.family)
    }

    /// Starts the run that an [`Item::Start`] asks for.
    pub fn start(
        &mut self,
        program: &Program,
        peer: &mut Peer,
        start: Item,
        requests: &Requests,
        out: &mut Outbox,
    ) {
        let Item::Start { port, ticket, family, args } = start else { return };
        let Some(&End::Serve { action, service, .. }) = peer.our_end(program, port) else {
            let us = &program.devices[program.interface.device.unwrap_or_default()].item.name;
            let why =
                format!("`{us}` runs another version of the program, which does not offer that");
            return peer.send(Item::Ended(ticket, Outcome::Failed, why.into()));
        };
        // It shares the resources that its own family has here, and does not wait for them.
        let relatives = self.by_family.range((family, RunId(0))..=(family, RunId(u64::MAX)));
        let lends = |run: &RunId| self.by_run[run].is_lease || requests.has_any(*run);
        let ancestor = Some(RunId(family ^ self.boot)).filter(|&run| requests.has_any(run));
        let lender = relatives.map(|(_, run)| *run).rfind(lends).or(ancestor);
        self.last_id += 1;
        let (run, peer, is_lease) = (RunId(self.last_id), peer.id(), service == Service::Lease);
        self.by_run.insert(run, ServedRun { peer, ticket, family, is_lease, revoking: None });
        self.by_ticket.insert((peer, ticket), run);
        self.by_family.insert((family, run));
        self.new_holds.extend((service == Service::Hold).then_some(run));
        out.push(Incoming::Run(Box::new(RemoteRunRequest { run, action, args, lender })));
    }

    pub fn on_started(&self, run: RunId, peers: &mut Peers) {
        if let Some(lease) = self.by_run.get(&run).filter(|served| served.is_lease) {
            send_to(peers, lease.peer, Item::Granted(lease.ticket));
        }
    }

    /// Asks for a lease back. The call is answered when its holder has let go.
    pub fn revoke(&mut self, call: &RemoteCall, peers: &mut Peers, out: &mut Outbox) {
        let Some(lease) = self.by_run.get_mut(&call.run) else {
            return out.answer(Some(call.call), Ok(Value::Unknown));
        };
        lease.revoking = Some(call.call);
        send_to(peers, lease.peer, Item::Revoked(lease.ticket));
    }

    pub fn on_ended(&mut self, run: RunId, outcome: Outcome, value: &Value, peers: &mut Peers) {
        let Some(ServedRun { peer, ticket, .. }) = self.remove(run) else { return };
        let mut ended = Item::Ended(ticket, outcome, value.clone());
        if is_too_large(&ended) {
            let why = format!("it was done, but its result is lost: {TOO_LARGE}");
            ended = Item::Ended(ticket, Outcome::Failed, why.into());
        }
        send_to(peers, peer, ended);
    }

    /// After a step: tells the peers of the holds that devices have confirmed.
    pub fn report_confirmed(&mut self, engine: &Engine, peers: &mut Peers) {
        self.unconfirmed
            .extend(self.new_holds.drain(..).filter(|run| self.by_run.contains_key(run)));
        self.unconfirmed.retain(|run| match engine.delivery(*run) {
            Some(Delivery::Confirmed) => {
                send_to(peers, self.by_run[run].peer, Item::Granted(self.by_run[run].ticket));
                false
            }
            delivery => delivery.is_some_and(|it| it != Delivery::Untracked),
        });
    }

    /// The answer to a run's ping: the serial numbers of its holds that are not confirmed yet.
    pub fn pong(&self, peer: DeviceId, ping: Ticket) -> Value {
        let tickets = self.by_ticket.range((peer, Ticket { serial: 0, ..ping })..(peer, ping));
        let open = tickets.filter(|(_, run)| self.unconfirmed.contains(run));
        let serials = Vec::from_iter(open.map(|((_, it), _)| Value::Int(it.serial.cast_signed())));
        if serials.is_empty() { Value::Unknown } else { Value::list(serials) }
    }

    /// Ends a run that its peer has withdrawn. One whose hold is unconfirmed says what became of it.
    pub fn withdraw(&mut self, peer: DeviceId, ticket: Ticket, out: &mut Outbox) {
        match self.by_ticket.get(&(peer, ticket)) {
            Some(run) if self.unconfirmed.contains(run) => {
                out.push(Incoming::Release(*run));
            }
            _ => self.cancel(peer, ticket, out),
        }
    }

    fn cancel(&mut self, peer: DeviceId, ticket: Ticket, out: &mut Outbox) {
        let Some(&run) = self.by_ticket.get(&(peer, ticket)) else { return };
        out.inputs.push(Input::Interrupt(run));
        out.answer(self.remove(run).and_then(|served| served.revoking), Ok(Value::Unknown));
    }

    pub fn cancel_all(&mut self, peer: DeviceId, out: &mut Outbox) {
        for (_, ticket) in Vec::from_iter(self.by_ticket.keys().filter(|it| it.0 == peer).copied())
        {
            self.cancel(peer, ticket, out);
        }
    }

    fn remove(&mut self, run: RunId) -> Option<ServedRun> {
        let served = self.by_run.remove(&run)?;
        self.by_ticket.remove(&(served.peer, served.ticket));
        self.unconfirmed.remove(&run);
        self.by_family.remove(&(served.family, run));
        Some(served)
    }
}
