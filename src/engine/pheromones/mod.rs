//! Pheromones: what runs do to a board, and the values that follow one.

mod board;
mod curve;
mod pile;
mod sum;
mod trace;

use arcstr::literal;

pub use board::Board;
pub use curve::Curve;
pub use trace::Trace;

use super::EffectKind;
use super::machine::Machine;
use super::runs::RunKey;
use super::saved::Key;
use super::sharing::BoardChange;
use super::timers::{NEVER, Owner};
use super::values::Drift;
use crate::compile::Compiled;
use crate::compile::graph::Operator;
use crate::compile::names::BuiltinEvent;
use crate::compile::slots::Kind;
use crate::program::{BoardOp, Id, Item, Live, Millis, Pheromone, PheromoneId, Query};
use crate::value::{Text, Value};

/// The answer to a query, until the board changes or the time that comes with it.
enum Answer {
    Steady(Value),
    Moving(Option<Drift>),
}

impl Board {
    fn answer(&self, query: Query, place: &Value, now: Millis) -> (Answer, Millis) {
        let any_end = self.whole.next_end();
        let moving = |drift| Answer::Moving(Some(drift));
        match (query, place.as_text()) {
            (Query::At, None) => (Answer::Moving(None), NEVER),
            (Query::At | Query::Strength, place) => (
                moving(Drift::Strength(self.sum(place))),
                self.pile(place).map_or(NEVER, |pile| pile.next_end()),
            ),
            (Query::Strongest, _) => {
                let (place, wake) = self.strongest(now).unzip();
                (Answer::Steady(place.cloned().map(Value::Text).into()), wake.unwrap_or(NEVER))
            }
            (Query::Latest, _) => match self.traces.values().next_back() {
                Some(trace) => (moving(Drift::Trace(self.decay, trace.clone())), self.end(trace)),
                None => (Answer::Moving(None), NEVER),
            },
            (Query::Traces, _) => {
                let traces = self.traces.values().rev().cloned().collect();
                (moving(Drift::Traces(self.decay, traces)), any_end)
            }
            (Query::Len, _) => (Answer::Steady(Value::Int(self.traces.len() as i64)), any_end),
        }
    }
}

impl super::Engine {
    /// The strength that a pheromone will have at `time`, if no run changes it before.
    pub fn strength_at(&self, id: PheromoneId, time: Millis) -> f64 {
        let board = &self.machine.boards[id];
        let gone =
            board.whole.ended_by(time).map(|id| board.traces[&id].strength_at(board.decay, time));
        let (count, gone) = gone.fold((0, 0.0), |(count, sum), it| (count + 1, sum + it));
        if count == board.traces.len() { 0.0 } else { board.sum(None).at(time) - gone }
    }
}

impl Machine {
    /// A board without what has evaporated.
    pub(super) fn board(&mut self, id: PheromoneId) -> &mut Board {
        while let Some(trace) = self.boards[id].evaporate(self.now) {
            self.unsaved.insert_embedded(Key::Trace(id, trace));
        }
        &mut self.boards[id]
    }

    /// Brings a value that follows a board up to date. Only these set timers for evaporations.
    pub(super) fn update_query(
        &mut self,
        compiled: &Compiled,
        operator: &Operator,
        pheromone: PheromoneId,
        query: Query,
    ) {
        let place = operator.operands.first().map(|place| self.values.get(place.slot, Kind::Other));
        let now = self.now;
        let (answer, wake) = match (self.knows_colony(), query) {
            (true, _) => self.board(pheromone).answer(query, &place.into(), now),
            (false, Query::Len | Query::Strongest) => (Answer::Steady(Value::Unknown), NEVER),
            (false, _) => (Answer::Moving(None), NEVER),
        };
        match answer {
            Answer::Steady(value) => {
                self.values.set_live(compiled, Live::Signal(operator.signal), value);
            }
            Answer::Moving(drift) => self.values.set_drift(compiled, operator.signal, drift),
        }
        self.timers.set(Owner::Node, operator.node.index(), wake);
    }

    /// What a run's call of a pheromone asks for, from the arguments that [`BoardOp`] lists.
    pub(super) fn board_change(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        pheromone: PheromoneId,
        op: BoardOp,
        args: &[Value],
    ) -> Result<BoardChange, String> {
        let Pheromone { item: Item { name, .. }, limit, .. } =
            &compiled.program.pheromones[pheromone];
        let number = |at: usize| {
            args[at]
                .as_float()
                .ok_or_else(|| format!("`{name}` cannot be given an unknown strength"))
        };
        let place = |at: usize| match args.get(at) {
            None => Ok(None),
            Some(Value::Text(place)) => Ok(Some(place.clone())),
            Some(_) => Err(format!("`{name}` cannot be given an unknown place")),
        };
        Ok(match op {
            BoardOp::Read(_) => BoardChange::Wait,
            BoardOp::Take => BoardChange::Take(place(0)?),
            BoardOp::Reinforce => BoardChange::Reinforce(place(1)?, Some(number(0)?)),
            BoardOp::Clear => BoardChange::Reinforce(place(0)?, None),
            BoardOp::Deposit if self.board(pheromone).traces.len() >= *limit as usize => {
                return Err(format!("`{name}` is at its limit of {limit} traces"));
            }
            BoardOp::Deposit => BoardChange::Deposit(Trace {
                value: args[0].clone(),
                place: place(2)?.unwrap_or_default(),
                strength: number(1)?.clamp(-curve::STRONGEST, curve::STRONGEST),
                since: self.now,
                born: self.now,
                by: compiled.starters[self.runs[key].starter].name.clone(),
                trail: self.runs[key].trail.unwrap_or_else(|| self.unique_id()),
            }),
        })
    }

