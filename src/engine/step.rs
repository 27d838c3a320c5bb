//! One step: values, then runs, then outputs, until nothing changes.

use rustc_hash::FxHashMap;

use super::EffectKind;
use super::machine::Machine;
use super::runs::RunKey;
use super::timers::Owner;
use crate::compile::Compiled;

use crate::compile::names::BuiltinEvent;
use crate::compile::starters::StarterId;
use crate::program::{EventId, Id, Millis, OutputId, SenseId, WorkerId};
use crate::value::Value;

/// Rounds of runs at one instant. A full queue that empties at once needs a tenth of this.
const MOST_ROUNDS: u32 = 100_000;
/// Whatever is still going on in this many last rounds is taken to be the cause.
const TELLING_ROUNDS: u32 = 100;
/// Rounds of a plan's tasks after which a live engine lets its host look at the inputs.
const ROUNDS_AT_A_TIME: u32 = 256;
/// Writes of one output at one instant.
const MOST_WRITES: u32 = 16;

/// How much has happened at this instant, to tell activity that will never end.
#[derive(Default)]
pub struct Activity {
    rounds: u32,
    /// Since the host last had a turn.
    in_a_row: u32,
    /// Rounds that large plans account for, and the most that they may.
    excused: (u32, u32),
    starters: Vec<StarterId>,
    writes: FxHashMap<OutputId, u32>,
}

impl Machine {
    #[inline]
    pub(super) fn advance(&mut self, compiled: &Compiled, time: Millis) {
        if time > self.now {
            if self.timers.earliest_possible() < time || !self.is_at_rest {
                self.catch_up(compiled, time);
            }
            self.now = time;
        }
    }

    fn catch_up(&mut self, compiled: &Compiled, time: Millis) {
        self.step(compiled);
        while let Some(due) = self.timers.next(time - 1) {
            self.now = due.max(self.now);
            self.step(compiled);
        }
    }

    #[inline]
    pub(super) fn is_settled(&self) -> bool {
        self.values.dirty.is_empty() && self.outputs.unresolved.is_empty() && !self.has_run_work()
    }

    #[inline]
    fn has_run_work(&self) -> bool {
        self.events.has_pending() | self.contest.is_open() | self.runs.has_work()
    }

    #[inline]
    pub(super) fn step(&mut self, compiled: &Compiled) {
        if !self.is_at_rest || self.timers.earliest_possible() <= self.now {
            self.take_step(compiled);
            self.is_at_rest = self.unfinished.is_none();
        }
    }

    fn take_step(&mut self, compiled: &Compiled) {
        // Readings that come together are equally new, in whatever order they were given.
        self.readings += 1;
        if self.timers.earliest_possible() <= self.now {
            self.fire_timers(compiled);
        }
        self.propagate(compiled);
        // Most steps change values and plain outputs, and nothing else.
        let is_plain = compiled.outputs.are_all_plain && self.unfinished.is_none();
        if !self.has_run_work() && is_plain && self.phase.is_running() {
            self.write_outputs(compiled);
            if self.values.dirty.is_empty() && self.unchecked.is_empty() {
                return;
            }
            self.propagate(compiled);
            self.check_invariants(compiled);
        }
        self.settle(compiled);
    }

    #[inline(never)]
    fn fire_timers(&mut self, compiled: &Compiled) {
        let first = self.effects.len();
        while let Some((owner, index)) = self.timers.pop(self.now) {
            match owner {
                Owner::Sense => self.check_stale(compiled, SenseId::new(index)),
                Owner::Node => {
                    self.values.dirty.insert_word(index, self.timers.take_nodes(index, self.now))
                }
                Owner::Schedule => self.check_schedule(compiled, EventId::new(index)),
                Owner::Starter => self.contest.review(StarterId::new(index)),
                Owner::Run => self.runs.wake(RunKey(index)),
                Owner::Output => self.touch_output(compiled, OutputId::new(index)),
                Owner::Worker => self.review_worker(WorkerId::new(index)),
                Owner::Task => self.review_workers(compiled),
                Owner::Stop => self.cut_stop_short(compiled),
            }
        }
        self.order_reports(compiled, first);
    }

