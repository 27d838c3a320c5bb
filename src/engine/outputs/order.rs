//! Orders the writes of one step so that no `only_if` is broken in between.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::compile::Compiled;
use crate::engine::{Effect, EffectKind};

/// Reorders writes, which are in order of name and stay so where they can. Going on, an output
/// follows those that its `only_if` reads; going safe, it goes before them.
pub fn respect_gates(compiled: &Compiled, writes: &mut [Effect], going_on: bool) {
    let output = |(index, write): (usize, &Effect)| match write.kind {
        EffectKind::Write { output, .. } => Some((output, index)),
        _ => None,
    };
    let positions: FxHashMap<_, _> = writes.iter().enumerate().filter_map(output).collect();
    let (mut followers, mut waits) = (vec![Vec::new(); writes.len()], vec![0; writes.len()]);
    for (&output, &gated) in &positions {
        for &needed in
            compiled.outputs.needs[output].iter().filter_map(|needed| positions.get(needed))
        {
            let (first, second) = if going_on { (needed, gated) } else { (gated, needed) };
            followers[first].push(second);
            waits[second] += 1;
        }
    }
    let mut free: BinaryHeap<_> =
        (0..writes.len()).filter(|&index| waits[index] == 0).map(Reverse).collect();
    let mut ordered = Vec::with_capacity(writes.len());
    while let Some(Reverse(index)) = free.pop() {
        ordered.push(writes[index].clone());
        for &follower in &followers[index] {
            waits[follower] -= 1;
            free.extend((waits[follower] == 0).then_some(Reverse(follower)));
        }
    }
    // The checker refuses cycles, so every write has its place.
    if ordered.len() == writes.len() {
        writes.swap_with_slice(&mut ordered);
    }
}
