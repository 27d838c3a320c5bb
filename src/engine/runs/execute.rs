//! Carries out one operation of a run.

use std::sync::Arc;

use super::RunKey;
use super::run::{Checkpoint, Frame, RunHold, ScopeKind, Undo, Wait};
use crate::compile::Compiled;
use crate::compile::code::Op;
use crate::compile::slots::length;
use crate::engine::EffectKind;
use crate::engine::explain::values_in;
use crate::engine::machine::Machine;
use crate::engine::saved::Key;
use crate::program::eval::{Edit, eval};
use crate::program::{Expr, ExprKind, Id, Live, Local, Millis, Outcome, OutputId, StateId};
use crate::value::{Text, Value};

/// What a run may do without a wait. The second bounds loops with nothing in them.
const MOST_STATEMENTS: u32 = 10_000_000;
const MOST_OPERATIONS: u32 = 5 * MOST_STATEMENTS;
const MOST_UNDOS: usize = 10_000;

/// Why a run fails.
pub type Failure = Text;

impl Machine {
    #[inline]
    pub(super) fn execute(&mut self, compiled: &Compiled, key: RunKey) -> Result<(), Failure> {
        if !self.values.dirty.is_empty() {
            self.refresh_lets(compiled);
        }
        let run = &mut self.runs[key];
        let &Frame { action, pc, .. } = run.frame();
        let op = &compiled.code[action].ops[pc as usize];
        run.operations += 1;
        run.statements +=
            u32::from(!matches!(op, Op::Jump(_) | Op::Branch { .. } | Op::Next { .. } | Op::Leave));
        if run.statements > MOST_STATEMENTS || run.operations > MOST_OPERATIONS {
            self.run_away(compiled, key);
            return Ok(());
        }
        let mut next = pc + 1;
        match op {
            Op::Set(local, value) if self.edit_local(compiled, key, *local, value).is_some() => {}
            Op::Assign { state, value, .. }
                if self.edit_state(compiled, key, *state, value).is_some() => {}
            Op::Set(local, value) => *self.local(key, *local) = self.eval(compiled, key, value),
            Op::Append(local, item) => {
                let item = self.eval(compiled, key, item);
                if let Value::List(items) = self.local(key, *local) {
                    Arc::make_mut(items).push(item);
                }
            }
            Op::Assign { state, value, allow_unknown: true } => {
                let value = self.eval(compiled, key, value);
                self.set_state(compiled, *state, value);
            }
            Op::Assign { state, value, .. } => {
                let value =
                    self.known(compiled, key, value, "a state cannot be given an unknown value")?;
                self.set_state(compiled, *state, value);
            }
            Op::Jump(to) => next = *to,
            Op::Branch { condition, otherwise } => {
                if self.known(compiled, key, condition, "cannot branch on an unknown value")?
                    != Value::Bool(true)
                {
                    next = *otherwise;
                }
            }
            Op::Next { over, index, item, done } => match self.next_item(key, *over, *index, *item)
            {
                Some(true) => {}
                Some(false) => next = *done,
                None => {
                    return Err(self.failure(compiled, key, "cannot loop over an unknown value"));
                }
            },
            Op::Call { callee, args, into } => {
                return self.make_call(compiled, key, callee, args, *into);
            }
            Op::Ask(args) => self.begin_chat(compiled, key, args)?,
            Op::Converse(asking) => return self.converse(compiled, key, asking),
            Op::Return(value) => {
                let value = value.as_ref().map(|value| self.eval(compiled, key, value));
                self.leave_frame(compiled, key, value.into());
                return Ok(());
            }
            Op::Log(text) => {
                let text = self.text(compiled, key, text);
                self.report(EffectKind::Log(text));
            }
            Op::Emit(event, value) => {
                let value =
                    Value::from(value.as_ref().map(|value| self.eval(compiled, key, value)));
                self.report(EffectKind::Raised { event: *event, value: value.clone() });
                self.events.raise(*event, value, false);
            }
            Op::Wait(_) | Op::WaitUntil(..) | Op::WaitFor(_)
                if self.is_cut_off(compiled, key, false) =>
            {
                return Ok(());
            }
            Op::Wait(duration) => {
                let until = self.now + self.duration(compiled, key, duration)?;
                self.block(compiled, key, Wait::Time(until));
            }
            Op::WaitUntil(..) => {
                self.wait_until(compiled, key);
                return Ok(());
            }
            Op::WaitFor(_) => {
                self.block(compiled, key, Wait::Event);
                return Ok(());
            }
            Op::Hold(output, value) => {
                let value = self.eval(compiled, key, value);
                self.hold(compiled, key, *output, value);
            }
            Op::Release(output) => self.release(compiled, key, *output),
            Op::Step { name, timeout, retry } => {
                let timeout = timeout
                    .as_ref()
                    .map(|timeout| self.duration(compiled, key, timeout))
                    .transpose()?;
                let step = ScopeKind::Step {
                    name: name.clone(),
                    body: next,
                    timeout,
                    retries: *retry,
                    failures: 0,
                };
                self.runs[key].enter(step, timeout.map(|timeout| self.now + timeout));
            }
            Op::Atomic(_) if self.is_cut_off(compiled, key, true) => return Ok(()),
            Op::Atomic(limit) => {
                self.runs[key].enter(ScopeKind::Atomic { limit: *limit }, Some(self.now + limit))
            }
            Op::Try { why, catch } => {
                self.runs[key].enter(ScopeKind::Try { why: *why, catch: *catch }, None)
            }
            Op::Leave if !self.runs[key].is_in_block() => {
                return Err(self.failure(compiled, key, "its saved place does not fit its code"));
            }
            Op::Leave => {
                let depth = self.runs[key].progress.scopes.len() - 1;
                self.leave_scopes(compiled, key, depth, Outcome::Done, &Value::Unknown);
            }
            Op::Undo { .. } if self.runs[key].undos.len() >= MOST_UNDOS => {
                let why = "more than 10,000 undos are pending; a `checkpoint` forgets them";
                return Err(self.failure(compiled, key, why));
            }
            Op::Undo { limit, after } => {
                let run = &mut self.runs[key];
                run.undos
                    .push(Undo { frame: Frame { pc: next, ..run.frame().clone() }, limit: *limit });
                next = *after;
            }
            Op::Checkpoint => {
                self.runs[key].frame_mut().pc = next;
                self.checkpoint(key);
            }
            Op::Fail(reason) => return Err(self.text(compiled, key, reason)),
            Op::Expect(condition) => self.expect(compiled, key, condition)?,
        }
        self.runs[key].frame_mut().pc = next;
        Ok(())
    }

