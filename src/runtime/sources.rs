//! Keeps streams and polls going, whatever they do.
//!
//! Senses and events that name the same source share it, so that the fields of one payload
//! arrive in one step.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::{Instant, sleep, sleep_until};

use super::clock::duration;
use super::inbox::{Inbox, Receiver};
use super::job::{Invocation, contain};
use super::readers::{Reader, Readers};
use super::turn::{Core, Handle};
use crate::backoff::Backoff;
use crate::plugins::{Args, Error, Feed, Health, Payload, Update};
use crate::program::eval::eval;
use crate::program::{Millis, Origin, Part, Source};

/// The least silence after which a stream counts as hung.
const LEAST_PATIENCE: Millis = 5000;

type Shared = Rc<RefCell<Readers>>;

#[derive(Default)]
pub struct Sources {
    /// By what they do, so that a reload can tell which are unchanged.
    running: BTreeMap<String, Running>,
    inbox: Rc<Inbox>,
}

struct Running {
    readers: Shared,
    task: AbortHandle,
}

impl Drop for Running {
    fn drop(&mut self) {
        // A link may feed once more before the task is gone.
        self.readers.borrow_mut().all.clear();
        self.task.abort();
    }
}

impl Sources {
    pub fn each_reader(&self, mut visit: impl FnMut(&Reader)) {
        self.running
            .values()
            .for_each(|source| source.readers.borrow().all.iter().for_each(&mut visit));
    }
}

struct Supervisor {
    handle: Handle,
    inbox: Rc<Inbox>,
    invocation: Result<Invocation, Error>,
    every: Option<Millis>,
    timeout: Millis,
    retry: Option<u32>,
    readers: Shared,
}

impl Core {
    /// Starts the program's sources. Those that are running as they should be are left alone.
    pub fn start_sources(&mut self) {
        let mut old = std::mem::take(&mut self.sources.running);
        let mut history = BTreeMap::new();
        for (key, running) in &old {
            let readers = std::mem::take(&mut running.readers.borrow_mut().all);
            history.extend(readers.into_iter().map(|reader| (reader.name.clone(), (key, reader))));
        }
        let mut wanted: BTreeMap<String, (Supervisor, bool)> = BTreeMap::new();
        let program = self.engine.program();
        let senses = program.senses.entries().filter_map(|(id, sense)| {
            Some((sense.source.as_ref()?, Reader::of_sense(Part::Sense(id), sense)))
        });
        let events = program.events.entries().filter_map(|(id, event)| {
            let Origin::Declared { source, decoding } = &event.origin else { return None };
            Some((source.as_deref()?, Reader::of_event(Part::Event(id), event, decoding)))
        });
        for (source, mut reader) in senses.chain(events) {
            let supervisor = self.supervisor(source);
            let key = supervisor.key();
            let before = history.remove(&reader.name).filter(|(was, _)| **was == key);
            let (supervisor, is_known) = wanted.entry(key).or_insert((supervisor, true));
            // A new reader needs a fresh subscription, for what the broker has retained.
            *is_known &= before.is_some();
            if let Some((_, before)) = before {
                reader.history = before.history;
            }
            supervisor.readers.borrow_mut().all.push(reader);
        }
        drop(history);
        wanted.retain(|key, (supervisor, is_known)| {
            let kept = old.remove(key).filter(|old| *is_known && !old.task.is_finished());
            let Some(kept) = kept else { return true };
            kept.readers.borrow_mut().all = supervisor.readers.take().all;
            self.sources.running.insert(key.clone(), kept);
            false
        });
        // The old let go of their ports and processes before the new ask for them.
        drop(old);
        for (key, (supervisor, _)) in wanted {
            let readers = supervisor.readers.clone();
            let task = spawn_local(supervisor.run()).abort_handle();
            self.sources.running.insert(key, Running { readers, task });
        }
    }

    fn supervisor(&self, source: &Source) -> Supervisor {
        let (program, target) = (self.engine.program(), source.endpoint.target);
        let args = source.endpoint.args.iter().map(|arg| eval(arg, &mut Vec::new(), &*self.engine));
        let function = &program.functions[target.function];
        Supervisor {
            handle: self.handle.clone(),
            inbox: self.sources.inbox.clone(),
            invocation: self.links.invocation(program, target, args.collect()),
            every: source.every.filter(|_| !function.is_stream),
            timeout: function.timeout,
            retry: source.retry,
            readers: Shared::default(),
        }
    }
}

impl Supervisor {
    fn key(&self) -> String {
        let what = self.invocation.as_ref();
        let what = what.map(|it| (Rc::as_ptr(&it.plugin).cast::<()>(), &it.function, &it.args));
        format!("{what:?} {:?} {:?} {}", self.every, self.retry, self.timeout)
    }

