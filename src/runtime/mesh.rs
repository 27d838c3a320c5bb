//! Carries the messages of a device's [`Node`] over its brokers.

use std::cell::Cell;
use std::rc::Rc;

use futures_util::FutureExt;
use ring::rand::SystemRandom;
use tokio::task::{JoinSet, spawn_local};

use super::Error;
use super::turn::{Core, Handle};
use crate::engine::{Effect, EffectKind, Incoming, Input, Outgoing, Setup};
use crate::mesh::{Key, Node, NoticeKind, Report, SHORTEST_KEY};
use crate::plugins::Plugin;
use crate::program::{DeviceId, MESH_KEY, Millis, Program, Remote};

/// How many bytes may wait to go to one device. More are dropped, and the node sends them again.
const MOST_WAITING: usize = 4 << 20;

#[derive(Default)]
pub struct Mesh {
    node: Option<Node>,
    routes: Vec<Rc<Route>>,
    listeners: JoinSet<()>,
}

/// The way to one other device.
struct Route {
    peer: DeviceId,
    link: Rc<dyn Plugin>,
    topic: String,
    waiting: Cell<usize>,
}

/// `None` if the program talks to no other device.
pub fn key(program: &Program, setup: &Setup) -> Result<Option<Key>, Error> {
    let secret = setup.variables.get(MESH_KEY).filter(|_| !program.interface.peers.is_empty());
    secret.map(|secret| Key::new(secret).ok_or(Error::ShortKey(SHORTEST_KEY))).transpose()
}

impl Mesh {
    #[inline]
    pub fn due(&self) -> Option<Millis> {
        self.node.as_ref()?.deadline()
    }

    pub fn reports(&self) -> Vec<Report> {
        self.node.iter().flat_map(Node::reports).cloned().collect()
    }

    /// Tells the other devices that this one is gone. The future ends when their brokers know.
    pub fn leave(&mut self, now: Millis) -> impl Future<Output = ()> + use<> {
        let goodbyes = self.node.take().map(|mut node| node.leave(now)).unwrap_or_default();
        let sent = goodbyes
            .into_iter()
            .filter_map(|(to, message)| Some(self.route(to)?.send(message, true)));
        futures_util::future::join_all(sent).map(drop)
    }

    fn route(&self, peer: DeviceId) -> Option<Rc<Route>> {
        self.routes.iter().find(|route| route.peer == peer).cloned()
    }
}

impl Route {
    /// The link reports its own failures, and what is lost is sent again. Only the last message is
    /// worth waiting for.
    async fn send(self: Rc<Self>, message: Vec<u8>, is_last: bool) {
        if self.waiting.get() < MOST_WAITING {
            self.waiting.update(|waiting| waiting + message.len());
            publish(&*self.link, &self.topic, &message, is_last).await;
            self.waiting.update(|waiting| waiting - message.len());
        }
    }
}

#[cfg(feature = "broker")]
async fn publish(link: &dyn Plugin, topic: &str, message: &[u8], confirm: bool) {
    let Some(broker) = link.broker() else { return };
    let _ = if confirm {
        broker.publish(topic, message, false).await
    } else {
        broker.send(topic, message).await
    };
}

#[cfg(feature = "broker")]
async fn listen(handle: Handle, link: Rc<dyn Plugin>, topic: String, peer: DeviceId) {
    use crate::plugins::BrokerEvent;
    let Some(broker) = link.broker() else { return };
    let turns = handle.clone();
    let listener = move |news: BrokerEvent<'_>| {
        turns.turn(|core| {
            let (now, Some(node)) = (core.now(), &mut core.mesh.node) else { return };
            match news {
                BrokerEvent::Message { payload, .. } => node.receive(now, peer, payload),
                BrokerEvent::Up => node.hurry(now, peer),
                BrokerEvent::Down(_) | BrokerEvent::TooLarge => {}
            }
            for input in node.inputs() {
                core.monitor.iter_mut().for_each(|monitor| monitor.hear(&input));
                core.engine.feed(input);
            }
        });
    };
    if let Err(why) = broker.subscribe(&topic, listener).await {
        handle.with(|core| core.fault(format!("cannot listen on `{topic}`: {why}")));
    }
}