    #[inline]
    pub(super) fn eval(&mut self, compiled: &Compiled, key: RunKey, expr: &Expr) -> Value {
        eval(expr, &mut self.runs[key].frame_mut().locals, &self.values.at(compiled, self.now))
    }

    #[inline]
    pub(super) fn local(&mut self, key: RunKey, local: Local) -> &mut Value {
        &mut self.runs[key].frame_mut().locals[local.index()]
    }

    #[inline]
    pub(super) fn known(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        expr: &Expr,
        why: &str,
    ) -> Result<Value, Failure> {
        match self.eval(compiled, key, expr) {
            Value::Unknown => {
                let text = compiled.program.sources.text(expr.span);
                Err(self.failure(compiled, key, &format!("{why}: `{text}`")))
            }
            value => Ok(value),
        }
    }

    /// Says where in the program a run is failing.
    #[cold]
    pub(super) fn failure(&self, compiled: &Compiled, key: RunKey, why: &str) -> Failure {
        let frame = self.runs[key].frame();
        let span = compiled.code[frame.action].spans[frame.pc as usize];
        format!("{why} ({})", compiled.program.sources.place(span)).into()
    }

    fn text(&mut self, compiled: &Compiled, key: RunKey, expr: &Expr) -> Text {
        match self.eval(compiled, key, expr) {
            Value::Text(text) => text,
            other => other.to_string().into(),
        }
    }

    fn duration(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        expr: &Expr,
    ) -> Result<Millis, Failure> {
        let seconds = self.known(compiled, key, expr, "cannot wait for an unknown time")?;
        Ok(seconds.as_float().and_then(length).unwrap_or(0))
    }

