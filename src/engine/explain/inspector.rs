//! The view of the engine that explanations read.

use crate::compile::Compiled;
use crate::engine::calendar::Calendar;
use crate::engine::colony::{Boards, Plans};
use crate::engine::models::Ledgers;
use crate::engine::outputs::{Claim, Outputs, Usage};
use crate::engine::runs::Runs;
use crate::engine::scheduler::Scheduler;
use crate::engine::signals::{Signals, Values, View};
use crate::engine::step::Mode;
use crate::engine::timers::Timers;
use crate::program::{Millis, OutputId};

/// The parts of an engine, lent only to be read.
pub struct Inspector<'a> {
    pub compiled: &'a Compiled,
    pub now: Millis,
    pub mode: &'a Mode,
    pub values: &'a Values,
    pub timers: &'a Timers,
    pub signals: &'a Signals,
    pub calendar: &'a Calendar,
    pub scheduler: &'a Scheduler,
    pub runs: &'a Runs,
    pub outputs: &'a Outputs,
    pub boards: &'a Boards,
    pub plans: &'a Plans,
    pub ledgers: &'a Ledgers,
}

impl Inspector<'_> {
    pub(super) fn view(&self) -> View<'_> {
        self.values.at(self.compiled, self.now)
    }

    pub(super) fn claims(&self, id: OutputId) -> Vec<Claim> {
        self.outputs.claims(self.view(), self.runs, id)
    }

    pub(super) fn winner(&self, id: OutputId) -> Option<Claim> {
        self.outputs.winner(self.view(), self.mode, self.runs, id)
    }

    /// An output's usage up to this moment.
    pub(super) fn usage(&self, id: OutputId) -> Usage {
        let mut usage = self.outputs.usage(id).clone();
        usage.count(&self.compiled.program.outputs[id], self.now);
        usage
    }
}
