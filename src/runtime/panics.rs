//! Keeps secrets out of the message that Rust prints when any thread panics.

use std::io::Write;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{io, panic};

use crate::trace::TracePrinter;
use crate::value::Text;

static KNOWN: LazyLock<Mutex<TracePrinter>> = LazyLock::new(|| {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let message = panic.to_string();
        let known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner).clone();
        match known.hide(message.as_str().into()) {
            hidden if hidden == message => usual(panic),
            hidden => drop(writeln!(io::stderr(), "a thread {hidden}")),
        }
    }));
    Mutex::default()
});

/// For the rest of the process. A panic that holds none of them goes to the hook that was there.
pub fn hide(secrets: Vec<Text>) {
    if !secrets.is_empty() {
        KNOWN.lock().unwrap_or_else(PoisonError::into_inner).add_secrets(secrets);
    }
}
