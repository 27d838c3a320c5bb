//! A simulation as a timeline.

use super::{PageWatcher, Timeline};
use crate::engine::{Engine, Input};
use crate::program::Millis;
use crate::sim::input::Inputs;
use crate::sim::{SimError, Simulator};

pub struct Simulated<'a, 'b> {
    simulator: &'a mut Simulator<PageWatcher>,
    inputs: &'a mut Inputs<'b>,
    /// When it ends. Without this, it ends at the last input.
    end: Option<Millis>,
    /// The engine's clock stands still while the program is down, and this does not.
    now: Millis,
}

impl<'a, 'b> Simulated<'a, 'b> {
    /// Takes the starting step.
    pub fn new(
        simulator: &'a mut Simulator<PageWatcher>,
        inputs: &'a mut Inputs<'b>,
        end: Option<Millis>,
    ) -> Result<Self, SimError> {
        // The devices of a fleet have an engine each, and the page shows one.
        if inputs.has_faults() {
            return Err(SimError::NotDistributed);
        }
        simulator.play(inputs, Some(0))?;
        Ok(Self { simulator, inputs, end, now: 0 })
    }
}

impl Timeline for Simulated<'_, '_> {
    type Error = SimError;
    const IS_CHANGEABLE: bool = true;

    fn engine_and_watcher(&mut self) -> (&Engine, &mut PageWatcher) {
        self.simulator.engine_and_watcher()
    }

    fn now(&self) -> Millis {
        self.now
    }

    fn next_deadline(&mut self) -> Option<Millis> {
        let input = self.inputs.next_time(self.simulator.start_time());
        let end = self.end.or(input).filter(|&end| end > self.now)?;
        let dues = [Some(end), input, self.simulator.next_deadline()];
        dues.into_iter().flatten().min().filter(|_| !self.simulator.engine().is_stopped())
    }

    fn play_to(&mut self, time: Millis) -> Result<(), SimError> {
        self.now = time.max(self.now);
        self.simulator.play(self.inputs, Some(self.now))
    }

    fn give(&mut self, input: Input) -> Result<(), SimError> {
        self.simulator.apply(self.now, [input])
    }
}
