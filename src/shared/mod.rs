//! Pheromones and plans in a store that many processes share. This is all the logic, for every
//! kind of server, and it does no I/O.
//!
//! A [`Replica`] keeps a copy of the store's records and tells its engine of them. What the engine
//! asks for becomes a *wish* for one key. Each wish is held against the record as it now is, and
//! either is given up or becomes a write that the server makes only if the record is still so. A
//! write that is overtaken or lost is simply thought over again.

mod copy;
mod memory;
mod plans;
mod record;
mod traces;
mod wire;
mod wishes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

pub use memory::Memory;
pub use wire::{Change, Entry, Reply, Write};

use crate::engine::sharing::{Share, StoreUpdate};
use crate::engine::{CallId, Engine, Input, TaskId};
use crate::program::Millis;
use copy::{Clock, Held};
use record::{Body, Key};
use traces::Traces;
use wishes::{Flight, Wish};

/// How long a lease lasts unless it is renewed.
pub const LEASE: Millis = 10_000;

/// What a replica wants done.
#[derive(Debug)]
pub enum Order {
    /// For the engine, which should take a step after the last of them.
    Give(Input),
    /// Send it, and tell the replica its [`reply`](Replica::reply).
    Write(Write),
    /// Whether the store took a claim on, or the end of, a task with no body.
    Verdict(TaskId, Result<(), String>),
    Fault(String),
}

/// One process's side of the store. Give it whatever happens, then take its
/// [`orders`](Self::orders); and take them at the time when it is [`due`](Self::due).
pub struct Replica {
    identity: u64,
    /// On the engine's clock, as are all times here.
    now: Millis,
    clock: Clock,
    records: BTreeMap<Key, Held>,
    is_current: bool,
    has_connected: bool,
    wishes: FxHashMap<Key, VecDeque<Wish>>,
    flights: FxHashMap<Key, Flight>,
    /// Keys whose first wish is to be thought over.
    to_try: VecDeque<Key>,
    /// When to look at a key again.
    timers: BTreeSet<(Millis, Key)>,
    traces: Traces,
    /// The plans that tasks have called: the task's plan, the task, and the plan that it called.
    children: BTreeSet<(u64, TaskId, u64)>,
    orders: Vec<Order>,
}

impl Replica {
    /// With the identity that its engine has in [`Setup::shares`](crate::engine::Setup::shares).
    /// It must be new at each start.
    pub fn new(identity: u64) -> Self {
        Self {
            identity,
            now: 0,
            clock: Clock::default(),
            records: BTreeMap::new(),
            is_current: false,
            has_connected: false,
            wishes: FxHashMap::default(),
            flights: FxHashMap::default(),
            to_try: VecDeque::new(),
            timers: BTreeSet::new(),
            traces: Traces::new(identity),
            children: BTreeSet::new(),
            orders: Vec::new(),
        }
    }

    /// The engine has asked for this.
    pub fn ask(&mut self, now: Millis, share: Share) {
        self.now = now;
        match share {
            Share::Call { call, pheromone, change, .. } => {
                self.traces.call(now, call, pheromone, change)
            }
            Share::Open(id, part) => self.wish(Key::Plan(id), Wish::Create(Body::Plan(part))),
            Share::Close(id) => self.wish(Key::Plan(id), Wish::Delete),
            Share::Batch(first, part) => {
                self.wish(Key::Batch(part.plan, first), Wish::Create(Body::Batch(part)));
            }
            Share::Job(plan, id, change) => self.wish(Key::Task(plan, id), Wish::Job(change)),
        }
    }

    /// The engine no longer waits for a call, which may be none of the replica's.
    pub fn cancel(&mut self, call: CallId) {
        self.traces.calls.remove(&call);
    }

    /// What there is to do now. Ask again after doing it, until there is nothing.
    pub fn orders(&mut self, engine: &Engine) -> Vec<Order> {
        self.now = engine.now();
        while let Some(&(_, key)) = self.timers.first().filter(|(due, _)| *due <= self.now) {
            self.timers.pop_first();
            self.look_again(key);
        }
        self.time_calls_out();
        // What follows reads the engine's boards, so they must have had all the news.
        if self.orders.is_empty() && self.is_current {
            self.begin_calls(engine);
            self.try_wishes(engine);
        }
        std::mem::take(&mut self.orders)
    }

    pub fn due(&self) -> Option<Millis> {
        self.timers.first().map(|&(due, _)| due).into_iter().chain(self.traces.due()).min()
    }

    /// Whether all that was asked for has reached the store, or cannot now.
    pub fn is_done(&self) -> bool {
        self.wishes.is_empty() || !self.is_current
    }

    fn tell(&mut self, news: StoreUpdate) {
        self.orders.push(Order::Give(Input::Store(Box::new(news))));
    }
}
