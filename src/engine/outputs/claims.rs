//! Who is holding an output.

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

    /// The holds of runs and of a person, with the strongest last.
    fn passing_claims(&self, compiled: &Compiled, output: OutputId) -> Vec<Claim> {
        let state = &self.outputs.states[output];
        let mut runs: Vec<_> = state
            .runs
            .iter()
            .filter_map(|&key| Some((key, self.runs[key].hold(output)?)))
            .collect();
        runs.sort_by_key(|(_, hold)| hold.serial);
        let runs = runs.into_iter().map(|(key, hold)| {
            let (run, starter) = (&self.runs[key], &compiled.starters[self.runs[key].starter]);
            let by = starter.rule.map(Holder::Rule).or(starter.action.map(Holder::Action));
            let value = if self.runs.is_blind(run) { Value::Unknown } else { hold.value.clone() };
            Claim {
                rank: Rank::of(starter.priority),
                by: by.unwrap_or(Holder::Nobody),
                run: Some(key),
                value,
            }
        });
        let person = state.by_hand.iter().filter(|(_, until)| self.now < *until);
        let person = person.map(|(value, _)| Claim {
            rank: Rank::OVERRIDE,
            by: Holder::Override,
            run: None,
            value: value.clone(),
        });
        let mut claims: Vec<_> = runs.chain(person).collect();
        claims.sort_by_key(|claim| claim.rank);
        claims
    }

    /// The highest holder.
    #[inline]
    pub(in crate::engine) fn winner(&self, compiled: &Compiled, output: OutputId) -> Option<Claim> {
        let state = &self.outputs.states[output];
        if state.is_unusual() | self.paused {
            // A pause interrupts runs, but one may still be in an `atomic` block or an undo.
            let counts =
                |claim: &Claim| !self.paused || claim.rank >= Rank::OVERRIDE || claim.run.is_some();
            return self
                .claims(compiled, output)
                .into_iter()
                .find(counts)
                .filter(|_| !state.is_shut);
        }
        let hold = compiled.outputs.holds[output].iter().find(|hold| self.is_in_force(hold))?;
        Some(self.rule_claim(compiled, output, hold))
    }

    /// Every hold in force, with the strongest first. A run's hold beats a rule's of its priority.
    pub(in crate::engine) fn claims(&self, compiled: &Compiled, output: OutputId) -> Vec<Claim> {
        let mut claims = self.passing_claims(compiled, output);
        claims.reverse();
        let holds = compiled.outputs.holds[output].iter().filter(|hold| self.is_in_force(hold));
        claims.extend(holds.map(|hold| self.rule_claim(compiled, output, hold)));
        claims.sort_by_key(|claim| std::cmp::Reverse(claim.rank));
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
