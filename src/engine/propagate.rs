//! Brings the nodes that are marked up to date, in order.

use super::machine::Machine;
use super::marks::{Cursor, ones};
use super::timers::Owner;

use super::wakes::next_wake;
use crate::compile::graph::{Node, NodeId, Role, TreeId, Work};
use crate::compile::{Compiled, formula};
use crate::program::Id;
use crate::program::eval::eval;

/// Fewer formulas than this are quicker one at a time.
const SMALLEST_BATCH: usize = 7;

impl Machine {
    #[inline]
    pub(super) fn propagate(&mut self, compiled: &Compiled) {
        let mut cursor = Cursor::default();
        while let Some(id) = self.values.dirty.pop(&mut cursor) {
            let node = &compiled.graph.nodes[id];
            if let Work::Formula { start, length, alike } = node.work
                && self.values.dirty.has_next(id, SMALLEST_BATCH)
                && usize::from(alike) >= SMALLEST_BATCH
            {
                let count = 1 + self.values.dirty.take_next(id, alike.into());
                self.update_many(compiled, id, start as usize, length.into(), count);
            } else if let Work::Window { window, alike } = node.work {
                let count = 1 + self.values.dirty.take_next(id, alike.into());
                self.update_windows(compiled, id, window, count);
            } else if self.update(compiled, id, node) {
                self.react(compiled, node);
            }
        }
    }

    #[inline(never)]
    fn update_many(
        &mut self,
        compiled: &Compiled,
        first: NodeId,
        start: usize,
        length: usize,
        count: usize,
    ) {
        let code = &compiled.graph.formulas.code[start..][..length * count];
        let results = formula::run_many(code, length, &self.values.numbers, &mut self.values.rows);
        let nodes = &compiled.graph.nodes.rows()[first.index()..][..count];
        let mut changed = 0_u64;
        for (node, &result) in nodes.iter().zip(&results).rev() {
            changed = changed << 1
                | u64::from(self.values.numbers[node.slot].to_bits() != result.to_bits());
        }
        for index in ones(changed) {
            if self.values.set_number(compiled, nodes[index].slot, results[index]) {
                self.react(compiled, &nodes[index]);
            }
        }
    }

    /// Lets a run see the `let`s follow its own assignments, while rules and time operators wait.
    pub(super) fn refresh_lets(&mut self, compiled: &Compiled) {
        let mut cursor = Cursor::default();
        while let Some(id) = self.values.dirty.pop(&mut cursor) {
            let node = &compiled.graph.nodes[id];
            if node.role == Role::Value {
                self.update(compiled, id, node);
            } else {
                self.unseen.insert(id);
            }
        }
    }

    /// Works a node out again, and says whether its role has something to follow up.
    #[inline(always)]
    fn update(&mut self, compiled: &Compiled, id: NodeId, node: &Node) -> bool {
        if let Work::Formula { start, length, .. } = node.work {
            let code = &compiled.graph.formulas.code[start as usize..][..length.into()];
            let result = formula::run(code, &mut self.values.numbers);
            return self.values.set_number(compiled, node.slot, result);
        }
        match node.work {
            Work::Tree(tree) => return self.update_tree(compiled, id, node, tree),
            Work::Operator(operator) => self.update_operator(compiled, operator),
            Work::Calendar => self.update_calendar(compiled, id),
            Work::Wake(wait) => self.runs.wake_waiting_on(wait),
            Work::Tell(port) => self.tell_mesh(super::Outgoing::Changed(port)),
            Work::Formula { .. } | Work::Window { .. } => {}
        }
        false
    }

    #[inline(never)]
    fn update_tree(&mut self, compiled: &Compiled, id: NodeId, node: &Node, tree: TreeId) -> bool {
        let (tree, view) = (&compiled.graph.trees[tree], self.view(compiled));
        let value = eval(&tree.expr, &mut Vec::new(), &view);
        if !tree.wakes.is_empty() {
            let wake = next_wake(&tree.wakes, &mut Vec::new(), view);
            self.timers.set(Owner::Node, id.index(), wake);
        }
        self.values.set(compiled, node.slot, &value)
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
