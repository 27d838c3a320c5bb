//! Carries out one operation of a run.

use super::{Failure, Runner};
use crate::compile::code::Op;
use crate::compile::slots::length;
use crate::engine::EffectKind;
use crate::engine::explain::values_in;
use crate::engine::runs::{Checkpoint, Frame, ScopeKind, Undo, Wait};
use crate::program::eval::{Edit, Refusal, Work, cost_to_write, eval_within, printed};
use crate::program::{Expr, ExprKind, Id, Live, Local, Millis, Outcome, StateId};
use crate::value::{MAX_TOTAL_SIZE, Text, Value, total_size};

/// What a run may do without a wait. The second bounds loops with nothing in them, and loops of
/// expressions that take much work.
const MAX_STATEMENTS: u32 = 10_000_000;
const MAX_OPERATIONS: u32 = 5 * MAX_STATEMENTS;
const MAX_UNDOS: usize = 10_000;

impl Runner<'_, '_> {
    #[inline]
    pub(super) fn execute(&mut self) -> Result<(), Failure> {
        if self.cx.values.is_dirty() {
            self.signals.refresh_lets(self.cx, self.boards);
        }
        let run = self.runs.edit(self.key);
        let &Frame { action, pc, .. } = run.frame();
        let op = &self.cx.compiled.code[action].ops[pc as usize];
        run.operations += 1;
        run.statements +=
            u32::from(!matches!(op, Op::Jump(_) | Op::Branch { .. } | Op::Next { .. } | Op::Leave));
        if run.statements > MAX_STATEMENTS || run.operations > MAX_OPERATIONS {
            self.fail_runaway("10 million statements went by without a wait, or as much work");
            return Ok(());
        }
        if self.runs.may_be_too_large() && self.holds_too_much() {
            self.fail_runaway(&over_the_limit("the values that runs hold are"));
            return Ok(());
        }
        let mut next = pc + 1;
        match op {
            Op::Set(local, value) if self.edit_local(*local, value).is_some() => {}
            Op::Assign { state, value, .. } if self.edit_state(*state, value).is_some() => {}
            Op::Set(local, value) => *self.local(*local) = self.eval(value),
            Op::Append(local, item) => {
                let item = self.eval(item);
                if let Value::List(items) = self.local(*local) {
                    items.append(&[item]);
                }
            }
            Op::Assign { state, value, allow_unknown: true } => {
                let value = self.eval(value);
                self.assign(*state, value)?;
            }
            Op::Assign { state, value, .. } => {
                let value = self.known(value, "a state cannot be given an unknown value")?;
                self.assign(*state, value)?;
            }
            Op::Jump(to) => next = *to,
            Op::Branch { condition, otherwise } => {
                if self.known(condition, "cannot branch on an unknown value")? != Value::Bool(true)
                {
                    next = *otherwise;
                }
            }
            Op::Next { over, index, item, done } => match self.next_item(*over, *index, *item) {
                Some(true) => {}
                Some(false) => next = *done,
                None => return Err(self.failure("cannot loop over an unknown value")),
            },
            Op::Call { callee, args, into } => return self.make_call(callee, args, *into),
            Op::Ask(args) => self.begin_chat(args)?,
            Op::Converse(asking) => return self.converse(asking),
            Op::Return(_) if self.end_holds(self.run().innermost(ScopeKind::has_frame)) => {
                return Ok(());
            }
            Op::Return(value) => {
                let value = value.as_ref().map(|value| self.eval(value));
                self.leave_frame(value.into());
                return Ok(());
            }
            Op::Log(text) => {
                let text = self.text(text);
                self.count_written(&Value::Text(text.clone()));
                self.cx.report(EffectKind::Log(text));
            }
            Op::Emit(event, value) => {
                let value = Value::from(value.as_ref().map(|value| self.eval(value)));
                if self.cx.events.pending_size() + value.size() > MAX_TOTAL_SIZE && value.is_known()
                {
                    return Err(
                        self.failure(&over_the_limit("the events of this instant would be"))
                    );
                }
                self.count_written(&value);
                self.cx.report(EffectKind::Raised { event: *event, value: value.clone() });
                self.cx.events.raise(*event, value, false);
            }
            Op::Wait(_) | Op::WaitUntil(..) | Op::WaitFor(_) if self.is_cut_off(false) => {
                return Ok(());
            }
            Op::Wait(duration) => {
                let until = self.cx.now + self.duration(duration)?;
                self.runs.block(self.cx, self.key, Wait::Time(until));
            }
            Op::WaitUntil(..) => {
                self.wait_until();
                return Ok(());
            }
            Op::WaitFor(_) => {
                self.runs.block(self.cx, self.key, Wait::Event);
                return Ok(());
            }
            Op::Hold(output, value) => {
                let value = self.eval(value);
                self.count_written(&value);
                self.hold(*output, value);
                self.await_writes();
            }
            Op::Release(output) => {
                self.end_hold(*output);
                self.await_writes();
            }
            Op::Step { name, timeout, retry } => {
                let timeout = timeout.as_ref().map(|timeout| self.duration(timeout)).transpose()?;
                let (name, body, retries) = (name.clone(), next, *retry);
                self.enter(ScopeKind::Step { name, body, timeout, retries, failures: 0 }, timeout);
            }
            Op::Atomic(_) if self.is_cut_off(true) => return Ok(()),
            &Op::Atomic(limit) => self.enter(ScopeKind::Atomic { limit }, Some(limit)),
            &Op::Try { why, catch } => self.enter(ScopeKind::Try { why, catch }, None),
            Op::Leave if !self.run().is_in_block() => {
                return Err(self.failure("its saved place does not fit its code"));
            }
            Op::Leave if self.end_holds(Some(self.run().progress.scopes.len() - 1)) => {
                return Ok(());
            }
            Op::Leave => {
                let depth = self.run().progress.scopes.len() - 1;
                self.leave_scopes(depth, Outcome::Done, &Value::Unknown);
            }
            Op::Undo { .. } if self.run().undos.len() >= MAX_UNDOS => {
                let why = "more than 10,000 undos are pending; a `checkpoint` forgets them";
                return Err(self.failure(why));
            }
            Op::Undo { limit, after } => {
                self.runs.grow(self.key, total_size(&self.run().frame().locals));
                let run = self.runs.edit(self.key);
                run.undos
                    .push(Undo { frame: Frame { pc: next, ..run.frame().clone() }, limit: *limit });
                next = *after;
            }
            Op::Checkpoint => {
                self.edit().frame_mut().pc = next;
                self.checkpoint();
            }
            Op::Fail(reason) => return Err(self.text(reason)),
            Op::Expect(condition) => self.expect(condition)?,
        }
        self.edit().frame_mut().pc = next;
        Ok(())
    }