    /// Whether there is another item; `None` if the list or the count is unknown.
    fn next_item(
        &mut self,
        key: RunKey,
        over: Local,
        index: Local,
        item: Option<Local>,
    ) -> Option<bool> {
        let locals = &mut self.runs[key].frame_mut().locals;
        let position = locals[index.index()].as_int()?;
        locals[index.index()] = Value::Int(position + 1);
        let Some(item) = item else { return Some(position < locals[over.index()].as_int()?) };
        let next = locals[over.index()].as_list()?.get(position as usize).cloned();
        Some(next.map(|next| locals[item.index()] = next).is_some())
    }

    /// Makes an assignment in place, if it is an [`Edit`].
    #[inline]
    fn edit_local(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        local: Local,
        to: &Expr,
    ) -> Option<bool> {
        let locals = &mut self.runs[key].frame_mut().locals;
        let nothing = locals[local.index()].emptied()?;
        let is_target = |kind: &_| matches!(kind, ExprKind::Local(it) if *it == local);
        let edit = Edit::of(to, &is_target, nothing, locals, &self.values.at(compiled, self.now))?;
        edit.make(&mut locals[local.index()])
    }

    fn edit_state(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        state: StateId,
        to: &Expr,
    ) -> Option<bool> {
        let (live, locals) = (Live::State(state), &mut self.runs[key].frame_mut().locals);
        let slot = compiled.graph.layout.slot(live);
        let nothing = self.values.other(slot).emptied()?;
        let is_target = |kind: &_| matches!(kind, ExprKind::Live(it) if *it == live);
        let edit = Edit::of(to, &is_target, nothing, locals, &self.values.at(compiled, self.now))?;
        let has_changed = edit.make(self.values.other(slot))?;
        if has_changed {
            self.values.touch(compiled, slot);
            self.unsaved.insert(Key::State(state));
        }
        Some(has_changed)
    }

    pub(in crate::engine) fn set_state(
        &mut self,
        compiled: &Compiled,
        state: StateId,
        value: Value,
    ) {
        if self.values.set_live(compiled, Live::State(state), value) {
            self.unsaved.insert(Key::State(state));
        }
    }

    fn hold(&mut self, compiled: &Compiled, key: RunKey, output: OutputId, value: Value) {
        let serial = self.next_id();
        let run = &mut self.runs[key];
        let scope = run
            .innermost(|kind| kind.has_frame() || matches!(kind, ScopeKind::Step { .. }))
            .unwrap_or(0);
        run.progress.holds.retain(|hold| (hold.output, hold.scope) != (output, scope));
        run.progress.holds.push(RunHold { output, value, scope, serial });
        self.hold_changed(compiled, key, output);
    }

    /// Ends the hold that is in force, which may uncover an outer one.
    pub(super) fn release(&mut self, compiled: &Compiled, key: RunKey, output: OutputId) {
        let holds = &mut self.runs[key].progress.holds;
        if let Some(index) = holds.iter().rposition(|hold| hold.output == output) {
            holds.remove(index);
            self.hold_changed(compiled, key, output);
        }
    }

    fn checkpoint(&mut self, key: RunKey) {
        let run = &mut self.runs[key];
        run.undos.clear();
        run.progress.scopes.iter_mut().for_each(|scope| scope.undos = 0);
        run.checkpoint =
            Some(Box::new(Checkpoint { progress: run.progress.clone(), at: self.now }));
    }

    fn expect(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        condition: &Expr,
    ) -> Result<(), Failure> {
        let value = self.eval(compiled, key, condition);
        if value == Value::Bool(true) {
            return Ok(());
        }
        let text = compiled.program.sources.text(condition.span);
        let head = self.failure(compiled, key, &format!("expected `{text}`, but it is {value}"));
        let view = self.values.at(compiled, self.now);
        let parts = values_in(condition, &mut self.runs[key].frame_mut().locals, view);
        Err(parts.iter().fold(head.to_string(), |all, part| format!("{all}\n  {part}")).into())
    }
}
