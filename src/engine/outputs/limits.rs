//! Decides the outputs that have limits or ties, a group at a time, before anything is written.

use super::Limited;
use super::ahead::Ahead;
use super::claims::Claim;
use crate::compile::names::BuiltinEvent;
use crate::compile::outputs::{GroupId, Rank};
use crate::compile::{Compiled, Named};
use crate::engine::machine::Machine;
use crate::engine::saved::Key;
use crate::engine::stop::Phase;
use crate::engine::timers::{NEVER, Owner};
use crate::engine::{EffectKind, Holder, Limit};
use crate::program::eval::eval;
use crate::program::{Id, OutputId, Refresh};
use crate::value::{Text, Value};

/// What is to become of an output.
#[derive(Debug, Clone, Default)]
pub struct Proposal {
    pub claim: Option<Claim>,
    pub verdict: Verdict,
    /// `None` is the safe value.
    pub on: Option<Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Verdict {
    #[default]
    Follows,
    Refused(Limit),
    /// `min_on` keeps it on.
    KeptOn,
    /// This one is on instead.
    Excluded(OutputId),
}

impl Machine {
    /// Says whether a run has failed, so that the step must go back to the runs.
    pub(in crate::engine) fn propose_outputs(&mut self, compiled: &Compiled) -> bool {
        if compiled.outputs.are_all_plain {
            return false;
        }
        let (plans, outputs) = (&compiled.outputs, &mut self.outputs);
        for place in outputs.unresolved.drain() {
            outputs.scratch.insert(place);
            outputs.groups.extend(plans.plans[plans.by_name[place]].group.as_slice());
        }
        outputs.scratch.move_into(&mut outputs.unresolved);
        let (mut cursor, mut has_failed) = (Default::default(), false);
        while let Some(group) = self.outputs.groups.pop(&mut cursor) {
            self.propose_group(compiled, group);
            has_failed |= self.fail_refused_run(compiled, group);
        }
        has_failed
    }

    fn propose_group(&mut self, compiled: &Compiled, group: GroupId) {
        let members = &compiled.outputs.groups[group];
        for &id in members {
            self.touch_output(compiled, id);
            self.outputs.limited[id].usage.count(&compiled.program.outputs[id], self.now);
            self.outputs.limited[id].proposal.verdict = Verdict::Follows;
        }
        // An output that loses to a rival may be what another's `only_if` needed.
        loop {
            for &id in members {
                if !matches!(self.outputs.limited[id].proposal.verdict, Verdict::Excluded(_)) {
                    self.outputs.limited[id].proposal = self.propose(compiled, id);
                }
            }
            let Some(winner) = self.next_exclusive_winner(compiled, members) else { break };
            for loser in self.rivals_on(compiled, winner).collect::<Vec<_>>() {
                let proposal = &mut self.outputs.limited[loser].proposal;
                (proposal.verdict, proposal.on) = (Verdict::Excluded(winner), None);
            }
        }
        // One that a rival switches off is refused by its `min_off` from that moment.
        for &id in members {
            let (output, limited) = (&compiled.program.outputs[id], &mut self.outputs.limited[id]);
            let Limited { proposal, usage } = limited;
            let wants_on = |claim: &Claim| claim.value.is_known() && claim.value != output.safe;
            if matches!(proposal.verdict, Verdict::Excluded(_))
                && usage.on_since.is_some()
                && output.min_off > Some(0)
                && proposal.claim.as_ref().is_some_and(wants_on)
            {
                proposal.verdict = Verdict::Refused(Limit::MinOff);
            }
        }
    }

    fn propose(&self, compiled: &Compiled, id: OutputId) -> Proposal {
        let (output, state) = (&compiled.program.outputs[id], &self.outputs.states[id]);
        let (usage, claim) = (&self.outputs.limited[id].usage, self.winner(compiled, id));
        let wanted = claim
            .as_ref()
            .map(|claim| &claim.value)
            .filter(|&value| value.is_known() && *value != output.safe);
        let is_reflex = claim.as_ref().is_some_and(|claim| claim.rank > Rank::MIN_ON);
        let is_kept =
            usage.kept_on_until(output, self.now).is_some() && !is_reflex && !state.is_shut;
        let Some(on) = wanted.cloned().or_else(|| is_kept.then(|| self.written(compiled, id)))
        else {
            return Proposal { claim, verdict: Verdict::Follows, on: None };
        };
        let gate = (!self.is_gate_open(compiled, id)).then_some(Limit::OnlyIf);
        let (verdict, on) =
            match (gate.or(usage.refusal(output, self.now).map(|(limit, _)| limit)), wanted) {
                (Some(limit), Some(_)) => (Verdict::Refused(limit), None),
                (Some(_), None) => (Verdict::Follows, None),
                (None, Some(_)) => (Verdict::Follows, Some(on)),
                (None, None) => (Verdict::KeptOn, Some(on)),
            };
        Proposal { claim, verdict, on }
    }

    fn is_gate_open(&self, compiled: &Compiled, id: OutputId) -> bool {
        let (Some(slot), Some(gate)) =
            (compiled.graph.gates[id], &compiled.program.outputs[id].only_if)
        else {
            return true;
        };
        if compiled.outputs.needs[id].is_empty() {
            return self.values.truth(slot) == Some(true);
        }
        eval(gate, &mut Vec::new(), &Ahead::new(self, compiled)) == Value::Bool(true)
    }

    fn rivals_on(&self, compiled: &Compiled, id: OutputId) -> impl Iterator<Item = OutputId> {
        let rivals = compiled.outputs.exclusives[id]
            .iter()
            .flat_map(|&index| &compiled.program.exclusives[index].outputs);
        rivals
            .copied()
            .filter(move |&rival| rival != id && self.outputs.limited[rival].proposal.on.is_some())
    }

