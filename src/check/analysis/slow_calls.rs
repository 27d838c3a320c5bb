//! Calls that take as long as others like, made by runs that must not wait so long.

use super::action_name;
use super::calls::Calls;
use crate::diagnostic::Diagnostic;
use crate::program::{ActionId, ActionKind, Callee, Program};

pub fn check(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    let mut found = in_reflexes(program, calls);
    found.extend(with_resources(program, calls));
    found
}

fn in_reflexes(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    let slow = calls.first_reached(|id| {
        calls.sites[id].iter().find_map(|&(callee, span)| match callee {
            Callee::Ask(ask) => Some(("ask the model", &program.models[ask.model].item.name, span)),
            Callee::Plan(plan) => Some(("start the plan", &program.plans[*plan].item.name, span)),
            _ => None,
        })
    });
    let reflexes = program.rules.iter().filter(|rule| rule.is_reflex());
    let errors = reflexes.filter_map(|rule| {
        let (verb, name, span) = slow[rule.action?]?;
        let message = format!("the reflex `{}` may not {verb} `{name}`", rule.item.name);
        let error = Diagnostic::error("reflex-too-slow", rule.item.span, message)
            .label(span, "it gets here, and nothing bounds how long this takes")
            .help(
                "let the reflex make things safe and `emit` an event, and do this in an instinct",
            );
        Some(error)
    });
    errors.collect()
}

fn with_resources(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    let plans = calls.first_reached(|id| {
        calls.sites[id].iter().find_map(|&(callee, span)| match callee {
            Callee::Plan(plan) => Some((*plan, span)),
            _ => None,
        })
    });
    let both = |id: ActionId| plans[id].zip(calls.a_resource[id]);
    let errors = program.actions.entries().filter_map(|(id, action)| {
        let ((plan, span), resource) = both(id)?;
        let is_inherited = calls.callees(id).any(|(callee, _)| both(callee).is_some());
        (!is_inherited && action.kind != ActionKind::Test).then(|| {
            let (name, resource) = (action_name(program, id), &program.resources[resource].name);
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
