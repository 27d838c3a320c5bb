//! Wishes for a key, and the writes that they become. A key has one write under way at most.

use super::record::{Body, Key, Record};
use super::{Order, Replica, Reply, Write};
use crate::engine::sharing::{Job, JobChange, StoreUpdate};
use crate::engine::{CallId, Engine};
use crate::program::Millis;

/// Writes under way at once.
const MOST_FLIGHTS: usize = 256;
/// The pause after a write that was not made, unless the key changes sooner.
const PAUSE: Millis = 1000;
/// How long the news of a write that was made may take. Only MQTT ever loses it.
const ECHO: Millis = 20_000;

#[derive(Debug, Clone)]
pub enum Wish {
    /// A plan or a batch, unless it exists.
    Create(Body),
    Delete,
    Job(JobChange),
    Renew,
    /// This key's share of a run's call.
    Call(CallId),
}

/// What a wish comes to, given the record as it is.
pub enum Attempt {
    /// `None` deletes.
    Write(Option<Body>),
    GiveUp,
}

/// A write is over when it has its reply and the key's next change has been seen, so that whoever
/// made it reads it back.
pub struct Flight {
    /// With the time until which to wait for that change.
    reply: Option<(Reply, Millis)>,
    is_seen: bool,
}

impl Replica {
    pub(super) fn wish(&mut self, key: Key, wish: Wish) {
        self.wishes.entry(key).or_default().push_back(wish);
        // Leases do not queue behind the clearing of a large board.
        match key {
            Key::Task(..) if !self.is_orphan(key) => self.to_try.push_front(key),
            _ => self.to_try.push_back(key),
        }
    }

    pub(super) fn try_wishes(&mut self, engine: &Engine) {
        while self.flights.len() < MOST_FLIGHTS
            && let Some(key) = self.to_try.pop_front()
        {
            let wish = self.wishes.get(&key).and_then(|wishes| wishes.front());
            let Some(wish) = wish.filter(|_| !self.flights.contains_key(&key)) else { continue };
            let revision = self.records.get(&key).map(|held| held.revision);
            let attempt = match wish {
                Wish::Delete if revision.is_some() => Attempt::Write(None),
                _ if self.is_orphan(key) => Attempt::GiveUp,
                Wish::Create(body) if revision.is_none() => Attempt::Write(Some(body.clone())),
                Wish::Create(_) | Wish::Delete => Attempt::GiveUp,
                Wish::Job(change) => self.attempt_job(key, change),
                Wish::Renew => self.attempt_renewal(key),
                &Wish::Call(call) => self.attempt_call(engine, key, call),
            };
            let Attempt::Write(body) = attempt else {
                self.end_wish(key, Ok(false));
                continue;
            };
            let value = body.map(|body| Record::encode(self.identity, self.now, body));
            let write = Write { key: key.to_string(), value, expected: revision.unwrap_or(0) };
            self.flights.insert(key, Flight { reply: None, is_seen: false });
            self.orders.push(Order::Write(write));
        }
    }

    /// The server has answered a write, or will not.
    pub fn reply(&mut self, now: Millis, key: &str, reply: Reply) {
        self.now = now;
        let Some(key) = Key::parse(key) else { return };
        let Some(flight) = self.flights.get_mut(&key) else { return };
        flight.is_seen = match reply {
            Reply::Written | Reply::Overtaken => flight.is_seen,
            Reply::TooLarge(_) => true,
            Reply::Failed(_) => false,
        };
        let until = now + if reply == Reply::Written { ECHO } else { PAUSE };
        flight.reply = Some((reply, until));
        self.timers.insert((until, key));
        self.land(key);
    }

    pub(super) fn saw(&mut self, key: Key) {
        if let Some(flight) = self.flights.get_mut(&key) {
            flight.is_seen = true;
            self.land(key);
        }
    }

    pub(super) fn look_again(&mut self, key: Key) {
        self.land(key);
        if let Key::Task(plan, id) = key {
            self.tend_lease(plan, id);
        }
    }

    fn land(&mut self, key: Key) {
        let Some(Flight { reply: Some((reply, until)), is_seen }) = self.flights.get(&key) else {
            return;
        };
        let (reply, until) = (reply.clone(), *until);
        if !is_seen && until > self.now {
            return;
        }
        self.flights.remove(&key);
        self.timers.remove(&(until, key));
        self.to_try.push_front(key);
        let Some(wish) = self.wishes.get_mut(&key).and_then(|wishes| wishes.front_mut()) else {
            return;
        };
        match (reply, wish) {
            (Reply::Written, _) => self.end_wish(key, Ok(true)),
            (Reply::Overtaken, _) => {}
            // Any other wish can tell from the record whether its write was made.
            (Reply::Failed(why), Wish::Call(_)) => {
                self.end_wish(key, Err(format!("outcome unknown: {why}")));
            }
            (Reply::Failed(why), _) => {
                self.orders.push(Order::Fault(format!("cannot write to the store: {why}")))
            }
            (Reply::TooLarge(most), wish) => {
                let why =
                    |what| format!("{what} larger than the {most} bytes that the store takes");
                match wish {
                    Wish::Job(JobChange::Report(part)) => {
                        part.job = Job::Ended(Err(why("its result is").into()))
                    }
                    Wish::Create(Body::Batch(part)) => {
                        part.items = Err(why("its items are").into())
                    }
                    _ => self.end_wish(key, Err(why("it is"))),
                }
            }
        }
    }

    /// `outcome` says whether it was written.
    fn end_wish(&mut self, key: Key, outcome: Result<bool, String>) {
        let Some(wishes) = self.wishes.get_mut(&key) else { return };
        let Some(wish) = wishes.pop_front() else { return };
        match wishes.is_empty() {
            true => drop(self.wishes.remove(&key)),
            false => self.to_try.push_back(key),
        }
        match (key, wish, outcome) {
            (_, Wish::Call(call), outcome) => self.share_of_call_ended(call, outcome),
            (Key::Plan(id), Wish::Delete, _) => self.clear_plan(id),
            (Key::Plan(id), _, Err(why)) => {
                self.tell(StoreUpdate::PlanGone(
                    id,
                    format!("the plan cannot be stored, as {why}").into(),
                ));
            }
            (Key::Task(plan, id), wish, outcome) => {
                if matches!((&wish, &outcome), (Wish::Job(JobChange::Lease), Ok(true))) {
                    self.close_children(plan, [id, id]);
                }
                self.announce_job(plan, id);
                if let Wish::Job(JobChange::Outside(part)) = wish {
                    let outcome = outcome.map(|written| written || self.has_own(key, &part.job));
                    let lost = || "somebody else got to it first".to_owned();
                    let verdict =
                        outcome.and_then(|written| written.then_some(()).ok_or_else(lost));
                    self.orders.push(Order::Verdict(id, verdict));
                }
            }
            _ => {}
        }
    }
}
