//! The engine: inputs and the time go in, effects and the next deadline come out.
#![allow(unused)]

mod effect;
mod input;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use effect::{CallId, Effect, EffectKind, Holder, Limit, Request, RunId};
pub use input::Input;

use crate::compile::Compiled;
use crate::program::eval::World;
use crate::program::*;
use crate::value::{Text, Value};

/// What an engine needs to know of the world it starts in.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    /// The wall clock at the start, in milliseconds since 1970.
    pub wall: i64,
    /// For a program with no `site`; UTC if `None`.
    pub zone: Option<jiff::tz::TimeZone>,
    pub seed: u64,
    /// What `env` and `secret` give. A missing one is its default, or unknown.
    pub variables: BTreeMap<Text, Text>,
}

/// What survives a restart: small JSON parts, each under a name of its own, and versioned.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub parts: BTreeMap<String, String>,
}

impl Saved {
    /// The wall clock when it was last saved.
    pub fn wall(&self) -> Option<i64> {
        todo!()
    }
}

/// A part to write, or with `None` to delete.
pub type Change = (String, Option<String>);

/// Damaged, or written by a later release.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RestoreError(String);

pub struct Engine {
    effects: Vec<Effect>,
}

impl Engine {
    /// At time 0. Call `step` for the starting step before giving any input.
    pub fn new(compiled: Arc<Compiled>, setup: Setup) -> Self {
        todo!()
    }
    /// After a crash or a stop, `down` later on the engine's clock; call `step` to start. The program may
    /// have been edited: what no longer fits is reported in `Fault` effects.
    pub fn restore(
        compiled: Arc<Compiled>,
        setup: Setup,
        saved: &Saved,
        down: Millis,
    ) -> Result<Self, RestoreError> {
        todo!()
    }
    /// Carries on from a `snapshot` with no start and no gap: exactly, under the same program (for
    /// replay), or by name under an edited one (a reload). `setup.wall` and `seed` are ignored. Call `step` next.
    pub fn resume(
        compiled: Arc<Compiled>,
        setup: Setup,
        snapshot: &Saved,
    ) -> Result<Self, RestoreError> {
        todo!()
    }
    /// All that survives a restart.
    pub fn save(&self) -> Saved {
        todo!()
    }
    /// `save`, and the readings and health too.
    pub fn snapshot(&self) -> Saved {
        todo!()
    }
    /// Whether anything but windows has changed since `take_changes`.
    pub fn has_changes(&self) -> bool {
        todo!()
    }
    /// Whether a window has.
    pub fn has_window_changes(&self) -> bool {
        todo!()
    }
    /// What has changed in `save()` since last time; windows only if asked. The first time after `new`,
    /// `restore` or `resume` it is everything, with deletions of the parts that have no owner any more.
    pub fn take_changes(&mut self, windows: bool) -> Vec<Change> {
        todo!()
    }
    /// Interrupts the runs whose code differs in `next`. True once none is left, so that a snapshot can be
    /// resumed under `next`; `step` and ask again until then.
    pub fn prepare_reload(&mut self, next: &Compiled) -> bool {
        todo!()
    }

    pub fn compiled(&self) -> &Arc<Compiled> {
        todo!()
    }
    pub fn program(&self) -> &Program {
        todo!()
    }
    pub fn sense(&self, name: &str) -> Option<SenseId> {
        todo!()
    }
    pub fn event(&self, name: &str) -> Option<EventId> {
        todo!()
    }
    pub fn output(&self, name: &str) -> Option<OutputId> {
        todo!()
    }
    pub fn state(&self, name: &str) -> Option<StateId> {
        todo!()
    }
    pub fn action(&self, name: &str) -> Option<ActionId> {
        todo!()
    }

    pub fn now(&self) -> Millis {
        todo!()
    }
    /// Takes a step for each deadline before `time`, and sets the clock. Deadlines at `time` wait for `step`.
    pub fn advance(&mut self, time: Millis) {
        todo!()
    }
    /// Takes what was given since the last step, with the timers that are due, as one step.
    pub fn step(&mut self) {
        todo!()
    }
    /// When to `advance` and `step` if no input comes first.
    pub fn next_deadline(&mut self) -> Option<Millis> {
        todo!()
    }
    /// Whether a run is in the middle of a long computation. Call `work` until it is not: at once in a
    /// simulation, and between looks at the inputs when live.
    pub fn is_busy(&self) -> bool {
        todo!()
    }
    /// Goes on with that computation for about a microsecond.
    pub fn work(&mut self) {
        todo!()
    }
    pub fn effects(&mut self) -> std::vec::Drain<'_, Effect> {
        self.effects.drain(..)
    }

    /// A decoded reading; unknown, or outside `valid`, is a bad one.
    pub fn give(&mut self, sense: SenseId, value: impl Into<Value>) {
        todo!()
    }
    /// An occurrence from outside. One without a value takes `Value::Unknown`.
    pub fn emit(&mut self, event: EventId, value: Value) {
        todo!()
    }
    /// The answer is fitted to the call's type by the engine. A late one is ignored.
    pub fn answer(&mut self, call: CallId, answer: Result<Value, Text>) {
        todo!()
    }
    /// Everything is healthy until the host says otherwise. A `stale never` sense turns unknown when its source fails.
    pub fn set_healthy(&mut self, part: Part, healthy: bool) {
        todo!()
    }
    pub fn set_state(&mut self, state: StateId, value: Value) {
        todo!()
    }
    /// A person holds the output at a value for so long, or with `None` lets go.
    pub fn set_override(&mut self, output: OutputId, hold: Option<(Value, Millis)>) {
        todo!()
    }
    /// While paused, rules below priority 100 hold nothing and start nothing, and their runs are interrupted.
    pub fn set_paused(&mut self, paused: bool) {
        todo!()
    }
    /// Says what the wall clock reads now, after it has been stepped.
    pub fn set_wall_clock(&mut self, wall: i64) {
        todo!()
    }
    /// Starts a run at priority 50, or finds the one of this action that a restart cut off (declared actions only).
    pub fn call(&mut self, action: ActionId, args: Vec<Value>) -> RunId {
        todo!()
    }
    pub fn interrupt(&mut self, run: RunId) {
        todo!()
    }
    /// Begins an orderly stop, which is bounded. Keep stepping and answering until `is_stopped`; the safe writes come last.
    pub fn stop(&mut self) {
        todo!()
    }
    /// An emergency stop: the next step writes the safe values, and then it goes on as `stop`.
    pub fn halt(&mut self) {
        todo!()
    }
    pub fn is_stopped(&self) -> bool {
        todo!()
    }

    /// The call that sends this value of an output, if it has a `to`. An error if an argument is unknown.
    pub fn sink_request(&self, output: OutputId, value: &Value) -> Option<Result<Request, Text>> {
        todo!()
    }
    /// Senses, outputs, states, runs and timers, for `hill status`; `Display` is for people.
    pub fn status(&self) -> Status {
        todo!()
    }
    /// Explains a rule, output, sense or `let` in plain sentences. The error offers near names.
    pub fn why(&self, name: &str) -> Result<String, String> {
        todo!()
    }
}

#[derive(Debug, Serialize)]
pub struct Status {}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

/// `engine.live(Live::Output(id))` reads a value, and `eval(expr, &mut locals, &engine)` any expression.
impl World for Engine {
    fn live(&self, live: Live) -> Value {
        todo!()
    }
    fn fn_body(&self, id: FnId) -> &Expr {
        todo!()
    }
    fn variable(&self, variable: &Variable) -> Value {
        todo!()
    }
}
