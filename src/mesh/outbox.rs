//! What a node has for its host.

use super::report::Notice;
use crate::engine::{CallId, Incoming, Input};
use crate::value::{Text, Value};

/// The inputs for the engine, and the notices for a person, that the host has yet to take.
#[derive(Default)]
pub struct Outbox {
    pub inputs: Vec<Input>,
    pub notices: Vec<Notice>,
}

impl Outbox {
    pub fn push(&mut self, incoming: Incoming) {
        self.inputs.push(Input::Remote(incoming));
    }

    /// Answers the call, if there is one.
    pub fn answer(&mut self, call: Option<CallId>, answer: Result<Value, Text>) {
        self.inputs.extend(call.map(|call| Input::Answer(call, answer)));
    }
}
