//! The conversation of one `ask`.

use serde::{Deserialize, Serialize};

use super::ledger::Charge;
use crate::chat::{Message, ToolCall, ToolResult};
use crate::redact::Redactor;
use crate::value::{Text, Value};

/// The most bytes of a tool's result that a model is given.
const MAX_RESULT: usize = 256 << 10;

/// An `ask` under way. It is part of its run, and saved with it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Chat {
    pub system: Text,
    pub messages: Vec<Message>,
    /// Replies so far, answers that did not fit, and failures of the request at hand.
    pub turns: u32,
    pub misfits: u32,
    pub failures: u32,
    pub is_in_tool: bool,
    /// The charge for the request in flight.
    pub charge: Charge,
}

impl Chat {
    pub fn new(system: Text, question: Text) -> Self {
        Self { system, messages: vec![Message::User(question)], ..Self::default() }
    }

    /// The first call of a tool that has no result yet.
    pub fn open_call(&self) -> Option<&ToolCall> {
        match &self.messages[..] {
            [.., Message::Model(said), Message::Results(results)] => said.calls.get(results.len()),
            _ => None,
        }
    }

    /// Gives the open call its result. A long one is cut, but not in the middle of a secret.
    pub fn close_call(&mut self, result: Result<Value, Text>, secrets: impl FnOnce() -> Redactor) {
        let Some(id) = self.open_call().map(|call| call.id.clone()) else { return };
        let is_error = result.is_err();
        let mut text = match result {
            Ok(Value::Text(text)) | Err(text) => text,
            Ok(value) => value.to_json_text().into(),
        };
        if text.len() > MAX_RESULT {
            let kept = &text[..text.floor_char_boundary(MAX_RESULT)];
            let kept = &kept[..secrets().safe_length(kept)];
            text = format!("{kept}\n[cut: {} more bytes]", text.len() - kept.len()).into();
        }
        if let Some(Message::Results(results)) = self.messages.last_mut() {
            results.push(ToolResult { id, text, is_error });
        }
    }

    /// What the model has said since it was last spoken to.
    pub fn answer(&self) -> Text {
        let said = self.messages.iter().rev().map_while(|message| match message {
            Message::Model(said) => Some(said.text.as_str()),
            _ => None,
        });
        said.collect::<Vec<_>>().into_iter().rev().collect::<String>().into()
    }
}
