//! What reaches what in a program. `let`s, time operators and actions are folded into the rules
//! that use them.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use crate::program::facts::{Access, Node, Placement, Use, uses_in};
use crate::program::{DeviceId, Origin, Placed, Program};

/// The nodes and edges that `hill graph` draws.
pub struct Graph<'a> {
    pub(super) program: &'a Program,
    /// By device. What is on none comes first.
    pub(super) groups: BTreeMap<Option<DeviceId>, Vec<Node>>,
    pub(super) edges: BTreeMap<(Node, Node), Edge>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    Plain,
    /// Into a reflex, or out of one.
    Reflex,
    OnlyIf,
}

impl<'a> Graph<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut graph = Self { program, groups: BTreeMap::new(), edges: BTreeMap::new() };
        let mut nodes =
            BTreeSet::from_iter(program.senses.ids().map(Placed::Sense).map(Node::Thing));
        let mut add = |node, edge, uses| {
            nodes.insert(node);
            graph.add_edges(node, edge, uses);
        };
        for (id, rule) in program.rules.entries() {
            let edge = if rule.is_reflex() { Edge::Reflex } else { Edge::Plain };
            add(Node::Thing(Placed::Rule(id)), edge, Node::Work(Placed::Rule(id)).uses(program));
        }
        for (id, output) in program.outputs.entries() {
            add(Node::Thing(Placed::Output(id)), Edge::OnlyIf, uses_in(program, &output.only_if));
        }
        for (id, plan) in program.plans.entries() {
            let bodies = plan.tasks.iter().flat_map(|task| task.action).map(Node::Action);
            add(Node::Plan(id), Edge::Plain, bodies.flat_map(|it| it.uses(program)).collect());
        }
        nodes.extend(graph.edges.keys().flat_map(|&(from, to)| [from, to]));
        let placement = Placement::new(program);
        for node in nodes {
            let home = node.thing(program).and_then(|thing| placement.homes(thing).first());
            graph.groups.entry(home.copied()).or_default().push(node);
        }
        graph
    }

    /// Adds the edges of a node that has these uses, and all that they lead to.
    fn add_edges(&mut self, node: Node, edge: Edge, mut pending: Vec<Use>) {
        let mut folded = FxHashSet::default();
        while let Some(Use { used, access, .. }) = pending.pop() {
            let is_drawn = |origin: &Origin| {
                !matches!(origin, Origin::Edge(_) | Origin::Limited(_) | Origin::Deposit(_))
            };
            let other = match (used, access) {
                (_, Access::Listen(id)) if is_drawn(&self.program.events[id].origin) => {
                    Node::Thing(Placed::Event(id))
                }
                (Node::Signal(_) | Node::LocalEvent(_) | Node::Action(_), _) => {
                    if folded.insert(used) {
                        pending.extend(used.uses(self.program));
                    }
                    continue;
                }
                (Node::When(rule), _) => Node::Thing(Placed::Rule(rule)),
                (Node::Thing(Placed::Action(_) | Placed::Resource(_)), _) => continue,
                (Node::Function(_) | Node::Device(_), _) => continue,
                _ => used,
            };
            let ends = if access == Access::Write { (node, other) } else { (other, node) };
            self.edges.insert(ends, edge);
        }
    }
}
