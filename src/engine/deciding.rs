//! Which waiting starts go ahead, and whom they interrupt.

use std::cmp::Reverse;

use super::RunId;
use super::machine::Machine;
use super::marks::Marks;
use super::rules::Start;
use super::runs::{Interruption, RunKey};
use super::saved::Key;
use crate::compile::Compiled;
use crate::compile::outputs::Place;
use crate::compile::starters::{Starter, StarterId};
use crate::program::eval::{World, eval};
use crate::program::{
    ActionId, GOAL_PRIORITY, Id, Live, Millis, REFLEX_PRIORITY, ResourceId, SAFETY_PRIORITY,
    Strategy, Table,
};
use crate::value::Value;

pub struct Contest {
    is_open: bool,
    /// A review may interrupt a run, so they go by name. These are places in `by_name`.
    to_review: Marks<Place>,
    by_name: Table<Place, StarterId>,
    places: Table<StarterId, Place>,
    /// For each arena, the starters that want resources which they cannot have yet.
    blocked: Table<ResourceId, Vec<StarterId>>,
    is_blocked: Table<StarterId, bool>,
    /// The arenas in which something has changed.
    contested: Marks<ResourceId>,
    pub users: Table<ResourceId, Option<RunKey>>,
    /// How many reflexes keep instincts off each resource.
    pub wards: Table<ResourceId, u32>,
    /// Room that is used again.
    entrants: Vec<Entrant>,
    /// The last round in which a start that had to wait wanted each resource.
    claimed: Table<ResourceId, u64>,
    round: u64,
}

struct Entrant {
    starter: StarterId,
    band: u32,
    score: (f64, f64),
    since: Millis,
}

impl Contest {
    pub fn new(compiled: &Compiled) -> Self {
        let (starters, resources) = (compiled.starters.len(), &compiled.program.resources);
        let places = compiled.starters.map(|starter| Place::new(starter.name_order as usize));
        let mut by_name: Table<Place, _> = compiled.starters.ids().collect();
        places.entries().for_each(|(id, &place)| by_name[place] = id);
        Self {
            by_name,
            places,
            is_open: false,
            to_review: Marks::new(starters),
            blocked: resources.map(|_| Vec::new()),
            is_blocked: compiled.starters.map(|_| false),
            contested: Marks::new(resources.len()),
            users: resources.map(|_| None),
            wards: resources.map(|_| 0),
            entrants: Vec::new(),
            claimed: resources.map(|_| 0),
            round: 0,
        }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Has the plans attended to.
    pub fn open(&mut self) {
        self.is_open = true;
    }

    pub fn review(&mut self, starter: StarterId) {
        self.is_open = true;
        self.to_review.insert(self.places[starter]);
    }

    fn block(&mut self, starter: StarterId, arena: ResourceId) {
        if !std::mem::replace(&mut self.is_blocked[starter], true) {
            self.blocked[arena].push(starter);
        }
    }
}

/// Each priority of a reflex is a band of its own.
fn band(priority: u32) -> u32 {
    [SAFETY_PRIORITY, GOAL_PRIORITY, 0]
        .into_iter()
        .find(|&floor| priority >= floor && priority < REFLEX_PRIORITY)
        .unwrap_or(priority)
}

pub(super) fn outranks(strategy: Strategy, a: &Starter, b: &Starter) -> bool {
    match strategy {
        // A task's priority is for its worker to weigh.
        _ if a.is_task && b.is_task => false,
        Strategy::Greedy => a.priority > b.priority,
        _ => band(a.priority) > band(b.priority),
    }
}

impl Machine {
    pub(super) fn decide(&mut self, compiled: &Compiled) {
        while self.contest.is_open {
            let mut entrants = std::mem::take(&mut self.contest.entrants);
            self.gather(compiled, &mut entrants);
            if entrants.len() > 1 {
                entrants
                    .iter_mut()
                    .for_each(|entrant| entrant.score = self.score(compiled, entrant.starter));
                entrants.sort_by(|a, b| {
                    let rest = |of: &Entrant| (of.since, compiled.starters[of.starter].name_order);
                    let by_score =
                        b.score.0.total_cmp(&a.score.0).then(b.score.1.total_cmp(&a.score.1));
                    Reverse(a.band).cmp(&Reverse(b.band)).then(by_score).then(rest(a).cmp(&rest(b)))
                });
            }
            self.contest.round += 1;
            entrants.drain(..).for_each(|entrant| self.try_to_start(compiled, entrant.starter));
            self.contest.entrants = entrants;
        }
    }

