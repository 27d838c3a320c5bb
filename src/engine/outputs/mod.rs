//! Outputs: who holds them, what their limits allow, and the order in which they are written.

mod ahead;
mod claims;
mod holding;
mod limits;
mod order;
mod usage;

pub use claims::Claim;
pub use limits::{Proposal, Verdict};
pub use usage::{Change, Usage};

use holding::Holding;

use super::machine::Machine;
use super::marks::Marks;
use super::runs::RunKey;
use super::saved::Key;
use super::timers::Owner;
use super::{Effect, EffectKind, Holder};
use crate::compile::Compiled;
use crate::compile::outputs::{GroupId, OutputPlan, Place, Rank};
use crate::compile::slots::{Kind, TRUE, UNKNOWN};
use crate::program::{Id, Live, Millis, OutputId, Refresh, Table};
use crate::value::Value;

pub struct OutputState {
    pub by: Holder,
    /// It is to be written even if it has not changed.
    pub is_owed: bool,
    /// Kept safe whoever holds it: at a stop, or to end endless activity.
    pub is_shut: bool,
    /// The runs that hold it.
    runs: Holding,
    /// A person's override, and when it ends.
    pub by_hand: Option<(Value, Millis)>,
}

impl OutputState {
    /// Whether more than the rules' own `hold` clauses has a say.
    #[inline]
    fn is_unusual(&self) -> bool {
        self.is_shut | !self.runs.is_empty() | self.by_hand.is_some()
    }
}

/// What only an output with limits or ties needs.
#[derive(Default)]
pub struct Limited {
    pub usage: Usage,
    pub proposal: Proposal,
}

pub struct OutputsState {
    pub states: Table<OutputId, OutputState>,
    pub limited: Table<OutputId, Limited>,
    pub unresolved: Marks<Place>,
    /// Those whose `max_on` count is kept only because a holder let go blindly.
    blinded: Marks<Place>,
    /// Room that is used again.
    scratch: Marks<Place>,
    groups: Marks<GroupId>,
    on_writes: Vec<Effect>,
}

impl OutputsState {
    pub fn new(compiled: &Compiled) -> Self {
        let outputs = &compiled.program.outputs;
        let state = |_: &_| OutputState {
            by: Holder::Nobody,
            is_owed: true,
            is_shut: false,
            runs: Holding::default(),
            by_hand: None,
        };
        Self {
            states: outputs.map(state),
            limited: outputs.map(|_| Limited::default()),
            unresolved: Marks::new(outputs.len()),
            blinded: Marks::new(outputs.len()),
            scratch: Marks::new(outputs.len()),
            groups: Marks::new(outputs.len()),
            on_writes: Vec::new(),
        }
    }

    pub fn review_blinded(&mut self) {
        self.blinded.move_into(&mut self.unresolved);
    }
}

impl Machine {
    #[inline]
    pub(super) fn touch_output(&mut self, compiled: &Compiled, output: OutputId) {
        self.outputs.unresolved.insert(compiled.outputs.plans[output].place);
    }

    /// A run has taken, changed or let go of a hold.
    pub(super) fn hold_changed(&mut self, compiled: &Compiled, key: RunKey, output: OutputId) {
        let run = &self.runs[key];
        let rank = Rank::of(compiled.starters[run.starter].priority);
        self.outputs.states[output].runs.set(key, run.hold(output).map(|hold| (rank, hold.serial)));
        self.tell_hold(compiled, key, output);
        self.touch_output(compiled, output);
    }

    pub(super) fn touch_holds(&mut self, compiled: &Compiled, key: RunKey) {
        for index in 0..self.runs[key].progress.holds.len() {
            let output = self.runs[key].progress.holds[index].output;
            self.tell_hold(compiled, key, output);
            self.touch_output(compiled, output);
        }
    }

    pub(super) fn set_override(
        &mut self,
        compiled: &Compiled,
        output: OutputId,
        hold: Option<(Value, Millis)>,
    ) {
        self.outputs.states[output].by_hand =
            hold.map(|(value, length)| (value, self.now.saturating_add(length)));
        self.unsaved.insert(Key::Output(output));
        self.touch_output(compiled, output);
    }

    /// When a person's override ends. One that has ended is forgotten.
    fn override_end(&mut self, output: OutputId) -> Option<Millis> {
        let by_hand = &mut self.outputs.states[output].by_hand;
        if by_hand.take_if(|(_, until)| *until <= self.now).is_some() {
            self.unsaved.insert(Key::Output(output));
        }
        by_hand.as_ref().map(|(_, until)| *until)
    }

    /// `refresh never` leaves a device as it is at a start, and takes it to be safe.
    pub(super) fn presume_safe(&mut self, compiled: &Compiled) {
        for (id, output) in compiled.program.outputs.entries() {
            if output.refresh == Refresh::Never {
                self.outputs.states[id].is_owed = false;
                self.values.set_live(compiled, Live::Output(id), output.safe.clone());
            }
        }
    }

    /// Sends every output its safe value, and keeps it there.
    pub(super) fn shut_outputs(&mut self, compiled: &Compiled) {
        for (id, output) in compiled.program.outputs.entries() {
            let state = &mut self.outputs.states[id];
            (state.is_shut, state.is_owed) =
                (true, output.refresh != Refresh::Never || self.halted);
            self.touch_output(compiled, id);
        }
    }

