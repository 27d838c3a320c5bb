//! Gets the running program ready to be swapped for an edited one.

use super::context::Context;
use super::delivery::Delivery;
use super::link::Links;
use super::version::Version;
use crate::engine::Engine;
use crate::program::{Millis, OutputId};

/// How long the runs of changed actions have to finish undoing.
const UNDO_TIMEOUT: Millis = 120_000;
/// How long an old place has to confirm its safe value, besides any `settle`.
pub const PLACE_TIMEOUT: Millis = 5000;

/// A reload that is under way. The changed runs undo, then the outputs that move go safe.
pub struct Reload {
    next: Version,
    /// It goes ahead although a safe value cannot be delivered.
    is_forced: bool,
    /// The running program's outputs whose places the next one does not have.
    moved: Vec<OutputId>,
    /// Once they are being made safe: those outputs, all that are tied to them, and until when.
    leaving: Option<(Vec<OutputId>, Millis)>,
    deadline: Millis,
    /// Runs may have started or ended since the engine was last asked.
    should_ask: bool,
}

impl Reload {
    pub fn new(
        cx: &Context,
        delivery: &Delivery,
        next: Version,
        is_forced: bool,
    ) -> Result<Self, String> {
        let new = Engine::new(next.build.compiled.clone(), next.setup.clone());
        let links = Links::new(&new);
        if cx.links().store(cx.engine()) != links.store(&new) {
            return Err("`store` or its link has changed, which needs a restart".into());
        }
        let places =
            new.program().outputs.ids().filter_map(|id| Some(links.place(&new, id)?.key()));
        let (moved, deadline) = (delivery.moved(&places.collect()), cx.now() + UNDO_TIMEOUT);
        Ok(Self { next, is_forced, moved, leaving: None, deadline, should_ask: true })
    }

    pub fn on_step(&mut self, had_effects: bool) {
        self.should_ask |= had_effects;
    }

    /// Moves on after a step. It gives a result once the programs can be swapped, or never will be.
    pub fn progress(
        &mut self,
        cx: &mut Context,
        delivery: &mut Delivery,
    ) -> Option<Result<(), String>> {
        if let Some((outputs, until)) = &mut self.leaving {
            if cx.now() < *until && !outputs.iter().all(|id| delivery.is_settled(*id)) {
                return None;
            }
            outputs.clear();
            if let Some(why) = self.undelivered(cx, delivery).filter(|_| !self.is_forced) {
                return Some(Err(why));
            }
        }
        if !std::mem::take(&mut self.should_ask) {
            let why = "the runs of the changed actions did not end in time";
            return (cx.now() >= self.deadline).then(|| Err(why.into()));
        }
        if cx.prepare_reload(&self.next.build.compiled) {
            if self.leaving.is_some() {
                return Some(Ok(()));
            }
            // Tied outputs go along, as `only_if` must hold while one changes its place.
            let outputs = delivery.with_tied(&self.moved);
            delivery.force_safe(cx, outputs.clone());
            let until = cx.now() + PLACE_TIMEOUT + delivery.settle_time(cx);
            self.leaving = Some((outputs, until));
            (self.deadline, self.should_ask) = (until + UNDO_TIMEOUT, true);
        }
        cx.request_step();
        None
    }

    /// Says which output the edit would leave behind while it may be on.
    fn undelivered(&self, cx: &Context, delivery: &Delivery) -> Option<String> {
        let output = *self.moved.iter().find(|id| delivery.may_be_on(**id))?;
        Some(format!(
            "`{}` may be on, and the edit takes it from a place that has not confirmed its safe \
             value: {}\n`hill reload --force` goes ahead, and keeps trying",
            cx.program().outputs[output].item.name,
            delivery.problem(output)?
        ))
    }

    pub fn next_deadline(&self) -> Millis {
        let leaving = self.leaving.as_ref().filter(|(outputs, _)| !outputs.is_empty());
        leaving.map_or(self.deadline, |(_, until)| *until)
    }

    /// The next program.
    pub fn finish(self) -> Version {
        self.next
    }
}
