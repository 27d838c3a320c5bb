//! What each signal and each rule's condition reads.

use super::owner_name;
use crate::program::{Expr, ExprKind, Live, Program, RuleId, SignalId, Table};
use crate::source::Span;

pub type Read = (Live, Span);

/// Only signals, outputs and rules' `.active` are listed, since nothing else can close a loop.
pub struct Reads {
    signals: Table<SignalId, Vec<Read>>,
    whens: Table<RuleId, Vec<Read>>,
}

impl Reads {
    pub fn new(program: &Program) -> Self {
        Self {
            signals: program.signals.map(|signal| computed_in(signal.kind.operands())),
            // A rule with `on` is never active, whatever its `when` says.
            whens: program
                .rules
                .map(|rule| computed_in(rule.when.iter().filter(|_| rule.on.is_empty()))),
        }
    }

    pub fn of(&self, live: Live) -> &[Read] {
        match live {
            Live::Signal(id) => &self.signals[id],
            Live::Active(id) => &self.whens[id],
            _ => &[],
        }
    }

    /// Each reader, with something that it reads and where.
    pub fn edges(&self) -> impl Iterator<Item = (Live, Live, Span)> {
        let readers =
            self.signals.ids().map(Live::Signal).chain(self.whens.ids().map(Live::Active));
        readers.flat_map(|reader| {
            self.of(reader).iter().map(move |&(read, span)| (reader, read, span))
        })
    }
}

/// The signals, outputs and `.active`s that the expressions read directly.
pub fn computed_in<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Read> {
    let mut reads = Vec::new();
    for expr in exprs {
        expr.walk(&mut |part| {
            if let ExprKind::Live(live @ (Live::Signal(_) | Live::Active(_) | Live::Output(_))) =
                part.kind
            {
                reads.push((live, part.span));
            }
        });
    }
    reads
}

/// The declaration that one of those belongs to.
pub fn name(program: &Program, live: Live) -> &str {
    match live {
        Live::Signal(id) => owner_name(&program.signals[id].item.name),
        Live::Active(id) => &program.rules[id].item.name,
        Live::Output(id) => &program.outputs[id].item.name,
        _ => "",
    }
}
