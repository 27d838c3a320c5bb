//! Reads parts back into an engine, whose program may have been edited since.

use super::parts::{
    LIVE, LivePart, META, MemoryPart, Meta, OutputPart, RunPart, StatePart, damaged, read,
};
use super::save::parts_with_health;
use super::{RestoreError, Saved};
use crate::compile::names::BuiltinEvent;
use crate::compile::starters::StarterId;
use crate::compile::{Compiled, Named};
use crate::engine::explain::span;
use crate::engine::machine::Machine;
use crate::engine::rules::{Sight, StarterState};
use crate::engine::runs::Run;
use crate::engine::signals::Memory;
use crate::engine::{Holder, RunId, Setup};
use crate::payload::{fit, refit};
use crate::program::{Live, Millis, Origin, OutputId, Refresh, SignalId, StateId};
use crate::value::{Literal, Text, Value};

/// An occurrence from outside that has waited longer than this does not outlive a restart.
const OLDEST_OUTSIDE_EVENT: Millis = 60_000;

impl Machine {
    /// After a crash or a stop, `down` later.
    pub(in crate::engine) fn restore(
        compiled: &Compiled,
        setup: Setup,
        saved: &Saved,
        down: Millis,
        undo: &[RunId],
    ) -> Result<Self, RestoreError> {
        let (wall, down) = (setup.wall, down.max(0));
        let Some(meta) = saved.meta()? else { return Ok(Self::start(compiled, setup)) };
        let mut machine = Self::load(compiled, setup, saved, &meta, false)?;

        // The gap in every sense begins where the saved state ends.
        machine.calendar.offset = meta.wall - meta.now;
        machine.review_all(compiled);
        machine.propagate(compiled);
        machine.now += down;
        (machine.calendar.offset, machine.calendar.floor) = (wall - machine.now, meta.wall);
        if wall < meta.wall && compiled.graph.calendar.is_some() {
            let saved = Value::Timestamp(meta.wall);
            machine.fault(format!("the clock is earlier than the last save, at {saved}: calendar values are unknown until then"));
        }
        compiled.starters.ids().for_each(|starter| machine.after_outage(compiled, starter));
        machine.load_runs(compiled, saved, Some(down))?;
        machine.sever(compiled);
        machine.review_all(compiled);
        match undo {
            [] => machine.happen(compiled, BuiltinEvent::Start, Value::Unknown),
            runs => machine.only_undo(compiled, runs),
        }
        let now = machine.now;
        machine.effects.iter_mut().for_each(|effect| effect.at = now);
        Ok(machine)
    }

    /// From a snapshot, with no gap.
    pub(in crate::engine) fn resume(
        compiled: &Compiled,
        setup: Setup,
        snapshot: &Saved,
    ) -> Result<Self, RestoreError> {
        let (Some(meta), Some(live)) = (snapshot.meta()?, snapshot.parts.get(LIVE)) else {
            return Err(damaged(LIVE, "it is missing"));
        };
        let live: LivePart = read(LIVE, live)?;
        let setup = Setup {
            wall: meta.now + live.wall_offset,
            seed: live.seed,
            shares: live.shares,
            ..setup
        };
        let mut machine = Self::load(compiled, setup, snapshot, &meta, true)?;
        (machine.calendar.offset, machine.calendar.floor) = (live.wall_offset, live.wall_floor);
        machine.unsaved.orphans.extend(live.orphans);
        for reading in live.readings {
            let Some(Named::Sense(id)) = compiled.lookup(&reading.sense) else { continue };
            if let Ok(value) = refit(reading.value, &reading.ty, &compiled.program.senses[id].ty) {
                machine.restore_reading(compiled, id, value, reading.seen);
                machine.serials[id] = reading.serial;
            }
        }
        machine.readings = meta.readings;
        machine.has_store = live.has_store;
        for (part, name) in parts_with_health(&compiled.program) {
            machine.values.set_live(compiled, Live::Healthy(part), !live.unhealthy.contains(name));
        }
        for (id, device) in compiled.program.devices.entries() {
            if let Some(&online) = live.online.get(&device.item.name) {
                machine.values.set_live(compiled, Live::Online(id), online);
            }
        }
        machine.broken =
            compiled.program.invariants.map(|invariant| live.broken.contains(&invariant.item.name));
        machine.load_runs(compiled, snapshot, None)?;
        machine.review_all(compiled);
        Ok(machine)
    }

