//! The last lines of the trace.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

const MAX_LINES: usize = 50;
/// The most characters of a line.
const MAX_LINE: usize = 300;

/// The last lines of the trace. Its clones share them.
#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<VecDeque<String>>>);

impl Activity {
    /// Takes lines as the trace prints them for people.
    pub fn add(&self, printed: &[u8]) {
        let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for line in String::from_utf8_lossy(printed).lines() {
            lines.truncate(MAX_LINES - 1);
            lines.push_front(super::view_json::clip(line, MAX_LINE));
        }
    }

    pub(super) fn newest_first(&self) -> VecDeque<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
