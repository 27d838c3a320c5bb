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
use super::timers::{NEVER, Owner};
use super::values::Drift;
use crate::compile::Compiled;
use crate::compile::graph::Operator;
use crate::compile::names::Happening;
use crate::compile::slots::Kind;
use crate::program::{BoardOp, Id, Live, Millis, PheromoneId, Query};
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

impl Machine {
    /// A board without what has evaporated.
    pub(super) fn board(&mut self, id: PheromoneId) -> &mut Board {
        while let Some(trace) = self.boards[id].evaporate(self.now) {
            self.unsaved.insert(Key::Trace(id, trace));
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
        let (answer, wake) = self.board(pheromone).answer(query, &place.into(), now);
        match answer {
            Answer::Steady(value) => {
                self.values.set_live(compiled, Live::Signal(operator.signal), value);
            }
            Answer::Moving(drift) => self.values.set_drift(compiled, operator.signal, drift),
        }
        self.timers.set(Owner::Node, operator.node.index(), wake);
    }

    /// A run's call of a pheromone, with the arguments that [`BoardOp`] lists.
    pub(super) fn call_board(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        pheromone: PheromoneId,
        op: BoardOp,
        args: &[Value],
    ) -> Result<Value, String> {
        let now = self.now;
        let name = &compiled.program.pheromones[pheromone].item.name;
        let number = |at: usize| {
            args[at]
                .as_float()
                .ok_or_else(|| format!("`{name}` cannot be given an unknown strength"))
        };
        let place = |at: usize| match args.get(at) {
            None => Ok(None),
            Some(Value::Text(place)) => Ok(Some(place)),
            Some(_) => Err(format!("`{name}` cannot be given an unknown place")),
        };
        match op {
            BoardOp::Read(query) => {
                let place = args.first().unwrap_or(&Value::Unknown);
                return Ok(match self.board(pheromone).answer(query, place, now).0 {
                    Answer::Steady(value) => value,
                    Answer::Moving(drift) => drift.map(|drift| drift.at(now)).into(),
                });
            }
            BoardOp::Take => return Ok(self.take_trace(compiled, key, pheromone, place(0)?)),
            BoardOp::Deposit => {
                let (id, run) = (self.next_id(), &self.runs[key]);
                let trace = Trace {
                    value: args[0].clone(),
                    place: place(2)?.cloned().unwrap_or_default(),
                    strength: number(1)?.clamp(-curve::STRONGEST, curve::STRONGEST),
                    since: now,
                    born: now,
                    by: compiled.starters[run.starter].name.clone(),
                    trail: run.trail.unwrap_or(id),
                };
                let limit = compiled.program.pheromones[pheromone].limit;
                if self.board(pheromone).traces.len() >= limit as usize {
                    return Err(format!("`{name}` is at its limit of {limit} traces"));
                }
                self.deposit(compiled, pheromone, id, trace);
            }
            BoardOp::Reinforce => self.multiply(compiled, pheromone, op, place(1)?, number(0)?),
            BoardOp::Clear => self.multiply(compiled, pheromone, op, place(0)?, 0.0),
        }
        Ok(Value::Unknown)
    }

    fn deposit(&mut self, compiled: &Compiled, pheromone: PheromoneId, id: u64, trace: Trace) {
        let value = trace.record(self.boards[pheromone].decay, self.now);
        self.set_trace(compiled, pheromone, id, Some(trace));
        self.happen(compiled, Happening::Deposit(pheromone), value.clone());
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
        board.remove(id);
        if let Some(trace) = trace.filter(|trace| board.end(trace) > now) {
            board.insert(id, trace, now);
        }
        self.unsaved.insert(Key::Trace(pheromone, id));
        self.values.dirty.extend(&compiled.colony.watchers[pheromone]);
    }

    /// `reinforce`, and `clear`, which leaves every trace under any floor.
    fn multiply(
        &mut self,
        compiled: &Compiled,
        pheromone: PheromoneId,
        op: BoardOp,
        place: Option<&Text>,
        by: f64,
    ) {
        let ids: Vec<_> = self.board(pheromone).ids(place.map(Text::as_str)).collect();
        for &id in &ids {
            let board = &self.boards[pheromone];
            let mut trace = board.traces[&id].clone();
            trace.reinforce(board.decay, self.now, by);
            self.set_trace(compiled, pheromone, id, Some(trace));
        }
        let place = place.map(|place| (literal!("place"), Value::Text(place.clone())));
        let by = (op == BoardOp::Reinforce).then(|| (literal!("by"), by.into()));
        let count = (literal!("traces"), Value::Int(ids.len() as i64));
        let value = Value::record(place.into_iter().chain(by).chain([count]));
        self.report(EffectKind::Board { pheromone, op, value });
    }

    /// The run carries on the trail of the trace that it takes.
    fn take_trace(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        pheromone: PheromoneId,
        place: Option<&Text>,
    ) -> Value {
        let now = self.now;
        let board = self.board(pheromone);
        let Some(id) = board.ids(place.map(Text::as_str)).next() else { return Value::Unknown };
        let (value, trail) = (board.traces[&id].record(board.decay, now), board.traces[&id].trail);
        self.runs[key].trail = Some(trail);
        self.set_trace(compiled, pheromone, id, None);
        self.report(EffectKind::Board { pheromone, op: BoardOp::Take, value: value.clone() });
        value
    }
}
