//! How the tasks that do I/O reach the host.

use std::rc::Rc;

use crate::host::{Event, Severity};

/// Gives events to the host, which acts on each before `send` returns.
#[derive(Clone)]
pub struct Events(Rc<dyn Fn(Event<'_>)>);

impl Events {
    pub fn new(receiver: impl Fn(Event<'_>) + 'static) -> Self {
        Self(Rc::new(receiver))
    }

    #[inline]
    pub fn send(&self, event: Event<'_>) {
        (self.0)(event);
    }

    /// Adds a line to the trace.
    pub fn note(&self, severity: Severity, text: &str) {
        self.send(Event::Note(severity, text));
    }
}
