//! An engine, a virtual clock, and a world in which every call succeeds at once.

use std::mem;
use std::sync::Arc;

use super::fleet::Fleet;
use super::input::{Inputs, Receiver, Row, fault};
use super::mocks::Mocks;
use super::{SimError, Watcher};
use crate::compile::Compiled;
use crate::compile::split::SimulatedParts;
use crate::engine::{Effect, EffectKind, Engine, Input, Saved, Setup};
use crate::program::{ActionId, InjectedFault, Millis, Mocked, PlanId, Program};
use crate::value::Value;

/// Calls take no time here, so a loop of them never lets the clock move. This ends it.
const MAX_STEPS_AT_AN_INSTANT: u32 = 1_000_000;

/// Drive it with [`play`](Self::play), [`run_to`](Self::run_to) and [`apply`](Self::apply), and
/// between any two of those ask its [`engine`](Self::engine) whatever you like.
pub struct Simulator<W = ()> {
    pub watcher: W,
    engine: Engine,
    setup: Setup,
    phase: Phase,
    pub(super) mocks: Mocks,
    /// With one, `engine` is only its bench.
    pub(super) fleet: Option<Box<Fleet>>,
    effects: Vec<Effect>,
    /// An instant, and how many steps it has had.
    steps: (Millis, u32),
}

enum Phase {
    Unstarted,
    Running,
    Down { saved: Saved, until: Millis },
}

impl<W: Watcher> Simulator<W> {
    /// At time 0, before the starting step. [`setup`](super::setup) makes a fitting `Setup`.
    pub fn new(compiled: Arc<Compiled>, setup: Setup, watcher: W) -> Self {
        Self {
            watcher,
            engine: Engine::new(compiled, setup.clone()),
            setup,
            phase: Phase::Unstarted,
            mocks: Mocks::default(),
            fleet: None,
            effects: Vec::new(),
            steps: (0, 0),
        }
    }

    /// With an engine for each device, so that they can [`suffer`](Self::suffer). Otherwise one
    /// engine runs them all, which is what devices that talk with no delay amount to.
    pub fn apart(parts: SimulatedParts, setup: Setup, watcher: W) -> Self {
        let (fleet, bench) = Fleet::new(parts, &setup);
        Self { fleet: Some(Box::new(fleet)), ..Self::new(bench, setup, watcher) }
    }

    /// The engine that knows most about a name.
    pub fn engine_of(&self, name: &str) -> &Engine {
        let Some(fleet) = &self.fleet else { return &self.engine };
        let knows = |engine: &&Engine| engine.compiled().lookup(name).is_some();
        fleet.home(name).or_else(|| fleet.engines().find(knows)).unwrap_or(&self.engine)
    }

    /// Cuts, delays or heals links between devices now, or crashes one, for `length`.
    pub fn inject(&mut self, fault: &InjectedFault, length: Millis) -> Result<(), SimError> {
        let Some(fleet) = &mut self.fleet else { return Err(SimError::NotApart) };
        let (now, mut text) = (self.engine.now(), fault.subject(&self.engine.program().devices));
        text.extend((length > 0).then(|| format!(", {}s", length as f64 / 1000.0)));
        self.watcher.note(now, fault.kind.word(), &text)?;
        fleet.inject(now, fault, length)
    }

