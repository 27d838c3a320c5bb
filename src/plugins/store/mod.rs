//! Each broker as a shared store. All that they have to do is in [`crate::shared`]'s `wire.rs`.

#[cfg(feature = "mqtt")]
pub(super) mod mqtt;
#[cfg(feature = "nats")]
pub(super) mod nats;
#[cfg(feature = "redis")]
pub(super) mod redis;

use super::Error;
use crate::shared::Change;

/// Is told of each change.
pub type Watcher<'a> = &'a dyn Fn(Change);

/// A server that is set up in a way that would lose the data, and the setting at fault.
#[derive(Debug)]
pub struct Unfit(pub Error);

#[cfg(any(feature = "mqtt", feature = "redis"))]
use messages::Messages;

#[cfg(any(feature = "mqtt", feature = "redis"))]
mod messages;
