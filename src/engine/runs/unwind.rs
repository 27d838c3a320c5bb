//! How a run leaves its scopes: by returning, failing or being interrupted.

use super::RunKey;
use super::execute::Failure;
use super::run::{Interruption, ScopeKind, Wait};
use crate::backoff::Backoff;
use crate::compile::Compiled;
use crate::compile::code::Op;
use crate::compile::names::BuiltinEvent;
use crate::compile::starters::StarterId;
use crate::engine::explain::span;
use crate::engine::machine::Machine;
use crate::engine::saved::Key;
use crate::program::{Millis, Outcome, OutputId};
use crate::value::Value;

/// Which scopes may deal with a failure: those below these depths.
#[derive(Clone, Copy)]
struct Reach {
    catch: usize,
    retry: usize,
    undo: usize,
}

impl Reach {
    fn below(depth: usize) -> Self {
        Self { catch: depth, retry: depth, undo: depth }
    }
}

impl Machine {
    pub(super) fn fail(&mut self, compiled: &Compiled, key: RunKey, reason: Failure) {
        self.fail_within(compiled, key, reason, Reach::below(usize::MAX));
    }

    fn fail_within(&mut self, compiled: &Compiled, key: RunKey, reason: Failure, reach: Reach) {
        let scopes = &self.runs[key].progress.scopes;
        let handler = scopes.iter().enumerate().rposition(|(depth, scope)| match scope.kind {
            ScopeKind::Try { .. } => depth < reach.catch,
            ScopeKind::Tool { .. } => depth < reach.retry,
            ScopeKind::Step { retries, failures, .. } => depth < reach.retry && failures < retries,
            ScopeKind::Unwinding { .. } => depth < reach.undo,
            _ => false,
        });
        self.unwind(compiled, key, handler, Some(reason));
    }

    /// The first deadline of a run has passed.
    pub(super) fn time_out(&mut self, compiled: &Compiled, key: RunKey) {
        let Some((_, depth)) = self.runs[key].deadline() else { return };
        let why = match &self.runs[key].progress.scopes[depth].kind {
            ScopeKind::Step { name, timeout, .. } => {
                format!("`{name}` timed out after {}", span(timeout.unwrap_or(0)))
            }
            ScopeKind::Atomic { limit } => {
                format!("an `atomic` block took longer than {}", span(*limit))
            }
            _ => "it took too long, and was cut off".into(),
        };
        self.fail_within(compiled, key, why.into(), Reach::below(depth + 1));
    }

    /// A limit refuses a run's hold. No step inside the hold may try again, as it would go without.
    pub(in crate::engine) fn refuse_hold(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        output: OutputId,
        reason: String,
    ) {
        let depth = self.runs[key].hold(output).map_or(0, |hold| hold.scope + 1);
        self.release(compiled, key, output);
        self.fail_within(
            compiled,
            key,
            reason.into(),
            Reach { catch: usize::MAX, ..Reach::below(depth) },
        );
        self.runs.wake(key);
    }

    /// No `catch` could help a run that never waits, as it would only carry on.
    #[cold]
    pub(super) fn run_away(&mut self, compiled: &Compiled, key: RunKey) {
        let reason = self.failure(compiled, key, "10 million statements went by without a wait");
        (self.runs[key].statements, self.runs[key].operations) = (0, 0);
        self.fail_within(compiled, key, reason, Reach { undo: usize::MAX, ..Reach::below(0) });
    }

    /// Drops a starter's waiting starts, and fails its runs past any `catch` or `retry`.
    pub(in crate::engine) fn abandon_starter(
        &mut self,
        compiled: &Compiled,
        starter: StarterId,
        reason: &str,
    ) {
        for start in std::mem::take(&mut self.starters[starter].queue) {
            if let Some(job) = start.task.zip(start.id) {
                self.job_run_ended(compiled, job, Outcome::Failed, reason.into(), None);
            }
        }
        for key in self.starters[starter].runs.clone() {
            self.fail_for_good(compiled, key, reason.into());
        }
    }

    pub(super) fn fail_for_good(&mut self, compiled: &Compiled, key: RunKey, reason: Failure) {
        self.fail_within(compiled, key, reason, Reach { undo: usize::MAX, ..Reach::below(0) });
        self.runs.wake(key);
    }

