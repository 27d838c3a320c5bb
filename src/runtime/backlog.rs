//! The entries that wait for one reader of the trace. They are bounded in bytes, and a reader that
//! falls behind is told how many it missed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::mpsc;

use super::entry::Entry;

/// How much may wait, besides the newest entry.
const MAX_BYTES: usize = 16 << 20;

/// The sending end, which never waits.
pub struct Backlog {
    entries: mpsc::UnboundedSender<Waiting>,
    size: Arc<Size>,
    /// How many entries have been dropped in a row, and the first of them.
    gap: Option<(u64, Entry)>,
}

/// How much waits.
#[derive(Default)]
pub struct Size {
    entries: AtomicUsize,
    bytes: AtomicUsize,
}

/// An entry that counts as waiting until this is dropped.
pub struct Waiting {
    entry: Entry,
    size: Arc<Size>,
}

/// The receiving end.
pub type Reader = mpsc::UnboundedReceiver<Waiting>;

impl Backlog {
    pub fn new() -> (Self, Reader) {
        let (entries, reader) = mpsc::unbounded_channel();
        (Self { entries, size: Arc::default(), gap: None }, reader)
    }

    pub fn size(&self) -> &Arc<Size> {
        &self.size
    }

    pub fn has_reader(&self) -> bool {
        !self.entries.is_closed()
    }

    pub fn send(&mut self, entry: &Entry) {
        // After a gap, it waits for some room, so that there are few gaps and not many.
        let limit = if self.gap.is_none() { MAX_BYTES } else { MAX_BYTES / 2 };
        if self.size.bytes.load(Relaxed) >= limit {
            self.gap.get_or_insert_with(|| (0, entry.clone())).0 += 1;
            return;
        }
        self.report_gap();
        self.push(entry.clone());
    }

    fn report_gap(&mut self) {
        if let Some((count, first)) = self.gap.take() {
            self.push(
                first.note_beside(&format!("{count} lines of the trace were not read in time")),
            );
        }
    }

    fn push(&self, entry: Entry) {
        self.size.entries.fetch_add(1, Relaxed);
        self.size.bytes.fetch_add(entry.size(), Relaxed);
        let _ = self.entries.send(Waiting { entry, size: self.size.clone() });
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.report_gap();
    }
}

impl Size {
    pub fn entries(&self) -> usize {
        self.entries.load(Relaxed)
    }
}

impl Waiting {
    pub fn entry(&self) -> &Entry {
        &self.entry
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.size.entries.fetch_sub(1, Relaxed);
        self.size.bytes.fetch_sub(self.entry.size(), Relaxed);
    }
}
