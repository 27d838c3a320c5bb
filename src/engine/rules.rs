//! When a rule is active and armed, and the starts that it asks for.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::events::Occurrence;
use super::machine::Machine;
use super::runs::{Checkpoint, Interruption, RunKey};
use super::saved::Key;
use super::timers::{NEVER, Owner};
use super::values::truth;
use super::{RunId, TaskId};
use crate::backoff::Backoff;
use crate::compile::Compiled;
use crate::compile::slots::{TRUE, UNKNOWN};
use crate::compile::starters::StarterId;
use crate::program::eval;
use crate::program::{Busy, Id, Live, Millis, Origin, Outcome, Rule, RuleId};
use crate::value::Value;

/// Occurrences that may wait for one rule.
const LONGEST_QUEUE: usize = 10_000;
/// How long a reflex may be blind before that is a fault: at a start, and later.
const BLIND_AT_START: Millis = 60_000;
const BLIND_LATER: Millis = 1000;

/// A run that is waiting to begin.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The host knows its runs' ids before they begin.
    pub id: Option<RunId>,
    pub since: Millis,
    pub not_before: Millis,
    pub args: Vec<Value>,
    pub is_outside: bool,
    /// It has interrupted something, so it goes ahead whatever its `when` becomes.
    pub is_committed: bool,
    /// It repeats a reflex's run that failed.
    pub is_retry: bool,
    pub is_for_stop: bool,
    pub resume: Option<Box<Checkpoint>>,
    /// As for a [`Run`](super::runs::Run).
    #[serde(default)]
    pub trail: Option<u64>,
    #[serde(default)]
    pub task: Option<TaskId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StarterState {
    /// The opposite of armed.
    pub has_fired: bool,
    /// Kept for reflexes, which stay active through a gap.
    pub is_active: bool,
    pub last_start: Option<Millis>,
    /// When `every` arms it again.
    pub rearm_at: Option<Millis>,
    /// In a row.
    pub failures: u32,
    pub queue: VecDeque<Start>,
    /// How many have begun since the queue was last empty.
    #[serde(default)]
    pub taken: u64,
    pub overflow: u64,
    pub sight: Sight,
    #[serde(skip)]
    pub runs: Vec<RunKey>,
    /// A reflex that is keeping instincts off its resources.
    #[serde(skip)]
    pub is_warding: bool,
    #[serde(skip)]
    pub last_end: Option<End>,
    /// An occurrence that started nothing, until the next is taken.
    #[serde(skip)]
    pub last_miss: Option<(Millis, Miss)>,
}

#[derive(Debug, Clone, Copy)]
pub enum Miss {
    Paused,
    Cooling,
    Busy,
    When(Option<bool>),
    Expired,
}

/// How a run ended, to tell whoever asks.
#[derive(Debug, Clone)]
pub struct End {
    pub at: Millis,
    pub outcome: Outcome,
    /// Why it failed.
    pub reason: Value,
    pub outranked_by: Option<StarterId>,
}

/// Whether a reflex knows its `when`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Sight {
    #[default]
    Starting,
    Sees,
    Blind {
        report_at: Millis,
    },
    Reported,
}

impl Machine {
    /// A rule with `on` has no standing `when`.
    pub(super) fn when(&self, compiled: &Compiled, rule: RuleId) -> Option<bool> {
        compiled.graph.rules[rule].when.map_or(Some(false), |when| self.values.truth(when))
    }

    pub(super) fn is_active(&self, compiled: &Compiled, rule: RuleId) -> bool {
        self.values.numbers[compiled.graph.layout.slot(Live::Active(rule))] == TRUE
    }

    /// Follows the `when` of a reflex, or of a rule with an action.
    pub(super) fn rule_changed(&mut self, compiled: &Compiled, id: RuleId, when: f64) {
        let (rule, starter) = (&compiled.program.rules[id], StarterId::of_rule(id));
        let state = &mut self.starters[starter];
        let before = (state.is_active, state.has_fired, state.queue.len());
        let is_active = truth(when).unwrap_or(state.is_active && rule.is_reflex());
        state.is_active = is_active;
        if truth(when) == Some(false) {
            (state.has_fired, state.rearm_at, state.failures) = (false, None, 0);
            state.queue.retain(|start| outlives_its_condition(rule, start));
        }
        if rule.is_reflex() {
            self.values.set_live(compiled, Live::Active(id), is_active);
            state.sight = match state.sight {
                _ if when != UNKNOWN => Sight::Sees,
                Sight::Starting => Sight::Blind { report_at: self.now + BLIND_AT_START },
                Sight::Sees => Sight::Blind { report_at: self.now + BLIND_LATER },
                blind => blind,
            };
        }
        let kept = |is_active| rule.is_reflex() && is_active;
        if (kept(before.0), before.1, before.2)
            != (kept(is_active), state.has_fired, state.queue.len())
        {
            self.unsaved.insert(Key::Starter(starter));
        }
        if rule.keep {
            self.outputs.review_blinded();
        }
        self.fire_if_armed(compiled, id);
        self.contest.review(starter);
        self.outputs.unresolved.extend(&compiled.outputs.held_by[id]);
    }

