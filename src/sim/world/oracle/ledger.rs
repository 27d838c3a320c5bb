//! What one actuator has done, and for what of it hill is to blame.

use super::contract::{Contract, Latch};
use crate::program::Millis;
use crate::sim::world::history::Delivery;
use crate::sim::world::site::Actuator;
use crate::sim::world::story::CallFault;
use crate::value::Value;

/// How long hill has to act, when all is well. A safe write may wait 2 s for tied outputs.
pub const REACTION: Millis = 2000 + JITTER;
/// How much of the past a crash may lose.
pub const UNSAVED: Millis = 1000;
/// The longest pause before a write that failed is sent again.
const MAX_BACKOFF: Millis = 30_000;
/// How long a write that came late may have the last word.
const LATE_REPAIR: Millis = 10_000 + REACTION;
/// By how much the delays of two writes may differ.
const JITTER: Millis = 50;

#[derive(Default)]
pub struct Ledger<'a> {
    pub value: Value,
    pub is_on: bool,
    /// It is not as it was last told, and nothing has said so to hill.
    pub is_adrift: bool,
    /// It has its value from a write that came late.
    pub is_overtaken: bool,
    /// It has changed by itself, and has said so to hill.
    pub is_noticed: bool,
    /// Until then hill may be unable to reach it.
    pub excused_until: Millis,
    /// Until then a write to it may be under way, or its failure unnoticed.
    pub unsettled_until: Millis,
    /// When it was last told to be on.
    pub told_on: Millis,
    /// The promise that it is breaking, and since when.
    pub wrong: Option<(&'static str, Millis)>,
    /// All its holders may have let go since it came on.
    pub may_clear: bool,
    /// Up to when its time on is counted, while that is hill's doing.
    counted_to: Option<Millis>,
    /// When it was last told to come on or to go off, and which.
    switched: (Millis, bool),
    /// The last process may have ended before it had saved its last switch.
    pub is_unsaved: bool,
    pub counts: Counts<'a>,
}

/// What follows an output to a new address.
#[derive(Default)]
pub struct Counts<'a> {
    /// For `max_on`, less all allowances.
    pub on_for: Millis,
    /// For `quota`, likewise.
    used: Millis,
    /// Since when `used` is counted, and whether a period may have been under way then.
    used_since: (Millis, bool),
    /// When it went off, unless hill may not know that.
    off_at: Option<Millis>,
    /// When a crash may have lost its last switch.
    switch_lost: Option<Millis>,
    /// Until when a person may be holding it, and for how long they asked.
    pub overridden: Option<(Millis, Millis)>,
    /// The latch that keeps it safe, and when that was set.
    pub tripped: Option<(Latch<'a>, Millis)>,
}

