//! Stopping, pausing and getting ready for a reload.

use super::RunId;
use super::machine::Machine;
use super::runs::{Interruption, RunKey};
use super::saved::Key;
use super::timers::{NEVER, Owner};
use crate::compile::names::BuiltinEvent;
use crate::compile::{Compiled, Named};
use crate::program::{ActionId, Millis, Rule, SAFETY_PRIORITY};
use crate::value::Value;

/// How long a stop waits for plugins' answers, and then for the `on stop` rules.
const STOP_GRACE: Millis = 10_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    Running,
    /// Runs are ending their `atomic` blocks and undos, or being put aside for the next start.
    Draining,
    /// The `on stop` rules are running.
    Farewell,
    Stopped,
}

impl Phase {
    #[inline]
    pub fn is_running(self) -> bool {
        self == Self::Running
    }
}

impl Machine {
    /// The runs of the program itself, oldest first.
    fn own_runs(&self, compiled: &Compiled) -> Vec<RunKey> {
        let mut runs = self.runs.oldest_first();
        runs.retain(|&run| {
            !compiled.starters[self.runs[run].starter].is_harness && !self.runs[run].is_parked
        });
        runs
    }

    pub(super) fn stop(&mut self, compiled: &Compiled) {
        if self.phase.is_running() {
            self.enter(Phase::Draining);
            self.own_runs(compiled)
                .into_iter()
                .for_each(|run| self.interrupt(compiled, run, Interruption::Stop));
        }
    }

    /// Stops a program that has only been restored to undo these runs, which are in order.
    pub(super) fn only_undo(&mut self, compiled: &Compiled, runs: &[RunId]) {
        self.only_undoes = true;
        self.enter(Phase::Draining);
        for key in self.own_runs(compiled) {
            match &self.runs[key] {
                run if runs.binary_search(&run.id).is_ok() => {
                    self.interrupt(compiled, key, Interruption::Final)
                }
                run if run.is_protected() => self.interrupt(compiled, key, Interruption::Stop),
                _ => self.park(compiled, key),
            }
        }
    }

    pub(super) fn halt(&mut self, compiled: &Compiled) {
        if std::mem::replace(&mut self.halted, true) {
            return;
        }
        self.shut_outputs(compiled);
        if self.phase.is_running() {
            self.enter(Phase::Draining);
        }
        self.runs.oldest_first().into_iter().for_each(|run| self.abandon_atomic(compiled, run));
        for starter in compiled.starters.ids() {
            let state = &mut self.starters[starter];
            let rule = compiled.starters[starter].rule.map(|rule| &compiled.program.rules[rule]);
            state.has_fired &= state.queue.is_empty() || !rule.is_some_and(Rule::insists);
            if !state.queue.is_empty() {
                state.queue.retain(|start| start.is_for_stop);
                self.unsaved.insert(Key::Starter(starter));
            }
        }
    }

    /// An orderly stop is under way and has time left. Things may still be moving, so reflexes start.
    pub(super) fn has_grace(&self) -> bool {
        !self.halted && self.timers.due(Owner::Stop, 0).is_some()
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.timers.set(
            Owner::Stop,
            0,
            if phase == Phase::Stopped { NEVER } else { self.now + STOP_GRACE },
        );
    }

    /// Moves on to the next phase once no run is left in this one, and says so.
    pub(super) fn go_on_stopping(&mut self, compiled: &Compiled) -> bool {
        if matches!(self.phase, Phase::Running | Phase::Stopped)
            || !self.own_runs(compiled).is_empty()
        {
            return false;
        }
        if self.phase == Phase::Draining {
            self.enter(Phase::Farewell);
            if !self.only_undoes {
                self.happen(compiled, BuiltinEvent::Stop, Value::Unknown);
            }
        } else {
            self.enter(Phase::Stopped);
            self.drop_farewells();
            if !self.halted {
                self.shut_outputs(compiled);
            }
        }
        true
    }

    /// The grace is over. `atomic` blocks and undos have limits of their own, and go on.
    pub(super) fn cut_stop_short(&mut self, compiled: &Compiled) {
        self.drop_farewells();
        for run in self.own_runs(compiled) {
            let began_before = self.runs[run].interruption.is_some();
            match self.phase {
                Phase::Draining if began_before && self.runs[run].is_protected() => {}
                Phase::Draining if began_before => self.park(compiled, run),
                _ => self.interrupt(compiled, run, Interruption::Final),
            }
        }
    }

    fn drop_farewells(&mut self) {
        self.starters.iter_mut().for_each(|state| state.queue.retain(|start| !start.is_for_stop));
    }

    pub(super) fn is_paused(&self, priority: u32) -> bool {
        self.paused && priority < SAFETY_PRIORITY
    }

    pub(super) fn set_paused(&mut self, compiled: &Compiled, paused: bool) {
        self.paused = paused;
        self.review_workers(compiled);
        self.unsaved.insert(Key::Meta);
        for run in self.own_runs(compiled) {
            if self.is_paused(compiled.starters[self.runs[run].starter].priority) {
                self.interrupt(compiled, run, Interruption::Outranked);
            }
        }
        compiled.starters.ids().for_each(|starter| self.contest.review(starter));
        compiled.outputs.by_name.ids().for_each(|place| self.outputs.unresolved.insert(place));
    }

    /// Interrupts the runs that could not carry on under `next`, and says whether none is left.
    pub(super) fn prepare_reload(&mut self, compiled: &Compiled, next: &Compiled) -> bool {
        let carries_over = |action: ActionId| {
            let found = next.lookup(&compiled.program.actions[action].item.name);
            matches!(found, Some(Named::Action(new)) if next.code[new].fingerprint == compiled.code[action].fingerprint)
        };
        let mut is_ready = true;
        for key in self.own_runs(compiled) {
            let run = &self.runs[key];
            let starter = &compiled.starters[run.starter];
            let is_off = matches!(next.lookup(&starter.name), Some(Named::Rule(rule)) if next.program.rules[rule].priority == 0);
            if is_off || !run.actions().all(carries_over) {
                self.runs.reloading.push(run.starter);
                self.interrupt(compiled, key, Interruption::Final);
                is_ready = false;
            }
        }
        is_ready
    }
}
