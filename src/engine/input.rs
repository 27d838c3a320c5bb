//! Everything that a host can tell the engine, as data that a recording can hold.

use serde::{Deserialize, Serialize};

use super::sharing::StoreUpdate;
use super::{CallId, Engine, RunId, TaskId};
use crate::program::{ActionId, EventId, Millis, OutputId, Part, SenseId, StateId};
use crate::value::{Text, Value};

/// Each is the [`Engine`] method of the same name. Recordings hold these: add at the end only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Advance(Millis),
    Step,
    Work,
    Give(SenseId, Value),
    Emit(EventId, Value),
    Answer(CallId, Result<Value, Text>),
    SetHealthy(Part, bool),
    SetState(StateId, Value),
    SetOverride(OutputId, Option<(Value, Millis)>),
    SetPaused(bool),
    SetWallClock(i64),
    Call(ActionId, Vec<Value>),
    Interrupt(RunId),
    Stop,
    Halt,
    ClaimTask(TaskId, Millis),
    FinishTask(TaskId, Result<Value, Text>),
    #[serde(rename = "Hear")]
    Remote(super::Incoming),
    #[serde(rename = "HearStore")]
    Store(Box<StoreUpdate>),
}

#[doc(hidden)]
impl Engine {
    pub fn apply(&mut self, input: Input) {
        match input {
            Input::Advance(time) => self.advance(time),
            Input::Step => self.step(),
            Input::Work => self.work(),
            Input::Give(sense, value) => self.give(sense, value),
            Input::Emit(event, value) => self.emit(event, value),
            Input::Answer(call, answer) => self.answer(call, answer),
            Input::SetHealthy(part, healthy) => self.set_healthy(part, healthy),
            Input::SetState(state, value) => self.set_state(state, value),
            Input::SetOverride(output, hold) => self.set_override(output, hold),
            Input::SetPaused(paused) => self.set_paused(paused),
            Input::SetWallClock(wall) => self.set_wall_clock(wall),
            Input::Call(action, args) => drop(self.call(action, args)),
            Input::Interrupt(run) => self.interrupt(run),
            Input::Stop => self.stop(),
            Input::Halt => self.halt(),
            Input::Remote(incoming) => self.on_remote(incoming),
            Input::Store(news) => self.on_store_update(*news),
            Input::ClaimTask(task, length) => self.claim_task(task, length),
            Input::FinishTask(task, result) => self.finish_task(task, result),
        }
    }
}
