//! The traffic between devices, as a state machine that does no I/O and is given the time.
//!
//! A [`Node`] stands beside the engine of one device. Its host, the simulator or the live runtime,
//! goes round this loop:
//!
//! 1. [`receive`](Node::receive) what has come from other devices;
//! 2. give the engine the node's [`inputs`](Node::inputs), and step it;
//! 3. let the node [`notice`](Node::notice) each effect, then [`flush`](Node::flush) it, and go
//!    back to 2 if that made inputs;
//! 4. send whatever it has to [`transmit`](Node::transmit), and wait until its
//!    [`deadline`](Node::deadline).

mod asks;
mod backlog;
mod channel;
mod frame;
mod guests;
mod peer;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

pub use frame::{Key, Refusal, SHORTEST_KEY};
pub use peer::Report;

use crate::compile::Compiled;
use crate::engine::{CallId, EffectKind, Engine, Incoming, Input, Outgoing};
use crate::program::{DeviceId, End, Millis, Remote, Service};
use asks::Asks;
use channel::Leftovers;
use frame::Item;
use guests::Guests;
use peer::Peer;

pub struct Node {
    compiled: Arc<Compiled>,
    /// In the order of their ids.
    peers: Vec<Peer>,
    asks: Asks,
    guests: Guests,
    boot: u64,
    is_paused: bool,
    out: Out,
}

/// What waits for the host.
#[derive(Default)]
struct Out {
    inputs: Vec<Input>,
    notices: VecDeque<Notice>,
}

/// Something that a person should know about another device.
#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    pub peer: DeviceId,
    pub kind: NoticeKind,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoticeKind {
    /// It is online for the first time, as expected.
    FirstOnline,
    OnlineAgain,
    Fault,
}

impl Out {
    fn tell(&mut self, incoming: Incoming) {
        self.inputs.push(Input::Remote(incoming));
    }
}

impl Node {
    /// `boot` must be different at each start of the device: draw it at random.
    pub fn new(engine: &Engine, key: &Key, boot: u64) -> Self {
        let compiled = engine.compiled().clone();
        let peers = compiled.program.interface.peers.iter();
        let peers = peers.map(|&(id, _)| Peer::new(&compiled.program, id, key, boot, engine.now()));
        Self {
            peers: peers.collect(),
            asks: Asks::default(),
            guests: Guests::new(boot),
            boot,
            is_paused: engine.is_paused(),
            out: Out::default(),
            compiled,
        }
    }

    /// Carries on under a reloaded program. False if its interface differs, so that it needs a
    /// new node.
    pub fn follow(&mut self, engine: &Engine) -> bool {
        let outline = |compiled: &Compiled| {
            let (program, interface) = (&compiled.program, &compiled.program.interface);
            let device = |id: DeviceId| {
                (id, program.devices[id].item.name.clone(), program.devices[id].silence)
            };
            let devices: Vec<_> = program.devices.ids().map(device).collect();
            let ports = interface.ports.iter().map(|port| (port.peer, peer::listing(port)));
            let peers: Vec<_> = interface.peers.iter().map(|(id, _)| *id).collect();
            (interface.device, devices, peers, ports.collect::<Vec<_>>())
        };
        let is_same = outline(&self.compiled) == outline(engine.compiled());
        if is_same {
            self.compiled = engine.compiled().clone();
        }
        is_same
    }

    fn index(&self, device: DeviceId) -> Option<usize> {
        self.peers.binary_search_by_key(&device, |peer| peer.id).ok()
    }

    pub fn receive(&mut self, now: Millis, from: DeviceId, bytes: &[u8]) {
        let Some(index) = self.index(from) else { return };
        // A message that comes just in time keeps its sender online.
        self.expire(index, now - 1);
        let arrival = match self.peers[index].channel.receive(now, bytes) {
            Ok(arrival) => arrival,
            Err(refusal) => return self.peers[index].refuse(refusal, &mut self.out),
        };
        if let Some(leftovers) = arrival.closed {
            self.lose(index, leftovers);
        }
        if let Some(has_restarted) = arrival.opened {
            self.peers[index].open(&self.compiled.program, has_restarted, &mut self.out);
        }
        for item in arrival.items {
            match item {
                Item::Ports { ports, is_last } => {
                    let (peer, program) = (&mut self.peers[index], &self.compiled.program);
                    peer.learn_ports(program, ports, is_last, &mut self.out);
                    if is_last {
                        self.asks.ask_again(index, peer);
                    }
                }
                Item::Value { .. } | Item::Event { .. } => {
                    let program = &self.compiled.program;
                    self.peers[index].take(program, item, arrival.offset, &mut self.out);
                }
                Item::Start { port, ticket, family, args } => {
                    self.start_guest(index, port, ticket, family, args);
                }
                Item::Cancel(ticket) => self.guests.dismiss(index, ticket, &mut self.out),
                Item::Ping(ticket) => self.peers[index].pings.push(ticket),
                Item::Granted(ticket) => self.asks.granted(ticket, from, &mut self.out),
                Item::Revoked(ticket) => self.asks.revoked(ticket, &mut self.out),
                Item::Ended(ticket, outcome, value) => {
                    self.asks.ended(ticket, outcome, value, &mut self.out);
                }
            }
        }
    }