    /// Its call may have happened, so `retry` does not repeat it.
    pub(super) fn fail_in_doubt(&mut self, compiled: &Compiled, key: RunKey, reason: Failure) {
        self.fail_within(compiled, key, reason, Reach { retry: 0, ..Reach::below(usize::MAX) });
        self.runs.wake(key);
    }

    /// Decides what becomes of a run that was cut off `down` ago.
    pub(in crate::engine) fn recover(&mut self, compiled: &Compiled, key: RunKey, down: Millis) {
        let run = &mut self.runs[key];
        run.interruption.take_if(|why| *why == Interruption::Stop);
        // An undo gets the rest of its time, so that a long outage does not skip it.
        let undoing = run
            .progress
            .scopes
            .iter_mut()
            .filter(|scope| matches!(scope.kind, ScopeKind::Unwinding { .. }));
        undoing.filter_map(|scope| scope.deadline.as_mut()).for_each(|deadline| *deadline += down);
        let atomic =
            run.own_scopes().find(|(_, scope)| matches!(scope.kind, ScopeKind::Atomic { .. }));
        let doubt =
            atomic.map(|(depth, _)| depth).or(run.is_in_doubt(compiled).then_some(usize::MAX));
        // A test outlives the restart that it asked for, and still expects its answer.
        let is_sent_again = run.calling(compiled).is_some()
            || run.asking(compiled).is_some()
            || run.board_op(compiled).is_some();
        if let (&Wait::Call { id, .. }, true) = (&run.wait, is_sent_again) {
            run.wait = Wait::None;
            self.runs.calls.remove(&id);
        }
        if let Some(depth) = doubt {
            self.fail_within(
                compiled,
                key,
                "outcome unknown".into(),
                Reach { retry: 0, ..Reach::below(depth) },
            );
        }
    }

    pub(in crate::engine) fn interrupt(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        why: Interruption,
    ) {
        let run = &mut self.runs[key];
        run.interruption = run.interruption.max(Some(why));
        self.unsaved.insert(Key::Run(run.id));
        if self.land_interruption(compiled, key) {
            self.runs.wake(key);
        }
    }

    /// An emergency stop: it ends even an `atomic` block, though not an undo.
    pub(in crate::engine) fn abandon_atomic(&mut self, compiled: &Compiled, key: RunKey) {
        let run = &mut self.runs[key];
        (run.interruption, run.is_parked) = (Some(Interruption::Final), false);
        if run.innermost(|kind| matches!(kind, ScopeKind::Unwinding { .. })).is_none() {
            self.unwind(compiled, key, None, None);
            self.runs.wake(key);
        }
    }

    /// Before a wait, a plugin call or `atomic`: lands what has been held off, and says so.
    /// What takes time cannot begin at the very deadline, but a wait may still end there.
    pub(super) fn is_cut_off(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        takes_time: bool,
    ) -> bool {
        if self.land_interruption(compiled, key) {
            return true;
        }
        let is_late = self.runs[key]
            .deadline()
            .is_some_and(|(at, _)| at < self.now + Millis::from(takes_time));
        if is_late {
            self.time_out(compiled, key);
        }
        is_late
    }

    fn land_interruption(&mut self, compiled: &Compiled, key: RunKey) -> bool {
        let run = &self.runs[key];
        match run.interruption {
            None => return false,
            _ if run.is_protected() || run.is_parked => return false,
            // Its answer is worth a short wait: after a restart, the outcome would be unknown.
            Some(Interruption::Stop) if run.undos.is_empty() && run.is_in_doubt(compiled) => {
                return false;
            }
            Some(Interruption::Stop) if run.undos.is_empty() => self.park(compiled, key),
            Some(_) => self.unwind(compiled, key, None, None),
        }
        true
    }

    /// Puts a run aside as it is, to be saved and carried on at the next start.
    pub(in crate::engine) fn park(&mut self, compiled: &Compiled, key: RunKey) {
        let wait = self.unblock(compiled, key);
        (self.runs[key].wait, self.runs[key].is_parked) = (wait, true);
        self.touch_holds(compiled, key);
        self.free_resources(compiled, key);
    }

    /// Releases the holds, then runs the undos, from the scope `to` inwards or of the whole run.
    fn unwind(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        to: Option<usize>,
        failure: Option<Failure>,
    ) {
        if let Wait::Plan(plan) = self.unblock(compiled, key) {
            self.abandon_plan(compiled, key, plan);
        }
        self.release_from(compiled, key, to.unwrap_or(0));
        self.unsaved.insert(Key::Run(self.runs[key].id));
        self.runs[key].enter(ScopeKind::Unwinding { to, failure }, None);
        self.next_undo(compiled, key);
    }

