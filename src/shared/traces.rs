//! Runs' calls of pheromones. Each becomes a wish for every trace that it changes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use super::record::{Body, Key};
use super::wishes::{Attempt, Wish};
use super::{Order, Replica};
use crate::engine::sharing::{BoardChange, StoreUpdate};
use crate::engine::{CallId, Engine, Input};
use crate::program::Millis;
use crate::value::{Text, Value};

/// How long a call waits for the store.
const PATIENCE: Millis = 30_000;
/// How many evaporated traces each deposit deletes. So an idle board costs nothing.
const SWEPT: usize = 4;

pub struct Traces {
    /// Oldest first.
    pub calls: BTreeMap<CallId, Call>,
    to_begin: VecDeque<CallId>,
    /// The engine knows traces by numbers that rise in the order of their deposits.
    numbers: FxHashMap<Key, (Text, u64)>,
    keys: FxHashMap<u64, Key>,
    numbered: u64,
    pub ends: BTreeSet<(Millis, Key)>,
    random: fastrand::Rng,
}

pub struct Call {
    pheromone: Text,
    change: BoardChange,
    deadline: Millis,
    /// Its wishes that are not over, and those that were written.
    open: usize,
    written: usize,
    /// The trace that it is trying to take.
    taking: Value,
}

impl Traces {
    pub fn new(identity: u64) -> Self {
        Self {
            calls: BTreeMap::new(),
            to_begin: VecDeque::new(),
            numbers: FxHashMap::default(),
            keys: FxHashMap::default(),
            numbered: 0,
            ends: BTreeSet::new(),
            random: fastrand::Rng::with_seed(identity).fork(),
        }
    }

    pub fn call(&mut self, now: Millis, id: CallId, pheromone: Text, change: BoardChange) {
        let (deadline, taking) = (now + PATIENCE, Value::Unknown);
        self.calls.insert(id, Call { pheromone, change, deadline, open: 0, written: 0, taking });
        self.to_begin.push_back(id);
    }

    pub fn due(&self) -> Option<Millis> {
        self.calls.values().next().map(|call| call.deadline)
    }
}

impl Replica {
    pub(super) fn announce_trace(&mut self, key: Key, is_news: bool) {
        let known = self.traces.numbers.get(&key).cloned();
        let news = match (self.body(key).cloned(), known) {
            (Some(Body::Trace(pheromone, part)), known) => {
                let traces = &mut self.traces;
                traces.numbered += u64::from(known.is_none());
                let id = known.as_ref().map_or(traces.numbered, |&(_, id)| id);
                traces.numbers.insert(key, (pheromone.clone(), id));
                traces.keys.insert(id, key);
                StoreUpdate::Trace {
                    pheromone,
                    id,
                    part: Some(part),
                    is_new: is_news && known.is_none(),
                }
            }
            (_, Some((pheromone, id))) => {
                self.traces.numbers.remove(&key);
                self.traces.keys.remove(&id);
                StoreUpdate::Trace { pheromone, id, part: None, is_new: false }
            }
            (_, None) => return,
        };
        self.tell(news);
    }

    pub(super) fn begin_calls(&mut self, engine: &Engine) {
        while let Some(id) = self.traces.to_begin.pop_front() {
            let Traces { calls, keys, random, .. } = &mut self.traces;
            let Some(call) = calls.get_mut(&id) else { continue };
            let name = call.pheromone.clone();
            let targets: Vec<Key> = match call.change.clone() {
                BoardChange::Wait => Vec::new(),
                BoardChange::Deposit(_) => vec![Key::Trace(random.u64(..))],
                BoardChange::Reinforce(place, _) => engine
                    .trace_ids(&name, place.as_deref())
                    .filter_map(|id| keys.get(&id).copied())
                    .collect(),
                // Not one that another run here is after.
                BoardChange::Take(place) => (engine.trace_ids(&name, place.as_deref()))
                    .filter_map(|id| keys.get(&id).copied())
                    .find(|key| {
                        !self
                            .wishes
                            .get(key)
                            .is_some_and(|all| all.iter().any(|it| takes(calls, it)))
                    })
                    .into_iter()
                    .collect(),
            };
            let Some(call) = calls.get_mut(&id) else { continue };
            call.open = targets.len();
            if matches!(call.change, BoardChange::Deposit(_)) {
                self.sweep();
            }
            if targets.is_empty() {
                self.answer(id, Ok(()));
            }
            targets.into_iter().for_each(|key| self.wish(key, Wish::Call(id)));
        }
    }