    fn fire_if_armed(&mut self, compiled: &Compiled, id: RuleId) {
        let (rule, starter) = (&compiled.program.rules[id], StarterId::of_rule(id));
        let state = &mut self.starters[starter];
        if state.is_active && !state.has_fired && rule.action.is_some() {
            state.has_fired = true;
            // A `do` that waits to resume is an earlier run, and does not stand in for this one.
            if state.queue.iter().all(|start| start.resume.is_some() && !rule.keep) {
                state.queue.push_back(Start { since: self.now, ..Start::default() });
            }
            self.unsaved.insert(Key::Starter(starter));
        }
    }

    /// Does what the time and the rule's `when` now call for, before its starts are considered.
    pub(super) fn review_rule(&mut self, compiled: &Compiled, id: RuleId) {
        let (rule, starter, now) = (&compiled.program.rules[id], StarterId::of_rule(id), self.now);
        let when = self.when(compiled, id);
        let state = &mut self.starters[starter];
        if state.rearm_at.take_if(|at| *at <= now).is_some() {
            state.has_fired = false;
            self.unsaved.insert(Key::Starter(starter));
        }
        let (is_active, runs) = (state.is_active, state.runs.len());
        if matches!(state.sight, Sight::Blind { report_at } if report_at <= now) {
            state.sight = Sight::Reported;
            self.fault(format!("the reflex `{}` is blind: its `when` is unknown", rule.item.name));
        }
        if rule.is_reflex() {
            self.set_warding(compiled, starter, is_active || when.is_none());
        }
        if rule.keep && !is_active && runs > 0 {
            let why = if when.is_none() { Interruption::Outranked } else { Interruption::Final };
            self.interrupt(compiled, self.starters[starter].runs[0], why);
        }
        if !is_active && runs > 0 && rule.on.is_empty() {
            self.drop_unleased(compiled, starter);
        }
        // A run that a stop has ended comes again at the next start.
        if self.phase.is_running() {
            self.fire_if_armed(compiled, id);
        }
        self.drop_expired(starter, rule);

        let state = &self.starters[starter];
        let report_at =
            if let Sight::Blind { report_at } = state.sight { Some(report_at) } else { None };
        let earliest = self.earliest_start(compiled, starter).filter(|&at| at > now);
        let expiry =
            rule.expires.zip(state.queue.front()).map(|(limit, start)| start.since + limit + 1);
        let times = [state.rearm_at, report_at, earliest, expiry.filter(|&at| at > now)];
        self.timers.set(
            Owner::Starter,
            starter.index(),
            times.into_iter().flatten().min().unwrap_or(NEVER),
        );
    }

    fn drop_expired(&mut self, starter: StarterId, rule: &Rule) {
        let (Some(limit), now) = (rule.expires, self.now) else { return };
        let state = &mut self.starters[starter];
        let has_expired = |start: &mut Start| start.resume.is_none() && now - start.since > limit;
        while let Some(start) = state.queue.pop_front_if(has_expired) {
            state.last_miss = Some((start.since, Miss::Expired));
            self.unsaved.insert(Key::Starter(starter));
        }
    }

    /// The time before which the first start in the queue may not go.
    pub(super) fn earliest_start(&self, compiled: &Compiled, starter: StarterId) -> Option<Millis> {
        let state = &self.starters[starter];
        let start = state.queue.front()?;
        let last = state.last_start.filter(|_| start.resume.is_none() && !start.is_retry);
        Some(last.map_or(0, |last| last + compiled.starters[starter].spacing).max(start.not_before))
    }

