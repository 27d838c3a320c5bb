//! Those who follow a simulation as it goes.

use std::io::{self, Write};

use crate::engine::{Effect, Engine};
use crate::program::Millis;
use crate::trace::Trace;
use crate::value::Value;

/// An error from a watcher ends the simulation.
pub trait Watcher {
    fn effect(&mut self, _engine: &Engine, _effect: &Effect) -> io::Result<()> {
        Ok(())
    }

    /// The program crashes now, and will start again after `down`.
    fn crash(&mut self, _engine: &Engine, _down: Millis) -> io::Result<()> {
        Ok(())
    }

    /// A line that is no engine's, such as that a link between devices is cut.
    fn note(&mut self, _at: Millis, _kind: &str, _text: &str) -> io::Result<()> {
        Ok(())
    }

    /// The engine has come to rest after an input or a deadline.
    fn settled(&mut self, _engine: &Engine) {}
}

/// Looks away.
impl Watcher for () {}

/// Prints the trace.
pub struct Printer<W> {
    pub trace: Trace,
    pub out: W,
}

impl<W: Write> Watcher for Printer<W> {
    fn note(&mut self, at: Millis, kind: &str, text: &str) -> io::Result<()> {
        self.trace.note(&mut self.out, at, kind, text)
    }

    fn effect(&mut self, engine: &Engine, effect: &Effect) -> io::Result<()> {
        self.trace.write(&mut self.out, engine.program(), effect)
    }

    fn crash(&mut self, engine: &Engine, down: Millis) -> io::Result<()> {
        let seconds = Value::from(down as f64 / 1000.0);
        self.trace.note(&mut self.out, engine.now(), "crash", &format!("down for {seconds}s"))
    }
}
