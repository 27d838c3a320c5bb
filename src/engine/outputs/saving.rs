//! Saves and restores the outputs.

use super::{Outputs, Usage};
use crate::compile::Named;
use crate::engine::Holder;
use crate::engine::context::Context;
use crate::engine::dirty::Selection;
use crate::engine::saved::parts::OutputPart;
use crate::engine::saved::{Persist, RestoreError, Saved, Writer, tracked_by};
use crate::payload::refit;
use crate::program::eval::World;
use crate::program::{Live, Millis, OutputId};
use crate::value::Value;

impl Persist for Outputs {
    fn save(&self, out: &mut Writer) {
        let (view, program) = (out.view, &out.view.compiled.program);
        for (id, saved) in self.saved.select(out.selection) {
            let is_kept = out.selection == Selection::Snapshot
                || view.compiled.outputs.plans[id].is_saved
                || saved.overridden.is_some();
            let part = is_kept.then(|| OutputPart {
                value: view.live(Live::Output(id)),
                ty: program.outputs[id].ty.to_string(),
                usage: saved.usage.clone(),
                overridden: saved.overridden.clone(),
                by: self.states[id].by.name(program),
                is_confirmed: self.states[id]
                    .is_confirmed
                    .filter(|_| out.selection == Selection::Snapshot),
            });
            out.put("output", &program.outputs[id].item.name, part);
        }
    }

    tracked_by!(saved);
}

impl Outputs {
    /// Makes all that keeps an output safe end so much later: its limits, and an override to its
    /// safe value.
    pub fn postpone_limits(&mut self, cx: &Context, delay: Millis) {
        for (id, output) in cx.compiled.program.outputs.entries() {
            let saved = self.saved.edit(id);
            saved.usage.postpone(output, delay);
            if let Some((_, until)) = saved.overridden.as_mut().filter(|it| it.0 == output.safe) {
                *until = until.saturating_add(delay);
            }
        }
    }

    pub fn restore(
        &mut self,
        cx: &mut Context,
        saved: &Saved,
        is_snapshot: bool,
    ) -> Result<(), RestoreError> {
        for part in saved.parts_of("output") {
            if let Some(Named::Output(id)) = cx.compiled.lookup(part.name) {
                self.restore_one(cx, id, part.read()?, is_snapshot);
            }
        }
        Ok(())
    }

    fn restore_one(&mut self, cx: &mut Context, id: OutputId, part: OutputPart, is_snapshot: bool) {
        let (compiled, state) = (cx.compiled, &mut self.states[id]);
        let (output, plan) = (&compiled.program.outputs[id], &compiled.outputs.plans[id]);
        state.is_confirmed = part.is_confirmed.filter(|_| is_snapshot && output.is_delivered());
        let by = part.by.filter(|_| is_snapshot);
        state.by = match by.as_ref().and_then(|name| compiled.lookup(name)) {
            Some(Named::Rule(rule)) => Holder::Rule(rule),
            Some(Named::Action(action)) => Holder::Action(action),
            _ if by == Holder::Override.name(&compiled.program) => Holder::Override,
            _ => Holder::Nobody,
        };
        let value = refit(part.value, &part.ty, &output.ty, &compiled.program.units)
            .ok()
            .filter(Value::is_known);
        if let Some(value) = value.filter(|_| is_snapshot || plan.is_saved) {
            // A stop may have kept a value that had not reached the device.
            let was_kept_on = output.keep_at_stop && value != output.safe;
            let is_written = is_snapshot && part.usage.untouched_until.is_none();
            state.must_write = !is_written && (!compiled.is_left_alone(id) || was_kept_on);
            cx.set(Live::Output(id), value);
        }
        let written = cx.view().live(Live::Output(id));
        let mut usage = if plan.group.is_some() { part.usage } else { Usage::default() };
        if usage.on_since.is_none() && written.is_known() && written != output.safe {
            // Its limits are new, and count from now.
            usage.count(output, cx.now);
            usage.switch(true, cx.now);
        }
        self.saved.edit(id).usage = usage;
        let Some((value, until)) = part.overridden else { return };
        match refit(value, &part.ty, &output.ty, &compiled.program.units) {
            Ok(value) => self.store_override(id, Some((value, until))),
            Err(_) => cx.fault(format!(
                "the override of `{}` does not fit its new type, and has ended",
                output.item.name
            )),
        }
    }
}