    fn gather(&mut self, compiled: &Compiled, entrants: &mut Vec<Entrant>) {
        while std::mem::take(&mut self.contest.is_open) {
            self.attend_plans(compiled);
            let mut cursor = Default::default();
            while let Some(place) = self.contest.to_review.pop(&mut cursor) {
                let id = self.contest.by_name[place];
                let starter = &compiled.starters[id];
                starter.rule.into_iter().for_each(|rule| self.review_rule(compiled, rule));
                match starter.arena {
                    None => entrants.extend(self.entrant(compiled, id)),
                    Some(arena) => {
                        self.contest.block(id, arena);
                        self.contest.contested.insert(arena);
                    }
                }
            }
        }
        let mut cursor = Default::default();
        while let Some(arena) = self.contest.contested.pop(&mut cursor) {
            let mut blocked = std::mem::take(&mut self.contest.blocked[arena]);
            for id in blocked.drain(..) {
                self.contest.is_blocked[id] = false;
                entrants.extend(self.entrant(compiled, id));
            }
            self.contest.blocked[arena] = blocked;
        }
    }

    fn entrant(&self, compiled: &Compiled, starter: StarterId) -> Option<Entrant> {
        let since = self.next_start(compiled, starter)?.since;
        Some(Entrant {
            starter,
            band: band(compiled.starters[starter].priority),
            score: (0.0, 0.0),
            since,
        })
    }

    /// A starter's first start, if nothing but resources could keep it waiting.
    pub(super) fn next_start(&self, compiled: &Compiled, id: StarterId) -> Option<&Start> {
        let (starter, state) = (&compiled.starters[id], &self.starters[id]);
        let start = state.queue.front()?;
        let is_suspended = starter.rule.is_some_and(|rule| {
            let is_exempt =
                start.is_committed || start.resume.is_some() && !compiled.program.rules[rule].keep;
            self.when(compiled, rule).is_none() && !starter.is_reflex() && !is_exempt
        });
        let is_new_reflex = starter.is_reflex() && !start.is_retry && start.resume.is_none();
        let is_allowed = starter.is_harness
            || (self.phase.is_running() || start.is_for_stop || is_new_reflex && self.has_grace())
                && !self.is_paused(starter.priority)
                && !self.runs.reloading.contains(&id);
        let has_slot = start.is_for_stop || state.runs.len() < starter.slots;
        let is_due = self.earliest_start(compiled, id)? <= self.now;
        (is_allowed && has_slot && is_due && !is_suspended).then_some(start)
    }

    fn try_to_start(&mut self, compiled: &Compiled, id: StarterId) {
        let starter = &compiled.starters[id];
        while self.next_start(compiled, id).is_some() {
            if !self.clear_the_way(compiled, id) {
                let contest = &mut self.contest;
                starter.resources.iter().for_each(|&it| contest.claimed[it] = contest.round);
                return starter.arena.into_iter().for_each(|arena| contest.block(id, arena));
            }
            let state = &mut self.starters[id];
            let Some(start) = state.queue.pop_front() else { return };
            state.taken = if state.queue.is_empty() { 0 } else { state.taken + 1 };
            self.begin(compiled, id, start);
        }
    }

    /// Interrupts the runs in a starter's way if it outranks them all. True if the way is clear.
    fn clear_the_way(&mut self, compiled: &Compiled, id: StarterId) -> bool {
        let starter = &compiled.starters[id];
        let outranked = |run: RunKey| {
            outranks(compiled.program.strategy, starter, &compiled.starters[self.runs[run].starter])
        };
        let is_barred = |&resource: &ResourceId| {
            let is_warded = !starter.is_reflex() && self.contest.wards[resource] > 0;
            let is_taken = !self.contest.users[resource].is_none_or(outranked);
            (self.contest.claimed[resource] == self.contest.round || is_warded || is_taken)
                && !self.is_lent(id, resource)
        };
        if starter.resources.iter().any(is_barred) {
            return false;
        }
        for &resource in &starter.resources {
            let Some(run) = self.contest.users[resource] else { continue };
            if !self.runs[run].is_leaving() && !self.is_lent(id, resource) {
                self.starters[id].queue[0].is_committed = true;
                self.unsaved.insert(Key::Starter(id));
                self.interrupt_for(compiled, run, id);
            }
        }
        let is_free = |&it: &ResourceId| self.contest.users[it].is_none() || self.is_lent(id, it);
        starter.resources.iter().all(is_free)
    }