    /// An output that beats all its rivals. Contests that no `only_if` could upset come first.
    fn next_exclusive_winner(&self, compiled: &Compiled, members: &[OutputId]) -> Option<OutputId> {
        let strength = |id: OutputId| {
            let Limited { proposal, usage } = &self.outputs.limited[id];
            let held = proposal.claim.as_ref().filter(|_| proposal.verdict != Verdict::KeptOn);
            let kept =
                usage.kept_on_until(&compiled.program.outputs[id], self.now).map(|_| Rank::MIN_ON);
            let place = std::cmp::Reverse(compiled.outputs.plans[id].place);
            (held.map(|claim| claim.rank).max(kept), usage.on_since.is_some(), place)
        };
        let winners = members.iter().copied().filter(|&id| {
            self.outputs.limited[id].proposal.on.is_some()
                && self.rivals_on(compiled, id).next().is_some()
                && self.rivals_on(compiled, id).all(|rival| strength(rival) < strength(id))
        });
        winners.min_by_key(|&id| !compiled.outputs.needs[id].is_empty())
    }

    /// One at a time, because its other holds may be why the next was refused.
    fn fail_refused_run(&mut self, compiled: &Compiled, group: GroupId) -> bool {
        let refused = compiled.outputs.groups[group].iter().find_map(|&id| {
            let Proposal { claim, verdict: Verdict::Refused(limit), .. } =
                &self.outputs.limited[id].proposal
            else {
                return None;
            };
            Some((id, *limit, claim.as_ref()?.run?))
        });
        let Some((output, limit, run)) = refused else { return false };
        self.report_limited(compiled, output, limit);
        let name = &compiled.program.outputs[output].item.name;
        self.refuse_hold(
            compiled,
            run,
            output,
            format!("the `{}` of `{name}` refused the hold", limit.clause()),
        );
        true
    }

    fn report_limited(&mut self, compiled: &Compiled, output: OutputId, limit: Limit) {
        self.report(EffectKind::Limited { output, limit });
        self.happen(compiled, BuiltinEvent::Limited(output), Value::Unknown);
    }

    /// Makes a proposal so. Gives the value, its holder, and whether it is time to repeat it.
    pub(super) fn adopt(&mut self, compiled: &Compiled, id: OutputId) -> (Value, Holder, bool) {
        let (output, now) = (&compiled.program.outputs[id], self.now);
        let (before, written) =
            (self.outputs.limited[id].usage.outline(), self.written(compiled, id));
        let Limited { proposal, usage } = &mut self.outputs.limited[id];
        let value = proposal.on.clone().unwrap_or_else(|| output.safe.clone());
        let holder = proposal.claim.as_ref().map_or(Holder::Nobody, |claim| claim.by);
        let (by, limit) = match proposal.verdict {
            Verdict::Follows => (holder, None),
            Verdict::KeptOn => (self.outputs.states[id].by, None),
            Verdict::Refused(limit) => (Holder::Nobody, Some(limit)),
            Verdict::Excluded(_) => (Holder::Nobody, None),
        };
        usage.switch(proposal.on.is_some(), now);
        let refusing = limit.map(|_| holder.name(&compiled.program).unwrap_or_default());
        let is_new_refusal = std::mem::replace(&mut usage.refusing, refusing) != usage.refusing;

        let state = &self.outputs.states[id];
        let is_refresh_due =
            usage.refresh_at.is_some_and(|at| at <= now) && self.phase != Phase::Stopped;
        match output.refresh {
            Refresh::Every(period)
                if is_refresh_due
                    || state.is_owed
                    || written != value
                    || usage.refresh_at.is_none() =>
            {
                usage.refresh_at = Some(now + period.max(1));
            }
            Refresh::Every(_) => {}
            _ => usage.refresh_at = None,
        }
        if output.max_on.is_some() && !state.is_shut {
            self.follow_wanting(compiled, id);
        }
        if let Some(limit) = limit.filter(|_| is_new_refusal) {
            self.report_limited(compiled, id, limit);
        }
        let (override_end, usage) = (self.override_end(id), &self.outputs.limited[id].usage);
        let change = usage.changes(output, now).map(|(at, _)| at).min();
        let due = [change, usage.refresh_at, override_end]
            .into_iter()
            .flatten()
            .filter(|&at| at > now)
            .min();
        self.timers.set(Owner::Output, id.index(), due.unwrap_or(NEVER));
        if usage.outline() != before {
            self.unsaved.insert(Key::Output(id));
        }
        (value, by, is_refresh_due)
    }

    /// Clears the count of `max_on` once every holder has let go, for a known reason.
    fn follow_wanting(&mut self, compiled: &Compiled, id: OutputId) {
        let (claims, plan) = (self.claims(compiled, id), &compiled.outputs.plans[id]);
        let wanting =
            claims.iter().filter(|claim| claim.value.is_known() && claim.value != plan.safe);
        let mut names: Vec<Text> =
            wanting.filter_map(|claim| claim.by.name(&compiled.program)).collect();
        if names.is_empty() {
            names = std::mem::take(&mut self.outputs.limited[id].usage.wanted_by);
            names.retain(|name| {
                matches!(compiled.lookup(name), Some(Named::Rule(rule)) if self.let_go_blindly(compiled, rule, id, &claims))
            });
            if !names.is_empty() {
                self.outputs.blinded.insert(plan.place);
            }
        }
        let usage = &mut self.outputs.limited[id].usage;
        if names.is_empty() && usage.on_since.is_none() {
            usage.in_all = 0;
        }
        usage.wanted_by = names;
    }
}
