//! How a plugin fails, and how its connection fares.

use std::pin::Pin;

/// The future of a plugin's call, stream or close.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + 'a>>;

/// The state of a connection.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Health {
    /// The first attempt has not ended.
    Connecting,
    /// It is connected. The number counts connections from 1, so that a watcher cannot miss a quick
    /// reconnect.
    Up(u64),
    /// The last attempt failed, or the connection was lost.
    Down(Error),
}

/// Why a plugin failed, in words for the user. It holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }

    /// The error for a call or a stream that the plugin does not have.
    pub fn no_function(name: &str) -> Self {
        Self(format!("the plugin has no function `{name}`"))
    }
}

impl From<std::io::Error> for Error {
    fn from(why: std::io::Error) -> Self {
        Self::new(why)
    }
}
