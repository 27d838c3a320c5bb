//! Keeps one broker's picture of the program up to date.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use rustc_hash::FxHashMap;
use tokio::sync::Notify;
use tokio::task::{unconstrained, yield_now};
use tokio::time::sleep;

use super::entity::{Entity, state_payload};
use super::site::{Site, id_in};
use crate::compile::Compiled;
use crate::plugins::{BrokerEvent, Error, Health, Plugin};
use crate::runtime::trouble::Trouble;
use crate::runtime::turn::{Core, Handle};
use crate::value::Value;

/// The least time between two looks at the program, however fast it runs.
const PAUSE: Duration = Duration::from_millis(500);
/// How many entities are sent at once. A reflex's message may have to queue behind them.
const BATCH: usize = 8;

/// A topic, and what the broker should retain for it.
type Message = (String, String);

pub struct Publisher {
    pub site: Site,
    pub stepped: Notify,
    handle: Handle,
    link: Rc<dyn Plugin>,
    compiled: Arc<Compiled>,
    entities: Vec<Entity>,
    by_id: FxHashMap<String, usize>,
    /// There is something to send that should not wait for the pause to end.
    urgent: Notify,
    is_all_due: Cell<bool>,
    /// Messages that put right what was found on the broker.
    corrections: RefCell<BTreeSet<Message>>,
    trouble: RefCell<Trouble>,
}

impl Publisher {
    pub fn new(handle: Handle, link: Rc<dyn Plugin>, site: Site, compiled: Arc<Compiled>) -> Self {
        let entities = Entity::all(&compiled.program);
        Self {
            by_id: entities.iter().map(|entity| entity.id.clone()).zip(0..).collect(),
            site,
            stepped: Notify::new(),
            handle,
            link,
            compiled,
            entities,
            urgent: Notify::new(),
            is_all_due: Cell::new(true),
            corrections: RefCell::default(),
            trouble: RefCell::default(),
        }
    }

    pub async fn run(self: Rc<Self>) {
        let site = &self.site;
        let ended = tokio::try_join!(
            self.listen(site.topic("+", "set"), Self::hear_command),
            self.listen(site.config_topic("+", "+"), Self::hear_config),
            self.listen(format!("{}/status", site.prefix), Self::hear_birth),
            self.listen(site.status.clone(), Self::hear_status),
            self.follow_link(),
            self.publish(),
        );
        if let Err(why) = ended {
            self.complain(format!("discovery has stopped: {why}"));
        }
    }

    /// Removes every entity. The link is about to close, so all is sent at once.
    pub async fn withdraw(self: Rc<Self>) {
        let removals = self.entities.iter().flat_map(|entity| {
            let config = self.site.config_topic(entity.component, &entity.id);
            [config].into_iter().chain(self.value_topics(&entity.id))
        });
        let removals = removals.map(|topic| (topic, String::new())).collect();
        let _ = unconstrained(self.send(removals)).await;
    }

    /// Uses the core, unless the program is stopping, or has been reloaded so that our ids are void.
    fn with<T>(&self, act: impl FnOnce(&mut Core) -> T) -> Option<T> {
        self.handle.with(|core| {
            let is_ours = Arc::ptr_eq(core.engine.compiled(), &self.compiled);
            (is_ours && !core.life.is_stopping).then(|| act(core))
        })?
    }

    fn complain(&self, why: String) {
        self.with(|core| {
            if let Some(text) = self.trouble.borrow_mut().report(core.now(), why) {
                core.fault(format!("Home Assistant: {text}"));
            }
        });
    }

    /// A link that is down has said so itself.
    fn complain_if_up(&self, why: &Error) {
        if self.link.health().is_some_and(|health| matches!(*health.borrow(), Health::Up(_))) {
            self.complain(why.to_string());
        }
    }

