//! How long to pause between tries.

use crate::program::Millis;

/// Each pause is twice the one before, up to the longest.
#[derive(Debug, Clone, Copy)]
pub struct Pauses {
    pub first: Millis,
    pub longest: Millis,
}

impl Pauses {
    /// Those of `retry`.
    pub const RETRY: Self = Self { first: 1000, longest: 60_000 };

    /// The one that follows so many others.
    pub fn after(self, earlier: u32) -> Millis {
        (self.first << earlier.min(20)).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::Pauses;

    #[test]
    fn pauses_double_up_to_a_limit() {
        let pauses = [0, 1, 2, 6, u32::MAX].map(|earlier| Pauses::RETRY.after(earlier));
        assert_eq!(pauses, [1000, 2000, 4000, 60_000, 60_000]);
    }
}
