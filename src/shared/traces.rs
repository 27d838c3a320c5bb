//! Runs' calls of pheromones. Each becomes a pending write for every trace that it changes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use super::record::{Body, Key};
use super::writes::{Attempt, PendingWrite};
use super::{Replica, ReplicaAction};
use crate::engine::sharing::{BoardChange, StoreUpdate};
use crate::engine::{CallId, Engine, Input};
use crate::program::Millis;
use crate::value::{Text, Value};

/// How long a call waits for the store.
const CALL_TIMEOUT: Millis = 30_000;
/// How many evaporated traces each deposit deletes. So an idle board costs nothing.
const SWEPT_PER_DEPOSIT: usize = 4;

pub struct Traces {
    /// The open calls, oldest first.
    calls: BTreeMap<CallId, Call>,
    to_begin: VecDeque<CallId>,
    /// The engine knows traces by numbers that rise in the order of their deposits.
    numbers: FxHashMap<Key, (Text, u64)>,
    keys: FxHashMap<u64, Key>,
    numbered: u64,
    /// When each trace evaporates.
    ends: BTreeSet<(Millis, Key)>,
    random: fastrand::Rng,
}

struct Call {
    pheromone: Text,
    change: BoardChange,
    deadline: Millis,
    /// How many of its writes are still pending, and how many were made.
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
        let (deadline, taking) = (now + CALL_TIMEOUT, Value::Unknown);
        self.calls.insert(id, Call { pheromone, change, deadline, open: 0, written: 0, taking });
        self.to_begin.push_back(id);
    }

    pub fn cancel(&mut self, call: CallId) {
        self.calls.remove(&call);
    }

    /// Notes when a trace evaporates, or forgets that.
    pub fn index(&mut self, end: Millis, key: Key, is_there: bool) {
        _ = if is_there { self.ends.insert((end, key)) } else { self.ends.remove(&(end, key)) };
    }

    pub fn next_deadline(&self) -> Option<Millis> {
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
        self.send_update(news);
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
                            .pending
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
            targets.into_iter().for_each(|key| self.enqueue(key, PendingWrite::Call(id)));
        }
    }

    fn sweep(&mut self) {
        for _ in 0..SWEPT_PER_DEPOSIT {
            if let Some(&(_, key)) = self.traces.ends.first().filter(|(end, _)| *end <= self.now) {
                self.traces.ends.pop_first();
                self.enqueue(key, PendingWrite::Delete);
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

    pub(super) fn on_call_write_ended(&mut self, id: CallId, outcome: Result<bool, String>) {
        let Some(call) = self.traces.calls.get_mut(&id) else { return };
        call.open -= 1;
        call.written += usize::from(outcome == Ok(true));
        call.deadline = self.now + CALL_TIMEOUT;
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
            self.answer(id, Err(format!("it gave no answer in {}s", CALL_TIMEOUT / 1000)));
        }
        let Traces { calls, to_begin, .. } = &mut self.traces;
        while to_begin.pop_front_if(|id| !calls.contains_key(id)).is_some() {}
    }

    /// Answers a call with the trace that was taken, or else how many were changed.
    fn answer(&mut self, id: CallId, outcome: Result<(), String>) {
        let Some(call) = self.traces.calls.remove(&id) else { return };
        let answer = match (outcome, call.change) {
            (Err(why), _) => {
                Err(format!("the store did not serve `{}`: {why}", call.pheromone).into())
            }
            (Ok(()), BoardChange::Take(_)) => Ok(call.taking),
            (Ok(()), _) => Ok(Value::Int(call.written as i64)),
        };
        self.actions.push(ReplicaAction::Input(Input::Answer(id, answer)));
    }
}

fn takes(calls: &BTreeMap<CallId, Call>, write: &PendingWrite) -> bool {
    let PendingWrite::Call(id) = write else { return false };
    calls.get(id).is_some_and(|call| matches!(call.change, BoardChange::Take(_)))
}