    async fn listen(
        self: &Rc<Self>,
        filter: String,
        hear: fn(&Self, &str, &[u8], bool),
    ) -> Result<(), Error> {
        let (this, Some(broker)) = (self.clone(), self.link.broker()) else { return Ok(()) };
        let listener = move |news: BrokerEvent<'_>| match news {
            BrokerEvent::Message { topic, payload, retained } => {
                hear(&this, topic, payload, retained)
            }
            BrokerEvent::Down(why) => this.complain_if_up(why),
            BrokerEvent::Up | BrokerEvent::TooLarge => {}
        };
        broker.subscribe(&filter, listener).await
    }

    fn entity(&self, topic: &str) -> Option<&Entity> {
        self.by_id.get(id_in(topic)).map(|&index| &self.entities[index])
    }

    fn hear_command(&self, topic: &str, payload: &[u8], retained: bool) {
        let Some(entity) = self.entity(topic).filter(|entity| entity.takes_commands()) else {
            return;
        };
        // An empty message is how a retained one is removed.
        if payload.is_empty() || self.with(|_| ()).is_none() {
            return;
        }
        let done = match retained {
            true => Some(Err("it is an old, retained one".into())),
            false => self.handle.turn(|core| core.obey(&self.site, entity, payload)),
        };
        if let Some(Err(why)) = done {
            self.complain(format!("a command for `{}` was refused: {why}", entity.name));
        }
        self.urgent.notify_one();
    }

    /// The broker remembers what earlier programs announced, so nothing else has to.
    fn hear_config(&self, topic: &str, payload: &[u8], _: bool) {
        let entity = self.entity(topic);
        let is_ours =
            entity.is_some_and(|it| self.site.config_topic(it.component, &it.id) == topic);
        if !is_ours && !payload.is_empty() {
            let values = self.value_topics(id_in(topic)).into_iter().filter(|_| entity.is_none());
            values.chain([topic.into()]).for_each(|topic| self.correct(topic, ""));
        }
    }

    fn hear_birth(&self, _: &str, payload: &[u8], retained: bool) {
        if payload == b"online" && !retained {
            self.send_all_again();
        }
    }

    /// The last will of a connection that was lost can come long after the next one was made.
    fn hear_status(&self, topic: &str, payload: &[u8], _: bool) {
        if payload == b"offline" && self.with(|_| ()).is_some() {
            self.correct(topic.into(), "online");
        }
    }

    async fn follow_link(&self) -> Result<(), Error> {
        let Some(mut health) = self.link.health() else { return Ok(()) };
        while health.changed().await.is_ok() {
            self.send_all_again();
        }
        Ok(())
    }

    fn send_all_again(&self) {
        self.is_all_due.set(true);
        self.urgent.notify_one();
    }

    fn correct(&self, topic: String, payload: &str) {
        self.corrections.borrow_mut().insert((topic, payload.into()));
        self.urgent.notify_one();
    }

    fn value_topics(&self, id: &str) -> [String; 2] {
        ["state", "available"].map(|leaf| self.site.topic(id, leaf))
    }

    async fn publish(&self) -> Result<(), Error> {
        let mut sent = vec![None; self.entities.len()];
        loop {
            if self.is_all_due.take() {
                sent.fill(None);
            }
            if let Err(why) = self.catch_up(&mut sent).await {
                self.is_all_due.set(true);
                self.complain_if_up(&why);
            }
            let next_step = async {
                sleep(PAUSE).await;
                self.stepped.notified().await;
            };
            tokio::select! {
                () = next_step => {}
                () = self.urgent.notified() => {}
            }
        }
    }

    async fn catch_up(&self, sent: &mut [Option<(Value, bool)>]) -> Result<(), Error> {
        for removals in Vec::from_iter(self.corrections.take()).chunks(BATCH) {
            self.send(removals.to_vec()).await?;
        }
        for (entities, sent) in self.entities.chunks(BATCH).zip(sent.chunks_mut(BATCH)) {
            let messages = self.with(|core| {
                entities
                    .iter()
                    .zip(sent)
                    .flat_map(|(entity, sent)| self.news(core, entity, sent))
                    .collect()
            });
            self.send(messages.unwrap_or_default()).await?;
            yield_now().await;
        }
        Ok(())
    }

    fn news(&self, core: &Core, entity: &Entity, sent: &mut Option<(Value, bool)>) -> Vec<Message> {
        let (value, works) = entity.look(core);
        let (before, mut news) = (sent.replace((value.clone(), works)), Vec::new());
        if before.is_none() {
            let topic = self.site.config_topic(entity.component, &entity.id);
            news.push((topic, entity.config(&self.site).to_string()));
        }
        if before.as_ref().is_none_or(|(before, _)| *before != value) {
            news.push((self.site.topic(&entity.id, "state"), state_payload(core, &value)));
        }
        if before.is_none_or(|(_, worked)| worked != works) {
            let word = if works { "online" } else { "offline" };
            news.push((self.site.topic(&entity.id, "available"), word.into()));
        }
        news
    }

    async fn send(&self, messages: Vec<Message>) -> Result<(), Error> {
        let Some(broker) = self.link.broker() else { return Ok(()) };
        let sends =
            messages.iter().map(|(topic, payload)| broker.publish(topic, payload.as_bytes(), true));
        try_join_all(sends).await.map(drop)
    }
}