// Without a broker, no link between devices can be opened in the first place.
#[cfg(not(feature = "broker"))]
async fn publish(_: &dyn Plugin, _: &str, _: &[u8], _: bool) {}

#[cfg(not(feature = "broker"))]
async fn listen(_: Handle, _: Rc<dyn Plugin>, _: String, _: DeviceId) {}

impl Core {
    /// At a start or a reload. The connections last if the interface is as it was.
    pub fn serve_mesh(&mut self, setup: &Setup) {
        let compiled = self.engine.compiled().clone();
        let (program, now) = (&compiled.program, self.now());
        if !self.mesh.node.as_mut().is_some_and(|node| node.follow(&self.engine)) {
            if self.mesh.node.is_some() {
                spawn_local(self.mesh.leave(now));
                self.engine.feed(Input::Remote(Incoming::Reset));
            }
            let boot = ring::rand::generate(&SystemRandom::new())
                .map(|it| u64::from_le_bytes(it.expose()));
            let boot = boot.unwrap_or_else(|_| fastrand::u64(..));
            let key = key(program, setup).ok().flatten();
            self.mesh.node = key.map(|key| Node::new(&self.engine, &key, boot));
        }
        (self.mesh.routes, self.mesh.listeners) = Default::default();
        // A dry run must not be taken for the real device.
        for &(peer, link) in program.interface.peers.iter().filter(|_| !self.life.is_dry_run) {
            let (Some(link), Some(us)) = (link, program.interface.device) else { continue };
            let name = |device: DeviceId| &program.devices[device].item.name;
            let topic = |from, to| {
                format!("hill/{}/{}/{}", program.links[link].item.name, name(from), name(to))
            };
            let link = self.links.links[link].plugin.clone();
            self.mesh.listeners.spawn_local(listen(
                self.handle.clone(),
                link.clone(),
                topic(peer, us),
                peer,
            ));
            let route = Route { peer, link, topic: topic(us, peer), waiting: Cell::new(0) };
            self.mesh.routes.push(Rc::new(route));
        }
    }

    /// Takes out the effects that are the node's, and sends what it has to say.
    #[inline]
    pub fn share(&mut self, effects: &mut Vec<Effect>) {
        if self.mesh.node.is_some() {
            self.share_with_peers(effects);
        }
    }

    fn share_with_peers(&mut self, effects: &mut Vec<Effect>) {
        let mut first = 0;
        loop {
            let mut index = 0;
            effects.retain(|effect| {
                index += 1;
                index <= first || !self.offer(&effect.kind)
            });
            let Some(node) = &mut self.mesh.node else { return };
            node.flush(&self.engine);
            if !node.has_inputs() {
                break;
            }
            first = effects.len();
            node.inputs().chain([Input::Step]).for_each(|input| self.engine.feed(input));
            self.engine.take_effects(effects);
        }
        let now = self.now();
        while let Some((to, message)) = self.mesh.node.as_mut().and_then(|node| node.transmit(now))
        {
            self.mesh.route(to).map(|route| spawn_local(route.send(message, false)));
        }
        while let Some(notice) = self.mesh.node.as_mut().and_then(Node::next_notice) {
            match notice.kind {
                NoticeKind::Fault => self.fault(notice.text),
                NoticeKind::Met | NoticeKind::Back => self.remark(notice.text),
            }
        }
    }

    /// Like any call that is not repeatable, a remote start waits until a crash cannot repeat it.
    fn offer(&mut self, effect: &EffectKind) -> bool {
        fn tell(core: &mut Core, effect: &EffectKind) -> bool {
            core.mesh.node.as_mut().is_some_and(|node| node.notice(&core.engine, effect))
        }
        match effect {
            EffectKind::Remote(Outgoing::Call(errand))
                if matches!(errand.remote, Remote::Do(..)) =>
            {
                let (call, effect) = (errand.call, effect.clone());
                self.once_saved(move |core, saved| match (saved, &mut core.mesh.node) {
                    (Err(why), Some(node)) => {
                        node.refuse(call, format!("not sent, as a crash could repeat it: {why}"));
                    }
                    _ => _ = tell(core, &effect),
                });
                true
            }
            _ => tell(self, effect),
        }
    }
}
