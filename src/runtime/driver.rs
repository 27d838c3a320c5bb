//! The only way to change the engine, so that whatever records a run sees all of it.

use std::ops::Deref;

use crate::compile::Compiled;
use crate::engine::{Change, Effect, Engine, Input};
use crate::program::Millis;

pub struct Driver {
    engine: Engine,
    /// After a panic the engine may be half way through a step, so it is only read.
    is_broken: bool,
}

impl Driver {
    pub fn new(engine: Engine) -> Self {
        Self { engine, is_broken: false }
    }

    #[inline]
    pub fn feed(&mut self, input: Input) {
        if !self.is_broken {
            self.engine.apply(input);
        }
    }

    pub fn prepare_reload(&mut self, next: &Compiled) -> bool {
        !self.is_broken && self.engine.prepare_reload(next)
    }

    /// Carries on with the engine of a reloaded program.
    pub fn replace(&mut self, engine: Engine) {
        self.engine = engine;
    }

    pub fn take_effects(&mut self, into: &mut Vec<Effect>) {
        if !self.is_broken {
            into.extend(self.engine.effects());
        }
    }

    pub fn take_changes(&mut self, windows: bool) -> Vec<Change> {
        if self.is_broken { Vec::new() } else { self.engine.take_changes(windows) }
    }

    pub fn next_deadline(&mut self) -> Option<Millis> {
        match self.is_broken {
            true => None,
            false if self.engine.is_busy() => Some(self.engine.now()),
            false => self.engine.next_deadline(),
        }
    }

    pub fn abandon(&mut self) {
        self.is_broken = true;
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }
}

impl Deref for Driver {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}