    fn enter(&mut self, scope: ScopeKind, timeout: Option<Millis>) {
        self.runs.edit(self.key).enter(scope, timeout.map(|timeout| self.cx.now + timeout));
    }

    #[inline]
    pub(super) fn eval(&mut self, expr: &Expr) -> Value {
        self.try_eval(expr).unwrap_or_else(|refusal| {
            let fault = self.refusal(expr, "this is unknown", refusal);
            self.cx.report(EffectKind::Fault(fault));
            Value::Unknown
        })
    }

    /// Evaluates an expression, or gives the limit that has made it unknown.
    #[inline]
    fn try_eval(&mut self, expr: &Expr) -> Result<Value, Refusal> {
        let mut work = Work::default();
        let locals = self.runs.locals_for_eval(self.key);
        let value = eval_within(expr, locals, &self.cx.view(), &mut work);
        self.cx.values.add_work(work.units());
        match value {
            Value::Unknown => return work.refusal().map_or(Ok(value), Err),
            Value::Text(_) | Value::Bytes(_) | Value::List(_) | Value::Record(_) => {
                self.runs.grow(self.key, value.size());
            }
            _ => {}
        }
        Ok(value)
    }

    #[cold]
    fn refusal(&self, expr: &Expr, what: &str, refusal: Refusal) -> Failure {
        let text = self.cx.compiled.program.sources.text(expr.span);
        self.failure(&format!("{what}: `{text}`, as {refusal}"))
    }

    /// Counts the work of printing or sending a value, which the host does after the turn.
    pub(super) fn count_written(&self, value: &Value) {
        self.cx.values.add_work(cost_to_write(value));
    }

    /// Whether the run must fail for its size. An undo never does, as it may be what frees room.
    #[cold]
    fn holds_too_much(&mut self) -> bool {
        let is_protected = self.is_reflex() || self.run().is_protected();
        !self.run().is_undoing() && self.runs.is_too_large(self.key, is_protected)
    }

