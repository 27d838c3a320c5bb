//! Keeps the copy of the store's records in step, and tells the engine of them.

use std::collections::BTreeSet;

use super::record::{Body, Key, Record};
use super::wishes::Wish;
use super::{Change, Entry, Order, Replica};
use crate::engine::sharing::StoreUpdate;
use crate::program::Millis;

/// A record, with its times on the engine's clock.
pub struct Held {
    pub revision: u64,
    /// `None` if it cannot be read. It is left as it is.
    pub record: Option<Record>,
}

/// The server's clock, as far as its stamps tell.
#[derive(Default)]
pub struct Clock {
    /// The server's time less the engine's, or a little under that.
    offset: Millis,
    set_at: Millis,
}

impl Clock {
    /// When a change with this stamp was made. One that arrives late, as after a freeze, is old.
    fn local(&mut self, stamp: Millis, now: Millis, sent: Option<Millis>) -> Millis {
        // Clocks drift, so what was known fades by a thousandth of the time since.
        let faded = (now - self.set_at) / 1000;
        self.set_at += faded * 1000;
        self.offset = (self.offset - faded).max(stamp - now);
        // Our own write was not stamped before it was sent, even if the server's clock jumped.
        self.offset = sent.map_or(self.offset, |sent| self.offset.min(stamp - sent));
        stamp - self.offset
    }
}

impl Replica {
    /// The server has told of this.
    pub fn hear(&mut self, now: Millis, change: Change) {
        self.now = now;
        match change {
            Change::One(entry) => {
                let Some(key) = Key::parse(&entry.key) else { return };
                self.put(key, entry);
                self.announce(key, true);
                self.saw(key);
            }
            Change::Whole(entries, time) => self.start_afresh(entries, time),
            Change::Lost if self.is_current => {
                self.is_current = false;
                self.tell(StoreUpdate::Lost);
            }
            Change::Lost => {}
        }
    }

    fn start_afresh(&mut self, entries: Vec<Entry>, time: Millis) {
        self.clock = Clock { offset: time - self.now, set_at: self.now };
        let mut gone: BTreeSet<Key> = self.records.keys().copied().collect();
        for entry in entries.into_iter().filter(|entry| entry.value.is_some()) {
            if let Some(key) = Key::parse(&entry.key) {
                gone.remove(&key);
                self.put(key, entry);
            }
        }
        for key in gone {
            self.remove(key);
            self.announce(key, true);
        }
        self.is_current = true;
        // What was deposited before this process started raises no event.
        let is_news = std::mem::replace(&mut self.has_connected, true);
        self.tell_all(is_news);
        let mut waiting: Vec<_> = self.wishes.keys().copied().collect();
        waiting.sort_unstable();
        for key in waiting {
            self.saw(key);
            self.to_try.push_back(key);
        }
        // What a process left behind when it died half way through closing a plan.
        let parents =
            self.children.iter().map(|&(parent, _, child)| (Key::Plan(parent), Key::Plan(child)));
        let parts = self.records.keys().filter_map(|&key| Some((key.owner()?, key)));
        let orphans = parts.chain(parents).filter(|(owner, _)| !self.records.contains_key(owner));
        Vec::from_iter(orphans).into_iter().for_each(|(_, key)| self.wish(key, Wish::Delete));
    }

    /// For an engine whose program has been reloaded, and may care for more than it did.
    pub fn tell_again(&mut self, now: Millis) {
        self.now = now;
        if self.is_current {
            self.tell_all(false);
        }
    }

    fn tell_all(&mut self, is_news: bool) {
        let born = |key| match self.body(key) {
            Some(Body::Trace(_, part)) => Some((part.trace.born, self.records[&key].revision)),
            _ => None,
        };
        let mut keys: Vec<_> = self.records.keys().map(|&key| (born(key), key)).collect();
        keys.sort_unstable();
        keys.iter().for_each(|&(_, key)| self.announce(key, is_news));
        let plans =
            keys.iter().map_while(|it| if let Key::Plan(id) = it.1 { Some(id) } else { None });
        self.tell(StoreUpdate::Whole(plans.collect()));
    }

    fn put(&mut self, key: Key, entry: Entry) {
        let old = self.remove(key);
        let Some(value) = &entry.value else { return };
        let mut record = match Record::decode(value) {
            Ok(record) => Some(record),
            Err(_) if old.is_some_and(|old| old.revision == entry.revision) => None,
            Err(why) => {
                self.orders
                    .push(Order::Fault(format!("the store's record `{key}` is ignored, as {why}")));
                None
            }
        };
        if let Some(record) = &mut record {
            let sent = (record.writer == self.identity).then_some(record.sent);
            let written = self.clock.local(entry.time, self.now, sent);
            // Our own lease ends a little before others think that it does, never after.
            record.body.shift(sent.unwrap_or(written));
        }
        self.records.insert(key, Held { revision: entry.revision, record });
        self.index(key, true);
    }

    fn remove(&mut self, key: Key) -> Option<Held> {
        self.index(key, false);
        self.records.remove(&key)
    }

    fn index(&mut self, key: Key, is_there: bool) {
        fn set<T: Ord>(set: &mut BTreeSet<T>, item: T, is_there: bool) {
            _ = if is_there { set.insert(item) } else { set.remove(&item) };
        }
        match (key, self.body(key)) {
            (Key::Trace(_), Some(Body::Trace(_, part))) => {
                let end = (part.end, key);
                set(&mut self.traces.ends, end, is_there);
            }
            (Key::Plan(id), Some(Body::Plan(part))) => {
                if let Some((plan, task)) = part.parent {
                    set(&mut self.children, (plan, task, id), is_there);
                }
            }
            _ => {}
        }
    }

    pub(super) fn record(&self, key: Key) -> Option<&Record> {
        self.records.get(&key)?.record.as_ref()
    }

    pub(super) fn body(&self, key: Key) -> Option<&Body> {
        self.record(key).map(|record| &record.body)
    }

    /// Whether it is part of a plan that is gone.
    pub(super) fn is_orphan(&self, key: Key) -> bool {
        key.owner().is_some_and(|plan| !self.records.contains_key(&plan))
    }

    /// Tells the engine how a key stands.
    pub(super) fn announce(&mut self, key: Key, is_news: bool) {
        match (key, self.body(key)) {
            // A write of ours that came after the plan was closed.
            (_, Some(_)) if self.is_orphan(key) => {
                if self.record(key).is_some_and(|record| record.writer == self.identity) {
                    self.wish(key, Wish::Delete);
                }
            }
            (Key::Trace(_), _) => self.announce_trace(key, is_news),
            (Key::Task(plan, id), _) => self.announce_job(plan, id),
            (Key::Plan(id), Some(Body::Plan(part))) => {
                self.tell(StoreUpdate::Plan(id, part.clone()))
            }
            (Key::Plan(id), _) => {
                self.tell(StoreUpdate::PlanGone(id, "the store no longer has the plan".into()))
            }
            (Key::Batch(_, first), Some(Body::Batch(part))) => {
                self.tell(StoreUpdate::Batch(first, part.clone()))
            }
            (Key::Batch(..), _) => {}
        }
    }
}
