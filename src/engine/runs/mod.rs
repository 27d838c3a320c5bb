//! Runs: their beginning and end, and whose turn it is.

mod abroad;
mod asking;
mod calls;
mod execute;
mod run;
mod unwind;
mod waiting;

use std::cmp::Reverse;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use slab::Slab;

pub use run::{
    Checkpoint, Frame, Interruption, Progress, Run, RunHold, Scope, ScopeKind, Undo, Wait,
};

use super::machine::Machine;
use super::rules::{End, Start};
use super::saved::Key;
use super::timers::{NEVER, Owner};
use super::{CallId, EffectKind, RunId};
use crate::compile::Compiled;
use crate::compile::code::WaitId;
use crate::compile::starters::StarterId;
use crate::program::eval::World;
use crate::program::{ActionId, DeviceId, EventId, Live, Outcome, Table};
use crate::value::Value;

/// Operations in a run's turn before it yields to reflexes, and in each slice after that.
const TURN: u32 = 10_000;
const SLICE: u32 = 32;

/// A run's place among those alive. Places are used again, so waking a run is only a hint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RunKey(pub usize);

pub struct Runs {
    alive: Slab<Run>,
    keys: FxHashMap<RunId, RunKey>,
    ready: Vec<RunKey>,
    /// An empty list whose room is used again.
    spare: Vec<RunKey>,
    /// Runs in the middle of a long computation, and the instincts' runs that wait behind them.
    computing: Vec<RunKey>,
    deferred: Vec<RunKey>,
    on_condition: Table<WaitId, Vec<RunKey>>,
    on_event: Table<EventId, Vec<RunKey>>,
    calls: FxHashMap<CallId, RunKey>,
    /// Calls go out at the end of the step, unless they are withdrawn first.
    unsent: Vec<(CallId, EffectKind)>,
    running: Table<ActionId, u32>,
    /// The host's runs that a restart brought back, with their arguments.
    pub unclaimed: Vec<(StarterId, Vec<Value>, RunId)>,
    /// Starters whose code is about to be replaced.
    pub reloading: Vec<StarterId>,
    /// The devices on which a run has yet to be given its resources.
    unleased: FxHashMap<RunId, Vec<DeviceId>>,
    /// For a run of another device's, the run whose resources it may use.
    pub loans: FxHashMap<RunId, RunId>,
}

impl Runs {
    pub fn new(compiled: &Compiled) -> Self {
        Self {
            alive: Slab::new(),
            keys: FxHashMap::default(),
            ready: Vec::new(),
            spare: Vec::new(),
            computing: Vec::new(),
            deferred: Vec::new(),
            on_condition: compiled.graph.waits.map(|_| Vec::new()),
            on_event: compiled.program.events.map(|_| Vec::new()),
            calls: FxHashMap::default(),
            unsent: Vec::new(),
            running: compiled.program.actions.map(|_| 0),
            unclaimed: Vec::new(),
            reloading: Vec::new(),
            unleased: FxHashMap::default(),
            loans: FxHashMap::default(),
        }
    }

    pub fn get(&self, key: RunKey) -> Option<&Run> {
        self.alive.get(key.0)
    }

    pub fn find(&self, id: RunId) -> Option<RunKey> {
        self.keys.get(&id).copied()
    }

    pub fn caller(&self, call: CallId) -> Option<RunId> {
        Some(self[*self.calls.get(&call)?].id)
    }

    pub fn oldest_first(&self) -> Vec<RunKey> {
        let mut keys: Vec<_> = self.keys.values().copied().collect();
        keys.sort_by_key(|&key| self[key].id);
        keys
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn is_computing(&self) -> bool {
        !self.computing.is_empty()
    }

    pub fn ready_starters(&self) -> impl Iterator<Item = StarterId> {
        self.ready.iter().filter_map(|&key| Some(self.get(key)?.starter))
    }

    pub fn wake(&mut self, key: RunKey) {
        if let Some(run) = self.alive.get_mut(key.0)
            && !std::mem::replace(&mut run.is_ready, true)
        {
            self.ready.push(key);
        }
    }

    pub fn wake_waiting_on(&mut self, wait: WaitId) {
        for index in 0..self.on_condition[wait].len() {
            self.wake(self.on_condition[wait][index]);
        }
    }

    fn stop_computing(&mut self, key: RunKey) {
        self.computing.retain(|&other| other != key);
        if self.computing.is_empty() {
            self.ready.append(&mut self.deferred);
        }
    }
}

impl Index<RunKey> for Runs {
    type Output = Run;

