//! The order of writes among outputs that `only_if` and `exclusive` tie together.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::compile::Compiled;
use crate::program::{OutputId, Table};

#[derive(Default)]
pub struct Ties {
    outputs: Table<OutputId, Member>,
    /// For each group, the outputs with an unconfirmed write, by their turns.
    lines: FxHashMap<usize, BTreeSet<(u64, OutputId)>>,
}

#[derive(Default)]
struct Member {
    group: Option<usize>,
    turn: Option<u64>,
    /// The outputs whose `only_if` reads it.
    dependents: Vec<OutputId>,
}

impl Ties {
    pub fn new(compiled: &Compiled) -> Self {
        let member = |id| Member { group: compiled.tie_group(id), ..Member::default() };
        let mut outputs = Table::from_iter(compiled.program.outputs.ids().map(member));
        for id in compiled.program.outputs.ids() {
            for &gate in compiled.gates(id) {
                let gate: &mut Member = &mut outputs[gate];
                gate.dependents.push(id);
            }
        }
        Self { outputs, lines: FxHashMap::default() }
    }

    pub fn group(&self, output: OutputId) -> Option<usize> {
        self.outputs[output].group
    }

    pub fn dependents(&self, output: OutputId) -> &[OutputId] {
        &self.outputs[output].dependents
    }

    /// Moves an output in its group's line, or with `None` takes it out.
    pub fn set_turn(&mut self, output: OutputId, turn: Option<u64>) {
        let member = &mut self.outputs[output];
        let Some(line) = member.group.map(|group| self.lines.entry(group).or_default()) else {
            return;
        };
        if let Some(old) = std::mem::replace(&mut member.turn, turn) {
            line.remove(&(old, output));
        }
        line.extend(turn.map(|turn| (turn, output)));
    }

    /// The outputs in this one's line, first to last.
    pub fn line(&self, output: OutputId) -> impl Iterator<Item = OutputId> {
        let line = self.group(output).and_then(|group| self.lines.get(&group));
        line.into_iter().flatten().map(|(_, output)| *output)
    }

    /// The first in this output's line, unless that is empty.
    pub fn first(&self, output: OutputId) -> Option<OutputId> {
        self.line(output).next()
    }
}