    /// The innermost scope is an unwinding: begins its next undo, or arrives where it was going.
    fn next_undo(&mut self, compiled: &Compiled, key: RunKey) {
        let run = &mut self.runs[key];
        let Some(mut scope) = run.progress.scopes.pop() else { return };
        let ScopeKind::Unwinding { to, ref failure } = scope.kind else { return };
        let kept = to.map_or(0, |to| run.progress.scopes[to].undos);
        if run.undos.len() > kept
            && let Some(undo) = run.undos.pop()
        {
            (scope.undos, scope.deadline) = (run.undos.len(), Some(self.now + undo.limit));
            run.progress.scopes.push(scope);
            run.progress.frames.push(undo.frame);
            return run.enter(ScopeKind::UndoBlock, None);
        }
        let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Interrupted };
        let reason = Value::from(failure.clone().map(Value::Text));
        self.leave_scopes(compiled, key, to.map_or(0, |to| to + 1), outcome, &reason);
        match to {
            Some(depth) => self.handle(compiled, key, depth, reason),
            None => self.finish(compiled, key, outcome, reason),
        }
    }

    /// A failure has come out to the scope that deals with it.
    fn handle(&mut self, compiled: &Compiled, key: RunKey, depth: usize, reason: Value) {
        let run = &mut self.runs[key];
        let name = &compiled.starters[run.starter].name;
        let scope = &mut run.progress.scopes[depth];
        match &mut scope.kind {
            &mut (ScopeKind::Try { why, catch } | ScopeKind::Tool { why, catch }) => {
                run.progress.scopes.pop();
                run.frame_mut().pc = catch;
                *self.local(key, why) = reason;
            }
            ScopeKind::Step { name: step, body, timeout, failures, .. } => {
                let (pause, body) = (Backoff::RETRY.after(*failures), *body);
                let text = format!("`{name}` will try `{step}` again in {}: {reason}", span(pause));
                *failures += 1;
                scope.deadline = timeout.map(|timeout| self.now + pause + timeout);
                run.frame_mut().pc = body;
                self.fault(text);
                self.block(compiled, key, Wait::Time(self.now + pause));
                self.land_interruption(compiled, key);
            }
            _ => {
                self.fault(format!("an undo of `{name}` failed: {reason}"));
                self.next_undo(compiled, key);
            }
        }
    }

    /// Ends an action or an `undo` block.
    pub(super) fn leave_frame(&mut self, compiled: &Compiled, key: RunKey, value: Value) {
        let depth = self.runs[key].innermost(ScopeKind::has_frame).unwrap_or(0);
        let is_undo = matches!(self.runs[key].progress.scopes[depth].kind, ScopeKind::UndoBlock);
        let undos = self.runs[key].progress.scopes[depth].undos;
        self.leave_scopes(compiled, key, depth, Outcome::Done, &Value::Unknown);
        if is_undo {
            self.runs[key].undos.truncate(undos);
            self.next_undo(compiled, key);
        } else if depth == 0 {
            self.finish(compiled, key, Outcome::Done, value);
        } else if let &Op::Call { into, .. } = self.runs[key].op(compiled) {
            self.give_result(key, into, value);
        }
    }

    /// Leaves scopes until `depth` are left. Each action among them ends with this outcome.
    pub(super) fn leave_scopes(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        depth: usize,
        outcome: Outcome,
        reason: &Value,
    ) {
        self.release_from(compiled, key, depth);
        while let progress = &mut self.runs[key].progress
            && progress.scopes.len() > depth
        {
            let Some(scope) = progress.scopes.pop().filter(|scope| scope.kind.has_frame()) else {
                continue;
            };
            if let (Some(frame), ScopeKind::Action) = (progress.frames.pop(), scope.kind) {
                self.count_running(compiled, frame.action, false);
                self.happen(compiled, BuiltinEvent::Ended(frame.action, outcome), reason.clone());
            }
        }
    }

    fn release_from(&mut self, compiled: &Compiled, key: RunKey, depth: usize) {
        while let Some(hold) = self.runs[key].progress.holds.pop_if(|hold| hold.scope >= depth) {
            self.hold_changed(compiled, key, hold.output);
        }
    }
}