    fn index(&self, key: RunKey) -> &Run {
        &self.alive[key.0]
    }
}

impl IndexMut<RunKey> for Runs {
    fn index_mut(&mut self, key: RunKey) -> &mut Run {
        &mut self.alive[key.0]
    }
}

impl Machine {
    /// Lets each ready run go until it waits: by priority, then by name.
    pub(super) fn run_round(&mut self, compiled: &Compiled) {
        let spare = std::mem::take(&mut self.runs.spare);
        let mut round = std::mem::replace(&mut self.runs.ready, spare);
        round.retain(|&key| self.runs.get(key).is_some());
        round.sort_unstable_by_key(|&key| {
            let (run, starter) = (&self.runs[key], &compiled.starters[self.runs[key].starter]);
            (Reverse(starter.priority), starter.name_order, run.id)
        });
        let mut reflex_ran = false;
        for key in round.drain(..) {
            let Some(run) = self.runs.get(key).filter(|run| run.is_ready) else { continue };
            let is_reflex = compiled.starters[run.starter].is_reflex();
            if self.runs.is_computing() && !is_reflex && !self.runs.computing.contains(&key) {
                self.runs.deferred.push(key);
                continue;
            }
            reflex_ran |= is_reflex;
            self.runs[key].is_ready = false;
            self.take_turn(compiled, key, if self.is_virtual { u32::MAX } else { TURN });
        }
        self.runs.spare = round;
        if reflex_ran || !self.runs.is_computing() {
            self.unseen.move_into(&mut self.values.dirty);
        }
    }

    /// Goes on with a long computation for a moment.
    pub(super) fn work(&mut self, compiled: &Compiled) {
        if !self.is_at_rest {
            return self.step(compiled);
        }
        let Some(&key) = self.runs.computing.last() else { return };
        self.take_turn(compiled, key, SLICE);
        if self.runs.computing.last() != Some(&key) {
            self.unseen.move_into(&mut self.values.dirty);
            self.is_at_rest = false;
            self.step(compiled);
        }
    }

    fn take_turn(&mut self, compiled: &Compiled, key: RunKey, operations: u32) {
        self.check_wait(compiled, key);
        if let Some(run) = self.runs.get(key).filter(|run| matches!(run.wait, Wait::None)) {
            self.unsaved.insert(Key::Run(run.id));
        }
        for _ in 0..operations {
            if !self
                .runs
                .get(key)
                .is_some_and(|run| matches!(run.wait, Wait::None) && !run.is_parked)
            {
                return self.runs.stop_computing(key);
            }
            if let Err(reason) = self.execute(compiled, key) {
                self.fail(compiled, key, reason);
            }
        }
        self.refresh_lets(compiled);
        if self.runs.get(key).is_some() && !self.runs.computing.contains(&key) {
            self.runs.computing.push(key);
        }
    }

    pub(super) fn begin(&mut self, compiled: &Compiled, id: StarterId, start: Start) {
        let starter = &compiled.starters[id];
        let Some(action) = starter.action else { return };
        let mut progress = Progress::default();
        if let Some(checkpoint) = &start.resume {
            // The time spent waiting to resume is no part of any step's timeout.
            progress = checkpoint.progress.clone();
            let deadlines = progress.scopes.iter_mut().filter_map(|scope| scope.deadline.as_mut());
            deadlines.for_each(|deadline| *deadline += self.now - checkpoint.at);
        }
        let is_fresh = start.resume.is_none();
        let run = Run {
            id: start.id.unwrap_or_else(|| RunId(self.next_id())),
            starter: id,
            started: self.now,
            args: if starter.rule.is_none() && !starter.is_task {
                start.args.clone()
            } else {
                Vec::new()
            },
            progress,
            undos: Vec::new(),
            wait: Wait::None,
            checkpoint: start.resume,
            interruption: None,
            statements: 0,
            operations: 0,
            trail: start.trail,
            task: start.task,
            is_parked: false,
            is_ready: false,
            // One that resumes has its old id, under which the host may still have it.
            is_on_disk: !is_fresh,
            outranked_by: None,
        };
        self.report(EffectKind::Started { run: run.id, action });
        let key = self.install(compiled, run);
        self.expect_leases(compiled, key);
        self.unsaved.insert(Key::Starter(id));
        if is_fresh {
            self.enter_action(compiled, key, action, start.args);
        }
        let Some((rule_id, rule)) = starter.rule.map(|id| (id, &compiled.program.rules[id])) else {
            return;
        };
        if is_fresh {
            self.rule_started(rule_id, rule);
        }
        if rule.keep && !self.starters[id].is_active {
            self.runs[key].interruption = Some(Interruption::Final);
        } else if rule.every.is_some() || !self.starters[id].queue.is_empty() {
            self.contest.review(id);
        }
    }

