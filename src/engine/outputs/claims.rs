//! Who is holding an output.

use std::cmp::Reverse;

use crate::compile::Compiled;
use crate::compile::outputs::{Rank, RuleHold};
use crate::compile::slots::{TRUE, UNKNOWN};
use crate::compile::starters::StarterId;
use crate::engine::Holder;
use crate::engine::machine::Machine;
use crate::engine::runs::RunKey;
use crate::program::{OutputId, RuleId};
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

impl Machine {
    #[inline(always)]
    pub(super) fn is_in_force(&self, hold: &RuleHold) -> bool {
        let numbers = &self.values.numbers;
        (numbers[hold.active] == TRUE) | hold.is_guard & (numbers[hold.when] == UNKNOWN)
    }

    #[inline]
    fn rule_claim(&self, compiled: &Compiled, output: OutputId, hold: &RuleHold) -> Claim {
        let value = self.values.get(hold.value, compiled.outputs.plans[output].kind);
        Claim { rank: hold.rank, by: Holder::Rule(hold.rule), run: None, value }
    }

    /// The strongest first.
    fn run_claims(&self, compiled: &Compiled, output: OutputId) -> impl Iterator<Item = Claim> {
        self.outputs.states[output].runs.strongest_first().filter_map(move |key| {
            let (run, starter) = (&self.runs[key], &compiled.starters[self.runs[key].starter]);
            let by = starter.rule.map(Holder::Rule).or(starter.action.map(Holder::Action));
            let held = &run.hold(output)?.value;
            Some(Claim {
                rank: Rank::of(starter.priority),
                by: by.unwrap_or(Holder::Nobody),
                run: Some(key),
                value: if self.runs.is_blind(run) { Value::Unknown } else { held.clone() },
            })
        })
    }

    /// The strongest first.
    #[inline]
    fn rule_claims(&self, compiled: &Compiled, output: OutputId) -> impl Iterator<Item = Claim> {
        let holds = compiled.outputs.holds[output].iter().filter(|hold| self.is_in_force(hold));
        holds.map(move |hold| self.rule_claim(compiled, output, hold))
    }

    fn claim_by_hand(&self, output: OutputId) -> Option<Claim> {
        let by_hand = self.outputs.states[output].by_hand.as_ref();
        let (value, _) = by_hand.filter(|(_, until)| self.now < *until)?;
        Some(Claim { rank: Rank::OVERRIDE, by: Holder::Override, run: None, value: value.clone() })
    }

    /// The highest holder.
    #[inline]
    pub(in crate::engine) fn winner(&self, compiled: &Compiled, output: OutputId) -> Option<Claim> {
        let (state, rule) =
            (&self.outputs.states[output], self.rule_claims(compiled, output).next());
        if !(state.is_unusual() | self.paused) {
            return rule;
        }
        // A pause interrupts runs, but one may still be in an `atomic` block or an undo.
        let rule = rule.filter(|claim| !self.paused || claim.rank >= Rank::OVERRIDE);
        let firsts = [self.claim_by_hand(output), self.run_claims(compiled, output).next(), rule];
        firsts
            .into_iter()
            .flatten()
            .min_by_key(|claim| Reverse(claim.rank))
            .filter(|_| !state.is_shut)
    }

    /// Every hold in force, with the strongest first. A run's hold beats a rule's of its priority.
    pub(in crate::engine) fn claims(&self, compiled: &Compiled, output: OutputId) -> Vec<Claim> {
        let passing =
            self.claim_by_hand(output).into_iter().chain(self.run_claims(compiled, output));
        let mut claims: Vec<_> = passing.chain(self.rule_claims(compiled, output)).collect();
        claims.sort_by_key(|claim| Reverse(claim.rank));
        claims
    }

    /// Whether a rule that wanted an output on has let go only because something is unknown.
    pub(super) fn let_go_blindly(
        &self,
        compiled: &Compiled,
        id: RuleId,
        output: OutputId,
        claims: &[Claim],
    ) -> bool {
        let rule = &compiled.program.rules[id];
        let follows_when = rule.keep || rule.holds.iter().any(|hold| hold.output == output);
        let is_resuming = rule.keep && !self.starters[StarterId::of_rule(id)].queue.is_empty();
        follows_when && self.when(compiled, id).is_none()
            || is_resuming
            || claims.iter().any(|claim| claim.by == Holder::Rule(id) && !claim.value.is_known())
    }
}