    /// Everything but the runs.
    fn load(
        compiled: &Compiled,
        setup: Setup,
        saved: &Saved,
        meta: &Meta,
        is_snapshot: bool,
    ) -> Result<Self, RestoreError> {
        let (mut machine, program) = (Self::new(compiled, setup), &compiled.program);
        (machine.now, machine.issued) = (meta.now, meta.issued);
        (machine.readings, machine.paused) = (meta.readings, meta.paused);
        for (key, json) in
            saved.parts.iter().filter(|(key, _)| ![META, LIVE].contains(&key.as_str()))
        {
            // Whatever still has an owner is written again after this is deleted.
            machine.unsaved.orphans.push(key.clone());
            let (sort, name) =
                key.split_once('/').ok_or_else(|| damaged(key, "no such part exists"))?;
            let event = || program.events.entries().find(|(_, event)| event.item.name == name);
            match (sort, compiled.lookup(name)) {
                ("state", Some(Named::State(id))) => {
                    machine.load_state(compiled, id, read(key, json)?)
                }
                ("state", _) => {
                    let StatePart { value, .. } = read(key, json)?;
                    machine.fault(format!(
                        "the state `{name}` is gone from the program; its value was {}",
                        Literal(&value)
                    ));
                }
                ("memory", Some(Named::Signal(id))) => {
                    let part: MemoryPart = read(key, json)?;
                    if matches!(&part.memory, Memory::Window(it) | Memory::Count(it) if !it.is_sound())
                    {
                        return Err(damaged(key, "its counts do not match its readings"));
                    }
                    machine.load_memory(compiled, id, part, meta, is_snapshot)
                }
                ("output", Some(Named::Output(id))) => {
                    machine.load_output(compiled, id, read(key, json)?, is_snapshot)
                }
                ("edge", Some(Named::Event(id))) => machine.events.edges[id] = read(key, json)?,
                ("schedule", _) => match event() {
                    Some((id, event)) if matches!(event.origin, Origin::Schedule(_)) => {
                        machine.calendar.handled[id] = read(key, json)?;
                    }
                    _ => {}
                },
                ("runs", Some(Named::Action(id))) => {
                    _ = machine.values.set_live(compiled, Live::Runs(id), read::<i64>(key, json)?);
                }
                ("model", _) => {
                    if let Some((id, _)) =
                        program.models.entries().find(|(_, it)| it.item.name == name)
                    {
                        machine.ledgers[id] = read(key, json)?;
                    }
                }
                ("starter", _) => {
                    let (state, is_unchanged) =
                        saved.join_starter(compiled, key, read(key, json)?)?;
                    machine.load_starter(compiled, name, state, is_unchanged);
                }
                _ => {}
            }
        }
        machine.load_traces(compiled, saved, meta.shares)?;
        Ok(machine)
    }

    fn load_state(&mut self, compiled: &Compiled, id: StateId, part: StatePart) {
        let state = &compiled.program.states[id];
        match refit(part.value, &part.ty, &state.ty) {
            Ok(value) => self.set_state(compiled, id, value),
            Err(old) => self.fault(format!(
                "the state `{}` was {} ({}), which does not fit its new type {}; it begins again at {}",
                state.item.name,
                Literal(&old),
                part.ty,
                state.ty,
                Literal(&state.initial),
            )),
        }
    }