    /// Fails the runs that hold an output, and keeps it safe until [`Self::unjam`].
    pub(super) fn jam(&mut self, compiled: &Compiled, output: OutputId) {
        self.outputs.states[output].is_shut = true;
        self.touch_output(compiled, output);
        let runs = self.outputs.states[output].runs.strongest_first();
        let starters: Vec<_> = runs.map(|key| self.runs[key].starter).collect();
        for starter in starters {
            self.abandon_starter(compiled, starter, "endless activity at one instant");
        }
    }

    pub(super) fn unjam(&mut self, output: OutputId) {
        self.outputs.states[output].is_shut =
            self.halted || self.phase == super::stop::Phase::Stopped;
    }

    /// The value last written.
    pub(super) fn written(&self, compiled: &Compiled, output: OutputId) -> Value {
        let plan = &compiled.outputs.plans[output];
        self.values.get(plan.slot, plan.kind)
    }

    /// Writes what has changed: first what goes safe, then what goes on, each by name.
    #[inline]
    pub(super) fn write_outputs(&mut self, compiled: &Compiled) {
        let (first, mut cursor, mut grouped) = (self.effects.len(), Default::default(), 0);
        while let Some(place) = self.outputs.unresolved.pop(&mut cursor) {
            let output = compiled.outputs.by_name[place];
            let plan = &compiled.outputs.plans[output];
            match plan.plain_safe {
                Some(safe) if !(self.outputs.states[output].is_unusual() | self.paused) => {
                    self.write_plain(compiled, output, plan, safe);
                }
                _ => grouped += usize::from(self.write_any(compiled, output, plan)),
            }
        }
        if grouped > 1 {
            order::respect_gates(compiled, &mut self.effects[first..], false);
            order::respect_gates(compiled, &mut self.outputs.on_writes, true);
        }
        if !self.outputs.on_writes.is_empty() {
            self.effects.append(&mut self.outputs.on_writes);
        }
    }

    /// [`Self::write_any`] for a number or a condition that only `hold` clauses decide.
    #[inline(always)]
    fn write_plain(&mut self, compiled: &Compiled, output: OutputId, plan: &OutputPlan, safe: f64) {
        let (mut number, mut by) = (safe, Holder::Nobody);
        if let Some(hold) =
            compiled.outputs.holds[output].iter().find(|hold| self.is_in_force(hold))
        {
            let held = self.values.numbers[hold.value];
            let is_known = if plan.kind == Kind::Truth { held != UNKNOWN } else { !held.is_nan() };
            (number, by) = (if is_known { held } else { safe }, Holder::Rule(hold.rule));
        }
        let has_changed = self.values.store(plan.slot, number);
        // A plain output is saved only if something reads it.
        if plan.is_saved && has_changed {
            self.values.touch(compiled, plan.slot);
        }
        if self.settle_output(output, plan, by, has_changed) {
            let write = |value| EffectKind::Write { output, value, by, refresh: false };
            match plan.kind {
                Kind::Truth => {
                    self.queue_write(number == safe, || write(Value::Bool(number == TRUE)))
                }
                _ => self.queue_write(number == safe, || write(number.into())),
            }
        }
    }

    /// Says whether it wrote an output that has a group.
    #[inline(never)]
    fn write_any(&mut self, compiled: &Compiled, output: OutputId, plan: &OutputPlan) -> bool {
        let (value, by, is_refresh_due) = match plan.group {
            Some(_) => self.adopt(compiled, output),
            None => self.follow_holder(compiled, output),
        };
        let has_changed = self.values.set(compiled, plan.slot, &value);
        let is_new = self.settle_output(output, plan, by, has_changed);
        if is_new || is_refresh_due {
            let is_safe = value == plan.safe;
            self.queue_write(is_safe, || EffectKind::Write { output, value, by, refresh: !is_new });
        }
        (is_new || is_refresh_due) && plan.group.is_some()
    }

    /// Notes who has decided an output, and says whether it is to be written.
    #[inline(always)]
    fn settle_output(
        &mut self,
        output: OutputId,
        plan: &OutputPlan,
        by: Holder,
        has_changed: bool,
    ) -> bool {
        if has_changed & plan.is_saved {
            self.unsaved.insert(Key::Output(output));
        }
        let state = &mut self.outputs.states[output];
        state.by = by;
        std::mem::take(&mut state.is_owed) | has_changed
    }

    #[inline(always)]
    fn queue_write(&mut self, is_safe: bool, kind: impl FnOnce() -> EffectKind) {
        let writes = if is_safe { &mut self.effects } else { &mut self.outputs.on_writes };
        // Unlike `push`, this builds it in place.
        writes.extend(std::iter::once_with(|| Effect { at: self.now, kind: kind() }));
    }

    #[inline]
    fn follow_holder(&mut self, compiled: &Compiled, output: OutputId) -> (Value, Holder, bool) {
        if let Some(end) = self.override_end(output) {
            self.timers.set(Owner::Output, output.index(), end);
        }
        let safe = &compiled.outputs.plans[output].safe;
        match self.winner(compiled, output) {
            Some(Claim { value: Value::Unknown, by, .. }) => (safe.clone(), by, false),
            Some(Claim { value, by, .. }) => (value, by, false),
            None => (safe.clone(), Holder::Nobody, false),
        }
    }
}
