//! Keeps the values of secrets out of a recording. A server may well send one back in an answer.

use crate::engine::{Contents, Incoming, Input, RemoteRunRequest, Saved};
use crate::trace::TracePrinter;
use crate::value::{Text, Value};

/// Blanks them out as the trace does, so that a replay prints the same.
#[derive(Clone, Default)]
pub struct Secrets(TracePrinter);

impl Secrets {
    pub fn add(&mut self, secrets: Vec<Text>) {
        self.0.add_secrets(secrets);
    }

    pub fn text(&self, text: &str) -> Text {
        self.0.hide(text.into()).as_ref().into()
    }

    /// `None` if it has nothing to hide.
    #[inline]
    pub fn input(&self, input: &Input) -> Option<Input> {
        if self.0.secrets.is_empty() {
            return None;
        }
        let value = |value| self.0.hide_in(value);
        Some(match input {
            Input::Give(_, Value::Float(_) | Value::Int(_) | Value::Bool(_)) => return None,
            Input::Give(sense, reading) => Input::Give(*sense, value(reading)),
            Input::Emit(event, carried) => Input::Emit(*event, value(carried)),
            Input::Answer(call, answer) => Input::Answer(*call, self.result(answer)),
            Input::FinishTask(task, result) => Input::FinishTask(*task, self.result(result)),
            Input::Store(news) => {
                let mut json = serde_json::to_value(news).ok()?;
                self.in_contents(|contents| contents.change(&mut json));
                Input::Store(serde_json::from_value(json).ok()?)
            }
            Input::SetState(state, new) => Input::SetState(*state, value(new)),
            Input::SetOverride(output, Some((held, length))) => {
                Input::SetOverride(*output, Some((value(held), *length)))
            }
            Input::Call(action, args) => Input::Call(*action, args.iter().map(value).collect()),
            Input::Remote(incoming) => Input::Remote(match incoming {
                Incoming::Reading(sense, reading, at) => {
                    Incoming::Reading(*sense, value(reading), *at)
                }
                Incoming::Run(visit) => {
                    let args = visit.args.iter().map(value).collect();
                    Incoming::Run(Box::new(RemoteRunRequest { args, ..**visit }))
                }
                Incoming::OutcomeUnknown(call, why) => {
                    Incoming::OutcomeUnknown(*call, self.text(why))
                }
                Incoming::Abandon(run, why) => Incoming::Abandon(*run, self.text(why)),
                _ => return None,
            }),
            _ => return None,
        })
    }

    fn result(&self, result: &Result<Value, Text>) -> Result<Value, Text> {
        result.as_ref().map(|value| self.0.hide_in(value)).map_err(|why| self.text(why))
    }

    pub fn hide_in_saved(&self, saved: &mut Saved) {
        for part in saved.parts.values_mut().filter(|_| !self.0.secrets.is_empty()) {
            self.in_contents(|contents| contents.change_in_part(part));
        }
    }

    /// Only in what came from outside: a short secret may also be part of a name.
    fn in_contents(&self, change: impl FnOnce(Contents)) {
        change(Contents {
            text: &|text| self.0.hide(text.into()).into_owned(),
            bytes: &|bytes| self.0.hide_in_bytes(bytes.to_vec()),
        });
    }
}