    #[inline(never)]
    fn settle(&mut self, compiled: &Compiled) {
        let mut activity = self.unfinished.take().unwrap_or_default();
        let mut yields = false;
        for follow_up in 0.. {
            yields = self.run_rounds(compiled, &mut activity);
            if self.propose_outputs(compiled) {
                continue;
            }
            let first_write = self.effects.len();
            self.write_outputs(compiled);
            if follow_up > 0 {
                self.count_writes(compiled, first_write, &mut activity);
            }
            self.send_calls();
            self.propagate(compiled);
            self.check_invariants(compiled);
            if yields || self.is_settled() && !self.go_on_stopping(compiled) {
                break;
            }
        }
        activity.writes.drain().for_each(|(output, _)| self.unjam(output));
        self.unfinished = yields.then_some(Activity { in_a_row: 0, ..activity });
    }

    /// Says whether it has broken off, with runs still ready.
    fn run_rounds(&mut self, compiled: &Compiled, activity: &mut Activity) -> bool {
        loop {
            self.propagate(compiled);
            self.deliver_events(compiled);
            self.decide(compiled);
            let (excused, allowed) = &mut activity.excused;
            *allowed = self.plans.rounds_allowed().max(*allowed);
            if excused < allowed && activity.rounds < MOST_ROUNDS {
                *excused += 1;
                activity.in_a_row += 1;
                if activity.in_a_row > ROUNDS_AT_A_TIME && self.runs.has_work() && !self.is_virtual
                {
                    return true;
                }
            } else {
                activity.rounds += 1
            }
            if activity.rounds > MOST_ROUNDS - TELLING_ROUNDS {
                activity.starters.extend(self.runs.ready_starters());
                if activity.rounds >= MOST_ROUNDS {
                    self.end_endless_rounds(compiled, activity);
                }
            }
            self.run_round(compiled);
            if self.values.dirty.is_empty() && !self.has_run_work() {
                return false;
            }
        }
    }

    /// From here to the end of the step, whatever becomes ready is failed before it can run.
    #[cold]
    fn end_endless_rounds(&mut self, compiled: &Compiled, activity: &mut Activity) {
        let mut starters = std::mem::take(&mut activity.starters);
        starters.sort_by_key(|&starter| compiled.starters[starter].name_order);
        starters.dedup();
        if activity.rounds == MOST_ROUNDS {
            let names =
                starters.iter().map(|&starter| format!("`{}`", compiled.starters[starter].name));
            let names = names.collect::<Vec<_>>().join(", ");
            let text =
                format!("endless activity at one instant, in {names}: their runs were failed");
            self.report(EffectKind::Endless(text.into()));
        }
        for starter in starters {
            let rule = compiled.starters[starter].rule;
            for &place in rule.map_or(&[][..], |rule| &compiled.outputs.held_by[rule]) {
                activity.writes.insert(compiled.outputs.by_name[place], 0);
                self.jam(compiled, compiled.outputs.by_name[place]);
            }
            self.abandon_starter(compiled, starter, "endless activity at one instant");
        }
        self.events.forget_pending();
    }

    fn count_writes(&mut self, compiled: &Compiled, first: usize, activity: &mut Activity) {
        for index in first..self.effects.len() {
            let EffectKind::Write { output, .. } = self.effects[index].kind else { continue };
            let writes = activity.writes.entry(output).or_default();
            *writes += 1;
            if *writes == MOST_WRITES {
                let name = &compiled.program.outputs[output].item.name;
                let text = format!(
                    "endless activity at one instant: `{name}` keeps changing, and was made safe"
                );
                self.report(EffectKind::Endless(text.into()));
                self.jam(compiled, output);
            }
        }
    }

    fn check_invariants(&mut self, compiled: &Compiled) {
        let first = self.effects.len();
        let mut cursor = Default::default();
        while let Some(invariant) = self.unchecked.pop(&mut cursor) {
            let broken = self.values.truth(compiled.graph.invariants[invariant]) == Some(false);
            if !std::mem::replace(&mut self.broken[invariant], broken) && broken {
                self.report(EffectKind::Broken(invariant));
                self.happen(compiled, BuiltinEvent::Broken(invariant), Value::Unknown);
            }
        }
        self.order_reports(compiled, first);
    }

    /// Puts by name what was found in the order of its declarations, from this effect on.
    fn order_reports(&mut self, compiled: &Compiled, first: usize) {
        let program = &compiled.program;
        self.effects[first..].sort_by_key(|effect| match &effect.kind {
            EffectKind::Stale(sense) => (0, Some(program.senses[*sense].item.name.clone())),
            EffectKind::Fault(text) => (1, Some(text.clone())),
            EffectKind::Raised { event, .. } => (2, Some(program.events[*event].item.name.clone())),
            EffectKind::Broken(id) => (3, Some(program.invariants[*id].item.name.clone())),
            _ => (4, None),
        });
    }
}