    fn load_memory(
        &mut self,
        compiled: &Compiled,
        id: SignalId,
        part: MemoryPart,
        meta: &Meta,
        is_snapshot: bool,
    ) {
        let (signal, mut memory) = (&compiled.program.signals[id], part.memory);
        let Some(&operator) = compiled.graph.operator_of.get(&id) else { return };
        if !self.memories[operator].is_like(&memory) || part.ty != signal.ty.to_string() {
            return self.fault(format!(
                "`{}` has changed its kind or type, and begins again",
                signal.item.name
            ));
        }
        if let (Memory::Last(last), false) = (&mut memory, is_snapshot) {
            // If it has changed since it was saved, it is only known to have held until then.
            last.lost_at.get_or_insert(if meta.has_windows { meta.now } else { part.at });
        }
        self.memories[operator] = memory;
    }

    fn load_output(
        &mut self,
        compiled: &Compiled,
        id: OutputId,
        part: OutputPart,
        is_snapshot: bool,
    ) {
        let (output, plan) = (&compiled.program.outputs[id], &compiled.outputs.plans[id]);
        let state = &mut self.outputs.states[id];
        state.by = match part.by.filter(|_| is_snapshot).map(|name| (compiled.lookup(&name), name))
        {
            Some((Some(Named::Rule(rule)), _)) => Holder::Rule(rule),
            Some((Some(Named::Action(action)), _)) => Holder::Action(action),
            Some((_, name)) if Holder::Override.name(&compiled.program) == Some(name.clone()) => {
                Holder::Override
            }
            _ => Holder::Nobody,
        };
        let value = refit(part.value, &part.ty, &output.ty).ok().filter(Value::is_known);
        if let Some(value) = value.filter(|_| is_snapshot || plan.is_saved) {
            state.is_owed = !is_snapshot && output.refresh != Refresh::Never;
            self.values.set(compiled, plan.slot, &value);
        }
        let written = self.values.get(plan.slot, plan.kind);
        let mut usage = if plan.group.is_some() { part.usage } else { Default::default() };
        if usage.on_since.is_none() && written.is_known() && written != output.safe {
            // Its limits are new, and count from now.
            usage.count(output, self.now);
            usage.switch(true, self.now);
        }
        self.outputs.limited[id].usage = usage;
        let Some((value, until)) = part.by_hand else { return };
        match refit(value, &part.ty, &output.ty) {
            Ok(value) => state.by_hand = Some((value, until)),
            Err(_) => self.fault(format!(
                "the override of `{}` does not fit its new type, and has ended",
                output.item.name
            )),
        }
    }

    fn load_starter(
        &mut self,
        compiled: &Compiled,
        name: &str,
        mut state: StarterState,
        is_unchanged: bool,
    ) {
        let (waiting, id) = (state.queue.len(), starter(compiled, name));
        let action = id
            .map(|id| &compiled.starters[id])
            .filter(|starter| starter.priority > 0)
            .and_then(|starter| starter.action);
        state.queue.retain_mut(|start| {
            let Some(action) = action.map(|action| &compiled.program.actions[action]) else {
                return false;
            };
            if start.resume.is_some() {
                return is_unchanged;
            }
            let mut args = start.args.iter_mut().zip(&action.params);
            let fits = args.all(|(arg, (_, ty))| {
                !arg.is_known() || fit(arg, ty).map(|new| *arg = new).is_ok()
            });
            fits && start.args.len() == action.params.len()
        });
        if let lost @ 1.. = waiting - state.queue.len() {
            self.fault(format!("`{name}` has changed, and lost {lost} of its waiting starts"));
            let rule = id.and_then(|id| compiled.starters[id].rule);
            state.has_fired &= !rule.is_some_and(|rule| compiled.program.rules[rule].insists());
        }
        let Some(id) = id else { return };
        if let Some(rule) = compiled.starters[id].rule.map(|rule| &compiled.program.rules[rule]) {
            state.is_active &= rule.is_reflex() && rule.on.is_empty();
            let rearm_at = state.last_start.zip(rule.every).map(|(last, every)| last + every);
            state.rearm_at = rearm_at
                .filter(|_| state.has_fired && state.queue.is_empty() || state.rearm_at.is_some());
        }
        self.starters[id] = state;
    }

