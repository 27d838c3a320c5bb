//! Notices when an invariant breaks.

use super::EffectKind;
use super::context::Context;
use super::dirty::DirtySet;
use crate::compile::names::BuiltinEvent;
use crate::program::{InvariantId, Program, Table};
use crate::value::{Text, Value};

/// Which invariants are broken, and which have yet to be checked.
pub struct Invariants {
    broken: Table<InvariantId, bool>,
    unchecked: DirtySet<InvariantId>,
}

impl Invariants {
    /// `broken` has the names of those that were reported already.
    pub fn new(program: &Program, broken: &[Text]) -> Self {
        Self {
            broken: program.invariants.map(|invariant| broken.contains(&invariant.item.name)),
            unchecked: DirtySet::new(program.invariants.len()),
        }
    }

    pub fn broken(&self, program: &Program) -> Vec<Text> {
        let broken = program.invariants.entries().filter(|(id, _)| self.broken[*id]);
        broken.map(|(_, invariant)| invariant.item.name.clone()).collect()
    }

    pub fn mark(&mut self, id: InvariantId) {
        self.unchecked.insert(id);
    }

    #[inline]
    pub fn is_dirty(&self) -> bool {
        !self.unchecked.is_empty()
    }

    /// Reports the marked ones that have just turned false.
    pub fn check(&mut self, cx: &mut Context) {
        for id in self.unchecked.drain() {
            let broken = cx.values.truth(cx.compiled.graph.invariants[id]) == Some(false);
            if !std::mem::replace(&mut self.broken[id], broken) && broken {
                cx.report(EffectKind::Broken(id));
                cx.raise(BuiltinEvent::Broken(id), Value::Unknown);
            }
        }
    }
}
