//! Requests to models. The engine budgets, retries and times them out.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::task::spawn_local;

use super::job::contain;
use super::turn::{Core, Handle};
use crate::chat::{End, Prompt, Reply};
use crate::engine::{CallId, Effect, EffectKind};
use crate::plugins::{Error, Plugin};
use crate::recording::NoteKind;
use crate::value::{Text, Value};

/// What a model is saying is shown by the line, or at a space once there is this much of it.
const LINE: usize = 100;

impl Core {
    /// It goes out once its cost is on the disk, so that no crash can win a budget back.
    pub fn ask(&mut self, call: CallId, prompt: &Prompt) {
        let cancelled = self.calls.add(call);
        let name = self.engine.program().models[prompt.model].item.name.clone();
        let (model, prompt) = (self.links.models[prompt.model].clone(), prompt.clone());
        self.once_saved(move |core, saved| {
            let known = match saved {
                _ if core.life.is_dry_run => Some(Ok(Value::Unknown)),
                Ok(()) => None,
                Err(why) => {
                    Some(Err(Error::new(format!("not sent, as it cannot be charged: {why}"))))
                }
            };
            let speech =
                Speech { handle: core.handle.clone(), name, call, unshown: <_>::default() };
            spawn_local(async move {
                let answer = match known {
                    Some(answer) => Some(answer),
                    None => tokio::select! {
                        biased;
                        _ = cancelled => None,
                        reply = speech.hear(model, &prompt) => Some(Ok(reply.to_answer())),
                    },
                };
                speech.handle.turn(|core| core.answer(call, answer));
            });
        });
    }
}

/// Puts a reply into the trace as it arrives.
struct Speech {
    handle: Handle,
    name: Text,
    call: CallId,
    unshown: RefCell<String>,
}

impl Speech {
    async fn hear(&self, model: Rc<dyn Plugin>, prompt: &Prompt) -> Reply {
        let heard = |text: &str| self.add(text);
        let mut reply = contain(async { model.ask(prompt, &heard).await })
            .await
            .unwrap_or_else(|why| Reply { end: End::Failed(why.to_string()), tokens: None });
        self.handle.turn(|core| {
            self.show(core, &self.unshown.take());
            if let End::Busy { why, .. } | End::Failed(why) = &mut reply.end {
                *why = core.journal.hide(why);
            }
        });
        reply
    }

    fn add(&self, text: &str) {
        let mut unshown = self.unshown.borrow_mut();
        unshown.push_str(text);
        if unshown.len() < LINE && !unshown.contains('\n') {
            return;
        }
        self.handle.turn(|core| {
            // A secret that was cut in two would be hidden in neither line.
            *unshown = core.journal.hide(&unshown);
            let safe = &unshown[..core.journal.before_any_secret(&unshown)];
            let space = || safe.rfind(' ').filter(|&at| at >= LINE / 2);
            let long = || (safe.len() >= LINE).then_some(safe.len());
            let end = safe.rfind('\n').or_else(space).map(|at| at + 1).or_else(long).unwrap_or(0);
            self.show(core, &safe[..end]);
            unshown.drain(..end);
        });
    }

    fn show(&self, core: &mut Core, text: &str) {
        for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
            let kind =
                EffectKind::Says { model: self.name.clone(), call: self.call, text: line.into() };
            core.journal.effect(Effect { at: core.now(), kind });
            let kind = NoteKind::Says { model: self.name.clone(), call: self.call };
            core.engine.note(kind, &core.journal.hide(line));
        }
    }
}