    /// While the program is down, it is as it was when it crashed.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn engine_and_watcher(&mut self) -> (&Engine, &mut W) {
        (&self.engine, &mut self.watcher)
    }

    /// The wall clock at time 0.
    pub fn start_time(&self) -> i64 {
        self.setup.wall
    }

    pub fn is_down(&self) -> bool {
        matches!(self.phase, Phase::Down { .. })
    }

    /// Gives the inputs up to and including `until`, and runs to then. Later ones are left for the
    /// next call. Without `until`, it ends at the last input.
    pub fn play(&mut self, inputs: &mut Inputs, until: Option<Millis>) -> Result<(), SimError> {
        let mut last = self.engine.now();
        let program = inputs.program().filter(|_| self.fleet.is_some());
        while let Some((at, row)) = inputs.next(self.setup.wall, until.unwrap_or(Millis::MAX))? {
            match program {
                Some(program) => self.give_apart(at, row, program)?,
                None => self.give(at, row)?,
            }
            last = at;
        }
        self.run_to(until.unwrap_or(last))
    }

    /// Runs up to and including this time.
    pub fn run_to(&mut self, time: Millis) -> Result<(), SimError> {
        self.apply(time, [])
    }

    /// Runs to `time`, and takes these inputs and the timers due then as one step. They are lost
    /// if the program is down.
    pub fn apply(
        &mut self,
        time: Millis,
        inputs: impl IntoIterator<Item = Input>,
    ) -> Result<(), SimError> {
        if self.approach(time)? {
            for input in inputs {
                let input = match &mut self.fleet {
                    Some(fleet) => fleet.route(self.engine.program(), input),
                    None => Some(input),
                };
                input.into_iter().for_each(|input| self.engine.apply(input));
            }
            self.step()?;
        }
        Ok(())
    }

    /// Crashes now. The program starts again from its saved form when the clock is `down` later.
    pub fn crash(&mut self, down: Millis) -> Result<(), SimError> {
        if !self.is_down() {
            self.watcher.crash(&self.engine, down)?;
            self.fleet.iter_mut().try_for_each(|it| it.crash_all(self.engine.now(), down))?;
            let until = self.engine.now().saturating_add(down);
            self.phase = Phase::Down { saved: self.engine.save(), until };
        }
        Ok(())
    }

    /// When something will next happen with no input.
    pub fn next_deadline(&mut self) -> Option<Millis> {
        match self.phase {
            Phase::Unstarted => Some(0),
            Phase::Down { until, .. } => Some(until),
            Phase::Running if self.fleet.is_some() => {
                let fleet = self.fleet.as_mut().and_then(|fleet| fleet.next_deadline());
                fleet.into_iter().chain(self.engine.next_deadline()).min()
            }
            Phase::Running => match (self.engine.next_deadline(), self.mocks.next_poll()) {
                (Some(timer), Some(poll)) => Some(timer.min(poll)),
                (timer, poll) => timer.or(poll),
            },
        }
    }

    /// From now on, the action answers these calls.
    pub fn mock(&mut self, mocked: Mocked, action: ActionId) {
        self.mocks.add(&self.engine, mocked, action);
        self.fleet
            .iter_mut()
            .for_each(|it| it.mock(&self.engine.program().actions[action].item.name));
    }

    fn give(&mut self, time: Millis, row: &mut Row) -> Result<(), SimError> {
        if !self.approach(time)? {
            return Ok(());
        }
        let mut down = None;
        for (receiver, value) in row.values.drain(..) {
            match receiver {
                Receiver::Sense(sense) => self.engine.give(sense, value),
                Receiver::Event(event) => self.engine.emit(event, value),
                Receiver::Restart => down = value.as_millis(),
                Receiver::Fault(_) => return Err(SimError::NotApart),
            }
        }
        self.step()?;
        down.map_or(Ok(()), |down| self.crash(down))
    }

    /// Has the device that the task is ready on finish it, if there is one.
    pub(super) fn finish_apart(&mut self, plan: PlanId, task: usize, result: &Value) -> bool {
        let name = &self.engine.program().plans[plan].item.name;
        self.fleet.as_mut().is_some_and(|fleet| fleet.finish_task(name, task, result))
    }

    /// The row's ids are those of the whole `program`. Its readings come before its faults.
    fn give_apart(
        &mut self,
        time: Millis,
        row: &mut Row,
        program: &Program,
    ) -> Result<(), SimError> {
        let (true, Some(fleet)) = (self.approach(time)?, &mut self.fleet) else { return Ok(()) };
        row.values.retain(|(receiver, value)| match *receiver {
            Receiver::Sense(id) => fleet.route(program, Input::Give(id, value.clone())).is_some(),
            Receiver::Event(id) => fleet.route(program, Input::Emit(id, value.clone())).is_some(),
            Receiver::Restart | Receiver::Fault(_) => true,
        });
        self.step()?;
        for (receiver, value) in row.values.extract_if(.., |it| it.0 != Receiver::Restart) {
            if let (Receiver::Fault(kind), Some(text)) = (receiver, value.as_text())
                && let Ok((fault, length)) = fault::read(program, kind, text)
            {
                self.inject(&fault, length)?;
            }
        }
        self.give(time, row)
    }

    /// Does all that is due before `time`, and any start at it. False if the program is then down.
    fn approach(&mut self, time: Millis) -> Result<bool, SimError> {
        match &self.phase {
            Phase::Running => {}
            Phase::Unstarted => self.start()?,
            Phase::Down { until, .. } if time < *until => return Ok(false),
            Phase::Down { saved, until } => {
                // To a shared store, each start is another process.
                self.setup.shares.iter_mut().for_each(|identity| *identity += 1);
                let setup = Setup { wall: self.setup.wall + until, ..self.setup.clone() };
                let (compiled, down) = (self.engine.compiled().clone(), until - self.engine.now());
                self.engine = Engine::restore(compiled, setup, saved, down)?;
                self.mocks.restart(&mut self.engine);
                self.start()?;
            }
        }
        // The engine could pass its deadlines alone, but calls made at one need their answers then.
        while let Some(deadline) = self.next_deadline().filter(|&deadline| deadline < time) {
            self.advance(deadline);
            self.step()?;
        }
        self.advance(time);
        Ok(true)
    }

    fn advance(&mut self, time: Millis) {
        let now = self.engine.now();
        match &self.fleet {
            _ if time <= now => {}
            Some(fleet) => fleet.engines_up().for_each(|it| self.watcher.resting(it, now, time)),
            None => self.watcher.resting(&self.engine, now, time),
        }
        self.engine.advance(time);
    }

    fn start(&mut self) -> Result<(), SimError> {
        self.phase = Phase::Running;
        self.step()
    }

    /// Takes a step, and then one for each answer, until nothing is left to do at this instant.
    fn step(&mut self) -> Result<(), SimError> {
        loop {
            self.count_step()?;
            if let Some(fleet) = &mut self.fleet {
                fleet.settle(&mut self.engine, &mut self.watcher)?;
            }
            self.engine.step();

            self.take_effects()?;
            if !self.mocks.act(&mut self.engine)
                && !self.fleet.as_ref().is_some_and(|it| it.has_news)
            {
                self.watcher.settled(&self.engine);
                return Ok(());
            }
        }
    }

    fn count_step(&mut self) -> Result<(), SimError> {
        let now = self.engine.now();
        self.steps = (now, if self.steps.0 == now { self.steps.1 + 1 } else { 0 });
        if self.steps.1 > MAX_STEPS_AT_AN_INSTANT {
            let why = "endless activity at one instant: does a loop of calls need a `wait`?";
            return Err(SimError::Endless(why.into()));
        }
        Ok(())
    }

    fn take_effects(&mut self) -> Result<(), SimError> {
        let mut effects = mem::take(&mut self.effects);
        effects.extend(self.engine.effects());
        let mut failure = None;
        for effect in effects.drain(..) {
            if self.fleet.as_mut().is_some_and(|it| it.notice(&self.engine, &effect.kind)) {
                continue;
            }
            self.watcher.effect(&self.engine, &effect)?;
            match effect.kind {
                EffectKind::Broken(invariant) => {
                    let name = self.engine.program().invariants[invariant].item.name.clone();
                    failure.get_or_insert(SimError::Broken(name));
                }
                EffectKind::Endless(what) => failure = Some(SimError::Endless(what)),
                other => self.mocks.notice(&self.engine, other),
            }
        }
        self.effects = effects;
        failure.map_or(Ok(()), Err)
    }
}
