//! Connects the engine to the shared store that `store` names.
#![cfg_attr(not(feature = "broker"), allow(dead_code, unused_imports))]

use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tokio::task::{JoinSet, spawn_local};
use tokio::time::{sleep, timeout};

use super::trouble::Trouble;
use super::turn::{Core, Handle};
use crate::backoff::Backoff;
use crate::engine::sharing::Share;
use crate::engine::{Input, Setup, TaskId};
use crate::plugins::Plugin;
use crate::program::Millis;
use crate::shared::{Change, Order, Replica, Reply, Write};

/// The delays before the store is read again.
const BACKOFF: Backoff = Backoff { first: 100, max: 2000 };
/// How long a write waits for its reply.
const PATIENCE: Duration = Duration::from_secs(20);

pub type Verdict = oneshot::Receiver<Result<(), String>>;

pub struct Sharing {
    pub replica: Replica,
    link: Rc<dyn Plugin>,
    /// Dropping it ends the watch.
    _watch: JoinSet<()>,
    trouble: Trouble,
    has_connected: bool,
    /// Those who wait to hear whether the store took their word on a task.
    verdicts: FxHashMap<TaskId, oneshot::Sender<Result<(), String>>>,
}

impl Core {
    /// At the start, and after a reload.
    pub fn serve_store(&mut self, setup: &Setup) {
        let now = self.engine.now();
        if let Some(sharing) = &mut self.sharing {
            return sharing.replica.tell_again(now);
        }
        let shares = setup.shares.filter(|_| !self.life.is_dry_run);
        let Some((identity, link)) = shares.zip(self.links.store(self.engine.program())) else {
            return;
        };
        let mut watching = JoinSet::new();
        watching.spawn_local(watch(self.handle.clone(), link.clone()));
        self.sharing = Some(Box::new(Sharing {
            replica: Replica::new(identity),
            link,
            _watch: watching,
            trouble: Trouble::default(),
            has_connected: false,
            verdicts: FxHashMap::default(),
        }));
    }

    pub fn send_to_store(&mut self, share: Share) {
        let call = match share {
            Share::Call { call, urgent: false, .. } => Some(call),
            Share::Open(..) | Share::Close(_) => None,
            _ => return self.ask_store(share),
        };
        self.once_saved(move |core, saved| match (call, saved) {
            (Some(call), _) if core.engine.caller(call).is_none() => {}
            (Some(call), Err(why)) => {
                let why = format!("not sent, as a crash could repeat it: {why}");
                core.engine.feed(Input::Answer(call, Err(why.into())));
            }
            _ => core.ask_store(share),
        });
    }

    fn ask_store(&mut self, share: Share) {
        if let Some(sharing) = &mut self.sharing {
            sharing.replica.ask(self.engine.now(), share);
        }
    }

    /// For the claim or the end of a task that is about to be given to the engine.
    pub fn verdict_on(&mut self, task: TaskId) -> Option<Verdict> {
        let (tell, verdict) = oneshot::channel();
        self.sharing.as_mut()?.verdicts.insert(task, tell);
        Some(verdict)
    }

    /// Does as the replica says. True if there may be more to do, after a step.
    #[inline]
    pub fn follow_store(&mut self) -> bool {
        let Some(sharing) = self.sharing.as_mut().filter(|_| !self.engine.is_broken()) else {
            return false;
        };
        let orders = sharing.replica.orders(&self.engine);
        let (has_more, link) = (!orders.is_empty(), sharing.link.clone());
        for order in orders {
            match order {
                Order::Give(input) => self.engine.feed(input),
                Order::Write(write) => {
                    drop(spawn_local(send(self.handle.clone(), link.clone(), write)))
                }
                Order::Verdict(task, verdict) => {
                    let waiting = self.sharing.as_mut().and_then(|it| it.verdicts.remove(&task));
                    waiting.into_iter().zip([verdict]).for_each(|(tell, it)| drop(tell.send(it)));
                }
                Order::Fault(text) => self.store_trouble(text),
            }
        }
        has_more
    }

    pub fn store_due(&self) -> Option<Millis> {
        self.sharing.as_ref().filter(|_| !self.engine.is_broken())?.replica.due()
    }

    /// Whether other links have the same store, as those of a reloaded program must.
    pub fn keeps_store(&self, link: Option<Rc<dyn Plugin>>) -> bool {
        match (&self.sharing, link) {
            (Some(sharing), Some(link)) => Rc::ptr_eq(&sharing.link, &link),
            (old, new) => old.is_none() && new.is_none(),
        }
    }

    fn store_trouble(&mut self, text: String) {
        let now = self.now();
        if let Some(text) = self.sharing.as_mut().and_then(|it| it.trouble.report(now, text)) {
            self.fault(text);
        }
    }

    fn hear_store(&mut self, change: Change) {
        let Some(sharing) = &mut self.sharing else { return };
        let is_whole = matches!(change, Change::Whole(..));
        sharing.has_connected |= is_whole;
        sharing.replica.hear(self.engine.now(), change);
        if is_whole && sharing.trouble.mend() {
            self.remark("the store is back".into());
        }
    }

    /// A program that has only just started stops, unless it has reflexes to keep up.
    fn refuse_store(&mut self, why: String) {
        let is_new = self.sharing.as_ref().is_some_and(|sharing| !sharing.has_connected);
        if is_new && !self.engine.program().rules.iter().any(|rule| rule.is_reflex()) {
            self.give_up(why);
        } else {
            self.store_trouble(why);
        }
    }
}

// Without a broker, no link to a store can be opened in the first place.
#[cfg(not(feature = "broker"))]
async fn watch(_: Handle, _: Rc<dyn Plugin>) {}

#[cfg(not(feature = "broker"))]
async fn send(_: Handle, _: Rc<dyn Plugin>, _: Write) {}

#[cfg(feature = "broker")]
async fn watch(handle: Handle, link: Rc<dyn Plugin>) {
    let Some(broker) = link.broker() else { return };
    let failures = std::cell::Cell::new(0_u32);
    let tell = |change| {
        failures.set(0);
        handle.turn(|core| core.hear_store(change));
    };
    loop {
        let ended = broker.watch_store(&tell).await;
        handle.turn(|core| {
            core.hear_store(Change::Lost);
            match ended {
                Ok(unfit) => core.refuse_store(format!("the store is refused: {}", unfit.0)),
                Err(why) => core.store_trouble(format!("the store is out of reach: {why}")),
            }
        });
        sleep(BACKOFF.duration_after(failures.replace(failures.get().saturating_add(1)))).await;
    }
}

#[cfg(feature = "broker")]
async fn send(handle: Handle, link: Rc<dyn Plugin>, write: Write) {
    let Some(broker) = link.broker() else { return };
    let reply = match timeout(PATIENCE, broker.write_store(&write)).await {
        Ok(reply) => reply.unwrap_or_else(|why| Reply::Failed(why.to_string())),
        Err(_) => Reply::Failed("the store gave no answer".into()),
    };
    handle.turn(|core| {
        // The reason may be stored, so it loses its secrets on the way in.
        let reply = if let Reply::Failed(why) = reply {
            Reply::Failed(core.journal.hide(&why))
        } else {
            reply
        };
        if let Some(sharing) = &mut core.sharing {
            sharing.replica.reply(core.engine.now(), &write.key, reply);
        }
    });
}
