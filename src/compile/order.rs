//! Puts the nodes in an order in which each comes after all that it reads.

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};

use super::formula::{BATCH, Instruction};
use super::graph::{Node, NodeId, WindowId, WindowPlan, Work};
use super::slots::Slot;
use crate::program::{Id, SenseId, Table};

/// A node before it has its place in the order.
pub struct Draft {
    pub node: Node,
    pub writes: Vec<Slot>,
    pub inputs: Inputs,
}

#[derive(Default)]
pub struct Inputs {
    pub reads: Vec<Slot>,
    pub thresholds: Vec<(Slot, f64)>,
    pub listens: Vec<SenseId>,
}

/// The numbers below `count`, with the first of each pair before the second.
pub fn sorted(count: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Vec<usize> {
    // Backwards, because the search then leaves unrelated numbers in rising order.
    let node = |index: usize| NodeIndex::<u32>::new(count - 1 - index);
    let mut graph = DiGraph::<(), ()>::with_capacity(count, count);
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(pairs.into_iter().map(|(first, second)| (node(first), node(second))));
    match toposort(&graph, None) {
        Ok(order) => order.into_iter().map(|node| count - 1 - node.index()).collect(),
        // The checker refuses cycles.
        Err(_) => (0..count).collect(),
    }
}

/// Nodes at one depth are sorted by shape, and their code and plans are moved to match, so that
/// neighbours can be worked out together.
pub fn in_order(
    drafts: Vec<Draft>,
    slots: usize,
    code: &mut Vec<Instruction>,
    windows: &mut Table<WindowId, WindowPlan>,
) -> Table<NodeId, Draft> {
    let (old_code, old_windows) = (std::mem::take(code), std::mem::take(windows));
    let code_of = |draft: &Draft| match draft.node.work {
        Work::Formula { start, length, .. } => &old_code[start as usize..][..usize::from(length)],
        _ => &[],
    };
    let shape = |draft: &Draft| code_of(draft).iter().map(|instruction| instruction.shape);
    let mut drafts: Vec<_> = depths(&drafts, slots).into_iter().zip(drafts).collect();
    let order = |a: &(u32, Draft), b: &(u32, Draft)| {
        let kind = |(depth, draft): &(u32, Draft)| {
            (*depth, matches!(draft.node.work, Work::Window { .. }))
        };
        kind(a).cmp(&kind(b)).then_with(|| shape(&a.1).cmp(shape(&b.1)))
    };
    drafts.sort_by(order);

    let mut alike_after = vec![0; drafts.len()];
    for index in (1..drafts.len()).rev().filter(|index| index % BATCH != 0) {
        if order(&drafts[index - 1], &drafts[index]).is_eq() {
            alike_after[index - 1] = alike_after[index] + 1;
        }
    }
    let placed = drafts.into_iter().zip(alike_after).map(|((_, mut draft), alike)| {
        if let Work::Formula { length, .. } = draft.node.work {
            let start = code.len() as u32;
            code.extend(code_of(&draft));
            draft.node.work = Work::Formula { start, length, alike };
        } else if let Work::Window { window, .. } = draft.node.work {
            draft.node.work = Work::Window { window: windows.push(old_windows[window]), alike };
        }
        draft
    });
    placed.collect()
}

/// The length of the longest chain of nodes that leads to each.
fn depths(drafts: &[Draft], slots: usize) -> Vec<u32> {
    let mut writers = vec![None; slots];
    for (index, draft) in drafts.iter().enumerate() {
        draft.writes.iter().for_each(|slot| writers[slot.index()] = Some(index));
    }
    let sources = |reader: usize| {
        let Inputs { reads, thresholds, .. } = &drafts[reader].inputs;
        let slots = reads.iter().chain(thresholds.iter().map(|(slot, _)| slot));
        slots.filter_map(|slot| writers[slot.index()])
    };
    let pairs =
        (0..drafts.len()).flat_map(|reader| sources(reader).map(move |writer| (writer, reader)));
    let mut depths = vec![0; drafts.len()];
    for index in sorted(drafts.len(), pairs) {
        depths[index] = sources(index).map(|writer| depths[writer] + 1).max().unwrap_or(0);
    }
    depths
}
