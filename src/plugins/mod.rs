//! What programs reach the world through: plugins, which offer calls and streams.
//!
//! Plugins live on the engine's thread, inside a [`tokio::task::LocalSet`], so nothing here is
//! `Send` and nothing may block. Dropping a future cancels its work. The runtime applies timeouts
//! and restarts streams that end.

mod args;
#[cfg(any(feature = "gpio", feature = "http", feature = "serial"))]
mod audience;
#[cfg(feature = "broker")]
mod broker;
mod child;
mod data;
mod exec;
mod file;
#[cfg(all(feature = "gpio", target_os = "linux"))]
mod gpio;
#[cfg(feature = "http")]
mod http;
#[cfg(all(feature = "i2c", target_os = "linux"))]
mod i2c;
mod kept;
#[cfg(feature = "modbus")]
mod modbus;
#[cfg(feature = "models")]
mod models;
#[cfg(feature = "mqtt")]
mod mqtt;
#[cfg(feature = "nats")]
mod nats;
#[cfg(any(feature = "i2c", feature = "modbus"))]
mod number;
mod process;
#[cfg(feature = "redis")]
mod redis;
mod registry;
#[cfg(feature = "serial")]
mod serial;
#[cfg(feature = "broker")]
mod store;
#[cfg(feature = "system")]
mod system;
mod task;
#[cfg(feature = "tls")]
pub(crate) mod tls;
#[cfg(any(feature = "http", feature = "models"))]
mod web;

use std::future::{Future, ready};
use std::pin::Pin;
use std::rc::Rc;

use tokio::sync::{broadcast, watch};

use crate::chat::{Prompt, Reply};
use crate::value::Value;

pub use args::{Args, Settings};
#[cfg(feature = "broker")]
#[doc(hidden)]
pub use broker::{Broker, BrokerEvent};
#[doc(hidden)]
pub use process::Process;
pub use registry::Registry;

/// Work that a plugin has in hand.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + 'a>>;

/// Is given each piece of what a model says, as it arrives.
pub type Heard<'a> = &'a dyn Fn(&str);

/// One link, or the one instance of a plugin that takes no settings.
pub trait Plugin {
    /// Answers a call. A call without a result gives [`Value::Unknown`].
    fn call<'a>(&'a self, function: &'a str, _args: Args) -> Pending<'a, Value> {
        Box::pin(ready(Err(Error::no_function(function))))
    }

    /// Hands messages to `feed` until it is dropped. A stream that ends is down.
    fn stream<'a>(&'a self, function: &'a str, _args: Args, _feed: Feed) -> Pending<'a, ()> {
        Box::pin(ready(Err(Error::no_function(function))))
    }

    /// Sends one request to a model. The engine does the retrying, so that each try is charged.
    #[doc(hidden)]
    fn ask<'a>(&'a self, _prompt: &'a Prompt, _heard: Heard<'a>) -> Pending<'a, Reply> {
        Box::pin(ready(Err(Error::no_function("ask"))))
    }

    /// The state of the plugin's connection, if it keeps one.
    fn health(&self) -> Option<watch::Receiver<Health>> {
        None
    }

    /// Lines for the log.
    fn remarks(&self) -> Option<broadcast::Receiver<String>> {
        None
    }

    /// Takes leave of the other end, after the last call of an orderly stop.
    fn close(&self) -> Pending<'_, ()> {
        Box::pin(ready(Ok(())))
    }

    /// The link as a broker, which devices can talk through.
    #[cfg(feature = "broker")]
    #[doc(hidden)]
    fn broker(&self) -> Option<&Broker> {
        None
    }
}

/// The state of a connection.
#[derive(Debug, Clone, PartialEq)]
pub enum Health {
    /// The first attempt has not ended.
    Connecting,
    /// The number counts connections from 1, so that a watcher cannot miss a quick reconnect.
    Up(u64),
    Down(Error),
}

/// What a stream has to tell.
#[derive(Debug, Clone, Copy)]
pub enum Update<'a> {
    /// From now on no message is missed.
    Up,
    /// The stream is mending itself, and will say when it is up again.
    Down(&'a Error),
    /// A `retained` message is an old one that a broker replays on subscribing.
    Message { payload: Payload<'a>, retained: bool },
}

/// A message as it arrived. It is lent, so that reading it need not allocate.
#[derive(Debug, Clone, Copy)]
pub enum Payload<'a> {
    Raw(&'a [u8]),
    Value(&'a Value),
    /// It was skipped, for being longer than so many bytes.
    TooLarge(usize),
}

impl Payload<'_> {
    pub fn to_value(self) -> Value {
        match self {
            Self::Raw(bytes) => Value::Bytes(bytes.to_vec().into()),
            Self::Value(value) => value.clone(),
            Self::TooLarge(_) => Value::Unknown,
        }
    }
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

    /// A fresh message that is still to be decoded.
    pub fn raw(&self, bytes: &[u8]) {
        self.send(Update::Message { payload: Payload::Raw(bytes), retained: false });
    }

    /// A fresh message that was skipped, for being longer than `limit` bytes.
    pub fn too_large(&self, limit: usize) {
        self.send(Update::Message { payload: Payload::TooLarge(limit), retained: false });
    }

    /// A fresh message that is already a value.
    pub fn value(&self, value: &Value) {
        self.send(Update::Message { payload: Payload::Value(value), retained: false });
    }
}

/// Why a plugin failed, in words for the user. It holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }

    pub fn no_function(name: &str) -> Self {
        Self(format!("the plugin has no function `{name}`"))
    }
}

impl From<std::io::Error> for Error {
    fn from(why: std::io::Error) -> Self {
        Self::new(why)
    }
}