    fn after_outage(&mut self, compiled: &Compiled, id: StarterId) {
        let (state, now) = (&mut self.starters[id], self.now);
        let waiting = state.queue.len();
        state.sight = Sight::Starting;
        state.queue.retain(|start| !start.is_outside || now - start.since <= OLDEST_OUTSIDE_EVENT);
        let dropped = waiting - state.queue.len();
        state.queue.retain(|start| !start.is_for_stop);
        if compiled.starters[id].rule.is_none() && !compiled.starters[id].is_task {
            self.runs.unclaimed.extend(
                state.queue.iter().filter_map(|start| Some((id, start.args.clone(), start.id?))),
            );
        }
        if dropped > 0 {
            let (name, limit) = (&compiled.starters[id].name, span(OLDEST_OUTSIDE_EVENT));
            self.fault(format!(
                "`{name}` dropped {dropped} of its queued events, which were over {limit} old"
            ));
        }
    }

    fn load_runs(
        &mut self,
        compiled: &Compiled,
        saved: &Saved,
        down: Option<Millis>,
    ) -> Result<(), RestoreError> {
        let mut runs = Vec::new();
        for saved in saved.runs(compiled) {
            let (name, mut run, starter) = saved?;
            match starter {
                Some(id) => {
                    run.starter = id;
                    runs.push(run);
                }
                None => {
                    let why = match compiled.lookup(&name) {
                        Some(_) => "its code has changed",
                        None => "nothing starts it now",
                    };
                    let undos = Some(run.undos.len()).filter(|&count| count > 0);
                    let undos =
                        undos.map_or(String::new(), |it| format!("; undos left unrun: {it}"));
                    self.fault(format!("a run of `{name}` cannot carry on, because {why}{undos}"));
                    self.rearm(compiled, &name);
                }
            }
        }
        runs.sort_by_key(|run| run.id);
        for run in runs {
            let starter = &compiled.starters[run.starter];
            if down.is_some() && starter.rule.is_none() && !starter.is_harness && !starter.is_task {
                self.runs.unclaimed.push((run.starter, run.args.clone(), run.id));
            }
            self.install(compiled, run);
        }
        self.load_plans(compiled, saved, saved.meta()?.is_some_and(|meta| meta.shares))?;
        if let Some(down) = down {
            self.runs.oldest_first().into_iter().for_each(|key| self.recover(compiled, key, down));
        }
        Ok(())
    }

    /// A `keep` or a reflex whose run was lost starts again.
    fn rearm(&mut self, compiled: &Compiled, name: &str) {
        if let Some(Named::Rule(rule)) = compiled.lookup(name) {
            self.starters[StarterId::of_rule(rule)].has_fired &=
                !compiled.program.rules[rule].insists();
        }
    }
}

/// The name of its starter, the run, and that starter if the run can carry on.
type SavedRun = (Text, Run, Option<StarterId>);

impl Saved {
    /// The runs that have undos to run and cannot carry on under this program, in order.
    pub fn stranded(&self, compiled: &Compiled) -> Vec<RunId> {
        let runs = self.runs(compiled).flatten().filter(|(.., starter)| starter.is_none());
        let mut ids = Vec::from_iter(runs.filter(|it| it.1.owes_undos()).map(|it| it.1.id));
        ids.sort_unstable();
        ids
    }

    fn runs(&self, compiled: &Compiled) -> impl Iterator<Item = Result<SavedRun, RestoreError>> {
        self.parts.iter().filter(|(key, _)| key.starts_with("run/")).map(|(key, json)| {
            let RunPart { starter: name, run } = read(key, json)?;
            let (mut run, is_unchanged) = run.open(compiled);
            self.join_run(key, &mut run)?;
            if !run.progress.is_sound() {
                return Err(damaged(key, "its scopes do not match its frames"));
            }
            let starter = starter(compiled, &name)
                .filter(|&id| is_unchanged && compiled.starters[id].priority > 0);
            Ok((name, run, starter))
        })
    }
}

fn starter(compiled: &Compiled, name: &str) -> Option<StarterId> {
    match compiled.lookup(name)? {
        Named::Rule(rule) => Some(StarterId::of_rule(rule)),
        Named::Action(action) => Some(StarterId::of_host(&compiled.program, action)),
        _ => None,
    }
}
