//! A directed graph whose edges know where they were written.

use std::collections::VecDeque;
use std::hash::Hash;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, EdgeReference, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;

use crate::source::Span;

/// Each node of a cycle, with the place where it leads to the next.
pub type Cycle<N> = Vec<(N, Span)>;

/// A directed graph, with its strongly connected components.
pub struct Graph<N> {
    edges: DiGraph<N, Span>,
    indexes: FxHashMap<N, NodeIndex>,
    /// Groups of nodes that all reach each other, each after those that it leads to.
    components: Vec<Vec<NodeIndex>>,
    component_of: Vec<usize>,
}

impl<N: Copy + Eq + Hash> Graph<N> {
    pub fn new(all: impl IntoIterator<Item = (N, N, Span)>) -> Self {
        let (mut edges, mut indexes) = (DiGraph::new(), FxHashMap::default());
        for (from, to, span) in all {
            let [from, to] =
                [from, to].map(|node| *indexes.entry(node).or_insert_with(|| edges.add_node(node)));
            edges.add_edge(from, to, span);
        }
        let components = kosaraju_scc(&edges);
        let mut component_of = vec![0; edges.node_count()];
        for (component, nodes) in components.iter().enumerate() {
            nodes.iter().for_each(|node| component_of[node.index()] = component);
        }
        Self { edges, indexes, components, component_of }
    }

    pub fn contains(&self, node: N) -> bool {
        self.indexes.contains_key(&node)
    }

    /// Every node, after those that it leads to.
    pub fn leaves_first(&self) -> impl Iterator<Item = N> {
        self.components.iter().flatten().map(|&node| self.edges[node])
    }

    pub fn reach_each_other(&self, a: N, b: N) -> bool {
        let component = |node| self.indexes.get(&node).map(|at| self.component_of[at.index()]);
        component(a).is_some() && component(a) == component(b)
    }

    /// For each component with a node that `is_start`, a shortest cycle through the first of them.
    pub fn cycles(&self, is_start: impl Fn(N) -> bool) -> impl Iterator<Item = Cycle<N>> {
        self.components.iter().filter_map(move |nodes| {
            let starts = nodes.iter().filter(|&&node| is_start(self.edges[node]));
            self.cycle_through(*starts.min()?)
        })
    }

    fn cycle_through(&self, start: NodeIndex) -> Option<Cycle<N>> {
        let mut reached_by = FxHashMap::<NodeIndex, EdgeReference<Span>>::default();
        let (mut queue, mut node) = (VecDeque::new(), start);
        while !reached_by.contains_key(&start) {
            for edge in self.edges.edges(node) {
                if self.component_of[edge.target().index()] == self.component_of[start.index()] {
                    reached_by.entry(edge.target()).or_insert_with(|| {
                        queue.push_back(edge.target());
                        edge
                    });
                }
            }
            node = queue.pop_front()?;
        }
        let earlier = |edge: &EdgeReference<Span>| {
            (edge.source() != start).then(|| reached_by[&edge.source()])
        };
        let backwards = std::iter::successors(Some(reached_by[&start]), earlier);
        let mut cycle: Vec<_> =
            backwards.map(|edge| (self.edges[edge.source()], *edge.weight())).collect();
        cycle.reverse();
        Some(cycle)
    }
}
