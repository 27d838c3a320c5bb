//! Failures that repeat: how to log them without a flood.

use crate::program::Millis;

/// The least time between two lines about the same thing.
const QUIET: Millis = 60_000;

/// The failures of one thing.
#[derive(Debug, Default)]
pub struct Trouble {
    pub count: u64,
    /// The latest reason.
    pub last: Option<String>,
    /// When the last line was logged, and `count` then.
    logged: Option<(Millis, u64)>,
    /// Whether the log's last word is that it fails.
    is_open: bool,
}

impl Trouble {
    /// Counts a failure, and gives a line to log unless there was one a moment ago.
    pub fn report(&mut self, now: Millis, why: String) -> Option<String> {
        let unlogged = self.logged.map_or(0, |(_, count)| self.count - count);
        let line = self.logged.is_none_or(|(at, _)| now - at >= QUIET).then(|| match unlogged {
            0 => why.clone(),
            _ => format!("{why} (and {unlogged} more since the last report)"),
        });
        self.record(why);
        if line.is_some() {
            self.logged = Some((now, self.count));
            self.is_open = true;
        }
        line
    }

    /// Counts a failure that someone else reports.
    pub fn record(&mut self, why: String) {
        self.count += 1;
        self.last = Some(why);
    }

    /// It works again. True if the log should say so.
    pub fn mend(&mut self) -> bool {
        std::mem::take(&mut self.is_open)
    }
}

#[cfg(test)]
mod tests {
    use super::Trouble;

    #[test]
    fn a_flood_is_one_line_a_minute_and_all_of_it_is_counted() {
        let mut trouble = Trouble::default();
        let lines: Vec<_> =
            (0..=60).filter_map(|second| trouble.report(second * 1000, "bad".into())).collect();
        assert_eq!(lines, ["bad", "bad (and 59 more since the last report)"]);
        assert_eq!(trouble.count, 61);
        assert!(trouble.mend() && !trouble.mend());
    }
}
