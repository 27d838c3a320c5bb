//! Pheromones: what runs do to a board, and the values that follow one.

mod board;
mod curve;
mod index;
mod sum;
mod trace;

use std::collections::BTreeMap;

pub use board::Board;
pub use curve::Curve;
pub use trace::Trace;

use super::parts::TracePart;
use crate::compile::Named;
use crate::compile::graph::Operator;
use crate::compile::names::BuiltinEvent;
use crate::compile::slots::Kind;
use crate::engine::EffectKind;
use crate::engine::context::Context;
use crate::engine::dirty::{Selection, Unsaved};
use crate::engine::runs::Run;
use crate::engine::saved::{Persist, RestoreError, Saved, Writer};
use crate::engine::sharing::BoardChange;
use crate::engine::signals::Drift;
use crate::engine::timers::NEVER;
use crate::program::{BoardOp, Item, Live, Millis, Pheromone, PheromoneId, Program, Query, Table};
use crate::value::{Literal, MAX_TOTAL_SIZE, Value, total_size};

/// The board of each pheromone.
pub struct Boards {
    boards: Table<PheromoneId, Board>,
    unsaved: Unsaved<(PheromoneId, u64)>,
    /// A shared store keeps the traces, so only a snapshot has them.
    is_shared: bool,
}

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
                self.index(place).map_or(NEVER, |index| index.next_end()),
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

impl Boards {
    pub fn new(program: &Program, is_shared: bool) -> Self {
        Self { boards: program.pheromones.map(Board::new), unsaved: Unsaved::new(), is_shared }
    }

    /// A board, which may still have traces that have evaporated.
    pub fn of(&self, id: PheromoneId) -> &Board {
        &self.boards[id]
    }

    /// The strength that a pheromone will have at `time`, if no run changes it before.
    pub fn strength_at(&self, id: PheromoneId, time: Millis) -> f64 {
        let board = &self.boards[id];
        let gone =
            board.whole.ended_by(time).map(|id| board.traces[&id].strength_at(board.decay, time));
        let (count, gone) = gone.fold((0, 0.0), |(count, sum), it| (count + 1, sum + it));
        if count == board.traces.len() { 0.0 } else { board.sum(None).at(time) - gone }
    }

    /// A board without what has evaporated.
    fn swept(&mut self, id: PheromoneId, now: Millis) -> &Board {
        while let Some(trace) = self.boards[id].evaporate(now) {
            self.unsaved.insert((id, trace));
        }
        &self.boards[id]
    }

    /// Whether all the boards together have room for a trace of this size.
    fn has_room(&mut self, size: usize, now: Millis) -> bool {
        let ids = self.boards.ids();
        ids.map(|id| self.swept(id, now).size).sum::<usize>() + size <= MAX_TOTAL_SIZE
    }

    /// Brings a value that follows a board up to date, and gives the time to look again.
    pub fn update_query(
        &mut self,
        cx: &mut Context,
        operator: &Operator,
        pheromone: PheromoneId,
        query: Query,
    ) -> Millis {
        let place = operator.operands.first().map(|place| cx.values.get(place.slot, Kind::Other));
        let now = cx.now;
        let (answer, wake) = match (cx.mode.knows_colony(), query) {
            (true, _) => self.swept(pheromone, cx.now).answer(query, &place.into(), now),
            (false, Query::Len | Query::Strongest) => (Answer::Steady(Value::Unknown), NEVER),
            (false, _) => (Answer::Moving(None), NEVER),
        };
        match answer {
            Answer::Steady(value) => {
                cx.set(Live::Signal(operator.signal), value);
            }
            Answer::Moving(drift) => {
                cx.values.add_work(drift.as_ref().map_or(0, Drift::cost));
                cx.values.set_drift(cx.compiled, operator.signal, drift);
            }
        }
        wake
    }

