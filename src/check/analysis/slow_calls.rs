//! Calls that take as long as others like, made by runs that must not wait so long.

use crate::diagnostic::Diagnostic;
use crate::program::facts::Calls;
use crate::program::{ActionId, ActionKind, Callee, PheromoneId, Program, RuleId};
use crate::source::Span;

pub fn in_reflexes(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    let slow = calls.first_call(|callee| match callee {
        Callee::Ask(ask) => Some(("ask the model", &program.models[ask.model].item.name)),
        Callee::Plan(plan) => Some(("start the plan", &program.plans[*plan].item.name)),
        _ => None,
    });
    let reflexes = program.rules.iter().filter(|rule| rule.is_reflex());
    let errors = reflexes.filter_map(|rule| {
        let ((verb, name), span) = slow[rule.action?]?;
        let message = format!("the reflex `{}` may not {verb} `{name}`", rule.item.name);
        let error = Diagnostic::error("reflex-too-slow", rule.item.place(), message)
            .label(span, "it gets here, and nothing bounds how long this takes")
            .help(
                "let the reflex make things safe and `emit` an event, and do this in an instinct",
            );
        Some(error)
    });
    errors.collect()
}

/// A reflex whose action uses a pheromone in a shared store.
pub struct StoreWait {
    pub reflex: RuleId,
    pub pheromone: PheromoneId,
    span: Span,
}

pub fn reflexes_on_store(program: &Program, calls: &Calls) -> Vec<StoreWait> {
    if program.store.is_none() {
        return Vec::new();
    }
    let boards = calls.first_call(|callee| match callee {
        Callee::Board(pheromone, _) => Some(*pheromone),
        _ => None,
    });
    let reflexes = program.rules.entries().filter(|(_, rule)| rule.is_reflex());
    let waits = reflexes.filter_map(|(reflex, rule)| {
        let (pheromone, span) = boards[rule.action?]?;
        Some(StoreWait { reflex, pheromone, span })
    });
    waits.collect()
}

pub fn warn_of_store(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    let warning = |StoreWait { reflex, pheromone, span }| {
        let (reflex, held) =
            (&program.rules[reflex].item, &program.pheromones[pheromone].item.name);
        let message =
            format!("the reflex `{}` waits for the server that holds `{held}`", reflex.name);
        Diagnostic::warning("reflex-waits-for-store", reflex.place(), message)
            .label(span, "its run goes no further until the server answers")
            .help("let the reflex `emit` an event, and do this in an instinct")
    };
    reflexes_on_store(program, calls).into_iter().map(warning).collect()
}

pub fn with_resources(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    let plans = calls.first_call(|callee| match callee {
        Callee::Plan(plan) => Some(*plan),
        _ => None,
    });
    let resources = calls.first_reached(|id| program.actions[id].uses.first().copied());
    let both = |id: ActionId| plans[id].zip(resources[id]);
    let errors = program.actions.entries().filter_map(|(id, action)| {
        let ((plan, span), resource) = both(id)?;
        let is_inherited = calls.callees(id).any(|(callee, _)| both(callee).is_some());
        (!is_inherited && action.kind != ActionKind::Test).then(|| {
            let (name, resource) = (program.action_name(id), &program.resources[resource].name);
            let plan = &program.plans[plan].item.name;
            let message =
                format!("`{name}` needs `{resource}`, so it may not call the plan `{plan}`");
            Diagnostic::error("plan-with-resources", span, message)
                .label(
                    action.item.span,
                    format!("a run of this keeps `{resource}` from start to end"),
                )
                .help("put `uses` on the tasks that need the resource")
        })
    });
    errors.collect()
}