    /// Gives a run its place, its resources and its holds, and makes it ready.
    pub(super) fn install(&mut self, compiled: &Compiled, run: Run) -> RunKey {
        let (id, starter) = (run.id, run.starter);
        run.progress.running().for_each(|action| self.count_running(compiled, action, true));
        let key = RunKey(self.runs.alive.insert(run));
        self.runs.keys.insert(id, key);
        self.starters[starter].runs.push(key);
        compiled.starters[starter]
            .resources
            .iter()
            .for_each(|&resource| self.contest.users[resource] = Some(key));
        for index in 0..self.runs[key].progress.holds.len() {
            self.hold_changed(compiled, key, self.runs[key].progress.holds[index].output);
        }
        self.register_wait(compiled, key);
        self.unsaved.insert(Key::Run(id));
        self.runs.wake(key);
        key
    }

    fn enter_action(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        action: ActionId,
        mut locals: Vec<Value>,
    ) {
        locals.resize(compiled.code[action].locals, Value::Unknown);
        let run = &mut self.runs[key];
        run.progress.frames.push(Frame { action, pc: 0, locals, chat: None });
        run.enter(ScopeKind::Action, None);
        self.count_running(compiled, action, true);
        let starts = self.view(compiled).live(Live::Runs(action)).as_int().unwrap_or(0);
        self.values.set_live(compiled, Live::Runs(action), starts + 1);
        self.unsaved.insert(Key::Runs(action));
    }

    fn count_running(&mut self, compiled: &Compiled, action: ActionId, enters: bool) {
        let running = &mut self.runs.running[action];
        *running = if enters { *running + 1 } else { *running - 1 };
        self.values.set_live(compiled, Live::Running(action), *running > 0);
    }

    pub(super) fn free_resources(&mut self, compiled: &Compiled, key: RunKey) {
        let starter = self.runs[key].starter;
        for &resource in &compiled.starters[starter].resources {
            if self.contest.users[resource] == Some(key) {
                self.contest.users[resource] = self.lender(compiled, key, resource);
            }
        }
        self.contest.review(starter);
    }

    /// Removes a run that has left all its scopes.
    fn finish(&mut self, compiled: &Compiled, key: RunKey, outcome: Outcome, value: Value) {
        self.free_resources(compiled, key);
        self.timers.set(Owner::Run, key.0, NEVER);
        let run = self.runs.alive.remove(key.0);
        self.runs.keys.remove(&run.id);
        self.runs.stop_computing(key);
        self.runs.unclaimed.retain(|(_, _, id)| *id != run.id);
        self.unsaved.end_run(run.id, run.is_on_disk);
        self.unsaved.insert(Key::Starter(run.starter));

        let (starter, state) = (&compiled.starters[run.starter], &mut self.starters[run.starter]);
        let position = state.runs.iter().position(|&other| other == key);
        position.into_iter().for_each(|position| _ = state.runs.remove(position));
        let reason = if outcome == Outcome::Failed { value.clone() } else { Value::Unknown };
        state.last_end =
            Some(End { at: self.now, outcome, reason, outranked_by: run.outranked_by });
        let keeps_no_more = starter.rule.is_some_and(|rule| {
            compiled.program.rules[rule].keep && self.when(compiled, rule) == Some(false)
        });
        let resumes =
            outcome == Outcome::Interrupted && run.interruption != Some(Interruption::Final);
        let resume = run.checkpoint.filter(|_| resumes && !keeps_no_more);
        if let Some(task) = run.task.filter(|_| resume.is_none()) {
            self.job_run_ended(compiled, (task, run.id), outcome, value.clone(), run.interruption);
        }
        if !compiled.program.interface.peers.is_empty() {
            self.runs.unleased.remove(&run.id);
            resume.is_none().then(|| self.runs.loans.remove(&run.id));
        }
        // To the host, a run that will resume has not ended.
        if let Some(action) = starter.action.filter(|_| resume.is_none() || starter.rule.is_some())
        {
            self.report(EffectKind::Ended { run: run.id, action, outcome, value });
        }
        if resume.is_some() {
            let start = Start {
                id: Some(run.id),
                since: self.now,
                args: run.args,
                resume,
                trail: run.trail,
                task: run.task,
                ..Start::default()
            };
            self.starters[run.starter].queue.push_front(start);
        } else if let Some(rule) = starter.rule {
            self.rule_run_ended(rule, &compiled.program.rules[rule], outcome);
        }
    }
}
