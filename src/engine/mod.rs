//! The engine: inputs and the time go in, effects and the next deadline come out.
//!
//! It does no I/O and reads no clock, so the same inputs always give the same effects.

mod almanac;
mod bands;
mod calendar;
mod deciding;
mod effect;
mod events;
mod explain;
mod input;
mod lasting;
mod machine;
mod marks;
mod models;
mod outputs;
mod panel;
mod pheromones;
mod plans;
mod propagate;
mod remote;
mod rules;
mod runs;
mod saved;
mod senses;
pub mod sharing;
mod signals;
mod step;
mod stop;
mod timers;
mod values;
mod wakes;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use effect::{
    CallId, Effect, EffectKind, Holder, Limit, PlanEvent, PlanReport, Request, RunId, TaskId,
};
pub use explain::status::{self, Status};
pub use explain::traces::{TraceFilter, TraceListing};
pub use input::Input;
pub use panel::Panel;
pub use plans::OutsideTask;
pub use remote::{Incoming, Outgoing, RemoteCall, RemoteRunRequest};
pub use saved::{Change, RestoreError, Saved};

use crate::compile::{Compiled, Named};
use crate::program::eval::{World, eval};
use crate::program::{
    ActionId, EventId, Expr, FnId, Live, Millis, OutputId, Part, PheromoneId, Program, SenseId,
    StateId, Variable, WorkerId,
};
use crate::value::{Text, Value};
use machine::{Machine, Watched};
use stop::Phase;

/// What an engine needs to know of the world it starts in.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    /// The wall clock at the start, in milliseconds since 1970.
    pub wall: i64,
    /// For a program with no `site`; UTC if `None`.
    pub zone: Option<jiff::tz::TimeZone>,
    /// That of `random()` and of random decisions.
    pub seed: u64,
    /// On a virtual clock a computation takes no time, so no run has to yield.
    pub is_virtual: bool,
    /// What `env` and `secret` give. A missing one is its default, or unknown.
    pub variables: BTreeMap<Text, Text>,
    /// Keeps pheromones and plans in a shared store, where the process is known by
    /// this number. Without it they are embedded, whatever the program says.
    pub shares: Option<u64>,
}

/// A running program.
///
/// For each input: [`advance`](Self::advance) the clock, [`give`](Self::give) the readings,
/// [`step`](Self::step), and take the [`effects`](Self::effects). With no input, do the same at the
/// [`next_deadline`](Self::next_deadline). Ids are good only for the program that they came from.
pub struct Engine {
    compiled: Arc<Compiled>,
    machine: Watched,
}

macro_rules! lookups {
    ($($method:ident: $kind:ident($id:ty)),*) => {$(
        #[doc = concat!("The handle of the ", stringify!($method), " of this name.")]
        pub fn $method(&self, name: &str) -> Option<$id> {
            if let Named::$kind(id) = self.compiled.lookup(name)? { Some(id) } else { None }
        }
    )*};
}

/// Driving it.
impl Engine {
    /// At time 0. Its first [`step`](Self::step) is the program's start.
    pub fn new(compiled: Arc<Compiled>, setup: Setup) -> Self {
        Self { machine: Machine::start(&compiled, setup).into(), compiled }
    }

    /// What it runs, which another engine can share.
    pub fn compiled(&self) -> &Arc<Compiled> {
        &self.compiled
    }

    /// The checked program, which has the name behind each handle.
    pub fn program(&self) -> &Program {
        &self.compiled.program
    }

    lookups! {
        sense: Sense(SenseId),
        event: Event(EventId),
        output: Output(OutputId),
        state: State(StateId),
        action: Action(ActionId),
        pheromone: Pheromone(PheromoneId),
        worker: Worker(WorkerId)
    }

    /// The time on its own clock, in milliseconds.
    #[inline]
    pub fn now(&self) -> Millis {
        self.machine.now
    }

    /// Takes a step for each deadline before `time`, and sets the clock, which never goes back.
    /// Deadlines at `time` wait for [`step`](Self::step), so that readings come first.
    #[inline]
    pub fn advance(&mut self, time: Millis) {
        self.machine.quietly().advance(&self.compiled, time);
    }

    /// A decoded reading, in the sense's own unit. Unknown, or outside `valid`, is a bad one.
    #[inline]
    pub fn give(&mut self, sense: SenseId, value: impl Into<Value>) {
        self.machine.quietly().give(&self.compiled, sense, value.into());
    }

    /// The quickest way to [`give`](Self::give) a float, a quantity or a duration.
    #[inline(always)]
    pub fn give_number(&mut self, sense: SenseId, number: f64) {
        self.machine.quietly().give_number(&self.compiled, sense, number);
    }

    /// A handle for senses that are always read together, if all are floats, quantities or
    /// durations. It is quickest for senses in the order of their declarations.
    pub fn panel(&self, senses: &[SenseId]) -> Option<Panel> {
        Panel::new(&self.compiled, senses)
    }

    /// Gives each sense of a panel its reading, in order. NaN is a bad one.
    #[inline]
    pub fn give_panel(&mut self, panel: &Panel, readings: &[f64]) {
        self.machine.quietly().give_panel(&self.compiled, panel, readings);
    }

    /// An occurrence from outside. One without a value takes [`Value::Unknown`].
    pub fn emit(&mut self, event: EventId, value: Value) {
        self.machine.events.raise(event, value, true);
    }

    /// Takes what was given since the last step, with the timers that are due, as one step.
    #[inline]
    pub fn step(&mut self) {
        self.machine.quietly().step(&self.compiled);
    }

