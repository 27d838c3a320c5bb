//! A turn: set the engine's clock, give it an input, take a step, and act on the effects.
//!
//! Whoever has an input takes the turn on the spot, so a reflex's call is entered before the
//! source that caused it gets control back.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};
use std::time::Duration;

use tokio::sync::Notify;

use super::calls::Calls;
use super::clock::Clock;
use super::driver::Driver;
use super::job::{Job, panic_message};
use super::journal::Journal;
use super::life::Life;
use super::links::Links;
use super::mesh::Mesh;
use super::monitor::Monitor;
use super::probe::Probe;
use super::readings::Readings;
use super::saving::Saving;
use super::sharing::Sharing;
use super::sinks::Sinks;
use super::sources::Sources;
use crate::engine::{Effect, EffectKind, Input};
use crate::program::Millis;

/// How many slices of a long computation go between two looks at the inputs.
const WORK_SLICES: usize = 16;

/// All that a running program is.
pub struct Core {
    pub handle: Handle,
    pub engine: Driver,
    pub clock: Clock,
    pub links: Links,
    pub mesh: Mesh,
    pub sources: Sources,
    pub sinks: Sinks,
    pub calls: Calls,
    pub saving: Saving,
    pub sharing: Option<Box<Sharing>>,
    pub journal: Journal,
    pub readings: Option<Readings>,
    pub probe: Option<Probe>,
    #[cfg(feature = "mqtt")]
    pub discovery: super::discovery::Discovery,
    pub monitor: Option<Box<Monitor>>,
    pub life: Life,
    /// Plugin calls to enter as soon as the turn is over.
    pub jobs: VecDeque<Job>,
    /// Empty between turns; kept for its room.
    pub effects: Vec<Effect>,
}

/// How tasks reach the core. Every method gives `None` once the run is over.
#[derive(Clone)]
pub struct Handle(pub Weak<RefCell<Core>>);

impl Handle {
    /// Takes a turn, in which `give` gives the input.
    #[inline]
    pub fn turn<T>(&self, give: impl FnOnce(&mut Core) -> T) -> Option<T> {
        self.with(|core| {
            core.monitor.iter_mut().for_each(|monitor| monitor.turn_begins());
            core.catch_up();
            let result = give(core);
            core.step();
            result
        })
    }

    /// Uses the core without moving the engine's clock.
    #[inline]
    pub fn with<T>(&self, act: impl FnOnce(&mut Core) -> T) -> Option<T> {
        let core = self.0.upgrade()?;
        let result = protect(&core, act);
        // A plugin that is being polled may feed a source, so the core must be free by now.
        while let Some(job) = protect(&core, Core::next_job).flatten() {
            job.begin(self);
        }
        result
    }

    /// Waits for something that is over soon, and says whether it came in time.
    pub async fn until(&self, limit: Duration, mut is_so: impl FnMut(&mut Core) -> bool) -> bool {
        let wait = async {
            while self.turn(&mut is_so) != Some(true) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(limit, wait).await.is_ok()
    }
}

#[inline]
fn protect<T>(core: &RefCell<Core>, act: impl FnOnce(&mut Core) -> T) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(|| act(&mut core.borrow_mut())));
    result.map_err(|panic| core.borrow_mut().break_down(panic_message(&*panic))).ok()
}

impl Core {
    /// The time of this turn, on the engine's clock.
    pub fn now(&self) -> Millis {
        self.clock.turn
    }

    /// Lets the engine act on what it has been given, and does as it says.
    pub fn step(&mut self) {
        self.step_once();
        while self.follow_store() {
            self.step_once();
        }
    }

    fn step_once(&mut self) {
        self.engine.feed(Input::Step);
        let mut effects = mem::take(&mut self.effects);
        self.engine.take_effects(&mut effects);
        self.monitor.iter_mut().for_each(|monitor| monitor.stepped(&self.engine, &effects));
        self.share(&mut effects);
        for effect in &effects {
            if let EffectKind::Write { output, value, .. } = &effect.kind {
                self.write(*output, value.clone());
            }
        }
        self.send_writes();
        self.show_causes(!effects.is_empty());
        for effect in effects.drain(..) {
            match &effect.kind {
                EffectKind::Call { call, request } => self.call(*call, request),
                EffectKind::Ask { call, prompt } => self.ask(*call, prompt),
                EffectKind::Cancel { call } => {
                    self.calls.cancel(*call);
                    self.sharing.iter_mut().for_each(|sharing| sharing.replica.cancel(*call));
                }
                EffectKind::Share(share) => self.send_to_store((**share).clone()),
                EffectKind::Write { output, value, by, refresh: false } => {
                    self.save_if_timed(*output, value, *by);
                }
                EffectKind::Ended { action, outcome, value, .. } => {
                    self.life.run_ended(*action, *outcome, value);
                }
                _ => {}
            }
            self.journal.effect(effect);
        }
        self.effects = effects;
        #[cfg(feature = "mqtt")]
        self.discovery.notice_step();
        self.notice_changes();
        self.notice_stop();
    }

    fn next_job(&mut self) -> Option<Job> {
        let job = self.jobs.pop_front();
        if job.is_none() {
            self.monitor.iter_mut().for_each(|monitor| monitor.turn_ends(&self.engine));
            let due = self.next_due();
            self.clock.wake_by(due);
        }
        job
    }

    /// When there is something to do although no input has come.
    fn next_due(&mut self) -> Option<Millis> {
        let dues = [
            self.engine.next_deadline(),
            self.sinks.due(),
            self.mesh.due(),
            self.saving.due(),
            self.engine.recording_due(),
            self.store_due(),
            self.readings.as_ref().and_then(Readings::due),
            self.journal.has_news().then_some(self.now()),
            self.clock.due(),
        ];
        dues.into_iter().flatten().min()
    }

    fn tick(&mut self) {
        self.clock.woke();
        for _ in 0..WORK_SLICES {
            if !self.engine.is_busy() {
                break;
            }
            self.engine.feed(Input::Work);
        }
        self.sinks.wake(self.clock.turn);
        self.show_readings();
    }
}

/// Takes the turns that only time causes.
pub async fn keep_time(handle: Handle, alarm: Rc<Notify>) {
    loop {
        handle.turn(Core::tick);
        let wake = handle.with(|core| {
            core.save_if_due();
            core.record_if_due();
            core.journal.publish();
            let due = core.next_due();
            core.clock.sleep_until(due)
        });
        // Timers and sockets get their chance even while the engine computes.
        tokio::task::yield_now().await;
        match wake.flatten() {
            Some(wake) if wake <= std::time::Instant::now() => {}
            Some(wake) => drop(tokio::time::timeout_at(wake.into(), alarm.notified()).await),
            None => alarm.notified().await,
        }
    }
}
