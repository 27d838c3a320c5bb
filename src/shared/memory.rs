//! A store with no server, for several simulated processes.

use std::collections::BTreeMap;

use super::{Change, Entry, Reply, Write};
use crate::program::Millis;

#[derive(Debug, Default)]
pub struct Memory {
    entries: BTreeMap<String, Entry>,
    revision: u64,
}

impl Memory {
    /// What a process that connects is told first.
    pub fn snapshot(&self, time: Millis) -> Change {
        Change::Whole(self.entries.values().cloned().collect(), time)
    }

    /// The writer's reply, and the change to tell everybody of.
    pub fn write(&mut self, write: Write, time: Millis) -> (Reply, Option<Change>) {
        let Write { key, value, expected } = write;
        if self.entries.get(&key).map_or(0, |entry| entry.revision) != expected {
            return (Reply::Overtaken, None);
        }
        self.revision += 1;
        let entry = Entry { key: key.clone(), value, revision: self.revision, time };
        match entry.value {
            Some(_) => self.entries.insert(key, entry.clone()),
            None => self.entries.remove(&key),
        };
        (Reply::Written, Some(Change::One(entry)))
    }
}
