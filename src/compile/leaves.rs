//! What an expression rests on, however indirectly.

use rustc_hash::FxHashSet;

use crate::program::{Expr, Live, Program, SenseId, SignalKind};

/// What an expression reads, through the signals that `enter` lets it look inside.
pub fn leaves(program: &Program, expr: &Expr, enter: impl Fn(&SignalKind) -> bool) -> Vec<Live> {
    let (mut pending, mut seen, mut leaves) = (expr.reads(), FxHashSet::default(), Vec::new());
    while let Some(live) = pending.pop() {
        match live {
            _ if !seen.insert(live) => {}
            Live::Signal(id) if enter(&program.signals[id].kind) => {
                pending
                    .extend(program.signals[id].kind.operands().into_iter().flat_map(Expr::reads));
            }
            _ => leaves.push(live),
        }
    }
    leaves
}

/// Like [`leaves`], but a sense's `only_if` gives no readings of its own.
pub fn readings(program: &Program, expr: &Expr, enter: impl Fn(&SignalKind) -> bool) -> Vec<Live> {
    let leaves = leaves(program, expr, |kind| enter(kind) && program.gated_by(kind).is_none());
    let ungated = |live| match live {
        Live::Signal(id) => program.gated_by(&program.signals[id].kind).map_or(live, Live::Sense),
        _ => live,
    };
    leaves.into_iter().map(ungated).collect()
}

/// The senses that an expression reads, however indirectly.
pub fn senses(program: &Program, expr: &Expr) -> Vec<SenseId> {
    let sense = |live| if let Live::Sense(sense) = live { Some(sense) } else { None };
    readings(program, expr, |_| true).into_iter().filter_map(sense).collect()
}
