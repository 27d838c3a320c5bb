//! What every part of the engine may use.

use super::events::Events;
use super::ids::{Ids, derived_id};
use super::sharing::Share;
use super::signals::{Values, View};
use super::step::Mode;
use super::timers::Timers;
use super::{Effect, EffectKind, Outgoing};
use crate::compile::Compiled;
use crate::compile::names::BuiltinEvent;
use crate::program::{Live, Millis};
use crate::value::Value;

/// The program, the time, and the things through which parts publish their work: values, timers,
/// events and effects. A part that is given only this cannot touch another part.
pub struct Context<'a> {
    pub compiled: &'a Compiled,
    pub now: Millis,
    /// Only the step can change it.
    pub mode: &'a mut Mode,
    pub values: &'a mut Values,
    pub timers: &'a mut Timers,
    pub events: &'a mut Events,
    pub ids: &'a mut Ids,
    pub effects: &'a mut Vec<Effect>,
}

impl Context<'_> {
    #[inline]
    pub fn view(&self) -> View<'_> {
        self.values.at(self.compiled, self.now)
    }

    pub fn set(&mut self, live: Live, value: impl Into<Value>) {
        self.values.set_live(self.compiled, live, value.into());
    }

    /// Raises one of the language's own events, if the program uses it.
    pub fn raise(&mut self, event: BuiltinEvent, value: Value) {
        if let Some(event) = self.compiled.names.event(event) {
            self.events.raise(event, value, false);
        }
    }

    pub fn report(&mut self, kind: EffectKind) {
        self.effects.push(Effect { at: self.now, kind });
    }

    pub fn fault(&mut self, text: String) {
        self.report(EffectKind::Fault(text.into()));
    }

    pub fn send_to_mesh(&mut self, outgoing: Outgoing) {
        self.report(EffectKind::Remote(outgoing));
    }

    pub fn send_to_store(&mut self, share: Share) {
        self.report(EffectKind::Share(Box::new(share)));
    }

    /// A new id, which with a shared store no other process will use.
    pub fn unique_id(&mut self) -> u64 {
        let id = self.ids.issue();
        self.mode.shares().map_or(id, |identity| derived_id(identity, &id.to_le_bytes()))
    }
}
