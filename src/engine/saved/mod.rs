//! What survives a restart or a reload. Everything is kept by name, with an outline of the
//! program, so that the program may be edited.
//!
//! This module has the format. Each part of the engine writes and reads its own share of it.

mod pages;
pub mod parts;
mod redaction;
mod writer;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use writer::tracked_by;
pub use writer::{HostCopy, Persist, Writer, change};

/// An engine's saved state: small JSON parts, each under a name of its own. The part
/// `meta` has the format's version.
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

    /// Writes each part, or with `None` deletes it.
    pub fn apply(&mut self, changes: impl IntoIterator<Item = (String, Option<String>)>) {
        for (name, part) in changes {
            match part {
                Some(part) => self.parts.insert(name, part),
                None => self.parts.remove(&name),
            };
        }
    }

    /// The parts named `kind/...`, in order.
    pub(super) fn parts_of(&self, kind: &str) -> impl Iterator<Item = SavedPart<'_>> + use<'_> {
        let prefix = format!("{kind}/");
        self.parts.range(prefix.clone()..).map_while(move |(key, json)| {
            Some(SavedPart { key, name: key.strip_prefix(&prefix)?, json })
        })
    }
}

/// One part of a [`Saved`], not yet read.
pub struct SavedPart<'a> {
    pub key: &'a str,
    /// The key without its kind.
    pub name: &'a str,
    json: &'a str,
}

impl<'a> SavedPart<'a> {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, RestoreError> {
        read(self.key, self.json)
    }

    /// Splits off the number that ends its name.
    pub fn numbered(&self) -> Result<(&'a str, u64), RestoreError> {
        let (name, id) = self.name.rsplit_once('/').unwrap_or(("", self.name));
        Ok((name, id.parse().map_err(|_| damaged(self.key, "its name does not end in a number"))?))
    }
}

pub fn read<T: DeserializeOwned>(name: &str, json: &str) -> Result<T, RestoreError> {
    serde_json::from_str(json).map_err(|error| damaged(name, &error.to_string()))
}

pub fn damaged(name: &str, why: &str) -> RestoreError {
    RestoreError(format!("the saved state is damaged, in its part `{name}`: {why}"))
}
