//! Counts failures that repeat, and logs them without a flood.

use crate::program::Millis;

/// The least time between two lines about the same thing.
const LOG_INTERVAL: Millis = 60_000;

/// The failures of one thing.
#[derive(Debug, Default)]
pub struct RateLimitedErrors {
    count: u64,
    last: Option<String>,
    /// When the last line was logged, and `count` then.
    logged: Option<(Millis, u64)>,
    /// Whether the log's last word is that it fails.
    is_open: bool,
}

impl RateLimitedErrors {
    /// Counts a failure, and gives a line to log unless there was one a moment ago.
    pub fn report(&mut self, now: Millis, why: &str) -> Option<String> {
        let unlogged = self.logged.map_or(0, |(_, count)| self.count - count);
        let is_due = self.logged.is_none_or(|(at, _)| now - at >= LOG_INTERVAL);
        self.record(why);
        if !is_due {
            return None;
        }
        (self.logged, self.is_open) = (Some((now, self.count)), true);
        Some(match unlogged {
            0 => why.into(),
            _ => format!("{why} (and {unlogged} more since the last report)"),
        })
    }

    /// Counts a failure that someone else logs.
    pub fn record(&mut self, why: &str) {
        self.count += 1;
        self.last = Some(why.into());
    }

    /// Notes that it works again. True if the log should say so.
    pub fn recover(&mut self) -> bool {
        std::mem::take(&mut self.is_open)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// The reason for the latest failure.
    pub fn last(&self) -> Option<&str> {
        self.last.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::RateLimitedErrors;

    #[test]
    fn a_flood_is_one_line_a_minute_and_all_of_it_is_counted() {
        let mut errors = RateLimitedErrors::default();
        let lines: Vec<_> =
            (0..=60).filter_map(|second| errors.report(second * 1000, "bad")).collect();
        assert_eq!(lines, ["bad", "bad (and 59 more since the last report)"]);
        assert_eq!(errors.count(), 61);
        assert!(errors.recover() && !errors.recover());
    }
}
