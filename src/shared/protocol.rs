//! All that a server must do to be a store: keep values under keys, change one only if it is as
//! the writer last saw it, and tell everybody of each change, in order.

use crate::program::Millis;

/// A key as it is after a change.
#[derive(Debug, Clone)]
pub struct Entry {
    /// Letters, digits and dots.
    pub key: String,
    /// `None` if it was deleted.
    pub value: Option<String>,
    /// Higher for a later change, and never 0.
    pub revision: u64,
    /// Of the change, on the server's clock.
    pub time: Millis,
}

/// News from a server.
#[derive(Debug, Clone)]
pub enum Change {
    /// All that there is, and the server's time. It comes first on each connection.
    Whole(Vec<Entry>, Millis),
    One(Entry),
    /// From here to the next `Whole`, changes are missed.
    Lost,
}

/// A compare-and-swap of one key.
#[derive(Debug, Clone)]
pub struct Write {
    pub key: String,
    /// The new value, or `None` to delete the key.
    pub value: Option<String>,
    /// The revision that the key must be at, or 0 if it must not exist.
    pub expected: u64,
}

/// What came of a write.
#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Written,
    /// Somebody else changed the key first.
    Overtaken,
    /// The most bytes that the server takes.
    TooLarge(usize),
    /// It may or may not have been written.
    Failed(String),
}
