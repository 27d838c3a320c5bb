//! What survives a restart or a reload. Everything is kept by name, so the program may be edited.

mod annexes;
mod colony;
mod parts;
mod redaction;
mod restore;
mod save;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub use colony::{BatchPart, PlanPart, TaskPart, TracePart};

use super::{RunId, TaskId};
use crate::compile::graph::OperatorId;
use crate::compile::starters::StarterId;
use crate::program::{ActionId, EventId, ModelId, OutputId, PheromoneId, StateId};

/// Small JSON parts, each under a name of its own. The part `meta` has the format's version.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub parts: BTreeMap<String, String>,
}

/// A part to write, or with `None` to delete.
pub type Change = (String, Option<String>);

/// Saved state that is damaged, or was written by a later release.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RestoreError(String);

impl Saved {
    /// The wall clock when it was last saved.
    pub fn wall(&self) -> Option<i64> {
        Some(self.meta().ok()??.wall)
    }

    /// The engine's clock when it was last saved.
    pub fn now(&self) -> Option<crate::program::Millis> {
        Some(self.meta().ok()??.now)
    }

    pub fn apply(&mut self, changes: impl IntoIterator<Item = Change>) {
        for (name, part) in changes {
            match part {
                Some(part) => self.parts.insert(name, part),
                None => self.parts.remove(&name),
            };
        }
    }
}

/// A part, as the running engine knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Meta,
    State(StateId),
    Memory(OperatorId),
    Edge(EventId),
    Schedule(EventId),
    Starter(StarterId),
    Output(OutputId),
    Run(RunId),
    Runs(ActionId),
    Ledger(ModelId),
    Trace(PheromoneId, u64),
    Plan(u64),
    Batch(u64),
    Task(TaskId),
    Closing(u64),
}

/// What has changed since it was last handed to the host.
#[derive(Default)]
pub struct Unsaved {
    keys: FxHashSet<Key>,
    pub windows: bool,
    /// Until the first time, everything has.
    has_begun: bool,
    /// Parts that the host has and that nothing here owns.
    orphans: Vec<String>,
    /// As the host has them.
    annexes: FxHashMap<Key, annexes::Annexes>,
    /// A shared store keeps the traces and the jobs.
    shares: bool,
}

impl Unsaved {
    pub fn new(shares: bool) -> Self {
        Self { shares, ..Self::default() }
    }

    /// For what only the embedded store keeps.
    pub fn insert_embedded(&mut self, key: Key) {
        if !self.shares {
            self.insert(key);
        }
    }

    #[inline]
    pub fn insert(&mut self, key: Key) {
        if self.has_begun {
            self.keys.insert(key);
        }
    }

    pub fn end_run(&mut self, id: RunId, is_on_disk: bool) {
        if is_on_disk {
            self.keys.insert(Key::Run(id));
        } else {
            self.keys.remove(&Key::Run(id));
        }
    }

    pub fn any(&self) -> bool {
        !self.has_begun || !self.keys.is_empty()
    }
}
