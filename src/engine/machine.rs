//! All that changes as a program runs. Each sibling module looks after its own part of it.

use std::ops::{Deref, DerefMut};

use jiff::tz::TimeZone;

use super::calendar::Calendar;
use super::deciding::Contest;
use super::events::Events;
use super::marks::Marks;
use super::models::Ledger;
use super::outputs::OutputsState;
use super::pheromones::Board;
use super::plans::Plans;
use super::rules::StarterState;
use super::runs::Runs;
use super::saved::Unsaved;
use super::signals::Memory;
use super::step::Activity;
use super::stop::Phase;
use super::timers::Timers;
use super::values::{Values, View};
use super::{Effect, EffectKind, Setup};
use crate::compile::Compiled;
use crate::compile::graph::{NodeId, OperatorId};
use crate::compile::names::BuiltinEvent;
use crate::compile::starters::StarterId;
use crate::program::{InvariantId, Live, Millis, ModelId, PheromoneId, SenseId, Table};
use crate::value::Value;

pub struct Machine {
    pub now: Millis,
    /// Nothing has happened since the last step, but perhaps readings that concern nobody.
    pub is_at_rest: bool,
    /// A step of very many tasks that has broken off, so that reflexes need not wait for it.
    pub unfinished: Option<Activity>,
    pub values: Values,
    pub timers: Timers,
    pub effects: Vec<Effect>,
    /// How many steps have been numbered, and the step of each sense's latest reading.
    pub readings: u64,
    pub serials: Table<SenseId, u64>,
    pub memories: Table<OperatorId, Memory>,
    /// Nodes that see a run's assignments only once it waits.
    pub unseen: Marks<NodeId>,
    pub events: Events,
    pub calendar: Calendar,
    pub starters: Table<StarterId, StarterState>,
    pub contest: Contest,
    pub runs: Runs,
    pub boards: Table<PheromoneId, Board>,
    pub plans: Plans,
    /// As in [`Setup`], and whether that store is within reach.
    pub shares: Option<u64>,
    pub has_store: bool,
    pub outputs: OutputsState,
    pub ledgers: Table<ModelId, Ledger>,
    pub broken: Table<InvariantId, bool>,
    pub unchecked: Marks<InvariantId>,
    pub phase: Phase,
    pub paused: bool,
    pub halted: bool,
    /// It has had no start, and will have no stop.
    pub only_undoes: bool,
    pub is_virtual: bool,
    pub seed: u64,
    /// How many ids and random numbers have been handed out.
    pub issued: u64,
    pub unsaved: Unsaved,
}

impl Machine {
    pub fn new(compiled: &Compiled, setup: Setup) -> Self {
        let (program, graph) = (&compiled.program, &compiled.graph);
        let site = program.site.zone.as_ref().and_then(|zone| TimeZone::get(zone).ok());
        let zone = site.or(setup.zone).unwrap_or(TimeZone::UTC);
        let mut machine = Self {
            now: 0,
            is_at_rest: false,
            unfinished: None,
            values: Values::new(compiled, setup.variables),
            timers: Timers::default(),
            effects: Vec::new(),
            readings: 0,
            serials: program.senses.map(|_| 0),
            memories: graph
                .operators
                .map(|operator| Memory::new(&program.signals[operator.signal].kind)),
            unseen: Marks::new(graph.nodes.len()),
            events: Events::new(compiled),
            calendar: Calendar::new(compiled, zone, setup.wall),
            starters: compiled.starters.map(|_| StarterState::default()),
            contest: Contest::new(compiled),
            runs: Runs::new(compiled),
            boards: program.pheromones.map(Board::new),
            plans: Plans::new(compiled),
            shares: setup.shares,
            has_store: false,
            outputs: OutputsState::new(compiled),
            ledgers: program.models.map(|_| Ledger::default()),
            broken: program.invariants.map(|_| false),
            unchecked: Marks::new(program.invariants.len()),
            phase: Phase::Running,
            paused: false,
            halted: false,
            only_undoes: false,
            is_virtual: setup.is_virtual,
            seed: setup.seed,
            issued: 0,
            unsaved: Unsaved::new(setup.shares.is_some()),
        };
        for (id, state) in program.states.entries() {
            machine.values.set_live(compiled, Live::State(id), state.initial.clone());
        }
        for action in program.actions.ids() {
            machine.values.set_live(compiled, Live::Runs(action), 0);
        }
        machine.presume_safe(compiled);
        machine.await_peers(compiled);
        machine
    }

    /// A machine with nothing to remember, whose next step is its start.
    pub fn start(compiled: &Compiled, setup: Setup) -> Self {
        let mut machine = Self::new(compiled, setup);
        machine.review_all(compiled);
        machine.happen(compiled, BuiltinEvent::Start, Value::Unknown);
        machine
    }

    /// Has the next step look at everything afresh.
    pub fn review_all(&mut self, compiled: &Compiled) {
        let graph = &compiled.graph;
        graph.nodes.ids().for_each(|node| self.values.dirty.insert(node));
        // No condition has this value, so that each rule hears of its own.
        graph
            .rules
            .iter()
            .flat_map(|rule| rule.when)
            .for_each(|when| self.values.numbers[when] = -1.0);
        self.contest.open();
        for (id, starter) in compiled.starters.entries() {
            if starter.rule.is_some() || !self.starters[id].queue.is_empty() {
                self.contest.review(id);
            }
        }
        compiled.outputs.by_name.ids().for_each(|place| self.outputs.unresolved.insert(place));
        self.review_schedules(compiled);
    }

    #[inline]
    pub fn view<'a>(&'a self, compiled: &'a Compiled) -> View<'a> {
        self.values.at(compiled, self.now)
    }

    pub fn report(&mut self, kind: EffectKind) {
        self.effects.push(Effect { at: self.now, kind });
    }

    pub fn fault(&mut self, text: String) {
        self.report(EffectKind::Fault(text.into()));
    }

    pub fn next_id(&mut self) -> u64 {
        self.issued += 1;
        self.issued
    }

    /// From 0 up to 1. It depends only on the seed, the ids issued so far and `salt`.
    pub fn draw(&self, salt: u32) -> f64 {
        let mix = |seed: u64| fastrand::Rng::with_seed(seed).u64(..);
        fastrand::Rng::with_seed(mix(mix(self.seed) ^ self.issued) ^ u64::from(salt)).f64()
    }
}

/// A machine that any change takes out of its rest, so that no new input can forget to.
pub struct Watched(Machine);

impl Watched {
    /// For what looks after `is_at_rest` itself, or gives the next step nothing to do.
    #[inline(always)]
    pub fn quietly(&mut self) -> &mut Machine {
        &mut self.0
    }
}

impl From<Machine> for Watched {
    fn from(machine: Machine) -> Self {
        Self(machine)
    }
}

impl Deref for Watched {
    type Target = Machine;

    #[inline]
    fn deref(&self) -> &Machine {
        &self.0
    }
}

impl DerefMut for Watched {
    fn deref_mut(&mut self) -> &mut Machine {
        self.0.is_at_rest = false;
        &mut self.0
    }
}
