//! One device's end of the mesh.

use std::sync::Arc;
use std::{mem, vec};

use super::channel::Unacknowledged;
use super::frame::{Item, Key};
use super::outbox::Outbox;
use super::peer::{Peer, Peers, listing};
use super::report::{Notice, Report};
use super::requests::Requests;
use super::served::ServedRuns;
use crate::compile::Compiled;
use crate::engine::{EffectKind, Engine, Input, Outgoing};
use crate::program::{DeviceId, Millis, Remote, Service};

/// The state of one device's talk with all the others. Its host goes round this loop:
///
/// 1. [`receive`](Self::receive) what has come from other devices;
/// 2. give the engine the node's [`inputs`](Self::inputs), and step it;
/// 3. call [`on_effect`](Self::on_effect) for each effect, then [`flush`](Self::flush), and go back
///    to 2 if that made inputs;
/// 4. send whatever it has to [`transmit`](Self::transmit), and wait until its
///    [deadline](Self::next_deadline).
pub struct Node {
    compiled: Arc<Compiled>,
    peers: Peers,
    requests: Requests,
    served: ServedRuns,
    is_paused: bool,
    out: Outbox,
}

impl Node {
    /// `boot` must be different at each start of the device: draw it at random.
    pub fn new(engine: &Engine, key: &Key, boot: u64) -> Self {
        let (program, now) = (engine.program(), engine.now());
        let peers = program.interface.peers.iter();
        Self {
            compiled: engine.compiled().clone(),
            peers: peers.map(|&(id, _)| (id, Peer::new(program, id, key, boot, now))).collect(),
            requests: Requests::default(),
            served: ServedRuns::new(boot),
            is_paused: engine.is_paused(),
            out: Outbox::default(),
        }
    }

    /// Carries on under a reloaded program. False if its interface differs, so that it needs a
    /// new node.
    pub fn reconfigure(&mut self, engine: &Engine) -> bool {
        let outline = |compiled: &Compiled| {
            let (program, interface) = (&compiled.program, &compiled.program.interface);
            let devices = program.devices.iter().map(|it| (it.item.name.clone(), it.silence));
            let ports = interface.ports.iter().map(|port| (port.peer, listing(port)));
            let peers = Vec::from_iter(interface.peers.iter().map(|(id, _)| *id));
            (interface.device, Vec::from_iter(devices), peers, Vec::from_iter(ports))
        };
        let is_same = outline(&self.compiled) == outline(engine.compiled());
        if is_same {
            self.compiled = engine.compiled().clone();
        }
        is_same
    }

    /// Takes in a message from another device.
    pub fn receive(&mut self, now: Millis, from: DeviceId, bytes: &[u8]) {
        let Self { compiled, peers, requests, served, out, .. } = self;
        let (Some(peer), program) = (peers.get_mut(&from), &compiled.program) else { return };
        // A message that comes just in time keeps its sender online.
        disconnect(peer.expire(now - 1), peer, compiled, requests, served, out);
        let Some(arrival) = peer.receive(now, bytes, out) else { return };
        disconnect(arrival.closed, peer, compiled, requests, served, out);
        if let Some(has_restarted) = arrival.opened {
            peer.open(program, has_restarted, out);
        }
        for item in arrival.items {
            match item {
                Item::Ports { ports, is_last } => {
                    peer.on_ports(program, ports, is_last, out);
                    if is_last {
                        requests.resend_leases(peer);
                    }
                }
                Item::Value { .. } | Item::Event { .. } | Item::Ping(_) => {
                    peer.on_item(program, item, arrival.offset, out);
                }
                Item::Start { .. } => served.start(program, peer, item, requests, out),
                Item::Cancel(ticket) => served.withdraw(from, ticket, out),
                Item::Granted(ticket) => requests.on_granted(ticket, out),
                Item::Revoked(ticket) => requests.on_revoked(ticket, out),
                Item::Ended(ticket, outcome, value) => {
                    requests.on_ended(ticket, outcome, value, out);
                }
            }
        }
    }

