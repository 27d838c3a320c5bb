//! The holds that an edit must not release by losing what they rest on.

use std::collections::BTreeSet;

use super::report::EditReport;
use crate::compile::outline::{Kind, Matching};
use crate::compile::{Compiled, Named};
use crate::engine::Holder;
use crate::engine::outputs::Outputs;
use crate::engine::runs::Runs;
use crate::engine::signals::{Condition, Memory, Signals, View};
use crate::payload::refit;
use crate::program::eval::World;
use crate::program::{Expr, Live, OutputId, RuleId, SAFETY_PRIORITY};
use crate::value::{Text, Value, with_unit};

/// A hold of a reflex or a safety instinct that is in force.
pub struct SafetyHold {
    rule: RuleId,
    output: OutputId,
    value: Value,
    /// It is in force only because its `when` is unknown.
    is_blind: bool,
    /// The latches and states that it rests on, each with its name and as people know it.
    reasons: Vec<(Text, String)>,
}

pub fn safety_holds(
    view: View,
    signals: &Signals,
    outputs: &Outputs,
    runs: &Runs,
) -> Vec<SafetyHold> {
    let (program, mut holds) = (&view.compiled.program, Vec::new());
    for (output, declared) in program.outputs.entries() {
        for claim in outputs.claims(view, runs, output) {
            let Holder::Rule(rule) = claim.by else { continue };
            if program.rules[rule].priority >= SAFETY_PRIORITY {
                let value =
                    Some(claim.value).filter(Value::is_known).unwrap_or(declared.safe.clone());
                let reasons = reasons(view, signals, rule, output);
                holds.push(SafetyHold {
                    rule,
                    output,
                    value,
                    is_blind: view.when(rule).is_none(),
                    reasons,
                });
            }
        }
    }
    holds
}

fn reasons(view: View, signals: &Signals, id: RuleId, output: OutputId) -> Vec<(Text, String)> {
    let (program, graph) = (&view.compiled.program, &view.compiled.graph);
    let rule = &program.rules[id];
    let values = rule.holds.iter().filter(|hold| hold.output == output).map(|hold| &hold.value);
    let mut queue = Vec::from_iter(rule.when.iter().chain(values).flat_map(Expr::reads));
    let (mut seen, mut reasons) = (BTreeSet::new(), Vec::new());
    while let Some(live) = queue.pop() {
        match live {
            _ if !seen.insert(live) => {}
            Live::Active(rule) => {
                queue.extend(program.rules[rule].when.iter().flat_map(Expr::reads))
            }
            Live::Signal(signal) => {
                let (item, kind) = (&program.signals[signal].item, &program.signals[signal].kind);
                let memory = graph.operator_of.get(&signal).map(|&it| signals.memory(it));
                if let Some(Memory::Condition(Condition::Until { is_set: true })) = memory {
                    let text = program.sources.text(item.span).split_whitespace();
                    reasons.push((
                        item.name.clone(),
                        format!("the latch `{}`", Vec::from_iter(text).join(" ")),
                    ));
                }
                queue.extend(kind.operands().into_iter().flat_map(Expr::reads));
            }
            Live::State(state) => {
                let (state, value) = (&program.states[state], view.live(live));
                // With readings missing, as at a start, only a state that has been changed is a reason.
                let is_a_flag = matches!(value, Value::Bool(_) | Value::Text(_));
                if view.when(id) == Some(true)
                    || value != state.initial && (is_a_flag || view.is_active(id))
                {
                    reasons.push((
                        state.item.name.clone(),
                        format!("the state `{}`", state.item.name),
                    ));
                }
            }
            _ => {}
        }
    }
    reasons
}

impl SafetyHold {
    pub fn has_reasons(&self) -> bool {
        !self.reasons.is_empty()
    }

    /// Says why, if the edit from `old` to `new` lets go of it. `holds` are those in force after it.
    pub fn released_by(
        &self,
        [old, new]: [&Compiled; 2],
        matching: &Matching,
        report: &EditReport,
        holds: &[SafetyHold],
    ) -> Option<String> {
        let (_, reason) = self.reasons.iter().find(|(name, _)| report.lost.contains(name))?;
        let output = &old.program.outputs[self.output];
        let successor = matching.successor(Kind::Output, &output.item.name);
        let is_kept = match successor.and_then(|(_, now)| new.lookup(&now.name)) {
            Some(Named::Output(id)) => {
                let (ty, units) = (&new.program.outputs[id].ty, &new.program.units);
                let value = refit(self.value.clone(), &output.ty.to_string(), ty, units).ok();
                let mut holds =
                    holds.iter().filter(|it| it.output == id && (!it.is_blind || it.has_reasons()));
                holds.any(|it| value.as_ref() == Some(&it.value))
            }
            // An output that is removed is sent its safe value.
            _ => self.value == output.safe,
        };
        (!is_kept).then(|| {
            format!(
                "`{}` is holding `{}` at {} through {reason}, which the edit loses, so it would let go",
                old.program.rules[self.rule].item.name,
                output.item.name,
                with_unit(&self.value, &output.ty),
            )
        })
    }
}
