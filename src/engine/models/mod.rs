//! Language models: the conversation of each `ask`, and what each model has spent.

mod ledger;

use serde::{Deserialize, Serialize};

pub use ledger::{Charge, Ledger};

use super::machine::Machine;
use super::saved::Key;
use crate::chat::{Message, Prompt, ToolCall, ToolResult};
use crate::compile::Compiled;
use crate::program::eval::eval;
use crate::program::{Millis, ModelId};
use crate::value::{Text, Value};

/// No token is shorter than a byte. These bound what a provider adds to the bytes: to any request,
/// to one with tools or a schema, and to each message.
const TEMPLATE_TOKENS: u64 = 128;
const FORM_TOKENS: u64 = 1024;
const MESSAGE_TOKENS: u64 = 32;
/// A request is not worth sending if the budget leaves its reply less than this.
const SHORTEST_REPLY: u64 = 64;
const LONGEST_RESULT: usize = 256 << 10;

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
    /// For the request in flight.
    pub charge: Charge,
}

/// The settings of a model that the engine itself keeps to.
pub struct Caps {
    pub max_tokens: u64,
    pub max_turns: u32,
    pub timeout: Millis,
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

    /// Gives the open call its result.
    pub fn close_call(&mut self, result: Result<Value, Text>) {
        let Some(id) = self.open_call().map(|call| call.id.clone()) else { return };
        let is_error = result.is_err();
        let mut text = match result {
            Ok(Value::Text(text)) | Err(text) => text,
            Ok(value) => value.to_json_text().into(),
        };
        if text.len() > LONGEST_RESULT {
            let kept = &text[..text.floor_char_boundary(LONGEST_RESULT)];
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

impl Machine {
    /// A plugin that does not declare one of them gets the default of the built-in ones.
    pub(super) fn caps(&self, compiled: &Compiled, model: ModelId) -> Caps {
        let setting = |name: &str| {
            let arg = compiled.program.models[model].args.iter().find(|(key, _)| key == name);
            Some(eval(&arg?.1, &mut Vec::new(), &self.view(compiled)))
        };
        let count = |name, default: u32| {
            let given = setting(name).and_then(|value| value.as_int());
            given.map_or(default, |count| count.clamp(1, u32::MAX.into()) as u32)
        };
        let timeout = setting("timeout").and_then(|value| value.as_millis());
        Caps {
            max_tokens: count("max_tokens", 4096).into(),
            max_turns: count("max_turns", 25),
            timeout: timeout.map_or(600_000, |timeout| timeout.clamp(1, u32::MAX.into())),
        }
    }

    /// Charges the most that a request can cost, and shortens its reply to what the budget allows.
    pub(super) fn charge(
        &mut self,
        compiled: &Compiled,
        prompt: &mut Prompt,
    ) -> Result<Charge, String> {
        let (model, ledger) =
            (&compiled.program.models[prompt.model], &mut self.ledgers[prompt.model]);
        let has_form = prompt.form.schema.is_some() || !prompt.form.tools.is_empty();
        let parts = prompt.messages.iter().map(Message::parts).sum::<usize>() as u64;
        let input = prompt.size() as u64
            + TEMPLATE_TOKENS
            + u64::from(has_form) * FORM_TOKENS
            + parts * MESSAGE_TOKENS;
        let least = input + SHORTEST_REPLY.min(prompt.max_tokens);
        let tokens = ledger.allowance(model, self.now, least)?.min(input + prompt.max_tokens);
        prompt.max_tokens = tokens - input;
        let charge = Charge { at: self.now, tokens, reply: prompt.max_tokens };
        ledger.charge(model, charge);
        self.unsaved.insert(Key::Ledger(prompt.model));
        Ok(charge)
    }
}
