//! Exponential back-off: how long to wait before another try.

use std::time::Duration;

/// A schedule of delays in milliseconds, each twice the one before, up to a maximum. The caller
/// counts the tries.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    pub first: i64,
    pub max: i64,
}

impl Backoff {
    /// The schedule of the language's `retry`.
    pub const RETRY: Self = Self { first: 1000, max: 60_000 };

    /// The delay that follows `earlier` delays.
    pub fn after(self, earlier: u32) -> i64 {
        self.first.saturating_mul(1 << earlier.min(32)).min(self.max)
    }

    /// The same delay, for a real timer.
    pub fn duration_after(self, earlier: u32) -> Duration {
        Duration::from_millis(self.after(earlier).unsigned_abs())
    }
}

#[cfg(test)]
mod tests {
    use super::Backoff;

    #[test]
    fn delays_double_up_to_a_limit() {
        let delays = [0, 1, 2, 6, u32::MAX].map(|earlier| Backoff::RETRY.after(earlier));
        assert_eq!(delays, [1000, 2000, 4000, 60_000, 60_000]);
    }
}
