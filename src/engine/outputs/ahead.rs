//! Lets an `only_if` see the new values of other outputs.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::compile::Compiled;
use crate::engine::machine::Machine;
use crate::engine::signals::Memory;
use crate::engine::values::{truth, truth_number};
use crate::program::eval::{World, eval};
use crate::program::{Expr, FnId, Live, SignalId, SignalKind, Variable};
use crate::value::Value;

/// The world as it will be once the proposed outputs are written. Nothing is remembered of it.
pub struct Ahead<'a> {
    machine: &'a Machine,
    compiled: &'a Compiled,
    signals: RefCell<FxHashMap<SignalId, Value>>,
}

/// Past this many, signals keep their present values, and the step that follows corrects them.
const MOST_SIGNALS_AHEAD: usize = 256;

impl<'a> Ahead<'a> {
    pub fn new(machine: &'a Machine, compiled: &'a Compiled) -> Self {
        Self { machine, compiled, signals: RefCell::default() }
    }

    fn signal(&self, id: SignalId) -> Option<Value> {
        let value = |expr| eval(expr, &mut Vec::new(), self);
        let kind = &self.compiled.program.signals[id].kind;
        let (left, right) = match kind {
            SignalKind::Let(expr) => return Some(value(expr)),
            SignalKind::Until { set, clear } => (set, truth_number(value(clear).as_bool())),
            SignalKind::For { condition, length } | SignalKind::Within { condition, length } => {
                (condition, value(length).as_float().unwrap_or(f64::NAN))
            }
            _ => return None,
        };
        let operator = self.compiled.graph.operator_of.get(&id)?;
        let Memory::Condition(mut condition) = self.machine.memories[*operator] else {
            return None;
        };
        Some(
            truth(
                condition
                    .update(self.machine.now, truth_number(value(left).as_bool()), right)
                    .truth,
            )
            .into(),
        )
    }
}

impl World for Ahead<'_> {
    fn live(&self, live: Live) -> Value {
        let present = || self.machine.view(self.compiled).live(live);
        match live {
            Live::Output(id) => {
                let on = self.machine.outputs.limited[id].proposal.on.clone();
                on.unwrap_or_else(|| self.compiled.outputs.plans[id].safe.clone())
            }
            Live::Signal(id) => {
                if let Some(value) = self.signals.borrow().get(&id) {
                    return value.clone();
                }
                self.signals.borrow_mut().insert(id, Value::Unknown);
                let has_room = self.signals.borrow().len() <= MOST_SIGNALS_AHEAD;
                let value = has_room.then(|| self.signal(id)).flatten().unwrap_or_else(present);
                self.signals.borrow_mut().insert(id, value.clone());
                value
            }
            _ => present(),
        }
    }

    fn fn_body(&self, id: FnId) -> &Expr {
        &self.compiled.program.fns[id].body
    }

    fn variable(&self, variable: &Variable) -> Value {
        self.machine.view(self.compiled).variable(variable)
    }
}
