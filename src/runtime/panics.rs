//! Contains the panics of plugins, and keeps secrets out of the message that Rust prints for one.

use std::any::Any;
use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::sync::Once;
use std::{io, panic};

use futures_util::FutureExt;

use crate::plugins::{Error, secrets};

/// Installs the hook, which only the owner of the process may do. A panic that holds no secret
/// goes to the hook that was there.
pub fn install_hook() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let message = panic.to_string();
            match secrets::hide(&message) {
                hidden if hidden != message => drop(writeln!(io::stderr(), "a thread {hidden}")),
                _ => usual(panic),
            }
        }));
    });
}

/// Turns a plugin's panic into its failure.
pub async fn contain<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked)
}

/// The same for work that does not wait.
pub fn contain_now<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked)
}

fn panicked<T>(panic: Box<dyn Any + Send>) -> Result<T, Error> {
    Err(Error::outcome_unknown(format!("the plugin panicked: {}", message(&*panic))))
}

pub fn message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given")
}
