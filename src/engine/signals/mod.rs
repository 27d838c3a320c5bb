//! Time operators and fusions: the signals that remember something.

mod condition;
mod fuse;
mod total;
mod window;
mod windows;

use serde::{Deserialize, Serialize};

pub use condition::{Condition, Verdict};
use total::Total;
use window::Window;

use super::machine::Machine;
use super::saved::Key;
use super::timers::{NEVER, Owner};
use crate::compile::Compiled;
use crate::compile::graph::{Operand, Operator, OperatorId};
use crate::compile::slots::length;
use crate::program::{Id, Live, Millis, Period, SignalKind, Statistic};
use crate::value::Value;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Memory {
    None,
    Condition(Condition),
    Window(Box<Window>),
    Count(Box<Window>),
    Total(Box<Total>),
    Last(Last),
}

/// `x.last(D)`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Last {
    pub value: Value,
    /// When the gap began.
    pub lost_at: Option<Millis>,
}

impl Memory {
    pub fn new(kind: &SignalKind) -> Self {
        match kind {
            SignalKind::For { .. } => Self::Condition(Condition::For { before: 0, since: None }),
            SignalKind::Within { .. } => {
                Self::Condition(Condition::Within { holds: false, ended: None })
            }
            SignalKind::Until { .. } => Self::Condition(Condition::Until { is_set: false }),
            SignalKind::Window { statistic, .. } => Self::Window(Box::new(Window::new(*statistic))),
            SignalKind::Count { .. } => Self::Count(Box::new(Window::new(Statistic::Mean))),
            SignalKind::Total { .. } => Self::Total(Box::default()),
            SignalKind::Last { .. } => Self::Last(Last::default()),
            _ => Self::None,
        }
    }

    /// Whether it changes with every reading, and so is saved only now and then.
    pub fn follows_readings(&self) -> bool {
        matches!(self, Self::Window(_) | Self::Last(_))
    }

    /// Whether `other` is the memory of the same sort of operator.
    pub fn is_like(&self, other: &Self) -> bool {
        use std::mem::discriminant;
        match (self, other) {
            (Self::Condition(a), Self::Condition(b)) => discriminant(a) == discriminant(b),
            (Self::Window(a), Self::Window(b)) => a.statistic() == b.statistic(),
            _ => discriminant(self) == discriminant(other),
        }
    }
}

impl Machine {
    pub(super) fn update_operator(&mut self, compiled: &Compiled, id: OperatorId) {
        let operator = &compiled.graph.operators[id];
        let (now, [slot, operands @ ..]) = (self.now, operator.slots);
        let values = &mut self.values;
        let number = |index: usize| values.numbers[operands[index]];
        let wake = match &mut self.memories[id] {
            Memory::Condition(condition) => {
                let before = *condition;
                let Verdict { truth, wake } = condition.update(now, number(0), number(1));
                if *condition != before {
                    self.unsaved.insert(Key::Memory(id));
                }
                values.set_number(compiled, slot, truth);
                wake
            }
            Memory::Last(last) => {
                let (of, length) = (&operator.operands[0], length(number(1)));
                let value = values.get(of.slot, of.kind);
                self.unsaved.windows |= value.is_known() || last.lost_at.is_none();
                match value {
                    Value::Unknown => drop(last.lost_at.get_or_insert(now)),
                    value => *last = Last { value, lost_at: None },
                }
                let end = last.lost_at.map_or(NEVER, |lost_at| lost_at + length.unwrap_or(0));
                values.set(compiled, slot, if now < end { &last.value } else { &Value::Unknown });
                if now < end { end } else { NEVER }
            }
            Memory::Count(_) | Memory::Total(_) => self.update_tally(compiled, id),
            Memory::Window(_) => return,
            Memory::None => {
                return match compiled.program.signals[operator.signal].kind {
                    SignalKind::Board { pheromone, query, .. } => {
                        self.update_query(compiled, operator, pheromone, query)
                    }
                    _ => self.update_fusion(compiled, operator),
                };
            }
        };
        self.timers.set(Owner::Node, operator.node.index(), wake);
    }

    /// `e.count(..)` and `c.total(..)`. Gives the time at which to look again.
    #[inline(never)]
    fn update_tally(&mut self, compiled: &Compiled, id: OperatorId) -> Millis {
        let Operator { signal, operands, .. } = &compiled.graph.operators[id];
        let kind = &compiled.program.signals[*signal].kind;
        let (SignalKind::Count { period, .. } | SignalKind::Total { period, .. }) = kind else {
            return NEVER;
        };
        let (now, values, occurring) = (self.now, &mut self.values, &self.events.occurring);
        let last = |operand: &Operand| length(values.numbers[operand.slot]);
        let (length, mut changed) = match period {
            Period::Last(_) => (operands.last().and_then(last), false),
            Period::Since(event) => (Some(NEVER), occurring[*event] > 0),
        };
        let wake = match (&mut self.memories[id], kind) {
            (Memory::Count(window), SignalKind::Count { event, .. }) => {
                if changed {
                    window.clear();
                }
                changed |= occurring[*event] > 0;
                window.count_in(now, occurring[*event], length.unwrap_or(NEVER));
                let wake = length.map_or(NEVER, |length| window.expire(now, length));
                values.set_live(compiled, Live::Signal(*signal), length.map(|_| window.count()));
                wake
            }
            (Memory::Total(total), _) => {
                if changed {
                    **total = Total::default();
                }
                let holds = values.truth(operands[0].slot) == Some(true);
                changed |= total.follow(now, holds, length.unwrap_or(NEVER));
                let (drift, wake) = length.map(|length| total.drift(now, length)).unzip();
                values.set_drift(compiled, *signal, drift);
                wake.unwrap_or(NEVER)
            }
            _ => NEVER,
        };
        if changed {
            self.unsaved.insert(Key::Memory(id));
        }
        wake
    }
}