impl Ledger<'_> {
    pub fn is_excused(&self, now: Millis) -> bool {
        self.is_adrift || now < self.excused_until
    }

    /// Since when it has been breaking this promise, if it does so now.
    pub fn wrong_since(&self, now: Millis, promise: &str) -> Millis {
        self.wrong.filter(|(broken, _)| *broken == promise).map_or(now, |(_, since)| since)
    }

    pub fn excuse(&mut self, until: Millis) {
        self.excused_until = self.excused_until.max(until);
    }

    pub fn on_sent(
        &mut self,
        now: Millis,
        actuator: &Actuator,
        settle: Millis,
        value: &Value,
        fault: Option<CallFault>,
    ) {
        let is_on = *value != actuator.safe;
        if is_on {
            self.told_on = now;
        }
        if is_on != self.switched.1 {
            self.switched = (now, is_on);
        }
        if let Some(fault) = fault {
            let is_read_back = actuator.readback.is_some() && settle > 0;
            self.is_adrift |= fault == CallFault::Unheard && !is_read_back;
            self.unsettled_until = now + actuator.timeout + settle + REACTION;
            self.excuse(self.unsettled_until + MAX_BACKOFF);
        }
    }

    /// Its readback has told hill of a change, which hill takes for a failure at this time.
    pub fn on_noticed(&mut self, fails_at: Millis) {
        (self.is_adrift, self.is_noticed) = (false, true);
        self.unsettled_until = self.unsettled_until.max(fails_at + REACTION);
        self.excuse(fails_at + REACTION);
    }

    /// The error says that it came on too soon.
    pub fn on_set(
        &mut self,
        now: Millis,
        actuator: &Actuator,
        contract: Option<&Contract>,
        value: &Value,
        by: Delivery,
    ) -> Result<(), Millis> {
        let (was_on, is_changed) = (self.is_on, self.value != *value);
        (self.value, self.is_on) = (value.clone(), *value != actuator.safe);
        let was_adrift = self.is_adrift || self.is_overtaken || self.is_noticed;
        match by {
            Delivery::InOrder => {
                (self.is_adrift, self.is_overtaken, self.is_noticed) = Default::default()
            }
            Delivery::Reboot => self.is_adrift |= is_changed,
            Delivery::Overtaken if is_changed => {
                self.is_overtaken = true;
                self.unsettled_until = self.unsettled_until.max(now + LATE_REPAIR);
                self.excuse(now + LATE_REPAIR);
            }
            Delivery::Overtaken => {}
        }
        if was_on == self.is_on {
            return Ok(());
        }
        let counts = &mut self.counts;
        if by != Delivery::InOrder || was_adrift {
            counts.off_at = None;
        } else if !self.is_on {
            counts.off_at = Some(now);
            counts.allow(REACTION);
        } else if counts.switch_lost.is_some() {
            counts.switch_lost.take_if(|at| *at < self.told_on);
        } else {
            let min_off = contract.and_then(|it| it.output.min_off).unwrap_or(0);
            let rest = counts.off_at.map(|off_at| now - off_at);
            return rest.filter(|rest| rest + JITTER < min_off).map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// Counts the time since the last call, and says whether to count that until the next.
    pub fn count(&mut self, now: Millis, goes_on: bool) {
        let from = std::mem::replace(&mut self.counted_to, goes_on.then_some(now));
        let length = from.map_or(0, |from| now - from);
        self.counts.on_for += length;
        self.counts.used += length;
    }

    /// How much longer it may be on under each limit that counts time, by the limit's name.
    pub fn time_left(
        &self,
        now: Millis,
        contract: &Contract,
    ) -> impl Iterator<Item = (&'static str, Millis)> {
        let (since, is_amid) = self.counts.used_since;
        let max_on = contract.output.max_on.map(|most| ("max_on", most - self.counts.on_for));
        let quota = contract.output.quota.map(|quota| {
            let periods = (now - since) / quota.per.max(1) + 1 + Millis::from(is_amid);
            ("quota", quota.allowed.saturating_mul(periods) - self.counts.used)
        });
        max_on.into_iter().chain(quota).map(|(limit, left)| (limit, left.saturating_add(REACTION)))
    }

    /// A crash has lost what happened since `saved_to`.
    pub fn on_crash(&mut self, saved_to: Millis) {
        self.counts.allow(UNSAVED);
        self.is_unsaved = self.switched.0 >= saved_to;
        if self.is_unsaved {
            self.counts.switch_lost = Some(saved_to + UNSAVED);
        }
        self.counts.tripped.take_if(|(_, since)| *since >= saved_to);
    }

    /// hill cannot know what its limits had counted, or how long ago.
    pub fn forget_counts(&mut self, now: Millis) {
        let counts = &mut self.counts;
        (counts.on_for, counts.used, counts.used_since) = (0, 0, (now, true));
        (counts.off_at, counts.switch_lost) = (None, Some(now));
    }
}

impl Counts<'_> {
    /// The device at the new address has had its rest.
    pub fn on_move(&mut self) {
        self.off_at = None;
    }

    /// Takes so much time on off the counts.
    pub fn allow(&mut self, length: Millis) {
        self.on_for = (self.on_for - length).max(0);
        self.used = (self.used - length).max(0);
    }
}
