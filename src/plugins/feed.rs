//! How a stream hands over its messages.

use std::rc::Rc;

use super::Error;
use crate::payload::Payload;
use crate::value::Value;

/// What a stream reports: a message, or a change in its state.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Update<'a> {
    /// From now on no message is missed.
    Up,
    /// The stream is reconnecting by itself, and will report when it is up again.
    Down(&'a Error),
    /// A message. A `retained` one is old, and a broker replays it on subscribing.
    Message { payload: Payload<'a>, retained: bool },
}

/// Where a stream's updates go. The receiver runs at once, and may call any plugin, so a plugin
/// holds no `RefCell` borrow while it feeds, and feeds only from a future that is being polled.
#[derive(Clone)]
pub struct Feed(Rc<dyn Fn(Update<'_>)>);

impl Feed {
    pub fn new(receiver: impl Fn(Update<'_>) + 'static) -> Self {
        Self(Rc::new(receiver))
    }

    pub fn send(&self, update: Update<'_>) {
        (self.0)(update);
    }

    pub fn up(&self) {
        self.send(Update::Up);
    }

    pub fn down(&self, why: &Error) {
        self.send(Update::Down(why));
    }

    /// Sends a fresh message that is still to be decoded.
    pub fn raw(&self, bytes: &[u8]) {
        self.send(Update::Message { payload: Payload::Raw(bytes), retained: false });
    }

    /// Reports a fresh message that was skipped for being longer than `limit` bytes.
    pub fn too_large(&self, limit: usize) {
        self.send(Update::Message { payload: Payload::TooLarge(limit), retained: false });
    }

    /// Sends a fresh message that is already a value.
    pub fn value(&self, value: &Value) {
        self.send(Update::Message { payload: Payload::Value(value), retained: false });
    }
}