    /// What a run's call of a pheromone asks for, from the arguments that [`BoardOp`] lists.
    pub fn change_for(
        &mut self,
        cx: &mut Context,
        run: &Run,
        pheromone: PheromoneId,
        op: BoardOp,
        args: &[Value],
    ) -> Result<BoardChange, String> {
        let Pheromone { item: Item { name, .. }, limit, .. } =
            &cx.compiled.program.pheromones[pheromone];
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
            BoardOp::Deposit if self.swept(pheromone, cx.now).traces.len() >= *limit as usize => {
                return Err(format!("`{name}` is at its limit of {limit} traces"));
            }
            BoardOp::Deposit if !self.has_room(total_size(args), cx.now) => {
                let limit = MAX_TOTAL_SIZE >> 20;
                return Err(format!("the traces of all pheromones would be over {limit} MiB"));
            }
            BoardOp::Deposit => BoardChange::Deposit(Trace {
                value: args[0].clone(),
                place: place(2)?.unwrap_or_default(),
                strength: number(1)?.clamp(-curve::MAX_STRENGTH, curve::MAX_STRENGTH),
                since: cx.now,
                born: cx.now,
                by: cx.compiled.starters[run.starter].name.clone(),
                trail: run.trail.unwrap_or_else(|| cx.unique_id()),
            }),
        })
    }

    pub fn read(
        &mut self,
        cx: &Context,
        pheromone: PheromoneId,
        query: Query,
        args: &[Value],
    ) -> Value {
        let (now, place) = (cx.now, args.first().unwrap_or(&Value::Unknown));
        match self.swept(pheromone, cx.now).answer(query, place, now).0 {
            Answer::Steady(value) => value,
            Answer::Moving(drift) => {
                cx.values.add_work(drift.as_ref().map_or(0, Drift::cost));
                drift.map(|drift| drift.at(now)).into()
            }
        }
    }

    /// Changes an embedded board. Like a shared store, it gives the trace that was taken, or else how
    /// many were changed.
    pub fn apply(
        &mut self,
        cx: &mut Context,
        pheromone: PheromoneId,
        change: BoardChange,
    ) -> Value {
        let now = cx.now;
        match change {
            BoardChange::Deposit(trace) => {
                let id = cx.ids.issue();
                self.deposit(cx, pheromone, id, trace);
                Value::Int(1)
            }
            BoardChange::Reinforce(place, by) => {
                let ids: Vec<_> = self.swept(pheromone, cx.now).ids(place.as_deref()).collect();
                for &id in &ids {
                    let board = &self.boards[pheromone];
                    let mut trace = board.traces[&id].clone();
                    trace.reinforce(board.decay, now, by.unwrap_or(0.0));
                    self.set_trace(cx, pheromone, id, Some(trace));
                }
                Value::Int(ids.len() as i64)
            }
            BoardChange::Take(place) => {
                let board = self.swept(pheromone, cx.now);
                let Some(id) = board.ids(place.as_deref()).next() else { return Value::Unknown };
                let taken = board.traces[&id].record(board.decay, now);
                self.set_trace(cx, pheromone, id, None);
                taken
            }
            BoardChange::Wait => Value::Unknown,
        }
    }

    fn deposit(&mut self, cx: &mut Context, pheromone: PheromoneId, id: u64, trace: Trace) {
        let value = trace.record(self.boards[pheromone].decay, cx.now);
        self.set_trace(cx, pheromone, id, Some(trace));
        cx.raise(BuiltinEvent::Deposit(pheromone), value.clone());
        cx.report(EffectKind::Board { pheromone, op: BoardOp::Deposit, value });
    }

    /// Adds, replaces or removes a trace.
    fn set_trace(
        &mut self,
        cx: &mut Context,
        pheromone: PheromoneId,
        id: u64,
        trace: Option<Trace>,
    ) {
        let now = cx.now;
        cx.values.add_work(Trace::COST);
        self.swept(pheromone, now);
        let board = &mut self.boards[pheromone];
        let (epoch, old) = (board.epoch, board.remove(id).map(|old| old.place));
        let new = trace.filter(|trace| board.end(trace) > now).map(|trace| {
            let place = trace.place.clone();
            board.insert(id, trace, now);
            place
        });
        // A new epoch works out every sum afresh.
        let colony = &cx.compiled.colony;
        let watchers = if board.epoch == epoch { &colony.other_watchers } else { &colony.watchers };
        cx.values.mark(&watchers[pheromone]);
        let here = old.iter().chain(&new).filter_map(|it| colony.watchers_at[pheromone].get(it));
        here.for_each(|watchers| cx.values.mark(watchers));
        self.unsaved.insert((pheromone, id));
    }

    /// Takes a trace, or its removal, from the shared store.
    pub fn on_trace(
        &mut self,
        cx: &mut Context,
        name: &str,
        id: u64,
        part: Option<TracePart>,
        is_new: bool,
    ) {
        let Some(Named::Pheromone(pheromone)) = cx.compiled.lookup(name) else { return };
        let trace = part.and_then(|part| {
            let (ty, wanted) = (part.ty.clone(), &cx.compiled.program.pheromones[pheromone].ty);
            let trace = part.open(wanted, &cx.compiled.program.units).ok();
            if trace.is_none() && is_new {
                cx.fault(format!(
                    "a trace of `{name}` has type {ty} and not {wanted}, so it is ignored"
                ));
            }
            trace
        });
        match trace {
            Some(trace) if is_new => self.deposit(cx, pheromone, id, trace),
            trace => self.set_trace(cx, pheromone, id, trace),
        }
    }

    pub fn restore(
        &mut self,
        cx: &mut Context,
        saved: &Saved,
        was_shared: bool,
    ) -> Result<(), RestoreError> {
        let mut lost: BTreeMap<&str, (usize, Value)> = BTreeMap::new();
        for part in saved.parts_of("trace") {
            let ((name, id), part) = (part.numbered()?, part.read::<TracePart>()?);
            let fitted = match cx.compiled.lookup(name) {
                _ if part.end <= cx.now => continue,
                Some(Named::Pheromone(of)) if was_shared == cx.mode.shares().is_some() => part
                    .open(&cx.compiled.program.pheromones[of].ty, &cx.compiled.program.units)
                    .map(|trace| (of, trace)),
                _ => Err(part.trace.value),
            };
            match fitted {
                Ok((of, trace)) => self.set_trace(cx, of, id, Some(trace)),
                Err(value) => lost.entry(name).or_insert((0, value)).0 += 1,
            }
        }
        for (name, (count, value)) in lost {
            cx.fault(format!(
                "the pheromone `{name}` is gone or has a new type or store, and lost {count} of its traces, such as {}",
                Literal(&value)
            ));
        }
        Ok(())
    }
}

impl Persist for Boards {
    fn save(&self, out: &mut Writer) {
        if self.is_shared && out.selection != Selection::Snapshot {
            return;
        }
        let (program, now) = (&out.view.compiled.program, out.view.time);
        let all =
            (self.boards.entries()).flat_map(|(of, it)| it.traces.keys().map(move |&id| (of, id)));
        for (of, id) in self.unsaved.select(out.selection, all) {
            let (board, name) = (&self.boards[of], &program.pheromones[of].item.name);
            let part =
                board.traces.get(&id).map(|it| TracePart::new(program, of, board, it.clone()));
            out.put("trace", format_args!("{name}/{id}"), part.filter(|part| part.end > now));
        }
    }

    fn has_changes(&self) -> bool {
        self.unsaved.has_changes()
    }

    fn mark_saved(&mut self) {
        // Changes to a shared board are never tracked.
        if !self.is_shared {
            self.unsaved.mark_saved();
        }
    }
}
