//! A conversation with a language model, in no provider's terms: what the engine asks, and what a
//! client or a mock replies.

mod read;
mod schema;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::program::{Millis, ModelId};
use crate::value::{Text, Value};

pub use schema::Form;

/// One request to a model.
#[derive(Debug, Clone)]
pub struct Prompt {
    pub model: ModelId,
    pub system: Text,
    /// The conversation so far. The first is the question.
    pub messages: Vec<Message>,
    pub form: Arc<Form>,
    /// The most tokens that the reply may take. The budget counts on it.
    pub max_tokens: u64,
}

/// One turn of a conversation. Saved runs hold these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Message {
    User(Text),
    Model(Completion),
    /// One for each tool call of the message before, in order.
    Results(Vec<ToolResult>),
}

/// What a model wrote in one turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub text: Text,
    pub calls: Vec<ToolCall>,
    /// What the provider wants back untouched on the next turn, such as signed reasoning.
    pub native: Vec<Json>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: Text,
    pub name: Text,
    /// As the model wrote them, which may not be JSON.
    pub arguments: Text,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: Text,
    pub text: Text,
    pub is_error: bool,
}

/// What came of one request. Recordings hold these.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    pub end: End,
    /// What it cost. `None` if nobody knows, so that the most it can have cost stays charged.
    pub tokens: Option<Tokens>,
}

/// How a request ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum End {
    /// An answer, or calls of tools.
    #[serde(rename = "Said")]
    Completed(Completion),
    /// The model goes on when it is sent what it has said so far.
    Paused(Completion),
    /// The provider could not hold the model to the schema.
    #[serde(rename = "Misshapen")]
    OffSchema,
    /// The reply reached `max_tokens`.
    #[serde(rename = "Cut")]
    Truncated,
    /// The same request may do better later.
    Busy {
        why: String,
        after: Option<Millis>,
    },
    Failed(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl Prompt {
    /// The bytes of all that the model reads.
    pub fn size(&self) -> usize {
        self.system.len() + self.form.size + self.messages.iter().map(Message::size).sum::<usize>()
    }
}

impl Message {
    fn size(&self) -> usize {
        match self {
            Self::User(text) => text.len(),
            Self::Model(completion) => completion.size(),
            Self::Results(results) => results.iter().map(|it| it.id.len() + it.text.len()).sum(),
        }
    }

    /// How many things a chat template wraps in tokens of its own.
    pub fn parts(&self) -> usize {
        match self {
            Self::User(_) => 1,
            Self::Model(completion) => 1 + completion.calls.len(),
            Self::Results(results) => results.len(),
        }
    }
}

impl Completion {
    pub fn size(&self) -> usize {
        let calls = self.calls.iter().map(|it| it.id.len() + it.name.len() + it.arguments.len());
        let native = self.native.iter().map(|block| block.to_string().len());
        (self.text.len() + calls.sum::<usize>()).max(native.sum())
    }
}

impl Reply {
    /// The reply as [`Engine::answer`](crate::engine::Engine::answer) takes it.
    pub fn to_answer(&self) -> Value {
        serde_json::to_string(self).unwrap_or_default().into()
    }

    pub fn from_answer(answer: &Value) -> Option<Self> {
        serde_json::from_str(answer.as_text()?).ok()
    }
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}
