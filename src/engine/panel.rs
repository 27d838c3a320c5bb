//! Readings for many senses at once, as from a scan of inputs or a block of registers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::machine::Machine;
use super::marks::ones;
use crate::compile::Compiled;
use crate::compile::slots::Kind;
use crate::program::{Id, SenseId};

/// Senses that are always read together. See [`Engine::panel`](super::Engine::panel).
#[derive(Debug, Clone)]
pub struct Panel {
    /// Stretches of at most 64 senses that were declared one after another.
    stretches: Vec<Range<usize>>,
    /// The followers of them all, by word.
    followers: Vec<(usize, u64)>,
}

impl Panel {
    pub(super) fn new(compiled: &Compiled, senses: &[SenseId]) -> Option<Self> {
        let mut followers = BTreeMap::new();
        for &sense in senses {
            compiled.graph.layout.kinds.get(sense.index()).filter(|&&kind| kind == Kind::Number)?;
            for nodes in &compiled.senses.followers[sense] {
                *followers.entry(nodes.word as usize).or_default() |= nodes.bits;
            }
        }
        let stretches = senses.chunk_by(|a, b| a.0 + 1 == b.0).flat_map(|senses| senses.chunks(64));
        let stretches = stretches.map(|senses| senses[0].index()..senses[0].index() + senses.len());
        Some(Self { stretches: stretches.collect(), followers: followers.into_iter().collect() })
    }
}

impl Machine {
    #[inline]
    pub(super) fn give_panel(&mut self, compiled: &Compiled, panel: &Panel, mut readings: &[f64]) {
        for stretch in &panel.stretches {
            let own = readings.split_off(..stretch.len().min(readings.len())).unwrap_or_default();
            let outside = self.values.bands.take_many(SenseId::new(stretch.start), own, self.now);
            self.values.numbers.rows_mut()[stretch.start..][..own.len()].copy_from_slice(own);
            if !panel.followers.is_empty() {
                self.serials.rows_mut()[stretch.start..][..own.len()].fill(self.readings + 1);
            }
            for index in ones(outside) {
                self.cross(compiled, SenseId::new(stretch.start + index), own[index]);
            }
        }
        for &(word, bits) in &panel.followers {
            self.is_at_rest = false;
            self.values.dirty.insert_word(word, bits);
        }
    }
}
