//! Writes the engine's state as parts.

use std::collections::BTreeSet;

use serde::Serialize;

use super::annexes::{Annexes, Revision, annex_name};
use super::parts::{
    LIVE, LivePart, META, MemoryPart, Meta, OutputPart, Portable, Reading, RunPart, StatePart,
    VERSION,
};
use super::{Change, Key, Saved};
use crate::compile::Compiled;
use crate::compile::starters::StarterId;
use crate::engine::machine::Machine;
use crate::engine::signals::Memory;
use crate::program::eval::World;
use crate::program::{Live, Origin, OutputId, Part, Program};
use crate::value::{Text, Value};

fn json(part: impl Serialize) -> Option<String> {
    serde_json::to_string(&part).ok()
}

/// Everything that can be unhealthy, by name.
pub(super) fn parts_with_health(program: &Program) -> impl Iterator<Item = (Part, &Text)> {
    (program.senses.entries().map(|(id, sense)| (Part::Sense(id), &sense.item.name)))
        .chain(program.events.entries().map(|(id, event)| (Part::Event(id), &event.item.name)))
        .chain(program.outputs.entries().map(|(id, output)| (Part::Output(id), &output.item.name)))
        .chain(program.links.entries().map(|(id, link)| (Part::Link(id), &link.item.name)))
}

impl Machine {
    pub(in crate::engine) fn save(&self, compiled: &Compiled) -> Saved {
        let mut saved = Saved::default();
        self.save_into(compiled, self.all_keys(compiled), &mut saved);
        saved
    }

    fn save_into(
        &self,
        compiled: &Compiled,
        keys: impl IntoIterator<Item = Key>,
        saved: &mut Saved,
    ) {
        for key in keys {
            saved.apply(self.changes(compiled, key, &mut Annexes::new()));
        }
    }

    pub(in crate::engine) fn snapshot(&self, compiled: &Compiled) -> Saved {
        let (program, view) = (&compiled.program, self.view(compiled));
        let readings = program.senses.entries().filter_map(|(id, sense)| {
            Some(Reading {
                seen: self.values.bands.seen(id)?,
                sense: sense.item.name.clone(),
                ty: sense.ty.to_string(),
                value: view.live(Live::Sense(id)),
                serial: self.serials[id],
            })
        });
        let unhealthy = parts_with_health(program)
            .filter(|&(part, _)| view.live(Live::Healthy(part)) == Value::Bool(false));
        let broken = program.invariants.entries().filter(|(id, _)| self.broken[*id]);
        let online = program.interface.peers.iter().map(|&(id, _)| {
            (program.devices[id].item.name.clone(), view.live(Live::Online(id)).as_bool())
        });
        let mut saved = self.save(compiled);
        let unsaved = self.unsaved.keys.iter().map(|&key| name(compiled, key));
        let annexes = self.unsaved.annexes.iter().flat_map(|(&key, annexes)| {
            annexes.keys().map(move |&number| annex_name(&name(compiled, key), number))
        });
        let mut orphans: BTreeSet<_> =
            unsaved.chain(annexes).chain(self.unsaved.orphans.clone()).collect();
        orphans.retain(|name| !saved.parts.contains_key(name));
        let live = LivePart {
            orphans: orphans.into_iter().collect(),
            online: online.collect(),
            seed: self.seed,
            shares: self.shares,
            has_store: self.has_store,
            wall_offset: self.calendar.offset,
            wall_floor: self.calendar.floor,
            readings: readings.collect(),
            unhealthy: unhealthy.map(|(_, name)| name.clone()).collect(),
            broken: broken.map(|(_, invariant)| invariant.item.name.clone()).collect(),
        };
        saved.apply(
            program
                .outputs
                .ids()
                .map(|id| (name(compiled, Key::Output(id)), self.output_part(compiled, id))),
        );
        if self.shares.is_some() {
            self.save_into(compiled, self.colony_keys(), &mut saved);
        }
        saved.apply([(LIVE.into(), json(live))]);
        saved
    }

    pub(in crate::engine) fn take_changes(
        &mut self,
        compiled: &Compiled,
        windows: bool,
    ) -> Vec<Change> {
        let mut keys: Vec<_> = self.unsaved.keys.drain().collect();
        if !std::mem::replace(&mut self.unsaved.has_begun, true) {
            keys.extend(self.all_keys(compiled));
        } else if windows && std::mem::take(&mut self.unsaved.windows) {
            let windows = self.memories.entries().filter(|(_, memory)| memory.follows_readings());
            keys.extend(windows.map(|(id, _)| Key::Memory(id)));
        }
        if !keys.contains(&Key::Meta) {
            keys.push(Key::Meta);
        }
        let mut changes: Vec<_> = self.unsaved.orphans.drain(..).map(|name| (name, None)).collect();
        for key in keys {
            let mut annexes = self.unsaved.annexes.remove(&key).unwrap_or_default();
            changes.extend(self.changes(compiled, key, &mut annexes));
            if !annexes.is_empty() {
                self.unsaved.annexes.insert(key, annexes);
            }
            if let Key::Run(id) = key
                && let Some(run) = self.runs.find(id)
            {
                self.runs[run].is_on_disk = true;
            }
        }
        changes
    }