    /// Takes what the steps so far have asked for and reported, in order.
    #[inline]
    pub fn effects(&mut self) -> std::vec::Drain<'_, Effect> {
        self.machine.quietly().effects.drain(..)
    }

    /// The value that a state has now.
    pub fn state_value(&self, state: StateId) -> Value {
        self.live(Live::State(state))
    }

    /// When to advance and step if no input comes first.
    pub fn next_deadline(&mut self) -> Option<Millis> {
        self.machine.quietly().timers.next(Millis::MAX)
    }

    /// Whether runs are in the middle of a long computation. Call [`work`](Self::work) until it is
    /// not: at once in a simulation, and between looks at the inputs when live.
    pub fn is_busy(&self) -> bool {
        self.machine.runs.is_computing() || self.machine.unfinished.is_some()
    }

    /// Goes on with that computation for a moment.
    pub fn work(&mut self) {
        self.machine.quietly().work(&self.compiled);
    }
}

/// Standing in for plugins.
impl Engine {
    /// The call that sends this value of an output, if it has a `to`.
    pub fn sink_request(&self, output: OutputId, value: &Value) -> Option<Result<Request, Text>> {
        let sink = self.program().outputs[output].sink.as_ref()?;
        let mut locals = vec![value.clone()];
        let args =
            sink.args.iter().enumerate().map(|(at, arg)| match eval(arg, &mut locals, self) {
                Value::Unknown => {
                    let why = self.program().functions[sink.target.function].why_refused(at);
                    Err(format!("{why}: `{}`", self.program().sources.text(arg.span)).into())
                }
                value => Ok(value),
            });
        Some(args.collect::<Result<_, _>>().map(|args| Request {
            target: sink.target,
            args,
            urgent: true,
        }))
    }

    /// The engine fits the answer to the call's type. A late one is ignored.
    pub fn answer(&mut self, call: CallId, answer: Result<Value, Text>) {
        self.machine.answer(call, answer);
    }

    /// The run that waits for a call's answer.
    #[doc(hidden)]
    pub fn caller(&self, call: CallId) -> Option<RunId> {
        self.machine.runs.caller(call)
    }

    /// Everything is healthy until the host says otherwise. A `stale never` sense turns unknown
    /// when its source fails.
    pub fn set_healthy(&mut self, part: Part, healthy: bool) {
        self.machine.set_healthy(&self.compiled, part, healthy);
    }

    /// Says what the wall clock reads now, after it has been stepped.
    pub fn set_wall_clock(&mut self, wall: i64) {
        self.machine.set_wall_clock(&self.compiled, wall);
    }
}

/// Standing in for a person.
impl Engine {
    /// Assigns a state, as an action would.
    pub fn set_state(&mut self, state: StateId, value: Value) {
        self.machine.set_state(&self.compiled, state, value);
    }

    /// Holds the output at a value for so long, or with `None` lets go.
    pub fn set_override(&mut self, output: OutputId, hold: Option<(Value, Millis)>) {
        self.machine.set_override(&self.compiled, output, hold);
    }

    /// While paused, rules below priority 100 hold nothing and start nothing, and their runs are
    /// interrupted.
    pub fn set_paused(&mut self, paused: bool) {
        self.machine.set_paused(&self.compiled, paused);
    }

    /// Starts a run at priority 50, or finds the same one if a restart cut it off.
    pub fn call(&mut self, action: ActionId, args: Vec<Value>) -> RunId {
        self.machine.call(&self.compiled, action, args)
    }

    /// Interrupts a run, which then runs its undos.
    pub fn interrupt(&mut self, run: RunId) {
        self.machine.cancel(&self.compiled, run);
    }

    /// Begins an orderly stop, which takes a bounded time. Keep stepping and answering until
    /// [`is_stopped`](Self::is_stopped); the safe writes come last.
    pub fn stop(&mut self) {
        self.machine.stop(&self.compiled);
    }

    /// An emergency stop: the next step writes the safe values, and every run is interrupted.
    pub fn halt(&mut self) {
        self.machine.halt(&self.compiled);
    }

    /// When an output with limits last went off.
    #[doc(hidden)]
    pub fn off_since(&self, output: OutputId) -> Option<Millis> {
        self.machine.outputs.limited[output].usage.off_since
    }

    /// Whether a person's override stands, even if something beats it.
    #[doc(hidden)]
    pub fn is_overridden(&self, output: OutputId) -> bool {
        let by_hand = &self.machine.outputs.states[output].by_hand;
        by_hand.as_ref().is_some_and(|(_, until)| self.now() < *until)
    }

    /// Whether a stop has run its course.
    pub fn is_stopped(&self) -> bool {
        self.machine.phase == Phase::Stopped
    }

    #[doc(hidden)]
    pub fn status(&self) -> Status {
        self.machine.status(&self.compiled)
    }

    /// Explains a rule, an output or a value in plain sentences. The error offers a near name.
    pub fn why(&self, name: &str) -> Result<String, String> {
        self.machine.why(&self.compiled, name)
    }
}

/// `engine.live(Live::Output(id))` reads a value, and [`eval`] any expression.
#[doc(hidden)]
impl World for Engine {
    fn live(&self, live: Live) -> Value {
        self.machine.view(&self.compiled).live(live)
    }

    fn fn_body(&self, id: FnId) -> &Expr {
        &self.program().fns[id].body
    }

    fn variable(&self, variable: &Variable) -> Value {
        self.machine.view(&self.compiled).variable(variable)
    }
}
