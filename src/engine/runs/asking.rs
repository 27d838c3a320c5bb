//! A run's `ask`: one request, then the tools that the model called for, until there is an answer.

use super::RunKey;
use super::execute::Failure;
use super::run::{ScopeKind, Wait};

use crate::backoff::Backoff;
use crate::chat::{Completion, End, Message, Prompt, Reply, ToolCall};
use crate::compile::Compiled;
use crate::compile::code::Asking;
use crate::engine::explain::span;
use crate::engine::machine::Machine;
use crate::engine::models::Chat;
use crate::engine::saved::Key;
use crate::engine::{CallId, EffectKind};
use crate::payload::{MAX_PAYLOAD, excerpt};
use crate::program::{Expr, Millis};
use crate::value::{Text, Type, Value};

/// How often one request is sent again, and how often one question is asked again.
const RETRIES: u32 = 4;
const CORRECTIONS: u32 = 2;
/// A provider that wants a longer pause than this is not waited for.
const LONGEST_PAUSE: Millis = 600_000;
const MOST_CALLS: usize = 64;

impl Machine {
    fn chat(&mut self, key: RunKey) -> &mut Chat {
        self.runs[key].frame_mut().chat.get_or_insert_default()
    }

    pub(super) fn begin_chat(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        args: &[Expr],
    ) -> Result<(), Failure> {
        let mut text = |arg| {
            let text =
                self.known(compiled, key, arg, "a model cannot be given an unknown value")?;
            Ok::<_, Failure>(Text::from(text.to_string()))
        };
        let (question, system) = (text(&args[0])?, text(&args[1])?);
        *self.chat(key) = Chat::new(system, question);
        Ok(())
    }

    /// Takes the result of the tool that has just ended, then starts the next or sends a request.
    pub(super) fn converse(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        asking: &Asking,
    ) -> Result<(), Failure> {
        if std::mem::take(&mut self.chat(key).is_in_tool) {
            self.end_tool(compiled, key, asking);
        }
        if self.is_cut_off(compiled, key, true) {
            return Ok(());
        }
        match self.chat(key).open_call().cloned() {
            Some(call) => {
                if let Err(why) = self.start_tool(key, asking, &call) {
                    self.tell_of_failure(compiled, key, asking, why.into());
                }
                Ok(())
            }
            None => {
                self.send(compiled, key, asking).map_err(|why| self.failure(compiled, key, &why))
            }
        }
    }

    fn start_tool(&mut self, key: RunKey, asking: &Asking, call: &ToolCall) -> Result<(), String> {
        let mut tools = asking.form.tools.iter().zip(&asking.tools);
        let (tool, &entry) = (tools.find(|(tool, _)| tool.name == call.name))
            .ok_or_else(|| format!("there is no tool {}", excerpt(&call.name)))?;
        let args = (tool.read_arguments(&call.arguments))
            .map_err(|why| format!("the arguments do not fit: {why}"))?;
        self.report(EffectKind::Tool { action: tool.action, args: args.clone() });
        *self.local(key, asking.args) = args;
        *self.local(key, asking.why) = Value::Unknown;
        self.chat(key).is_in_tool = true;
        let run = &mut self.runs[key];
        let catch = std::mem::replace(&mut run.frame_mut().pc, entry);
        run.enter(ScopeKind::Tool { why: asking.why, catch }, None);
        Ok(())
    }

    fn end_tool(&mut self, compiled: &Compiled, key: RunKey, asking: &Asking) {
        let result = std::mem::take(self.local(key, asking.into));
        if let Value::Text(why) = std::mem::take(self.local(key, asking.why)) {
            return self.tell_of_failure(compiled, key, asking, why);
        }
        let chat = self.chat(key);
        let name = chat.open_call().map(|call| &call.name);
        let tool = asking.form.tools.iter().find(|tool| Some(&tool.name) == name);
        let returns = tool.map(|tool| &compiled.program.actions[tool.action].returns);
        chat.close_call(Ok(if returns == Some(&Type::Nothing) { "done".into() } else { result }));
    }

    fn tell_of_failure(&mut self, compiled: &Compiled, key: RunKey, asking: &Asking, why: Text) {
        let model = &compiled.program.models[asking.model].item.name;
        let tool = self.chat(key).open_call().map(|call| excerpt(&call.name)).unwrap_or_default();
        self.fault(format!("`{model}` is told that its call of {tool} failed: {why}"));
        self.chat(key).close_call(Err(why));
    }

    fn send(&mut self, compiled: &Compiled, key: RunKey, asking: &Asking) -> Result<(), String> {
        let caps = self.caps(compiled, asking.model);
        let chat = self.chat(key);
        let mut prompt = Box::new(Prompt {
            model: asking.model,
            system: chat.system.clone(),
            messages: chat.messages.clone(),
            form: asking.form.clone(),
            max_tokens: caps.max_tokens,
        });
        if prompt.size() > MAX_PAYLOAD {
            return Err(format!("the conversation is over {} MiB", MAX_PAYLOAD >> 20));
        }
        self.chat(key).charge = self.charge(compiled, &mut prompt)?;
        let id = CallId(self.next_id());
        self.runs.unsent.push((id, EffectKind::Ask { call: id, prompt }));
        self.block(compiled, key, Wait::Call { id, deadline: Some(self.now + caps.timeout) });
        Ok(())
    }