    /// An occurrence reaches a rule that is `on` it.
    pub(super) fn offer(&mut self, compiled: &Compiled, id: RuleId, occurrence: &Occurrence) {
        let (rule, starter) = (&compiled.program.rules[id], StarterId::of_rule(id));
        let is_for_stop = matches!(compiled.program.events[occurrence.event].origin, Origin::Stop);
        let state = &self.starters[starter];
        let is_full = state.runs.len() + state.queue.len() >= compiled.starters[starter].slots;
        let mut args = Vec::new();
        let cooled = state.last_start.zip(rule.cooldown).map(|(last, gap)| last + gap);
        let miss = match () {
            () if rule.action.is_none() => return,
            () if self.is_paused(rule.priority) => Some(Miss::Paused),
            () if cooled.is_some_and(|end| self.now < end) => Some(Miss::Cooling),
            () if is_full && rule.busy == Busy::Drop => Some(Miss::Busy),
            () => {
                args = vec![occurrence.value.clone()];
                let view = self.view(compiled);
                let truth = rule.when.as_ref().map(|when| eval::truth(when, &mut args, &view));
                truth.filter(|&truth| truth != Some(true)).map(Miss::When)
            }
        };
        self.starters[starter].last_miss = miss.map(|miss| (self.now, miss));
        if miss.is_some() {
            return;
        }
        if is_full && rule.busy == Busy::Restart {
            self.make_room(compiled, starter);
        }
        let state = &mut self.starters[starter];
        if state.queue.len() < LONGEST_QUEUE {
            let is_outside = occurrence.is_outside;
            let is_trace =
                matches!(compiled.program.events[occurrence.event].origin, Origin::Deposit(_));
            let trail = is_trace.then(|| occurrence.value.field("trail").as_int()).flatten();
            state.queue.push_back(Start {
                since: self.now,
                args,
                is_outside,
                is_for_stop,
                trail: trail.map(i64::unsigned_abs),
                ..Start::default()
            });
        } else {
            state.overflow += 1;
            // Each doubling of the count is told, so that a flood does not flood the log.
            if let lost = state.overflow
                && lost.is_power_of_two()
            {
                self.fault(format!(
                    "the queue of `{}` is full: {lost} dropped so far",
                    rule.item.name
                ));
            }
        }
        self.unsaved.insert(Key::Starter(starter));
        self.contest.review(starter);
    }

    /// `busy restart`: the oldest run gives way, or else the start that has waited longest.
    fn make_room(&mut self, compiled: &Compiled, starter: StarterId) {
        let state = &mut self.starters[starter];
        let live = || state.runs.iter().copied().filter(|&run| !self.runs[run].is_leaving());
        let has_room = live().count() + state.queue.len() < compiled.starters[starter].slots;
        match live().next() {
            _ if has_room => {}
            Some(oldest) => self.interrupt(compiled, oldest, Interruption::Final),
            None => drop(state.queue.pop_front()),
        }
    }

    /// Notes a fresh start, for `every` and `cooldown`.
    pub(super) fn rule_started(&mut self, id: RuleId, rule: &Rule) {
        let (state, now) = (&mut self.starters[StarterId::of_rule(id)], self.now);
        state.last_start = Some(now);
        state.rearm_at = rule.every.filter(|_| rule.on.is_empty()).map(|every| now + every.max(1));
        if rule.cooldown.is_some_and(|cooldown| cooldown > 0) {
            state.queue.retain(|start| start.since < now);
        }
    }

    /// Asks for another run where the end of one calls for it.
    pub(super) fn rule_run_ended(&mut self, id: RuleId, rule: &Rule, outcome: Outcome) {
        let state = &mut self.starters[StarterId::of_rule(id)];
        match outcome {
            Outcome::Done => state.failures = 0,
            Outcome::Interrupted if rule.keep => state.has_fired = false,
            Outcome::Failed if rule.is_reflex() && state.is_active && state.queue.is_empty() => {
                let not_before = self.now + Backoff::RETRY.after(state.failures);
                state.failures = state.failures.saturating_add(1);
                state.queue.push_back(Start {
                    since: self.now,
                    not_before,
                    is_retry: true,
                    ..Start::default()
                });
            }
            Outcome::Interrupted | Outcome::Failed => {}
        }
    }
}

/// Whether a waiting start is kept when its rule's `when` turns false.
fn outlives_its_condition(rule: &Rule, start: &Start) -> bool {
    match start {
        Start { resume: Some(_), .. } => !rule.keep,
        Start { is_retry: true, .. } => false,
        _ => rule.is_reflex() || start.is_committed,
    }
}
