//! A run's calls: of actions, which run as part of it, and of plugins, which the host answers.

use super::RunKey;
use super::execute::Failure;
use super::run::{Run, Wait};
use crate::compile::Compiled;
use crate::compile::code::{Asking, Op};
use crate::engine::explain::span;
use crate::engine::machine::Machine;
use crate::engine::saved::Key;
use crate::engine::sharing::Share;
use crate::engine::{CallId, Effect, EffectKind, Request};
use crate::payload::fit;
use crate::program::{BoardOp, Callee, Expr, Local, PheromoneId, PluginFunction};
use crate::value::{Text, Type, Value};

impl Run {
    /// The plugin's function that it is calling, and the type that it wants back.
    pub fn calling<'a>(&self, compiled: &'a Compiled) -> Option<(&'a PluginFunction, &'a Type)> {
        let Op::Call { callee: Callee::Plugin(target, ty), .. } = self.op(compiled) else {
            return None;
        };
        Some((&compiled.program.functions[target.function], ty))
    }

    pub fn asking<'a>(&self, compiled: &'a Compiled) -> Option<&'a Asking> {
        if let Op::Converse(asking) = self.op(compiled) { Some(asking) } else { None }
    }

    pub fn board_op(&self, compiled: &Compiled) -> Option<BoardOp> {
        if let Op::Call { callee: Callee::Board(_, op), .. } = self.op(compiled) {
            Some(*op)
        } else {
            None
        }
    }

    /// It has sent a call that must not be sent again, and does not know what came of it.
    pub fn is_in_doubt(&self, compiled: &Compiled) -> bool {
        matches!(self.wait, Wait::Call { .. })
            && (self.calling(compiled).is_some_and(|(function, _)| !function.repeatable)
                || self.board_op(compiled).is_some_and(|op| !matches!(op, BoardOp::Read(_))))
    }
}

impl Machine {
    pub(super) fn make_call(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        callee: &Callee,
        args: &[Expr],
        into: Local,
    ) -> Result<(), Failure> {
        match callee {
            Callee::Action(action) => {
                let args = self.eval_all(compiled, key, args);
                self.enter_action(compiled, key, *action, args);
            }
            Callee::Random => {
                self.next_id();
                self.give_result(key, into, self.draw(u32::MAX).into());
            }
            Callee::Plugin(..) if self.is_cut_off(compiled, key, true) => {}
            Callee::Plugin(target, _) => {
                let function = &compiled.program.functions[target.function];
                let known = |(at, arg)| self.known(compiled, key, arg, function.why_refused(at));
                let args = args.iter().enumerate().map(known).collect::<Result<_, _>>()?;
                let urgent = compiled.starters[self.runs[key].starter].is_reflex();
                let (id, request) =
                    (CallId(self.next_id()), Box::new(Request { target: *target, args, urgent }));
                let deadline = Some(self.now + function.timeout);
                self.runs.unsent.push((id, EffectKind::Call { call: id, request }));
                self.block(compiled, key, Wait::Call { id, deadline });
            }
            Callee::Remote(remote) => {
                let args = self.eval_all(compiled, key, args);
                self.ask_abroad(compiled, key, remote, args, into);
            }
            Callee::Test(call) => {
                let (id, request) = (
                    CallId(self.next_id()),
                    Box::new((call.clone(), self.eval_all(compiled, key, args))),
                );
                self.runs.unsent.push((id, EffectKind::Test { call: id, request }));
                self.block(compiled, key, Wait::Call { id, deadline: None });
            }
            Callee::Board(pheromone, op) => {
                self.call_board(compiled, key, (*pheromone, *op), args, into)?
            }
            Callee::Plan(_) if self.is_cut_off(compiled, key, false) => {}
            Callee::Plan(plan) => {
                let args = self.eval_all(compiled, key, args);
                let id = self.call_plan(compiled, key, *plan, args);
                self.block(compiled, key, Wait::Plan(id));
            }
            // It is compiled to `Op::Ask` and `Op::Converse`.
            Callee::Ask(_) => return Err(self.failure(compiled, key, "this is not a call")),
        }
        Ok(())
    }