    pub(super) fn read_board(
        &mut self,
        pheromone: PheromoneId,
        query: Query,
        args: &[Value],
    ) -> Value {
        let (now, place) = (self.now, args.first().unwrap_or(&Value::Unknown));
        match self.board(pheromone).answer(query, place, now).0 {
            Answer::Steady(value) => value,
            Answer::Moving(drift) => drift.map(|drift| drift.at(now)).into(),
        }
    }

    /// Changes an embedded board. Like a shared store, it gives the trace that was taken, or else how
    /// many were changed.
    pub(super) fn change_board(
        &mut self,
        compiled: &Compiled,
        pheromone: PheromoneId,
        change: BoardChange,
    ) -> Value {
        let now = self.now;
        match change {
            BoardChange::Deposit(trace) => {
                let id = self.next_id();
                self.deposit(compiled, pheromone, id, trace);
                Value::Int(1)
            }
            BoardChange::Reinforce(place, by) => {
                let ids: Vec<_> = self.board(pheromone).ids(place.as_deref()).collect();
                for &id in &ids {
                    let board = &self.boards[pheromone];
                    let mut trace = board.traces[&id].clone();
                    trace.reinforce(board.decay, now, by.unwrap_or(0.0));
                    self.set_trace(compiled, pheromone, id, Some(trace));
                }
                Value::Int(ids.len() as i64)
            }
            BoardChange::Take(place) => {
                let board = self.board(pheromone);
                let Some(id) = board.ids(place.as_deref()).next() else { return Value::Unknown };
                let taken = board.traces[&id].record(board.decay, now);
                self.set_trace(compiled, pheromone, id, None);
                taken
            }
            BoardChange::Wait => Value::Unknown,
        }
    }

    /// Tells of a change that a run has made, and gives the result of its call. The run carries on
    /// the trail of a trace that it takes.
    pub(super) fn board_changed(
        &mut self,
        key: RunKey,
        pheromone: PheromoneId,
        op: BoardOp,
        answer: Value,
    ) -> Value {
        if op == BoardOp::Take && answer.is_known() {
            self.runs[key].trail = answer.field("trail").as_int().map(i64::unsigned_abs);
            self.report(EffectKind::Board { pheromone, op, value: answer.clone() });
            return answer;
        }
        if matches!(op, BoardOp::Reinforce | BoardOp::Clear) {
            let value = Value::record([(Text::literal(literal!("traces")), answer)]);
            self.report(EffectKind::Board { pheromone, op, value });
        }
        Value::Unknown
    }

    pub(super) fn deposit(
        &mut self,
        compiled: &Compiled,
        pheromone: PheromoneId,
        id: u64,
        trace: Trace,
    ) {
        let value = trace.record(self.boards[pheromone].decay, self.now);
        self.set_trace(compiled, pheromone, id, Some(trace));
        self.happen(compiled, BuiltinEvent::Deposit(pheromone), value.clone());
        self.report(EffectKind::Board { pheromone, op: BoardOp::Deposit, value });
    }

    /// Adds, replaces or removes a trace.
    pub(super) fn set_trace(
        &mut self,
        compiled: &Compiled,
        pheromone: PheromoneId,
        id: u64,
        trace: Option<Trace>,
    ) {
        let now = self.now;
        let board = self.board(pheromone);
        let (epoch, old) = (board.epoch, board.remove(id).map(|old| old.place));
        let new = trace.filter(|trace| board.end(trace) > now).map(|trace| {
            let place = trace.place.clone();
            board.insert(id, trace, now);
            place
        });
        // A new epoch works out every sum afresh.
        let colony = &compiled.colony;
        let watchers = if board.epoch == epoch { &colony.other_watchers } else { &colony.watchers };
        self.values.dirty.extend(&watchers[pheromone]);
        let here = old.iter().chain(&new).filter_map(|it| colony.watchers_at[pheromone].get(it));
        here.for_each(|watchers| self.values.dirty.extend(watchers));
        self.unsaved.insert_embedded(Key::Trace(pheromone, id));
    }
}
