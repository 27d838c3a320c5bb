//! The nodes of time operators, fusions and queries.

use super::Builder;
use crate::compile::graph::{
    Node, NodeId, Operand, Operator, OperatorId, Role, WindowId, WindowPlan, Work,
};
use crate::compile::order::{Draft, Inputs};
use crate::compile::slots::{self, Kind, Slot};
use crate::program::facts::{readings, senses};
use crate::program::{Expr, Live, SignalId, SignalKind};
use crate::value::Value;

impl Builder<'_> {
    pub(super) fn add_operator(&mut self, signal: SignalId, slot: Slot) {
        use Kind::{Number, Other, Truth};
        let program = self.program;
        let (kind, own) = (&program.signals[signal].kind, Kind::of(&program.signals[signal].ty));
        let (first, rest) = match kind {
            SignalKind::Until { .. } => (Truth, Truth),
            SignalKind::For { .. } | SignalKind::Within { .. } => (Truth, Number),
            SignalKind::Total { .. } => (Truth, Number),
            SignalKind::Window { .. } | SignalKind::Count { .. } => (Number, Number),
            SignalKind::Last { .. } => (own, Number),
            SignalKind::Fuse { .. } => (own, own),
            _ => (Other, Other),
        };
        let fuses = matches!(kind, SignalKind::Fuse { .. });
        let mut inputs = Inputs::default();
        let mut operands = Vec::new();
        for (index, expr) in kind.operands().into_iter().enumerate() {
            let listens = fuses || index == 0 && matches!(kind, SignalKind::Window { .. });
            let weighs = fuses || matches!(kind, SignalKind::Confidence(_));
            let kind = if index == 0 { first } else { rest };
            let operand = Operand {
                slot: self.operand(expr, kind),
                kind,
                senses: if listens { senses(program, expr) } else { Vec::new() },
                confidences: if weighs { self.confidences(expr) } else { Vec::new() },
            };
            inputs.reads.extend(operand.confidences.iter().chain([&operand.slot]));
            inputs.listens.extend(&operand.senses);
            operands.push(operand);
        }
        inputs.reads.extend(kind.events().map(|event| self.layout.slot(Live::Occurring(event))));
        let confidence = fuses.then(|| self.layout.kinds.push(Number));
        self.fusion_confidences.extend(confidence.map(|slot| (signal, slot)));
        let operand = |index| operands.get(index).map_or(slot, |operand: &Operand| operand.slot);
        let (node, slots) = (NodeId::default(), [slot, operand(0), operand(1)]);
        let operator = Operator { signal, node, slots, operands, confidence };
        let role =
            if matches!(kind, SignalKind::Board { .. }) { Role::Value } else { Role::Memory };
        let operator = self.operators.push(operator);
        let work = match kind {
            SignalKind::Window { .. } => Work::Window(self.add_window(operator)),
            _ => Work::Operator(operator),
        };
        let writes = confidence.into_iter().chain([slot]).collect();
        self.drafts.push(Draft { node: Node { work, role, slot }, writes, inputs });
    }

    fn add_window(&mut self, operator: OperatorId) -> WindowId {
        let Operator { signal, slots: [slot, reading, _], ref operands, .. } =
            self.operators[operator];
        let only_sense = if let [sense] = operands[0].senses[..] { Some(sense) } else { None };
        let length = self.program.signals[signal].kind.operands()[1].as_constant();
        let length = length
            .and_then(Value::as_float)
            .and_then(slots::length)
            .filter(|_| self.takes_shortcuts);
        self.windows.push(WindowPlan { operator, slot, reading, only_sense, length })
    }

    fn confidences(&self, expr: &Expr) -> Vec<Slot> {
        let leaves = readings(self.program, expr, |kind| !matches!(kind, SignalKind::Fuse { .. }));
        let confidence = |live| match live {
            Live::Sense(sense) => Some(self.layout.slot(Live::Confidence(sense))),
            Live::Signal(fusion) => self.fusion_confidences.get(&fusion).copied(),
            _ => None,
        };
        leaves.into_iter().filter_map(confidence).collect()
    }
}
