//! What the runtime measures of itself for a dashboard. It works only in turns that happen anyway.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::History;
use super::control::Reply;
use crate::engine::{Effect, EffectKind, Engine, Holder, Incoming, Input};
use crate::program::eval::World;
use crate::program::{Id, Live, Part, SenseId};

/// A histogram of lengths of time.
#[derive(Debug, Clone, Default)]
pub struct Timings {
    /// How many were over one of the [`BOUNDS`](Self::BOUNDS) and within the next.
    pub counts: [u64; Self::BOUNDS.len()],
    pub seconds: f64,
}

impl Timings {
    /// In seconds.
    pub const BOUNDS: [f64; 15] = [
        1e-6,
        2.5e-6,
        5e-6,
        1e-5,
        2.5e-5,
        5e-5,
        1e-4,
        2.5e-4,
        5e-4,
        1e-3,
        5e-3,
        0.025,
        0.1,
        1.0,
        f64::INFINITY,
    ];

    fn add(&mut self, length: Duration) {
        let seconds = length.as_secs_f64();
        self.counts[Self::BOUNDS.partition_point(|&bound| bound < seconds)] += 1;
        self.seconds += seconds;
    }
}

#[derive(Default)]
pub struct Monitor {
    pub history: History,
    /// From the start of a turn until the engine has decided.
    pub steps: Timings,
    /// From the start of a turn in which a reflex acts until the plugins have been entered.
    pub reflexes: Timings,
    /// Those who wait to hear how the stop went.
    pub stoppers: Vec<oneshot::Sender<Reply>>,
    began: Option<Instant>,
    has_reflex_acted: bool,
    read: Vec<SenseId>,
    /// Gone stale, or heard of from another device.
    changed: Vec<SenseId>,
}

impl Monitor {
    pub fn turn_begins(&mut self) {
        self.began = Some(Instant::now());
    }

    pub fn read(&mut self, part: Part) {
        if let Part::Sense(id) = part {
            self.read.push(id);
        }
    }

    #[cfg_attr(not(feature = "broker"), expect(dead_code))]
    pub fn hear(&mut self, input: &Input) {
        if let Input::Remote(Incoming::Reading(id, ..)) = input {
            self.changed.push(*id);
        }
    }

    pub fn stepped(&mut self, engine: &Engine, effects: &[Effect]) {
        let Some(began) = self.began else { return };
        self.steps.add(began.elapsed());
        for effect in effects {
            match &effect.kind {
                EffectKind::Write { by: Holder::Rule(rule), refresh: false, .. } => {
                    self.has_reflex_acted |= engine.program().rules[*rule].is_reflex();
                }
                EffectKind::Call { request, .. } => self.has_reflex_acted |= request.urgent,
                EffectKind::Stale(id) => self.changed.push(*id),
                _ => {}
            }
        }
    }

    /// After the plugins, so that none of it is on a reflex's way out.
    pub fn turn_ends(&mut self, engine: &Engine) {
        if let (Some(began), true) = (self.began.take(), std::mem::take(&mut self.has_reflex_acted))
        {
            self.reflexes.add(began.elapsed());
        }
        // A reload in this turn may have taken senses away.
        let exists = |id: &SenseId| id.index() < engine.program().senses.len();
        self.changed.drain(..).filter(exists).for_each(|id| self.history.note(engine, id));
        for id in self.read.drain(..).filter(exists) {
            self.history.note(engine, id);
            if !engine.live(Live::Sense(id)).is_known() {
                self.history.count_bad_reading(id);
            }
        }
    }
}
