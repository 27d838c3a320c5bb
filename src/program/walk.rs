//! Visits every expression that a program can evaluate as it runs.

use super::{Decoding, Endpoint, Expr, Origin, Program, Source};

impl Program {
    pub fn walk_exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.walk_exprs_outside_tests(visit);
        self.actions.iter().filter(|it| it.is_for_tests()).for_each(|it| it.walk_exprs(visit));
    }

    pub fn walk_exprs_outside_tests<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        let mut roots: Vec<&Expr> = Vec::new();
        for sense in self.senses.iter() {
            roots.extend(of_input(sense.source.as_ref(), &sense.decoding));
        }
        for event in self.events.iter() {
            match &event.origin {
                Origin::Declared { source, decoding } => {
                    roots.extend(of_input(source.as_deref(), decoding))
                }
                Origin::Edge(condition) => roots.push(condition),
                _ => {}
            }
        }
        for output in self.outputs.iter() {
            roots.extend(output.sink.iter().flat_map(args).chain(&output.only_if));
        }
        for rule in self.rules.iter() {
            roots.extend(
                rule.holds.iter().map(|hold| &hold.value).chain(&rule.when).chain(&rule.urgency),
            );
        }
        roots.extend(self.signals.iter().flat_map(|signal| signal.kind.operands()));
        roots.extend(self.invariants.iter().map(|invariant| &invariant.condition));
        roots.extend(self.plans.iter().flat_map(|plan| &plan.tasks).flat_map(|task| &task.each));
        roots.into_iter().for_each(|root| root.walk(visit));
        self.actions.iter().filter(|it| !it.is_for_tests()).for_each(|it| it.walk_exprs(visit));
    }
}

fn args(endpoint: &Endpoint) -> &[Expr] {
    &endpoint.args
}

fn of_input<'a>(
    source: Option<&'a Source>,
    decoding: &'a Decoding,
) -> impl Iterator<Item = &'a Expr> {
    let lambdas = decoding.filter.iter().chain(&decoding.decode).map(|lambda| &lambda.body);
    source.into_iter().flat_map(|source| args(&source.endpoint)).chain(lambdas)
}