    fn assign(&mut self, state: StateId, value: Value) -> Result<(), Failure> {
        if !self.cx.values.has_room(self.cx.compiled, state, value.size()) {
            return Err(self.failure(&over_the_limit("all states together would be")));
        }
        self.cx.set(Live::State(state), value);
        Ok(())
    }

    #[inline]
    pub(super) fn local(&mut self, local: Local) -> &mut Value {
        &mut self.runs.edit(self.key).frame_mut().locals[local.index()]
    }

    #[inline]
    pub(super) fn known(&mut self, expr: &Expr, why: &str) -> Result<Value, Failure> {
        match self.try_eval(expr).map_err(|refusal| self.refusal(expr, why, refusal))? {
            Value::Unknown => {
                let text = self.cx.compiled.program.sources.text(expr.span);
                Err(self.failure(&format!("{why}: `{text}`")))
            }
            value => Ok(value),
        }
    }

    /// Says where in the program a run is failing.
    #[cold]
    pub(super) fn failure(&self, why: &str) -> Failure {
        let frame = self.run().frame();
        let span = self.cx.compiled.code[frame.action].spans[frame.pc as usize];
        format!("{why} ({})", self.cx.compiled.program.sources.place(span)).into()
    }

    fn text(&mut self, expr: &Expr) -> Text {
        match self.eval(expr) {
            Value::Text(text) => text,
            other => printed(&other, &mut Work::default()).unwrap_or_else(|| "unknown".into()),
        }
    }

    fn duration(&mut self, expr: &Expr) -> Result<Millis, Failure> {
        let seconds = self.known(expr, "cannot wait for an unknown time")?;
        Ok(seconds.as_float().and_then(length).unwrap_or(0))
    }

    /// Whether there is another item; `None` if the list or the count is unknown.
    fn next_item(&mut self, over: Local, index: Local, item: Option<Local>) -> Option<bool> {
        let locals = &mut self.runs.edit(self.key).frame_mut().locals;
        let position = locals[index.index()].as_int()?;
        locals[index.index()] = Value::Int(position + 1);
        let Some(item) = item else { return Some(position < locals[over.index()].as_int()?) };
        let next = locals[over.index()].as_list()?.get(position as usize).cloned();
        Some(next.map(|next| locals[item.index()] = next).is_some())
    }

    /// Makes an assignment in place, if it is an [`Edit`].
    #[inline]
    fn edit_local(&mut self, local: Local, to: &Expr) -> Option<bool> {
        let locals = &mut self.runs.edit(self.key).frame_mut().locals;
        let nothing = locals[local.index()].emptied()?;
        let is_target = |kind: &_| matches!(kind, ExprKind::Local(it) if *it == local);
        let edit = Edit::of(to, &is_target, nothing, locals, &self.cx.view())?;
        self.cx.values.add_work(edit.cost(&locals[local.index()]));
        self.runs.grow(self.key, edit.growth());
        edit.make(self.local(local))
    }

    fn edit_state(&mut self, state: StateId, to: &Expr) -> Option<()> {
        let nothing = self.cx.values.emptied(self.cx.compiled, state)?;
        let is_target = |kind: &_| matches!(kind, ExprKind::Live(it) if *it == Live::State(state));
        let locals = self.runs.locals_for_eval(self.key);
        let edit = Edit::of(to, &is_target, nothing, locals, &self.cx.view())?;
        self.cx.values.edit(self.cx.compiled, state, edit)
    }

    fn checkpoint(&mut self) {
        let run = self.runs.edit(self.key);
        run.undos.clear();
        run.progress.scopes.iter_mut().for_each(|scope| scope.undos = 0);
        run.checkpoint =
            Some(Box::new(Checkpoint { progress: run.progress.clone(), at: self.cx.now }));
        self.runs.grow(self.key, self.run().size());
    }

    fn expect(&mut self, condition: &Expr) -> Result<(), Failure> {
        let value = self.eval(condition);
        if value == Value::Bool(true) {
            return Ok(());
        }
        let text = self.cx.compiled.program.sources.text(condition.span);
        let head = self.failure(&format!("expected `{text}`, but it is {value}"));
        let view = self.cx.view();
        let parts = values_in(condition, self.runs.locals_for_eval(self.key), view);
        Err(parts.iter().fold(head.to_string(), |all, part| format!("{all}\n  {part}")).into())
    }
}

fn over_the_limit(what: &str) -> String {
    format!("{what} over {} MiB, written out", MAX_TOTAL_SIZE >> 20)
}
