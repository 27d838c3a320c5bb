//! What a run of an action can reach, through all the actions that it calls.

use std::cmp::Reverse;

use super::Compiled;
use super::code::Op;
use super::lists::Lists;
use super::order::sorted;
use crate::program::{ActionId, Id, OutputId, Program, ResourceId, RuleId, Table};
use crate::source::Span;

/// For each output, the rules whose runs can hold it, highest first, with where each value stands.
pub type RunHolds = Lists<OutputId, (RuleId, Span)>;

/// The resources that a run of each action needs. Their users are interrupted in this order, so
/// it is by name.
pub fn resources(program: &Program) -> Table<ActionId, Vec<ResourceId>> {
    let own = program.actions.map(|action| action.uses.clone());
    with_callees(program, own, |&id| (&program.resources[id].name, id))
}

pub fn run_holds(Compiled { program, code, .. }: &Compiled) -> RunHolds {
    let hold = |op: &Op| if let Op::Hold(id, value) = op { Some((*id, value.span)) } else { None };
    let own = code.map(|code| code.ops.iter().filter_map(hold).collect());
    let holds = with_callees(program, own, |&hold| hold);
    let mut rules = Vec::from_iter(program.rules.entries().filter(|(_, rule)| rule.priority > 0));
    rules.sort_unstable_by_key(|(_, rule)| (Reverse(rule.priority), &rule.item.name));
    let pairs = rules.into_iter().flat_map(|(id, rule)| {
        let holds = rule.action.into_iter().flat_map(|action| &holds[action]);
        holds.map(move |&(output, value)| (output, (id, value)))
    });
    Lists::new(program.outputs.len(), pairs)
}

/// Adds to what each action has of its own all that its callees have, in `order`.
fn with_callees<T: Copy + PartialEq, K: Ord>(
    program: &Program,
    mut own: Table<ActionId, Vec<T>>,
    order: impl Fn(&T) -> K,
) -> Table<ActionId, Vec<T>> {
    let callees = program.actions.map(|action| action.callees());
    let pairs = (callees.entries())
        .flat_map(|(caller, callees)| callees.iter().map(move |id| (id.index(), caller.index())));
    for action in sorted(callees.len(), pairs).into_iter().map(ActionId::new) {
        let mut all = std::mem::take(&mut own[action]);
        callees[action].iter().for_each(|&callee| all.extend(&own[callee]));
        all.sort_by_key(&order);
        all.dedup();
        own[action] = all;
    }
    own
}