    fn all_keys(&self, compiled: &Compiled) -> Vec<Key> {
        let program = &compiled.program;
        let events = program.events.entries().filter_map(|(id, event)| match event.origin {
            Origin::Edge(_) => Some(Key::Edge(id)),
            Origin::Schedule(_) => Some(Key::Schedule(id)),
            _ => None,
        });
        let starters = compiled.starters.ids().filter(|&id| self.has_starter_part(compiled, id));
        let memories =
            self.memories.entries().filter(|(_, memory)| !matches!(memory, Memory::None));
        let runs = self.runs.oldest_first().into_iter().map(|key| Key::Run(self.runs[key].id));
        (events.chain([Key::Meta]).chain(runs))
            .chain(program.states.ids().map(Key::State))
            .chain(program.outputs.ids().map(Key::Output))
            .chain(program.actions.ids().map(Key::Runs))
            .chain(program.models.ids().map(Key::Ledger))
            .chain(self.own_colony_keys())
            .chain(memories.map(|(id, _)| Key::Memory(id)))
            .chain(starters.map(Key::Starter))
            .collect()
    }

    /// A part, and those of its annexes that are not as the host has them.
    fn changes(&self, compiled: &Compiled, key: Key, annexes: &mut Annexes) -> Vec<Change> {
        let (name, mut revision) = (name(compiled, key), Revision::of(annexes));
        let part = self.part(compiled, key, &mut revision);
        let changed = revision.end().into_iter().map(|number| {
            (annex_name(&name, number), annexes.get(&number).and_then(|it| it.json(compiled)))
        });
        changed.chain([(name.clone(), part)]).collect()
    }

    /// `None` where there is nothing worth keeping.
    fn part(&self, compiled: &Compiled, key: Key, annexes: &mut Revision) -> Option<String> {
        let (program, view) = (&compiled.program, self.view(compiled));
        match key {
            Key::Meta => json(Meta {
                version: VERSION,
                now: self.now,
                wall: self.wall().max(self.calendar.floor),
                issued: self.issued,
                readings: self.readings,
                paused: self.paused,
                shares: self.shares.is_some(),
                has_windows: !self.unsaved.windows,
            }),
            Key::State(id) => json(StatePart {
                value: view.live(Live::State(id)),
                ty: program.states[id].ty.to_string(),
            }),
            Key::Memory(id) => {
                let ty = program.signals[compiled.graph.operators[id].signal].ty.to_string();
                json(MemoryPart { at: self.now, ty, memory: self.memories[id].clone() })
            }
            Key::Edge(id) => json(self.events.edges[id]?),
            Key::Schedule(id) => json(self.calendar.handled[id]),
            Key::Starter(id) if !self.has_starter_part(compiled, id) => None,
            Key::Starter(id) => {
                json(Portable::new(compiled, annexes.split_starter(&self.starters[id])))
            }
            Key::Output(id)
                if !compiled.outputs.plans[id].is_saved
                    && self.outputs.states[id].by_hand.is_none() =>
            {
                None
            }
            Key::Output(id) => self.output_part(compiled, id),
            Key::Run(id) => {
                let run = &self.runs[self.runs.find(id)?];
                let starter = compiled.starters[run.starter].name.clone();
                json(RunPart { starter, run: Portable::new(compiled, annexes.split_run(run)) })
            }
            Key::Ledger(id) => json(&self.ledgers[id]),
            Key::Trace(of, id) => json(self.trace_part(program, of, id)?),
            Key::Closing(id) => json(self.plans.closing.get(&id)?),
            Key::Plan(id) => json(self.plan_part(program, id)?),
            Key::Batch(id) => json(self.batch_part(compiled, id)?),
            Key::Task(id) => json(self.task_part(compiled, id)?),
            Key::Runs(id) => json(view.live(Live::Runs(id)).as_int().filter(|&starts| starts > 0)?),
        }
    }

    fn has_starter_part(&self, compiled: &Compiled, id: StarterId) -> bool {
        match compiled.starters[id].rule {
            Some(rule) => !compiled.program.rules[rule].only_holds(),
            None => !self.starters[id].queue.is_empty(),
        }
    }

    fn output_part(&self, compiled: &Compiled, id: OutputId) -> Option<String> {
        let state = &self.outputs.states[id];
        json(OutputPart {
            value: self.written(compiled, id),
            ty: compiled.program.outputs[id].ty.to_string(),
            usage: self.outputs.limited[id].usage.clone(),
            by_hand: state.by_hand.clone(),
            by: state.by.name(&compiled.program),
        })
    }
}

fn name(compiled: &Compiled, key: Key) -> String {
    let program = &compiled.program;
    match key {
        Key::Meta => META.into(),
        Key::State(id) => format!("state/{}", program.states[id].item.name),
        Key::Memory(id) => {
            format!("memory/{}", program.signals[compiled.graph.operators[id].signal].item.name)
        }
        Key::Edge(id) => format!("edge/{}", program.events[id].item.name),
        Key::Schedule(id) => format!("schedule/{}", program.events[id].item.name),
        Key::Starter(id) => format!("starter/{}", compiled.starters[id].name),
        Key::Output(id) => format!("output/{}", program.outputs[id].item.name),
        Key::Run(id) => format!("run/{}", id.0),
        Key::Ledger(id) => format!("model/{}", program.models[id].item.name),
        Key::Trace(of, id) => format!("trace/{}/{id}", program.pheromones[of].item.name),
        Key::Closing(id) => format!("closing/{id}"),
        Key::Plan(id) => format!("plan/{id}"),
        Key::Batch(id) => format!("batch/{id}"),
        Key::Task(id) => format!("task/{}", id.0),
        Key::Runs(id) => format!("runs/{}", program.actions[id].item.name),
    }
}
