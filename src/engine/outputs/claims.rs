//! Who is holding an output.

use std::cmp::Reverse;

use super::Outputs;
use crate::compile::outputs::{Rank, RuleHold};
use crate::compile::slots::{TRUE, UNKNOWN};
use crate::engine::Holder;
use crate::engine::runs::{RunKey, Runs};
use crate::engine::signals::{Values, View};
use crate::engine::step::Mode;
use crate::program::OutputId;
use crate::value::Value;

/// A hold that is in force.
#[derive(Debug, Clone)]
pub struct Claim {
    pub rank: Rank,
    pub by: Holder,
    pub run: Option<RunKey>,
    /// Unknown asks for the safe value.
    pub value: Value,
}

impl Claim {
    /// Whether it asks for a value other than the safe one.
    pub fn wants_on(&self, safe: &Value) -> bool {
        self.value.is_known() && self.value != *safe
    }
}

#[inline(always)]
pub fn is_in_force(values: &Values, hold: &RuleHold) -> bool {
    (values.number(hold.active) == TRUE) | hold.is_guard & (values.number(hold.when) == UNKNOWN)
}

/// The rules' `hold` clauses that are in force, with the strongest first.
fn rule_claims(view: View, output: OutputId) -> impl Iterator<Item = Claim> {
    let View { compiled, values, .. } = view;
    let holds = compiled.outputs.holds[output].iter().filter(|hold| is_in_force(values, hold));
    holds.map(move |hold| {
        let value = values.get(hold.value, compiled.outputs.plans[output].kind);
        Claim { rank: hold.rank, by: Holder::Rule(hold.rule), run: None, value }
    })
}

impl Outputs {
    /// A person's override, then the runs' holds with the strongest first.
    fn passing_claims(
        &self,
        view: View,
        runs: &Runs,
        output: OutputId,
    ) -> impl Iterator<Item = Claim> {
        let overridden = self.overridden(output).filter(|(_, until)| view.time < *until);
        let overridden = overridden.map(|(value, _)| Claim {
            rank: Rank::OVERRIDE,
            by: Holder::Override,
            run: None,
            value: value.clone(),
        });
        overridden.into_iter().chain(self.holding_runs(output).filter_map(move |key| {
            let starter = &view.compiled.starters[runs[key].starter];
            let by = starter.rule.map(Holder::Rule).or(starter.action.map(Holder::Action));
            Some(Claim {
                rank: Rank::of(starter.priority),
                by: by.unwrap_or(Holder::Nobody),
                run: Some(key),
                value: runs.held(key, output)?,
            })
        }))
    }

    /// The strongest hold that has a say.
    #[inline]
    pub fn winner(&self, view: View, mode: &Mode, runs: &Runs, output: OutputId) -> Option<Claim> {
        let (state, rule) = (&self.states[output], rule_claims(view, output).next());
        if !(state.is_unusual() | mode.is_paused()) {
            return rule;
        }
        // A pause interrupts runs, but one may still be in an `atomic` block or an undo.
        let rule = rule.filter(|claim| !mode.is_paused() || claim.rank >= Rank::OVERRIDE);
        let firsts = self.passing_claims(view, runs, output).take(2).chain(rule);
        firsts.min_by_key(|claim| Reverse(claim.rank)).filter(|_| !state.is_forced_safe)
    }

    /// Every hold in force, with the strongest first. A run's hold beats a rule's of its priority.
    pub fn claims(&self, view: View, runs: &Runs, output: OutputId) -> Vec<Claim> {
        let passing = self.passing_claims(view, runs, output);
        let mut claims: Vec<_> = passing.chain(rule_claims(view, output)).collect();
        claims.sort_by_key(|claim| Reverse(claim.rank));
        claims
    }
}
