//! Gets the running program ready to be swapped for an edited one.

use rustc_hash::FxHashSet;

use super::context::Context;
use super::delivery::Delivery;
use super::link::Links;
use super::restart::Version;
use crate::engine::Engine;
use crate::program::{Millis, OutputId};

/// How long the runs of changed actions have to finish undoing.
const UNDO_TIMEOUT: Millis = 120_000;
/// How long an old route has to confirm its safe value.
pub const ROUTE_TIMEOUT: Millis = 5000;

/// A reload that is under way. The changed runs undo, then the outputs that move go safe.
pub struct Reload {
    next: Version,
    /// The running program's outputs that the next one drops, or sends another way.
    moved: FxHashSet<OutputId>,
    /// Once they are being made safe: those outputs, all that are tied to them, and until when.
    leaving: Option<(Vec<OutputId>, Millis)>,
    deadline: Millis,
    /// Runs may have started or ended since the engine was last asked.
    should_ask: bool,
}

impl Reload {
    pub fn new(cx: &Context, next: Version) -> Result<Self, String> {
        let (old, new) =
            (cx.engine(), Engine::new(next.build.compiled.clone(), next.setup.clone()));
        let new_links = Links::new(&new);
        if cx.links().store(old) != new_links.store(&new) {
            return Err("`store` or its link has changed, which needs a restart".into());
        }
        let moved = old.program().outputs.entries().filter_map(|(id, output)| {
            let old_way = cx.links().write(old, id, &output.safe)?;
            let successor = new.output(&output.item.name);
            let new_way =
                successor.and_then(|id| new_links.write(&new, id, &new.program().outputs[id].safe));
            (Some(old_way) != new_way).then_some(id)
        });
        let deadline = cx.now() + UNDO_TIMEOUT;
        Ok(Self { moved: moved.collect(), next, leaving: None, deadline, should_ask: true })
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
            if cx.now() < *until && !outputs.iter().all(|id| delivery.is_confirmed(*id)) {
                return None;
            }
            outputs.clear();
        }
        if !std::mem::take(&mut self.should_ask) {
            let why = "the runs of the changed actions did not end in time";
            return (cx.now() >= self.deadline).then(|| Err(why.into()));
        }
        if cx.prepare_reload(&self.next.build.compiled) {
            if self.leaving.is_some() {
                return Some(Ok(()));
            }
            // Tied outputs go along, as `only_if` must hold while one changes its route.
            let outputs = delivery.with_tied(&self.moved);
            delivery.force_safe(cx, outputs.clone());
            self.leaving = Some((outputs, cx.now() + ROUTE_TIMEOUT));
            (self.deadline, self.should_ask) = (cx.now() + ROUTE_TIMEOUT + UNDO_TIMEOUT, true);
        }
        cx.request_step();
        None
    }

    pub fn next_deadline(&self) -> Millis {
        let leaving = self.leaving.as_ref().filter(|(outputs, _)| !outputs.is_empty());
        leaving.map_or(self.deadline, |(_, until)| *until)
    }

    /// The next program, and the outputs that have moved.
    pub fn finish(self) -> (Version, FxHashSet<OutputId>) {
        (self.next, self.moved)
    }
}