    /// Follows what the engine does. True if the effect concerns nobody else.
    pub fn notice(&mut self, engine: &Engine, effect: &EffectKind) -> bool {
        let (ports, remote) = (&engine.program().interface.ports, &engine.compiled().remote);
        let is_errand = |action| remote.service(action).is_some_and(|it| it.0 != Service::Call);
        match effect {
            EffectKind::Remote(outgoing) => match *outgoing {
                Outgoing::Changed(port) => {
                    if let Some(index) = self.index(ports[port].peer) {
                        self.peers[index].changed.insert(port);
                    }
                }
                Outgoing::Occurred(port, ref value) => {
                    if let Some(index) = self.index(ports[port].peer) {
                        self.peers[index].announce(port, value, engine.now(), &mut self.out);
                    }
                }
                Outgoing::Held(run, output) => self.hold(engine, run, output),
                Outgoing::Call(ref errand) if errand.remote == Remote::Revoke => {
                    self.revoke(errand)
                }
                Outgoing::Call(ref errand) => self.ask(engine, errand),
            },
            EffectKind::Cancel { call } => return self.asks.cancel(*call, &mut self.peers),
            EffectKind::Write { output, .. } => return remote.remote_output(*output).is_some(),
            EffectKind::Started { run, action } => {
                self.guest_started(*run);
                return is_errand(*action);
            }
            EffectKind::Ended { run, action, outcome, value } => {
                self.asks.release(*run, &mut self.peers);
                self.guest_ended(*run, *outcome, value);
                return is_errand(*action);
            }
            _ => return false,
        }
        true
    }

    /// After a step: gives up devices that have been silent, and gathers what is to be sent.
    pub fn flush(&mut self, engine: &Engine) {
        let (now, is_paused) = (engine.now(), engine.is_paused());
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            self.peers.iter_mut().for_each(|peer| peer.review(engine.program()));
        }
        for index in 0..self.peers.len() {
            self.expire(index, now);
            self.peers[index].flush(engine, &mut self.out);
        }
    }

    /// Fails a call that the host will not let it [`notice`](Self::notice).
    pub fn refuse(&mut self, call: CallId, why: String) {
        self.out.inputs.push(Input::Answer(call, Err(why.into())));
    }

    pub fn has_inputs(&self) -> bool {
        !self.out.inputs.is_empty()
    }

    /// Give them to the engine together, as one step.
    pub fn inputs(&mut self) -> std::vec::Drain<'_, Input> {
        self.out.inputs.drain(..)
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.out.notices.pop_front()
    }

    /// The next message to send, and to whom. It may be lost.
    pub fn transmit(&mut self, now: Millis) -> Option<(DeviceId, Vec<u8>)> {
        self.peers.iter_mut().find_map(|peer| Some((peer.id, peer.channel.transmit(now)?)))
    }

    /// When to step, flush and transmit if nothing comes first.
    pub fn deadline(&self) -> Option<Millis> {
        self.peers.iter().map(Peer::deadline).min()
    }

    /// The way to a device has been mended.
    pub fn hurry(&mut self, now: Millis, device: DeviceId) {
        self.index(device).into_iter().for_each(|index| self.peers[index].channel.hurry(now));
    }

    /// The last messages of a device that stops, so that the others need not wait for its silence.
    pub fn leave(&mut self, now: Millis) -> Vec<(DeviceId, Vec<u8>)> {
        let goodbyes = self.peers.iter_mut().map(|peer| (peer.id, peer.channel.goodbye(now)));
        goodbyes.filter_map(|(id, bytes)| Some((id, bytes?))).collect()
    }

    /// Takes a device to be gone, without waiting for its silence.
    pub fn give_up(&mut self, now: Millis, device: DeviceId) {
        let Some(index) = self.index(device) else { return };
        if let Some(leftovers) = self.peers[index].channel.give_up(now) {
            self.lose(index, leftovers);
        }
    }

    /// `None` until it has been heard, or silent for long enough.
    pub fn is_online(&self, device: DeviceId) -> Option<bool> {
        self.peers[self.index(device)?].online
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.peers.iter().map(|peer| &peer.report)
    }

    fn expire(&mut self, index: usize, now: Millis) {
        let peer = &mut self.peers[index];
        let leftovers = peer.channel.expire(now);
        if leftovers.is_some() || peer.online.is_none() && peer.expected_by <= now {
            self.lose(index, leftovers.unwrap_or_default());
        }
    }

    fn lose(&mut self, index: usize, leftovers: Leftovers) {
        let (peer, ports) = (&mut self.peers[index], &self.compiled.program.interface.ports);
        for &port in &peer.ports {
            if let End::Receive(sense) = ports[port].end {
                self.out.tell(Incoming::Reading(sense, Default::default(), None));
            }
        }
        self.asks.lose(index, peer, &mut self.out);
        self.guests.dismiss_all(index, &mut self.out);
        peer.close(leftovers, &mut self.out);
    }
}
