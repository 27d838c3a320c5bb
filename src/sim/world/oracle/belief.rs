//! What a correct host may believe of a sensor, given what has reached it.

use super::condition::Reading;
use crate::program::{Millis, Sense};
use crate::value::Value;

#[derive(Clone, Default)]
pub struct Belief {
    /// The last reading that reached it.
    value: Value,
    /// Until then it must take that reading as true.
    sure_until: Millis,
    /// From then on it must take the sense as unknown.
    stale_at: Millis,
    /// It may have an earlier reading instead, from its disk.
    may_be_older: bool,
    /// It may not know when it heard that reading, and so take a replay of it for a new one.
    may_be_forgotten: bool,
    /// That reading was a replay, which may be older than the one before.
    is_ambiguous: bool,
}

impl Belief {
    pub fn reading(&self, now: Millis) -> Reading<'_> {
        match now {
            _ if now >= self.stale_at => Reading::Is(&Value::Unknown),
            _ if self.may_be_older => Reading::Anything,
            _ if now < self.sure_until => Reading::Is(&self.value),
            _ => Reading::IsOrUnknown(&self.value),
        }
    }

    /// When time alone next changes it.
    pub fn next_change(&self, now: Millis) -> Option<Millis> {
        [self.sure_until, self.stale_at].into_iter().filter(|it| *it > now).min()
    }

    /// True if it may have changed what the sense reads as.
    pub fn on_heard(
        &mut self,
        now: Millis,
        sense: &Sense,
        value: &Value,
        is_retained: bool,
    ) -> bool {
        let is_repeat = self.value == *value && !self.may_be_older;
        if is_retained && is_repeat && !self.may_be_forgotten && sense.stale.is_some() {
            return false;
        }
        let is_news = !is_repeat || is_retained || now >= self.sure_until;
        let stale_at = sense.stale.map_or(Millis::MAX, |stale| now + stale);
        let is_clear = is_repeat && !self.may_be_forgotten && !self.is_ambiguous;
        let is_ambiguous = is_retained && !is_clear;
        let sure_until = if is_ambiguous { now } else { stale_at };
        *self =
            Self { value: value.clone(), sure_until, stale_at, is_ambiguous, ..Self::default() };
        is_news
    }

    /// The sense may have become unknown.
    pub fn doubt(&mut self) {
        self.sure_until = 0;
    }

    /// The program has changed, and may read the sensor through another sense.
    pub fn on_edit(&mut self) {
        (self.sure_until, self.may_be_forgotten) = (0, true);
    }

    /// The process has ended, and all before `saved_to` is on its disk.
    pub fn on_exit(&mut self, saved_to: Millis, may_remember: bool) {
        self.sure_until = 0;
        self.may_be_forgotten |= self.stale_at > saved_to;
        self.may_be_older |= may_remember && self.stale_at > saved_to;
    }
}
