//! Drives one run, from its beginning to its end.

mod ask;
mod calls;
mod execute;
mod unwind;

use crate::compile::code::Op;
use crate::engine::colony::{Boards, Plans};
use crate::engine::context::Context;
use crate::engine::models::Ledgers;
use crate::engine::outputs::Outputs;
use crate::engine::runs::{Frame, Interruption, Run, RunKey, Runs, ScopeKind, Wait};
use crate::engine::scheduler::{End, Scheduler, Start};
use crate::engine::signals::Signals;
use crate::engine::timers::NEVER;
use crate::engine::{EffectKind, Outgoing};
use crate::program::eval::World;
use crate::program::{ActionId, Live, Outcome, OutputId};
use crate::value::{Text, Value};

/// Why a run fails.
type Failure = Text;

/// The interpreter, at one run. It keeps nothing, and borrows the parts that statements act on.
pub struct Runner<'s, 'a> {
    pub(super) key: RunKey,
    pub(super) cx: &'s mut Context<'a>,
    pub(super) runs: &'s mut Runs,
    pub(super) signals: &'s mut Signals,
    pub(super) scheduler: &'s mut Scheduler,
    pub(super) outputs: &'s mut Outputs,
    pub(super) boards: &'s mut Boards,
    pub(super) plans: &'s mut Plans,
    pub(super) ledgers: &'s mut Ledgers,
}

impl Runner<'_, '_> {
    #[inline]
    fn run(&self) -> &Run {
        &self.runs[self.key]
    }

    #[inline]
    fn edit(&mut self) -> &mut Run {
        self.runs.edit(self.key)
    }

    pub fn is_reflex(&self) -> bool {
        self.cx.compiled.starters[self.run().starter].is_reflex()
    }

    /// Gives a new or restored run its slot, its resources and its holds.
    pub fn install(&mut self) {
        self.scheduler.add_run(self.cx.compiled, self.runs[self.key].starter, self.key);
        self.mark_holds();
    }

    /// Lets the run go until it waits, or for at most so many operations.
    pub fn take_turn(&mut self, operations: u32) {
        self.check_wait();
        for _ in 0..operations {
            if !self
                .runs
                .get(self.key)
                .is_some_and(|run| matches!(run.wait, Wait::None) && !run.is_parked)
            {
                return self.runs.stop_computing(self.key);
            }
            if let Err(reason) = self.execute() {
                self.fail(reason);
            }
        }
        self.signals.refresh_lets(self.cx, self.boards);
        self.runs.keep_computing(self.key);
    }

    pub fn enter_action(&mut self, action: ActionId, mut locals: Vec<Value>) {
        locals.resize(self.cx.compiled.code[action].locals, Value::Unknown);
        self.edit().progress.frames.push(Frame { action, pc: 0, locals, chat: None });
        self.edit().enter(ScopeKind::Action, None);
        self.runs.count_running(self.cx, action, true);
        let starts = self.cx.view().live(Live::Runs(action)).as_int().unwrap_or(0);
        self.cx.set(Live::Runs(action), starts + 1);
    }

    /// Passes on that the run has taken, changed or let go of a hold.
    fn hold_changed(&mut self, output: OutputId) {
        let run = &self.runs[self.key];
        self.outputs.on_run_hold(self.cx.compiled, self.key, run, output);
        if self.cx.compiled.remote.remote_output(output).is_some() {
            self.cx.send_to_mesh(Outgoing::Held(run.id, output));
        }
    }

    /// Has all the outputs that the run holds decided again.
    pub fn mark_holds(&mut self) {
        for index in 0..self.run().progress.holds.len() {
            self.hold_changed(self.run().progress.holds[index].output);
        }
    }

    /// Ends a wait, whether or not what it was for has come.
    pub fn unblock(&mut self) -> Wait {
        if self.run().is_blind() {
            self.mark_holds();
        }
        self.runs.unblock(self.cx, self.key)
    }

    fn wait_until(&mut self) {
        let truth = self.condition();
        if truth == Some(true) {
            return self.edit().frame_mut().pc += 1;
        }
        self.runs.block(self.cx, self.key, Wait::Condition { is_blind: truth.is_none() });
        if truth.is_none() {
            self.mark_holds();
        }
    }

    fn condition(&mut self) -> Option<bool> {
        let Op::WaitUntil(condition, _) = self.run().op(self.cx.compiled) else { return None };
        self.signals.refresh_lets(self.cx, self.boards);
        self.eval(condition).as_bool()
    }

    /// Looks at a run that was woken: its wait may be over, or timed out, or neither.
    fn check_wait(&mut self) {
        let (run, now) = (self.run(), self.cx.now);
        let deadline = run.deadline().map_or(NEVER, |(deadline, _)| deadline);
        match run.wait {
            _ if run.is_parked => return,
            Wait::None if deadline >= now => return,
            Wait::Time(until) if until <= now.min(deadline) => {
                return drop(self.unblock());
            }
            Wait::Answered(_) => return self.take_answer(),
            Wait::Call { deadline: Some(limit), .. } if limit <= now && limit < deadline => {
                return self.time_call_out();
            }
            Wait::Condition { is_blind } if deadline >= now => match self.condition() {
                Some(true) => {
                    self.unblock();
                    return self.edit().frame_mut().pc += 1;
                }
                truth if truth.is_none() != is_blind => {
                    self.edit().wait = Wait::Condition { is_blind: !is_blind };
                    self.mark_holds();
                }
                _ => {}
            },
            _ => {}
        }
        if deadline <= now { self.time_out() } else { self.runs.set_timer(self.cx, self.key) }
    }

    /// Removes the run, which has left all its scopes.
    fn finish(&mut self, outcome: Outcome, value: Value) {
        let (compiled, now) = (self.cx.compiled, self.cx.now);
        self.scheduler.free_resources(compiled, self.runs, self.key);
        let mut run = self.runs.remove(self.cx, self.key);
        let starter = &compiled.starters[run.starter];
        let keeps_no_more = (starter.rule).is_some_and(|rule| {
            compiled.program.rules[rule].keep && self.cx.view().when(rule) == Some(false)
        });
        let resumes =
            outcome == Outcome::Interrupted && run.interruption != Some(Interruption::Final);
        let resume = run.checkpoint.take().filter(|_| resumes && !keeps_no_more);
        let reason = if outcome == Outcome::Failed { value.clone() } else { Value::Unknown };
        let end = End { at: now, outcome, reason, outranked_by: run.outranked_by };
        self.scheduler.remove_run(self.key, &run, end, resume.is_some());
        if let Some(task) = run.task.filter(|_| resume.is_none()) {
            self.plans.on_run_ended(
                self.cx,
                (task, run.id),
                outcome,
                value.clone(),
                run.interruption,
            );
        }
        // To the host, a run that will resume has not ended.
        if let Some(action) = starter.action.filter(|_| resume.is_none() || starter.rule.is_some())
        {
            self.cx.report(EffectKind::Ended { run: run.id, action, outcome, value });
        }
        if resume.is_some() {
            let start = Start::new(Some(run.id), now, run.args);
            self.scheduler.enqueue_first(
                run.starter,
                Start { resume, trail: run.trail, task: run.task, ..start },
            );
        } else if let Some(rule) = starter.rule {
            self.scheduler.on_rule_ended(run.starter, &compiled.program.rules[rule], outcome, now);
        }
    }
}