    fn sweep(&mut self) {
        for _ in 0..SWEPT {
            if let Some(&(_, key)) = self.traces.ends.first().filter(|(end, _)| *end <= self.now) {
                self.traces.ends.pop_first();
                self.wish(key, Wish::Delete);
            }
        }
    }

    pub(super) fn attempt_call(&mut self, engine: &Engine, key: Key, id: CallId) -> Attempt {
        let (found, number) =
            (self.body(key).cloned(), self.traces.numbers.get(&key).map(|it| it.1));
        let Some(call) = self.traces.calls.get_mut(&id) else { return Attempt::GiveUp };
        let name = call.pheromone.clone();
        match (&call.change, found) {
            (BoardChange::Deposit(trace), None) => engine
                .trace_part(&name, trace.clone(), None)
                .map_or(Attempt::GiveUp, |part| Attempt::Write(Some(Body::Trace(name, part)))),
            (BoardChange::Reinforce(_, by), Some(Body::Trace(_, part))) => {
                let part = by
                    .and_then(|_| engine.trace_part(&name, part.trace, *by))
                    .filter(|part| part.end > self.now);
                Attempt::Write(part.map(|part| Body::Trace(name, part)))
            }
            (BoardChange::Take(_), Some(_)) => {
                match number.and_then(|id| engine.trace_record(&name, id)) {
                    Some(trace) => {
                        call.taking = trace;
                        Attempt::Write(None)
                    }
                    None => Attempt::GiveUp,
                }
            }
            _ => Attempt::GiveUp,
        }
    }

    pub(super) fn share_of_call_ended(&mut self, id: CallId, outcome: Result<bool, String>) {
        let Some(call) = self.traces.calls.get_mut(&id) else { return };
        call.open -= 1;
        call.written += usize::from(outcome == Ok(true));
        call.deadline = self.now + PATIENCE;
        match outcome {
            Err(why) => self.answer(id, Err(why)),
            // Another taker was first, so it tries for the next.
            Ok(false) if matches!(call.change, BoardChange::Take(_)) => {
                call.taking = Value::Unknown;
                self.traces.to_begin.push_back(id);
            }
            Ok(_) if call.open == 0 => self.answer(id, Ok(())),
            Ok(_) => {}
        }
    }

    pub(super) fn time_calls_out(&mut self) {
        while let Some((&id, _)) =
            self.traces.calls.first_key_value().filter(|it| it.1.deadline <= self.now)
        {
            self.answer(id, Err(format!("it gave no answer in {}s", PATIENCE / 1000)));
        }
        let Traces { calls, to_begin, .. } = &mut self.traces;
        while to_begin.pop_front_if(|id| !calls.contains_key(id)).is_some() {}
    }

    /// With the trace that was taken, or else how many were changed.
    fn answer(&mut self, id: CallId, outcome: Result<(), String>) {
        let Some(call) = self.traces.calls.remove(&id) else { return };
        let answer = match (outcome, call.change) {
            (Err(why), _) => {
                Err(format!("the store did not serve `{}`: {why}", call.pheromone).into())
            }
            (Ok(()), BoardChange::Take(_)) => Ok(call.taking),
            (Ok(()), _) => Ok(Value::Int(call.written as i64)),
        };
        self.orders.push(Order::Give(Input::Answer(id, answer)));
    }
}

fn takes(calls: &BTreeMap<CallId, Call>, wish: &Wish) -> bool {
    let Wish::Call(id) = wish else { return false };
    calls.get(id).is_some_and(|call| matches!(call.change, BoardChange::Take(_)))
}
