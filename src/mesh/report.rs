//! What a person is told about other devices.

use std::fmt;

use serde::Serialize;

use crate::program::DeviceId;
use crate::value::Text;

/// A line of the trace about another device.
#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    pub peer: DeviceId,
    pub kind: NoticeKind,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoticeKind {
    FirstOnline,
    OnlineAgain,
    Fault,
}

/// How another device has fared since the start.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    pub name: Text,
    pub online: bool,
    pub outages: u64,
    /// Messages that were refused.
    pub forged: u64,
    pub replayed: u64,
    pub stale: u64,
    pub dropped_events: u64,
    /// Where its program and ours do not agree.
    pub mismatches: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let state = if self.online { "online" } else { "offline" };
        write!(f, "The device `{}` is {state}", self.name)?;
        let counts = [
            ("outages", self.outages),
            ("forged messages", self.forged),
            ("replayed messages", self.replayed),
            ("stale messages", self.stale),
            ("dropped events", self.dropped_events),
        ];
        for (what, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            write!(f, "; {what}: {count}")?;
        }
        write!(f, ".")?;
        self.mismatches.iter().try_for_each(|mismatch| write!(f, "\n  {mismatch}."))
    }
}
