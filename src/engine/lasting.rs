//! How an engine outlives its process, and its program's edits.

use std::sync::Arc;

use super::machine::Machine;
use super::{Change, Engine, RestoreError, RunId, Saved, Setup};
use crate::compile::Compiled;
use crate::program::Millis;

/// Outliving the process.
impl Engine {
    /// After a crash or a stop, `down` later. The program may have been edited: what no longer
    /// fits is told in [`Fault`](super::EffectKind::Fault)s. Its first step is a start.
    pub fn restore(
        compiled: Arc<Compiled>,
        setup: Setup,
        saved: &Saved,
        down: Millis,
    ) -> Result<Self, RestoreError> {
        Self::restore_to_undo(compiled, setup, saved, down, &[])
    }

    /// The same if there are no `runs`. Otherwise it interrupts them, and [stops](Self::is_stopped)
    /// once their undos have run, with no `start` or `stop` event and the other runs put aside. It
    /// is for the runs that an edit has [stranded](Saved::stranded), under the program before it.
    #[doc(hidden)]
    pub fn restore_to_undo(
        compiled: Arc<Compiled>,
        setup: Setup,
        saved: &Saved,
        down: Millis,
        runs: &[RunId],
    ) -> Result<Self, RestoreError> {
        Ok(Self {
            machine: Machine::restore(&compiled, setup, saved, down, runs)?.into(),
            compiled,
        })
    }

    /// Carries on from a [`snapshot`](Self::snapshot) with no start and no gap: exactly, under the
    /// same program, or by name under an edited one. The wall clock and the seed are the
    /// snapshot's. Call [`step`](Self::step) next.
    pub fn resume(
        compiled: Arc<Compiled>,
        setup: Setup,
        snapshot: &Saved,
    ) -> Result<Self, RestoreError> {
        Ok(Self { machine: Machine::resume(&compiled, setup, snapshot)?.into(), compiled })
    }

    /// All that survives a restart.
    pub fn save(&self) -> Saved {
        self.machine.save(&self.compiled)
    }

    /// [`save`](Self::save), and the readings and health too. Take it after a step.
    pub fn snapshot(&self) -> Saved {
        self.machine.snapshot(&self.compiled)
    }

    /// Whether anything but windows has changed since [`take_changes`](Self::take_changes).
    #[inline]
    #[doc(hidden)]
    pub fn has_changes(&self) -> bool {
        self.machine.unsaved.any()
    }

    #[inline]
    #[doc(hidden)]
    pub fn has_window_changes(&self) -> bool {
        self.machine.unsaved.windows
    }

    /// What has changed in [`save`](Self::save) since last time, to apply in order: the clock
    /// always, and windows only if asked. The first time it is everything, and
    /// deletes what has no owner any more.
    #[doc(hidden)]
    pub fn take_changes(&mut self, windows: bool) -> Vec<Change> {
        self.machine.quietly().take_changes(&self.compiled, windows)
    }

    /// Interrupts the runs whose code differs in `next`. True once none is left, so that a
    /// snapshot can be resumed under `next`; step and ask again until then.
    pub fn prepare_reload(&mut self, next: &Compiled) -> bool {
        self.machine.prepare_reload(&self.compiled, next)
    }
}
