//! Carries the host's messages over brokers: to other devices, and to the shared store.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::task::{JoinSet, spawn_local};
use tokio::time::{sleep, timeout};

use super::events::Events;
use super::links::Links;
use crate::backoff::Backoff;
use crate::host::{Action, Event, Host, PeerEvent, Severity, StoreEvent};
use crate::plugins::{BrokerEvent, Plugin};
use crate::program::DeviceId;
use crate::shared::{Reply, Write};

/// How many bytes may wait to go to one device. More are dropped, and the host sends them again.
const MAX_WAITING: usize = 4 << 20;
/// How long a stop waits for the last messages to other devices.
const LAST_MESSAGE_TIMEOUT: Duration = Duration::from_secs(1);
/// The delays before the store is watched again.
const WATCH_BACKOFF: Backoff = Backoff { first: 100, max: 2000 };
const STORE_WRITE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Brokers {
    routes: FxHashMap<DeviceId, Rc<Route>>,
    listeners: JoinSet<()>,
    last_messages: JoinSet<()>,
    store_watch: JoinSet<()>,
}

/// The way to one other device.
struct Route {
    link: Rc<dyn Plugin>,
    topic: String,
    waiting: Cell<usize>,
}

impl Brokers {
    /// Finds the routes of the program that the host now runs, and listens on them.
    pub fn configure(&mut self, host: &Host, links: &Links, events: &Events) {
        (self.routes, self.listeners) = Default::default();
        if host.program_links().store(host.engine()).is_none() {
            self.store_watch.abort_all();
        }
        let program = host.engine().program();
        let Some(us) = program.interface.device.filter(|_| !host.is_dry_run()) else { return };
        for &(peer, link) in &program.interface.peers {
            let Some(declared) = link.map(|id| &host.program_links().declared()[id]) else {
                continue;
            };
            let Some(link) = links.get(declared) else { continue };
            let name = |device: DeviceId| &program.devices[device].item.name;
            let topic = |from, to| format!("hill/{}/{}/{}", declared.name, name(from), name(to));
            self.listeners.spawn_local(listen(events.clone(), link.clone(), topic(peer, us), peer));
            let route = Route { link, topic: topic(us, peer), waiting: Cell::new(0) };
            self.routes.insert(peer, Rc::new(route));
        }
    }

    /// Carries out an action, if it is one that goes over a broker.
    pub fn perform(&mut self, action: Action, links: &Links, events: &Events) -> Option<()> {
        match action {
            Action::Send { peer, message, is_last } => {
                let sent = self.routes.get(&peer)?.clone().send(message, is_last);
                if is_last {
                    drop(self.last_messages.spawn_local(sent))
                } else {
                    drop(spawn_local(sent))
                }
            }
            Action::WatchStore(link) => {
                self.store_watch = JoinSet::new();
                self.store_watch.spawn_local(watch_store(events.clone(), links.get(&link)?));
            }
            Action::WriteStore(link, write) => {
                spawn_local(write_store(events.clone(), links.get(&link)?, write));
            }
            _ => {}
        }
        Some(())
    }

    /// Stops listening. The future waits until the other devices' brokers have the last messages.
    pub fn close(&mut self) -> impl Future<Output = ()> + use<> {
        let mut last_messages = mem::take(self).last_messages;
        let sent = async move { while last_messages.join_next().await.is_some() {} };
        async { drop(timeout(LAST_MESSAGE_TIMEOUT, sent).await) }
    }
}

impl Route {
    /// The link reports its own failures, and what is lost is sent again.
    async fn send(self: Rc<Self>, message: Vec<u8>, should_confirm: bool) {
        let Some(broker) = self.link.broker().filter(|_| self.waiting.get() < MAX_WAITING) else {
            return;
        };
        self.waiting.update(|waiting| waiting + message.len());
        let _ = match should_confirm {
            true => broker.publish(&self.topic, &message, false).await,
            false => broker.send(&self.topic, &message).await,
        };
        self.waiting.update(|waiting| waiting - message.len());
    }
}

async fn listen(events: Events, link: Rc<dyn Plugin>, topic: String, peer: DeviceId) {
    let (Some(broker), host) = (link.broker(), events.clone()) else { return };
    let listener = move |event: BrokerEvent<'_>| match event {
        BrokerEvent::Message { payload, .. } => {
            host.send(Event::Peer(peer, PeerEvent::Message(payload.into())));
        }
        BrokerEvent::Up => host.send(Event::Peer(peer, PeerEvent::Reachable)),
        BrokerEvent::Down(_) | BrokerEvent::TooLarge => {}
    };
    if let Err(why) = broker.subscribe(&topic, listener).await {
        events.note(Severity::Fault, &format!("cannot listen on `{topic}`: {why}"));
    }
}

async fn watch_store(events: Events, link: Rc<dyn Plugin>) {
    let (Some(broker), failures) = (link.broker(), Cell::new(0_u32)) else { return };
    let on_change = |change| {
        failures.set(0);
        events.send(Event::Store(StoreEvent::Change(change)));
    };
    loop {
        events.send(Event::Store(match broker.watch_store(&on_change).await {
            Ok(misconfigured) => StoreEvent::Refused(misconfigured.0.to_string()),
            Err(why) => StoreEvent::Unreachable(why.to_string()),
        }));
        let earlier = failures.replace(failures.get().saturating_add(1));
        sleep(WATCH_BACKOFF.duration_after(earlier)).await;
    }
}

async fn write_store(events: Events, link: Rc<dyn Plugin>, write: Write) {
    let Some(broker) = link.broker() else { return };
    let reply = match timeout(STORE_WRITE_TIMEOUT, broker.write_store(&write)).await {
        Ok(reply) => reply.unwrap_or_else(|why| Reply::Failed(why.to_string())),
        Err(_) => Reply::Failed("the store gave no answer".into()),
    };
    events.send(Event::Store(StoreEvent::Reply(write.key, reply)));
}
