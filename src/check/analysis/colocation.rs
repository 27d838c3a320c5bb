//! What must hold when the network is gone has to be on one device.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::arrows;
use super::placement::{Pairs, Placement, Use};
use super::uses::Node;
use crate::diagnostic::Diagnostic;
use crate::program::{DeviceId, Exclusive, Placed, Program, RuleId};

/// A longer path is drawn by its start and its end.
const MAX_HOPS: usize = 8;

/// Notes in `reported` the devices between which something has to move, since they may then have
/// no need of a route.
pub fn check(program: &Program, placement: &Placement, reported: &mut Pairs) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for device in program.devices.ids() {
        let exits = exits(&placement.uses[device]);
        found.extend(placement.things_on(device).iter().filter_map(|&thing| match thing {
            Placed::Rule(id) if program.rules[id].is_reflex() => {
                reported.insert(device, exits.get(&Node::Work(thing))?.last.remote?);
                stranded(program, device, id, &exits)
            }
            _ => None,
        }));
    }
    found.extend(program.exclusives.iter().filter_map(|group| split(program, placement, group)));
    found
}

/// The first and the last step of a shortest way off the device.
struct Exit {
    first: Use,
    last: Use,
}

fn exits(uses: &[Use]) -> FxHashMap<Node, Exit> {
    let mut users = FxHashMap::<Node, Vec<Use>>::default();
    uses.iter().for_each(|it| users.entry(it.used).or_default().push(*it));
    let leaving = uses.iter().filter(|it| it.remote.is_some());
    let mut queue: VecDeque<_> = leaving.map(|&it| Exit { first: it, last: it }).collect();
    let mut exits = FxHashMap::default();
    while let Some(exit) = queue.pop_front() {
        let (node, last) = (exit.first.user, exit.last);
        exits.entry(node).or_insert(exit);
        queue.extend(users.remove(&node).into_iter().flatten().map(|first| Exit { first, last }));
    }
    exits
}

fn stranded(
    program: &Program,
    device: DeviceId,
    reflex: RuleId,
    exits: &FxHashMap<Node, Exit>,
) -> Option<Diagnostic> {
    let Exit { first, last } = *exits.get(&Node::Work(Placed::Rule(reflex)))?;
    let rule = &program.rules[reflex].item;
    let (here, there) =
        (&program.devices[device].item.name, &program.devices[last.remote?].item.name);
    let (name, far) = (rule.name.as_str(), last.used.name(program));
    let next = |it: &Use| exits.get(&it.used).map(|exit| exit.first);
    let steps: Vec<_> = std::iter::successors(Some(first), next).take(MAX_HOPS).collect();
    let mut path: Vec<_> =
        [name].into_iter().chain(steps.iter().map(|it| it.used.name(program))).collect();
    if steps.iter().all(|it| it.remote.is_none()) {
        path.extend(["...", far]);
    }
    let message =
        format!("the reflex `{name}` is on `{here}`, but needs `{far}`, which is on `{there}`");
    let mut error = Diagnostic::error("reflex-not-colocated", rule.span, message);
    for it in steps.iter().filter(|it| it.remote.is_none()) {
        let (user, used) = (it.user.name(program), it.used.name(program));
        if user != used {
            error = error.label(it.span, format!("`{user}` needs `{used}`"));
        }
    }
    let error = error
        .label(last.span, format!("`{far}` is on `{there}`"))
        .help(format!("this path leaves `{here}`: {}", arrows(path)))
        .help("a reflex must work when the network is down")
        .help(format!("move `{far}` to `{here}`, or move `{name}` and all it needs to `{there}`"));
    Some(error)
}

fn split(program: &Program, placement: &Placement, group: &Exclusive) -> Option<Diagnostic> {
    let mut placed = group.outputs.iter().filter_map(|&id| {
        let device = *placement.homes(Placed::Output(id)).first()?;
        Some((&program.outputs[id].item.name, &program.devices[device].item.name))
    });
    let (a, here) = placed.next()?;
    let (b, there) = placed.find(|&(_, device)| device != here)?;
    let message =
        format!("`{a}` is on `{here}` and `{b}` is on `{there}`, so they cannot be exclusive");
    let error = Diagnostic::error("exclusive-not-colocated", group.span, message);
    Some(error.help("each device decides its own outputs; put these on one"))
}
