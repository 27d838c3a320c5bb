//! Runs the mesh node, through which this device talks to the program's others.

use super::context::Context;
use super::protocol::{Action, PeerEvent};
use crate::engine::{EffectKind, Incoming, Input, Setup};
use crate::mesh::{Key, Node, Report};
use crate::program::{DeviceId, MESH_KEY, Millis};
use crate::value::Value;

pub struct Peers {
    /// `None` if the program talks to no other device.
    node: Option<Node>,
    /// Gives each new node a number of its own.
    boots: fastrand::Rng,
    /// A dry run must not be taken for the real device.
    is_silent: bool,
}

impl Peers {
    pub fn new(boot: u64, is_silent: bool) -> Self {
        Self { node: None, boots: fastrand::Rng::with_seed(boot), is_silent }
    }

    /// Fits the node to the engine's program. The connections last if the interface is as it was.
    pub fn configure(&mut self, cx: &mut Context, setup: &Setup) {
        if self.node.as_mut().is_some_and(|node| node.reconfigure(cx.engine())) {
            return;
        }
        if self.node.is_some() {
            self.leave(cx);
            cx.feed(Input::Remote(Incoming::Reset));
            // Nothing watches over the values that the old connections brought.
            let compiled = cx.engine().compiled().clone();
            for sense in compiled.program.senses.ids() {
                if compiled.program.interface.home_of(sense).is_some() {
                    cx.feed(Input::Remote(Incoming::Reading(sense, Value::Unknown, None)));
                }
            }
        }
        let secret =
            setup.variables.get(MESH_KEY).filter(|_| !cx.program().interface.peers.is_empty());
        let key = secret.and_then(|secret| Key::new(secret));
        self.node = key.map(|key| Node::new(cx.engine(), &key, self.boots.u64(..)));
    }

    pub fn on_event(&mut self, cx: &mut Context, peer: DeviceId, event: PeerEvent) {
        let Some(node) = &mut self.node else { return };
        match event {
            PeerEvent::Message(message) => node.receive(cx.now(), peer, &message),
            PeerEvent::Reachable => node.on_reachable(cx.now(), peer),
            PeerEvent::Gone => node.on_gone(cx.now(), peer),
        }
        node.inputs().for_each(|input| cx.feed(input));
    }

    /// Follows what the engine does. True if the effect concerns nobody else.
    #[inline]
    pub fn on_effect(&mut self, cx: &Context, effect: &EffectKind) -> bool {
        self.node.as_mut().is_some_and(|node| node.on_effect(cx.engine(), effect))
    }

    /// Gathers what a step has changed, and gives the engine what the node makes of that.
    #[inline]
    pub fn after_step(&mut self, cx: &mut Context) {
        if let Some(node) = &mut self.node {
            node.flush(cx.engine());
            node.inputs().for_each(|input| cx.feed(input));
        }
    }

    /// Sends what the node has to say, once the engine has settled.
    #[inline]
    pub fn transmit(&mut self, cx: &mut Context) {
        let Some(node) = &mut self.node else { return };
        while let Some((peer, message)) = node.transmit(cx.now()) {
            if !self.is_silent {
                cx.push(Action::Send { peer, message, is_last: false });
            }
        }
        for notice in node.notices() {
            cx.push(Action::PeerNotice(notice));
        }
    }

    /// Tells the other devices that this one is gone.
    pub fn leave(&mut self, cx: &mut Context) {
        let Some(node) = self.node.take().filter(|_| !self.is_silent) else { return };
        for (peer, message) in node.leave(cx.now()) {
            cx.push(Action::Send { peer, message, is_last: true });
        }
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Millis> {
        self.node.as_ref()?.next_deadline()
    }

    pub fn is_online(&self, device: DeviceId) -> Option<bool> {
        self.node.as_ref()?.is_online(device)
    }

    pub fn reports(&self) -> Vec<Report> {
        self.node.iter().flat_map(Node::reports).cloned().collect()
    }
}