    async fn run(self) {
        let last = match (&self.invocation, self.every) {
            (Ok(invocation), Some(every)) => self.poll(invocation, every).await,
            (Ok(invocation), None) => self.stream(invocation).await,
            (Err(why), _) => why.clone(),
        };
        self.tell(|readers, core| readers.give_up(core, &last));
    }

    fn tell(&self, act: impl FnOnce(&mut Readers, &mut Core)) {
        self.handle.turn(|core| act(&mut self.readers.borrow_mut(), core));
    }

    fn is_spent(&self, failures: u32) -> bool {
        self.retry.is_some_and(|retry| failures > retry)
    }

    /// Ends, with the last failure, only when `retry` is spent.
    async fn poll(&self, invocation: &Invocation, every: Millis) -> Error {
        let (mut failures, mut next) = (0, Instant::now());
        loop {
            match invocation.clone().call(Some(self.timeout)).await {
                Ok(value) => {
                    failures = 0;
                    self.tell(|readers, core| readers.receive(core, Payload::Value(&value), false));
                    // Polls that were missed are not made up for.
                    next = (next + duration(every)).max(Instant::now());
                }
                Err(why) => {
                    failures += 1;
                    self.tell(|readers, core| readers.poll_failed(core, &why));
                    if self.is_spent(failures) {
                        return why;
                    }
                    let pause = Backoff::RETRY.after(failures.saturating_sub(1)).min(every);
                    next = Instant::now() + duration(pause);
                }
            }
            sleep_until(next).await;
        }
    }

    /// Ends, with the last failure, only when `retry` is spent.
    async fn stream(&self, invocation: &Invocation) -> Error {
        let Invocation { plugin, function, args } = invocation;
        let (mut failures, mut hangs) = (0, 0);
        loop {
            let began = Instant::now();
            let stream =
                async { plugin.stream(function, Args(args.clone()), self.feed(invocation)).await };
            let why = tokio::select! {
                biased;
                end = contain(stream) => end.err().unwrap_or_else(|| Error::new("it ended")),
                // A plugin with a connection looks after it by itself.
                silence = self.silence(&mut hangs), if plugin.health().is_none() => {
                    let why = Error::new(format!("nothing came for {} s", silence / 1000));
                    self.tell(|readers, core| readers.fail(core, &why, true));
                    continue;
                }
            };
            // A stream that has lasted as long as the longest pause is forgiven.
            failures =
                if began.elapsed() >= duration(Backoff::RETRY.max) { 1 } else { failures + 1 };
            self.tell(|readers, core| readers.fail(core, &why, true));
            if self.is_spent(failures) {
                return why;
            }
            sleep(duration(Backoff::RETRY.after(failures.saturating_sub(1)))).await;
        }
    }

    fn feed(&self, invocation: &Invocation) -> Feed {
        let (handle, readers) = (self.handle.clone(), self.readers.clone());
        let outlet = Outlet { handle, readers, link: invocation.plugin.health() };
        #[cfg(feature = "broker")]
        let is_broker = invocation.plugin.broker().is_some();
        #[cfg(not(feature = "broker"))]
        let is_broker = false;
        // Any other stream can make its sender wait.
        if is_broker { self.inbox.feed(outlet) } else { Feed::new(move |it| outlet.take(it)) }
    }

    /// Ends once the stream has been silent for far longer than its senses expect. A stream that
    /// is merely slow to begin gets twice as long each time.
    async fn silence(&self, hangs: &mut u32) -> Millis {
        loop {
            let (stale, before) = {
                let readers = self.readers.borrow();
                (readers.longest_stale(), readers.messages)
            };
            let Some(stale) = stale else { return pending().await };
            let patience = stale.max(LEAST_PATIENCE / 2).saturating_mul(2 << (*hangs).min(6));
            sleep(duration(patience)).await;
            if self.readers.borrow().messages == before {
                *hangs += 1;
                return patience;
            }
            *hangs = 0;
        }
    }
}

/// Where a stream's updates end.
struct Outlet {
    handle: Handle,
    readers: Shared,
    link: Option<watch::Receiver<Health>>,
}

impl Receiver for Outlet {
    #[inline]
    fn take(&self, update: Update<'_>) {
        self.handle.turn(|core| {
            let mut readers = self.readers.borrow_mut();
            match update {
                Update::Message { payload, retained } => readers.receive(core, payload, retained),
                Update::Up => readers.work(core),
                Update::Down(why) => {
                    let is_down = |health: &_| matches!(health, &Health::Down(_));
                    let link_says_so = self.link.as_ref().is_some_and(|it| is_down(&it.borrow()));
                    readers.fail(core, why, !link_says_so);
                }
            }
        });
    }

    fn missed(&self, count: u64) {
        self.handle.turn(|core| self.readers.borrow_mut().miss(core, count));
    }

    /// A newer reading stands in for an older one, but no occurrence stands in for another.
    fn patience(&self) -> Duration {
        Duration::from_secs(if self.readers.borrow().has_event() { 60 } else { 1 })
    }
}
