//! Brings the nodes that are marked up to date, in order.

use super::machine::Machine;
use super::marks::{Cursor, ones};
use super::timers::Owner;
use super::wakes::next_wake;
use crate::compile::formula::Instruction;
use crate::compile::graph::{Node, NodeId, Role, TreeId, Work};
use crate::compile::{Compiled, formula};
use crate::program::Id;
use crate::program::eval::eval;

/// As bits. Fewer formulas in a row are quicker one at a time.
const SMALLEST_BATCH: u64 = 0xFF;

impl Machine {
    #[inline]
    pub(super) fn propagate(&mut self, compiled: &Compiled) {
        let mut cursor = Cursor::default();
        while let Some(id) = self.values.dirty.pop(&mut cursor) {
            self.update(compiled, id, u8::MAX);
        }
    }

    /// Lets a run see the `let`s follow its own assignments, while rules and time operators wait.
    pub(super) fn refresh_lets(&mut self, compiled: &Compiled) {
        let mut cursor = Cursor::default();
        while let Some(id) = self.values.dirty.pop(&mut cursor) {
            match compiled.graph.nodes[id].role {
                Role::Value => self.update(compiled, id, 0),
                _ => self.unseen.insert(id),
            }
        }
    }

    /// Works a node out again, together with up to so many marked `neighbours` that are alike.
    #[inline(always)]
    fn update(&mut self, compiled: &Compiled, id: NodeId, neighbours: u8) {
        let node = &compiled.graph.nodes[id];
        match node.work {
            Work::Formula { start, length, alike } => {
                let marked = self.values.dirty.take_next(id, alike.min(neighbours));
                self.update_formulas(compiled, id, start as usize, length.into(), marked);
            }
            Work::Window { window, alike } => {
                let run = self.values.dirty.take_run(id, alike.min(neighbours));
                self.update_windows(compiled, id, window, run);
            }
            Work::Tree(tree) => self.update_tree(compiled, id, node, tree),
            Work::Operator(operator) => self.update_operator(compiled, operator),
            Work::Calendar => self.update_calendar(compiled, id),
            Work::Wake(wait) => self.runs.wake_waiting_on(wait),
            Work::Tell(port) => self.tell_mesh(super::Outgoing::Changed(port)),
        }
    }

    /// `marked` has a bit for each node from `first` on. All are worked out before any is followed
    /// up, so that the processor need not guess at each whether it has changed.
    #[inline(always)]
    fn update_formulas(
        &mut self,
        compiled: &Compiled,
        first: NodeId,
        start: usize,
        length: usize,
        marked: u64,
    ) {
        let (code, nodes) =
            (&compiled.graph.formulas.code[start..], &compiled.graph.nodes.rows()[first.index()..]);
        let (mut changed, mut rest) = (0, marked);
        if marked & SMALLEST_BATCH == SMALLEST_BATCH {
            let count = marked.trailing_ones();
            changed = self.update_batch(&nodes[..count as usize], code, length);
            rest &= u64::MAX.unbounded_shl(count);
        }
        for index in ones(rest) {
            let result = formula::run(&code[index * length..][..length], &mut self.values.numbers);
            changed |= u64::from(self.values.store(nodes[index].slot, result)) << index;
        }
        for index in ones(changed) {
            self.values.touch(compiled, nodes[index].slot);
            self.react(compiled, &nodes[index]);
        }
    }

    /// Gives those that have changed, as bits.
    #[inline(never)]
    fn update_batch(&mut self, nodes: &[Node], code: &[Instruction], length: usize) -> u64 {
        let (code, values) = (&code[..length * nodes.len()], &mut self.values);
        let results = formula::run_many(code, length, &values.numbers, &mut values.rows);
        let each = nodes.iter().zip(&results).rev();
        each.fold(0, |changed, (node, &result)| {
            changed << 1 | u64::from(values.store(node.slot, result))
        })
    }

    #[inline(never)]
    fn update_tree(&mut self, compiled: &Compiled, id: NodeId, node: &Node, tree: TreeId) {
        let (tree, view) = (&compiled.graph.trees[tree], self.view(compiled));
        let value = eval(&tree.expr, &mut Vec::new(), &view);
        if !tree.wakes.is_empty() {
            let wake = next_wake(&tree.wakes, &mut Vec::new(), view);
            self.timers.set(Owner::Node, id.index(), wake);
        }
        if self.values.set(compiled, node.slot, &value) {
            self.react(compiled, node);
        }
    }

    #[inline(always)]
    fn react(&mut self, compiled: &Compiled, node: &Node) {
        match node.role {
            Role::Holds(rule) => self.outputs.unresolved.extend(&compiled.outputs.held_by[rule]),
            Role::When(rule) => self.rule_changed(compiled, rule, self.values.numbers[node.slot]),
            Role::Output(output) => self.touch_output(compiled, output),
            Role::Edge(event) => self.edge_changed(event, self.values.truth(node.slot)),
            Role::Invariant(invariant) => self.unchecked.insert(invariant),
            Role::Value | Role::Memory => {}
        }
    }
}
