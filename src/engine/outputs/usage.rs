//! How long an output has been on, as its limits count it.

use serde::{Deserialize, Serialize};

use crate::engine::Limit;
use crate::program::{Millis, Output};
use crate::value::Text;

/// The counts behind one output's limits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub on_since: Option<Millis>,
    pub off_since: Option<Millis>,
    /// When the device first confirmed that it is on, from which `min_on` counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed_at: Option<Millis>,
    /// The counts below are up to this time.
    counted_to: Millis,
    /// The time on that counts towards `max_on`.
    pub in_all: Millis,
    /// The rules that last wanted it on, and have not let go for a known reason.
    pub wanted_by: Vec<Text>,
    /// Those whose try at holding it failed or was interrupted, and who may try again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retried_by: Vec<Text>,
    /// What `in_all` was when it was last cleared, which a try that fails afterwards gets back.
    #[serde(default)]
    pub cleared: Millis,
    /// Until then, an output with `keep_at_stop` that has had no holder since the start is not written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untouched_until: Option<Millis>,
    /// For `quota`: when the period began, and how much of it is used.
    period: Option<(Millis, Millis)>,
    /// Whose hold a limit is refusing.
    pub refusing: Option<Text>,
    pub refresh_at: Option<Millis>,
}

/// Something that time alone does to an output's limits.
#[derive(Clone, Copy)]
pub enum Change {
    Reached(Limit),
    Lifted(Limit),
    /// The `quota` begins afresh.
    NewPeriod,
    MinOnEnds,
}

impl Usage {
    /// Brings the counts up to `now`.
    pub fn count(&mut self, output: &Output, now: Millis) {
        let from = std::mem::replace(&mut self.counted_to, now);
        let is_on = self.on_since.is_some();
        if is_on {
            self.in_all += now - from;
        }
        let Some(per) = output.quota.map(|quota| quota.per.max(1)) else { return };
        let period = self.period.filter(|(start, _)| from < start + per);
        self.period = match period.or(is_on.then_some((from, 0))) {
            Some((start, used)) if now < start + per => {
                Some((start, used + if is_on { now - from } else { 0 }))
            }
            // It has been on since that period ended, so each has followed the one before.
            Some((start, _)) if is_on => Some((now - (now - start) % per, (now - start) % per)),
            _ => None,
        };
    }

    /// Makes `min_off` and the period of `quota` end so much later. If the output is on, that time
    /// counts against it all the same.
    pub fn postpone(&mut self, output: &Output, delay: Millis) {
        self.count(output, self.counted_to);
        let time_on = if self.on_since.is_some() { delay } else { 0 };
        self.period = self.period.map(|(start, used)| (start + delay, used + time_on));
        self.off_since = self.off_since.map(|since| since + delay);
        self.counted_to += delay;
        self.in_all += time_on;
    }

    /// Notes whether the output is on. Call [`Self::count`] first.
    pub fn switch(&mut self, is_on: bool, now: Millis) {
        if is_on {
            self.on_since.get_or_insert(now);
        } else if self.on_since.take().is_some() {
            (self.off_since, self.confirmed_at) = (Some(now), None);
            // A period that would begin just as it goes off has not begun.
            self.period.take_if(|period| *period == (now, 0));
        }
    }

    /// The limit that forbids it to be on, and when that ends if time alone ends it.
    pub fn refusal(&self, output: &Output, now: Millis) -> Option<(Limit, Option<Millis>)> {
        if output.max_on.is_some_and(|max| self.in_all >= max) {
            return Some((Limit::MaxOn, None));
        }
        if let Some(quota) = output.quota
            && self.quota_used() >= quota.allowed
        {
            return Some((Limit::Quota, self.period.map(|(start, _)| start + quota.per)));
        }
        let rested = self.off_since? + output.min_off?;
        (self.on_since.is_none() && now < rested).then_some((Limit::MinOff, Some(rested)))
    }

    /// The names of rules and actions in it.
    pub fn holders(&mut self) -> impl Iterator<Item = &mut Text> {
        self.wanted_by.iter_mut().chain(&mut self.retried_by).chain(&mut self.refusing)
    }

    pub fn quota_used(&self) -> Millis {
        self.period.map_or(0, |(_, used)| used)
    }

    /// The end of its `min_on`, if that is still to come.
    pub fn kept_on_until(&self, output: &Output, now: Millis) -> Option<Millis> {
        Some(self.confirmed_at.or(self.on_since)? + output.min_on?).filter(|&end| now < end)
    }

    /// When each limit next begins or ends.
    pub fn changes(
        &self,
        output: &Output,
        now: Millis,
    ) -> impl Iterator<Item = (Millis, Change)> + use<> {
        let is_on = self.on_since.is_some();
        let lifted = self.refusal(output, now).filter(|_| !is_on && self.refusing.is_some());
        let lifted = lifted.and_then(|(limit, end)| Some((end?, Change::Lifted(limit))));
        let max_on =
            output.max_on.map(|max| (now + max - self.in_all, Change::Reached(Limit::MaxOn)));
        let quota = output.quota.map(|quota| {
            let start = self.period.map_or(now, |(start, _)| start);
            let (used_up, renewed) =
                (now + quota.allowed - self.quota_used(), start + quota.per.max(1));
            if used_up < renewed {
                (used_up, Change::Reached(Limit::Quota))
            } else {
                (renewed, Change::NewPeriod)
            }
        });
        let min_on = self.kept_on_until(output, now).map(|end| (end, Change::MinOnEnds));
        [max_on, quota, min_on].into_iter().flatten().filter(move |_| is_on).chain(lifted)
    }

    /// Whether a restart would make the same of both. The counts follow from these and the time.
    pub fn has_same_essentials(&self, other: &Self) -> bool {
        let is_unused = |it: &Self| it.in_all == 0 && it.on_since.is_none();
        (self.on_since, is_unused(self), &self.wanted_by, &self.retried_by, &self.refusing)
            == (
                other.on_since,
                is_unused(other),
                &other.wanted_by,
                &other.retried_by,
                &other.refusing,
            )
    }
}