    /// Where no model runs, as in a simulation, the answer is unknown.
    pub(super) fn take_reply(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        asking: &Asking,
        answer: Result<Value, Text>,
    ) {
        let (model, charge) = (asking.model, self.chat(key).charge);
        let reply = answer.map(|answer| Reply::from_answer(&answer));
        let tokens = if let Ok(Some(reply)) = &reply { reply.tokens } else { Some(<_>::default()) };
        if let Some(tokens) = tokens {
            self.ledgers[model].settle(charge, tokens);
            self.unsaved.insert(Key::Ledger(model));
        }
        if let Some(tokens) = tokens.filter(|tokens| tokens.total() > 0) {
            self.report(EffectKind::Spent { model, tokens });
        }
        let name = &compiled.program.models[model].item.name;
        let outcome = match reply {
            Ok(Some(reply)) => self.follow_reply(compiled, key, asking, reply.end).map_err(|why| {
                self.failure(compiled, key, &format!("`{name}` gave no answer: {why}"))
            }),
            Ok(None) => Ok(Some(Value::Unknown)),
            Err(why) => Err(why),
        };
        match outcome {
            Ok(None) => {}
            Ok(Some(value)) => {
                *self.local(key, asking.into) = value;
                let frame = self.runs[key].frame_mut();
                (frame.pc, frame.chat) = (asking.done, None);
            }
            Err(why) => {
                self.runs[key].frame_mut().chat = None;
                self.fail(compiled, key, why);
            }
        }
    }

    /// The answer, or `None` if the conversation goes on.
    fn follow_reply(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        asking: &Asking,
        end: End,
    ) -> Result<Option<Value>, String> {
        let caps = self.caps(compiled, asking.model);
        let name = &compiled.program.models[asking.model].item.name;
        let chat = self.chat(key);
        let misfit = match end {
            End::Failed(why) => return Err(why),
            End::Busy { why, after } => return self.try_later(compiled, key, name, why, after),
            End::Truncated => {
                let allowed = chat.charge.reply;
                let by = if allowed < caps.max_tokens { "the budget" } else { "`max_tokens`" };
                return Err(format!(
                    "its reply was cut off at the {allowed} tokens that {by} allows"
                ));
            }
            End::OffSchema => Some("it did not keep to the schema".into()),
            End::Paused(said) => {
                chat.messages.push(Message::Model(Completion { calls: Vec::new(), ..said }));
                None
            }
            End::Completed(said) if said.calls.len() > MOST_CALLS => {
                return Err(format!("it called for more than {MOST_CALLS} tools at once"));
            }
            End::Completed(said) if !said.calls.is_empty() => {
                chat.messages.extend([Message::Model(said), Message::Results(Vec::new())]);
                None
            }
            End::Completed(said) => {
                // The providers refuse an empty message.
                if !said.text.trim().is_empty() {
                    chat.messages.push(Message::Model(said));
                }
                match asking.form.read_answer(&chat.answer()) {
                    Ok(value) => return Ok(Some(value)),
                    Err(why) => Some(why),
                }
            }
        };
        (chat.turns, chat.failures) = (chat.turns + 1, 0);
        let is_last = chat.turns >= caps.max_turns;
        match misfit {
            Some(why) if is_last || chat.misfits == CORRECTIONS => {
                return Err(format!(
                    "what it said does not fit, on try {}: {why}",
                    chat.misfits + 1
                ));
            }
            Some(why) => {
                chat.misfits += 1;
                let again = format!("That does not fit the JSON schema: {why}. Please try again.");
                chat.messages.push(Message::User(again.into()));
                self.fault(format!("`{name}` is asked again, as its answer does not fit: {why}"));
            }
            None if is_last => {
                return Err(format!("it was not done after {} turns (`max_turns`)", chat.turns));
            }
            None => {}
        }
        Ok(None)
    }

    fn try_later(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        name: &str,
        why: String,
        after: Option<Millis>,
    ) -> Result<Option<Value>, String> {
        let failures = &mut self.chat(key).failures;
        let pause = after.unwrap_or(Backoff::RETRY.after(*failures)).max(0);
        *failures += 1;
        if *failures > RETRIES {
            return Err(format!("{why}, on try {failures}"));
        } else if pause > LONGEST_PAUSE {
            return Err(format!("{why}, and it wants a pause of {}", span(pause)));
        }
        self.fault(format!("`{name}` will be asked again in {}: {why}", span(pause)));
        self.block(compiled, key, Wait::Time(self.now + pause));
        Ok(None)
    }
}
