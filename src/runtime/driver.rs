//! The only way to change the engine, so that whatever records a run sees all of it.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::turn::Core;
use crate::compile::Compiled;
use crate::engine::{Change, Effect, Engine, Input, Setup};
use crate::program::Millis;
use crate::recording::{Begin, NoteKind, Recorder};

pub struct Driver {
    engine: Engine,
    recorder: Option<Recorder>,
    /// After a panic the engine may be half way through a step, so it is only read.
    is_broken: bool,
}

impl Driver {
    pub fn new(engine: Engine) -> Self {
        Self { engine, recorder: None, is_broken: false }
    }

    /// Before the first input. `begin` is how the engine was made.
    pub fn record(&mut self, mut recorder: Recorder, begin: Begin, setup: &Setup) {
        recorder.begin(&self.engine, begin, setup);
        self.recorder = Some(recorder);
    }

    pub fn note(&mut self, kind: NoteKind, text: &str) {
        if let Some(recorder) = &mut self.recorder {
            recorder.note(kind, text);
        }
    }

    /// Ends the recording. The future waits for the disk.
    pub fn close(&mut self) -> impl Future<Output = ()> + use<> {
        let writer = self.recorder.take().map(Recorder::close);
        async move {
            while writer.as_ref().is_some_and(|writer| !writer.is_finished()) {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
    }

    #[inline]
    pub fn feed(&mut self, input: Input) {
        if !self.is_broken {
            if let Some(recorder) = &mut self.recorder {
                recorder.input(&input);
            }
            self.engine.apply(input);
        }
    }

    pub fn prepare_reload(&mut self, next: &Arc<Compiled>) -> bool {
        self.recorder.iter_mut().for_each(|recorder| recorder.prepare_reload(next));
        !self.is_broken && self.engine.prepare_reload(next)
    }

    /// Carries on with the engine of a reloaded program.
    pub fn replace(&mut self, engine: Engine, setup: &Setup) {
        let old = std::mem::replace(&mut self.engine, engine);
        if let Some(recorder) = self.recorder.take() {
            self.record(recorder, Begin::Reloaded(old.snapshot()), setup);
        }
    }

    /// Carries on with an engine that starts afresh. `begin` is how it was made.
    pub fn restart(&mut self, engine: Engine, begin: Begin, setup: &Setup) {
        self.engine = engine;
        if let Some(recorder) = self.recorder.take() {
            self.record(recorder, begin, setup);
        }
    }

    pub fn take_effects(&mut self, into: &mut Vec<Effect>) {
        if !self.is_broken {
            let before = into.len();
            into.extend(self.engine.effects());
            if let Some(recorder) = &mut self.recorder {
                recorder.stepped(&self.engine, &into[before..]);
            }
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

    #[inline]
    pub fn recording_due(&self) -> Option<Millis> {
        self.recorder.as_ref().filter(|_| !self.is_broken)?.due()
    }

    pub fn abandon(&mut self) {
        self.is_broken = true;
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }
}

impl Core {
    /// That wakes a thread, so it is not done on a reflex's way out.
    pub fn record_if_due(&mut self) {
        if let Driver { engine, recorder: Some(recorder), is_broken: false } = &mut self.engine
            && let Some(why) = recorder.flush_if_due(engine)
        {
            self.fault(format!("the recording has a gap from here: {why}"));
        }
    }
}

impl Deref for Driver {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}