    /// Follows what the engine does. True if the effect concerns nobody else.
    pub fn on_effect(&mut self, engine: &Engine, effect: &EffectKind) -> bool {
        let Self { peers, requests, served, out, .. } = self;
        let (ports, remote) = (&engine.program().interface.ports, &engine.compiled().remote);
        let is_internal = |action| remote.service(action).is_some_and(|it| it.0 != Service::Call);
        match effect {
            EffectKind::Remote(outgoing) => match *outgoing {
                Outgoing::Changed(port) => {
                    if let Some(peer) = peers.get_mut(&ports[port].peer) {
                        peer.mark_changed(port);
                    }
                }
                Outgoing::Occurred(port, ref value) => {
                    if let Some(peer) = peers.get_mut(&ports[port].peer) {
                        peer.send_event(port, value, engine.now(), out);
                    }
                }
                Outgoing::Held(run, output) => {
                    requests.hold(engine, run, served.family(run), output, peers, out);
                }
                Outgoing::Call(ref call) if call.remote == Remote::Revoke => {
                    served.revoke(call, peers, out);
                }
                Outgoing::Call(ref call) => {
                    requests.call(engine, call, served.family(call.run), peers, out);
                }
            },
            EffectKind::Cancel { call } => return requests.cancel(*call, peers),
            EffectKind::Write { output, .. } => return remote.remote_output(*output).is_some(),
            EffectKind::Started { run, action } => {
                served.on_started(*run, peers);
                return is_internal(*action);
            }
            EffectKind::Ended { run, action, outcome, value } => {
                requests.release(*run, peers);
                served.on_ended(*run, *outcome, value, peers);
                return is_internal(*action);
            }
            _ => return false,
        }
        true
    }

    /// After a step: gives up devices that have been silent, and gathers what is to be sent.
    pub fn flush(&mut self, engine: &Engine) {
        let Self { compiled, peers, requests, served, out, is_paused } = self;
        let is_pause_news = mem::replace(is_paused, engine.is_paused()) != engine.is_paused();
        served.report_confirmed(engine, peers);
        for peer in peers.values_mut() {
            if is_pause_news {
                peer.mark_all_changed(engine.program());
            }
            disconnect(peer.expire(engine.now()), peer, compiled, requests, served, out);
            let id = peer.id();
            peer.flush(engine, |ping| served.pong(id, ping), out);
        }
    }

    pub fn has_inputs(&self) -> bool {
        !self.out.inputs.is_empty()
    }

    /// Takes the inputs for the engine. Give them together, as one step.
    pub fn inputs(&mut self) -> vec::Drain<'_, Input> {
        self.out.inputs.drain(..)
    }

    /// Takes what a person should know.
    pub fn notices(&mut self) -> vec::Drain<'_, Notice> {
        self.out.notices.drain(..)
    }

    /// The next message to send, and to whom. It may be lost.
    pub fn transmit(&mut self, now: Millis) -> Option<(DeviceId, Vec<u8>)> {
        self.peers.iter_mut().find_map(|(&id, peer)| Some((id, peer.channel().transmit(now)?)))
    }

    /// When to step, flush and transmit if nothing comes first.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.peers.values().map(Peer::next_deadline).min()
    }

    /// Sends again what may have been lost, as the way to a device has been mended.
    pub fn on_reachable(&mut self, now: Millis, device: DeviceId) {
        if let Some(peer) = self.peers.get_mut(&device) {
            peer.channel().resend(now);
        }
    }

    /// Takes a device to be gone, without waiting for its silence.
    pub fn on_gone(&mut self, now: Millis, device: DeviceId) {
        let Self { compiled, peers, requests, served, out, .. } = self;
        if let Some(peer) = peers.get_mut(&device) {
            disconnect(peer.channel().give_up(now), peer, compiled, requests, served, out);
        }
    }

    /// The last messages of a device that stops, so that the others need not wait for its silence.
    pub fn leave(self, now: Millis) -> impl Iterator<Item = (DeviceId, Vec<u8>)> {
        let peers = self.peers.into_iter();
        peers.filter_map(move |(id, mut peer)| Some((id, peer.channel().goodbye(now)?)))
    }

    /// Whether a device is online. `None` until it has been heard, or silent for long enough.
    pub fn is_online(&self, device: DeviceId) -> Option<bool> {
        self.peers.get(&device)?.is_online()
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.peers.values().map(Peer::report)
    }
}

/// If a peer's connection has `closed`, ends all that depended on it.
fn disconnect(
    closed: Option<Unacknowledged>,
    peer: &mut Peer,
    compiled: &Compiled,
    requests: &mut Requests,
    served: &mut ServedRuns,
    out: &mut Outbox,
) {
    if let Some(unacknowledged) = closed {
        peer.forget_readings(&compiled.program, out);
        requests.on_offline(peer, out);
        served.cancel_all(peer.id(), out);
        peer.close(unacknowledged, out);
    }
}