    fn interrupt_for(&mut self, compiled: &Compiled, run: RunKey, by: StarterId) {
        self.runs[run].outranked_by.get_or_insert(by);
        self.interrupt(compiled, run, Interruption::Outranked);
    }

    /// The order within a band: higher goes first.
    fn score(&self, compiled: &Compiled, id: StarterId) -> (f64, f64) {
        let (starter, view) = (&compiled.starters[id], self.view(compiled));
        let priority = f64::from(starter.priority);
        let urgency = starter.rule.and_then(|rule| compiled.program.rules[rule].urgency.as_ref());
        let given = self.weights_of_guest(compiled, id);
        let urgency = urgency
            .map(|urgency| eval(urgency, &mut self.starters[id].queue[0].args.clone(), &view));
        let urgency = urgency.as_ref().or(given.first());
        let urgency = urgency.map_or(1.0, |it| it.as_float().unwrap_or(0.0).clamp(0.0, 1.0));
        let confidence = || {
            let own = starter.senses.iter().map(|&sense| view.live(Live::Confidence(sense)));
            let each = own.chain(given.iter().skip(1).cloned());
            let (doubt, count) = each.fold((0.0, 0), |(doubt, count), confidence| {
                (doubt + (1.0 - confidence.as_float().unwrap_or(0.0)), count + 1)
            });
            1.0 - doubt / f64::from(count.max(1))
        };
        // Adding this to the logarithms of weights, and taking the highest, draws by weight.
        let gumbel = || -(-self.draw(starter.name_order).max(f64::MIN_POSITIVE).ln()).ln();
        let score = match compiled.program.strategy {
            _ if starter.is_reflex() => 0.0,
            Strategy::Greedy => return (priority, urgency),
            Strategy::Weighted => priority * urgency,
            Strategy::Random => urgency.ln() + gumbel(),
            Strategy::Inference { beta, temperature } => {
                priority * urgency + beta * (1.0 - confidence()) + temperature * gumbel()
            }
            Strategy::By(function) => {
                let mut args = [priority, urgency, confidence()].map(Value::from).to_vec();
                eval(view.fn_body(function), &mut args, &view)
                    .as_float()
                    .unwrap_or(f64::NEG_INFINITY)
            }
        };
        (score, 0.0)
    }

    /// A reflex begins or ceases to keep instincts off the resources of its action.
    pub(super) fn set_warding(&mut self, compiled: &Compiled, id: StarterId, warding: bool) {
        if std::mem::replace(&mut self.starters[id].is_warding, warding) == warding {
            return;
        }
        for &resource in &compiled.starters[id].resources {
            let wards = &mut self.contest.wards[resource];
            *wards = if warding { *wards + 1 } else { *wards - 1 };
            if let Some(run) = self.contest.users[resource].filter(|_| warding)
                && !compiled.starters[self.runs[run].starter].is_reflex()
            {
                self.interrupt_for(compiled, run, id);
            }
        }
    }

    /// Starts a run for the host, unless a restart left one that is doing the same.
    pub(super) fn call(
        &mut self,
        compiled: &Compiled,
        action: ActionId,
        args: Vec<Value>,
    ) -> RunId {
        let starter = StarterId::of_host(&compiled.program, action);
        let same =
            |(of, given, _): &(StarterId, Vec<Value>, RunId)| (*of, given) == (starter, &args);
        if let Some(index) = self.runs.unclaimed.iter().position(same) {
            return self.runs.unclaimed.swap_remove(index).2;
        }
        let id = RunId(self.next_id());
        let start = Start { id: Some(id), since: self.now, args, ..Start::default() };
        self.starters[starter].queue.push_back(start);
        self.unsaved.insert(Key::Starter(starter));
        self.contest.review(starter);
        id
    }

    /// Interrupts a run for the host, or drops it if it has not begun.
    pub(super) fn cancel(&mut self, compiled: &Compiled, id: RunId) {
        if let Some(run) = self.runs.find(id) {
            return self.interrupt(compiled, run, Interruption::Final);
        }
        for starter in compiled.starters.ids().skip(compiled.program.rules.len()) {
            let queue = &mut self.starters[starter].queue;
            if let Some(index) = queue.iter().position(|start| start.id == Some(id)) {
                queue.remove(index);
                self.runs.loans.remove(&id);
                self.unsaved.insert(Key::Starter(starter));
                self.contest.review(starter);
            }
        }
    }
}
