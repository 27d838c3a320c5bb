//! All who hold an output or could, in order of rank.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::condition::source;
use super::status::Rung;
use super::{Report, shown};
use crate::compile::outputs::Rank;
use crate::engine::Holder;
use crate::program::OutputId;

impl Report<'_> {
    pub(super) fn ladder(&self, id: OutputId) -> Vec<Rung> {
        let (machine, compiled, program) = (self.machine, self.compiled, &self.compiled.program);
        let (claims, winner) = (machine.claims(compiled, id), machine.winner(compiled, id));
        let rung = |by: Holder, rank: Rank, shown, state| {
            let kind = match by {
                Holder::Rule(rule) if program.rules[rule].is_reflex() => "reflex",
                Holder::Rule(_) => "instinct",
                Holder::Override => "override",
                Holder::Action(_) | Holder::Nobody => "run",
            };
            let name = by.name(program)?;
            Some((rank, Rung { name, kind, priority: rank.priority(), shown, state }))
        };
        let in_force = claims.iter().filter_map(|claim| {
            let wins = winner.as_ref().is_some_and(|it| (it.by, it.run) == (claim.by, claim.run));
            let value = match claim.value.is_known() {
                true => shown(&claim.value, Some(&program.outputs[id].ty)),
                false => "safe value".into(),
            };
            rung(claim.by, claim.rank, value, if wins { "wins" } else { "loses" })
        });
        let idle = compiled.outputs.holds[id].iter().filter_map(|hold| {
            let by = Holder::Rule(hold.rule);
            let clause = program.rules[hold.rule].holds.iter().rfind(|it| it.output == id)?;
            let is_idle = !claims.iter().any(|claim| claim.by == by && claim.run.is_none());
            is_idle.then(|| rung(by, hold.rank, source(program, &clause.value), "idle"))?
        });
        let mut rungs: Vec<_> = in_force.chain(idle).collect();
        let listed = FxHashSet::from_iter(rungs.iter().map(|(_, rung)| rung.name.clone()));
        let idle_runs = self.idle_runs(id, &claims).into_iter().filter_map(|(rule, values)| {
            rung(
                Holder::Rule(rule),
                Rank::of(program.rules[rule].priority),
                values.join(" or "),
                "idle",
            )
        });
        rungs.extend(idle_runs.filter(|(_, rung)| !listed.contains(&rung.name)));
        rungs.sort_by_key(|(rank, _)| Reverse(*rank));
        rungs.into_iter().map(|(_, rung)| rung).collect()
    }
}