    /// Only a shared store is waited for, and for a reading only while it is out of reach.
    fn call_board(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        (pheromone, op): (PheromoneId, BoardOp),
        args: &[Expr],
        into: Local,
    ) -> Result<(), Failure> {
        let args = self.eval_all(compiled, key, args);
        if let (BoardOp::Read(query), true) = (op, self.knows_colony()) {
            let value = self.read_board(pheromone, query, &args);
            self.give_result(key, into, value);
            return Ok(());
        }
        let change = self.board_change(compiled, key, pheromone, op, &args);
        let change = change.map_err(|why| self.failure(compiled, key, &why))?;
        if self.shares.is_none() {
            let answer = self.change_board(compiled, pheromone, change);
            let value = self.board_changed(key, pheromone, op, answer);
            self.give_result(key, into, value);
        } else if !self.is_cut_off(compiled, key, true) {
            let (call, pheromone) =
                (CallId(self.next_id()), compiled.program.pheromones[pheromone].item.name.clone());
            let urgent = compiled.starters[self.runs[key].starter].is_reflex();
            let share = Share::Call { call, pheromone, change, urgent };
            self.runs.unsent.push((call, EffectKind::Share(Box::new(share))));
            self.block(compiled, key, Wait::Call { id: call, deadline: None });
        }
        Ok(())
    }

    fn eval_all(&mut self, compiled: &Compiled, key: RunKey, args: &[Expr]) -> Vec<Value> {
        args.iter().map(|arg| self.eval(compiled, key, arg)).collect()
    }

    /// Completes the call that a run is at.
    pub(super) fn give_result(&mut self, key: RunKey, into: Local, value: Value) {
        *self.local(key, into) = value;
        self.runs[key].frame_mut().pc += 1;
    }

    pub(in crate::engine) fn send_calls(&mut self) {
        let at = self.now;
        self.effects.extend(self.runs.unsent.drain(..).map(|(_, kind)| Effect { at, kind }));
    }

    pub(super) fn withdraw_call(&mut self, call: CallId) {
        self.runs.calls.remove(&call);
        match self.runs.unsent.iter().rposition(|(id, _)| *id == call) {
            Some(index) => drop(self.runs.unsent.remove(index)),
            None => self.report(EffectKind::Cancel { call }),
        }
    }

    pub(in crate::engine) fn answer(&mut self, call: CallId, answer: Result<Value, Text>) {
        if let Some(key) = self.runs.calls.remove(&call) {
            self.give_answer(key, answer);
        }
    }

    pub(in crate::engine) fn give_answer(&mut self, key: RunKey, answer: Result<Value, Text>) {
        self.runs[key].wait = Wait::Answered(answer);
        self.unsaved.insert(Key::Run(self.runs[key].id));
        self.runs.wake(key);
    }

    pub(super) fn take_answer(&mut self, compiled: &Compiled, key: RunKey) {
        let Wait::Answered(mut answer) = self.unblock(compiled, key) else { return };
        let into = match self.runs[key].op(compiled) {
            // The store is back, so the reading is made again.
            Op::Call { callee: Callee::Board(_, BoardOp::Read(_)), .. } if answer.is_ok() => return,
            &Op::Call { callee: Callee::Board(pheromone, op), into, .. } => {
                answer = answer.map(|answer| self.board_changed(key, pheromone, op, answer));
                into
            }
            Op::Call { into, .. } => *into,
            Op::Converse(asking) => return self.take_reply(compiled, key, asking, answer),
            _ => return,
        };
        let answer = match (answer, self.runs[key].calling(compiled)) {
            (Ok(_), Some((_, Type::Nothing))) => Ok(Value::Unknown),
            (Ok(value), Some((function, ty))) if value.is_known() => {
                fit(&value, ty).map_err(|why| {
                    format!("the answer of `{}` does not fit: {why}", function.name).into()
                })
            }
            (answer, _) => answer,
        };
        match answer {
            Ok(value) => self.give_result(key, into, value),
            Err(reason) => self.fail(compiled, key, reason),
        }
    }

    pub(super) fn time_call_out(&mut self, compiled: &Compiled, key: RunKey) {
        let (name, timeout) =
            match (self.runs[key].calling(compiled), self.runs[key].asking(compiled)) {
                (Some((it, _)), _) => (format!("{}.{}", it.plugin, it.name), it.timeout),
                (_, Some(&Asking { model, .. })) => (
                    compiled.program.models[model].item.name.to_string(),
                    self.caps(compiled, model).timeout,
                ),
                _ => return,
            };
        let why = format!("`{name}` gave no answer in {}", span(timeout));
        self.fail(compiled, key, self.failure(compiled, key, &why));
    }
}
