//! Each broker as a shared store. [`crate::shared`] says what they must do.

#[cfg(any(feature = "mqtt", feature = "redis"))]
mod messages;
#[cfg(feature = "mqtt")]
pub(super) mod mqtt;
#[cfg(feature = "nats")]
pub(super) mod nats;
#[cfg(feature = "redis")]
pub(super) mod redis;

use super::Error;
use crate::shared::Change;

/// A callback for each change of the store.
pub type OnChange<'a> = &'a dyn Fn(Change);

/// The error of a server whose settings would lose the data. It names the setting.
#[derive(Debug)]
pub struct Misconfigured(pub Error);
