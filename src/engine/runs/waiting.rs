//! How a run waits, and what ends the wait.

use super::RunKey;
use super::run::{Run, Wait};
use crate::compile::Compiled;
use crate::compile::code::Op;
use crate::engine::machine::Machine;
use crate::engine::saved::Key;
use crate::engine::timers::{NEVER, Owner};
use crate::engine::wakes::next_wake;
use crate::program::{EventId, Millis};

impl Run {
    /// The operation that it is at.
    pub fn op<'a>(&self, compiled: &'a Compiled) -> &'a Op {
        &compiled.code[self.frame().action].ops[self.frame().pc as usize]
    }
}

impl Machine {
    pub(super) fn block(&mut self, compiled: &Compiled, key: RunKey, wait: Wait) {
        let run = &mut self.runs[key];
        (run.wait, run.statements, run.operations) = (wait, 0, 0);
        self.register_wait(compiled, key);
        self.set_run_timer(compiled, key);
        if self.runs[key].is_blind() {
            self.touch_holds(compiled, key);
        }
    }

    pub(super) fn register_wait(&mut self, compiled: &Compiled, key: RunKey) {
        let run = &self.runs[key];
        match run.wait {
            Wait::Call { id, .. } => drop(self.runs.calls.insert(id, key)),
            _ => self.waiters(compiled, key).into_iter().for_each(|waiters| waiters.push(key)),
        }
    }

    fn waiters(&mut self, compiled: &Compiled, key: RunKey) -> Option<&mut Vec<RunKey>> {
        let run = &self.runs[key];
        if !matches!(run.wait, Wait::Condition { .. } | Wait::Event) {
            return None;
        }
        match *run.op(compiled) {
            Op::WaitUntil(_, wait) => Some(&mut self.runs.on_condition[wait]),
            Op::WaitFor(event) => Some(&mut self.runs.on_event[event]),
            _ => None,
        }
    }

    /// Ends a wait, whether or not what it was for has come.
    pub(super) fn unblock(&mut self, compiled: &Compiled, key: RunKey) -> Wait {
        if let Some(waiters) = self.waiters(compiled, key)
            && let Some(index) = waiters.iter().rposition(|&other| other == key)
        {
            waiters.swap_remove(index);
        }
        if self.runs[key].is_blind() {
            self.touch_holds(compiled, key);
        }
        self.timers.set(Owner::Run, key.0, NEVER);
        let wait = std::mem::take(&mut self.runs[key].wait);
        if let Wait::Call { id, .. } = wait {
            self.withdraw_call(id);
        }
        wait
    }

    fn set_run_timer(&mut self, compiled: &Compiled, key: RunKey) {
        let run = &mut self.runs[key];
        let own = match (&run.wait, run.op(compiled)) {
            (Wait::Time(until), _) => *until,
            (Wait::Call { deadline, .. }, _) => deadline.unwrap_or(NEVER),
            (Wait::Condition { .. }, Op::WaitUntil(_, wait)) => {
                let view = self.values.at(compiled, self.now);
                next_wake(&compiled.graph.waits[*wait], &mut run.frame_mut().locals, view)
            }
            _ => NEVER,
        };
        match own.min(deadline(run)) {
            due if due <= self.now => self.runs.wake(key),
            due => self.timers.set(Owner::Run, key.0, due),
        }
    }

    pub(super) fn wait_until(&mut self, compiled: &Compiled, key: RunKey) {
        match self.condition(compiled, key) {
            Some(true) => self.runs[key].frame_mut().pc += 1,
            truth => self.block(compiled, key, Wait::Condition { is_blind: truth.is_none() }),
        }
    }

    fn condition(&mut self, compiled: &Compiled, key: RunKey) -> Option<bool> {
        let Op::WaitUntil(condition, _) = self.runs[key].op(compiled) else { return None };
        self.refresh_lets(compiled);
        self.eval(compiled, key, condition).as_bool()
    }

    /// Looks at a run that was woken: its wait may be over, or timed out, or neither.
    pub(super) fn check_wait(&mut self, compiled: &Compiled, key: RunKey) {
        let (run, now) = (&self.runs[key], self.now);
        let deadline = deadline(run);
        match run.wait {
            _ if run.is_parked => return,
            Wait::None if deadline >= now => return,
            Wait::Time(until) if until <= now.min(deadline) => {
                return drop(self.unblock(compiled, key));
            }
            Wait::Answered(_) => return self.take_answer(compiled, key),
            Wait::Call { deadline: Some(limit), .. } if limit <= now && limit < deadline => {
                return self.time_call_out(compiled, key);
            }
            Wait::Condition { is_blind } if deadline >= now => {
                match self.condition(compiled, key) {
                    Some(true) => return self.go_on(compiled, key),
                    truth if truth.is_none() != is_blind => {
                        self.runs[key].wait = Wait::Condition { is_blind: !is_blind };
                        self.touch_holds(compiled, key);
                        self.unsaved.insert(Key::Run(self.runs[key].id));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        if deadline <= now {
            self.time_out(compiled, key)
        } else {
            self.set_run_timer(compiled, key)
        }
    }

    /// Ends a wait, and moves past the operation that waited.
    fn go_on(&mut self, compiled: &Compiled, key: RunKey) {
        self.unblock(compiled, key);
        self.runs[key].frame_mut().pc += 1;
    }

    pub(in crate::engine) fn end_waits_for(&mut self, compiled: &Compiled, event: EventId) {
        while let Some(&key) = self.runs.on_event[event].last() {
            self.go_on(compiled, key);
            self.runs.wake(key);
        }
    }
}

fn deadline(run: &Run) -> Millis {
    run.deadline().map_or(NEVER, |(deadline, _)| deadline)
}
