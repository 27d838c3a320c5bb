//! Turns the engine's parts into changes to its saved state.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;

use super::Change;
use super::pages::{Pages, Revision, page_name};
use crate::engine::dirty::Selection;
use crate::engine::signals::View;

/// A part of the engine that has something to save.
pub trait Persist {
    /// Writes the [selection](Writer::selection) of its saved parts.
    fn save(&self, out: &mut Writer);

    /// Whether anything but a window has changed since [`Self::mark_saved`].
    fn has_changes(&self) -> bool;

    /// Notes that the host now has all its changes.
    fn mark_saved(&mut self);
}

/// Implements the tracking half of [`Persist`] by the field that records a part's changes.
macro_rules! tracked_by {
    ($field:tt) => {
        fn has_changes(&self) -> bool {
            self.$field.has_changes()
        }

        fn mark_saved(&mut self) {
            self.$field.mark_saved();
        }
    };
}
pub(crate) use tracked_by;

/// What the host has on disk that no part of the engine knows of.
#[derive(Default)]
pub struct HostCopy {
    exists: bool,
    /// The parts that the engine was restored from. The first save deletes them, and then writes
    /// again whatever still has an owner.
    restored: Vec<String>,
    /// The overflow pages, by the name of their owner.
    pages: BTreeMap<String, Pages>,
}

impl HostCopy {
    /// Whether this engine has written to it yet.
    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn add_restored(&mut self, names: impl IntoIterator<Item = String>) {
        self.restored.extend(names);
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        let pages = (self.pages.iter())
            .flat_map(|(owner, pages)| pages.keys().map(|&number| page_name(owner, number)));
        pages.chain(self.restored.iter().cloned())
    }
}

/// Collects the changes that bring a host's copy up to date.
pub struct Writer<'a> {
    pub view: View<'a>,
    pub selection: Selection,
    host: &'a mut HostCopy,
    changes: Vec<Change>,
}

impl<'a> Writer<'a> {
    pub fn new(view: View<'a>, selection: Selection, host: &'a mut HostCopy) -> Self {
        host.exists = true;
        let changes = host.restored.drain(..).map(|name| (name, None)).collect();
        Self { view, selection, host, changes }
    }

    /// Writes the part `kind/name`, or with `None` deletes it.
    pub fn put(&mut self, kind: &str, name: impl Display, part: Option<impl Serialize>) {
        self.changes.push(change(format!("{kind}/{name}"), part));
    }

    /// The same for a part with overflow pages, of which it writes those that have changed.
    pub fn put_paged<T: Serialize>(
        &mut self,
        kind: &str,
        name: impl Display,
        split: impl FnOnce(&mut Revision) -> Option<T>,
    ) {
        let owner = format!("{kind}/{name}");
        let mut pages = self.host.pages.remove(&owner).unwrap_or_default();
        let mut revision = Revision::of(&mut pages);
        let part = split(&mut revision);
        for number in revision.end() {
            let json = pages.get(&number).and_then(|page| page.json(self.view.compiled));
            self.changes.push((page_name(&owner, number), json));
        }
        if !pages.is_empty() {
            self.host.pages.insert(owner.clone(), pages);
        }
        self.changes.push(change(owner, part));
    }

    pub fn finish(self) -> Vec<Change> {
        self.changes
    }
}

pub fn change(name: String, part: Option<impl Serialize>) -> Change {
    (name, part.and_then(|part| serde_json::to_string(&part).ok()))
}
