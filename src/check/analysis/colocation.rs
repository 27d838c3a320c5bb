//! What must hold when the network is gone has to be on one device.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::arrows;
use crate::diagnostic::Diagnostic;
use crate::program::facts::{DeviceUse, Node, Placement};
use crate::program::{DeviceId, Exclusive, Placed, Program, RuleId};

/// The longest path that is shown whole.
const MAX_HOPS: usize = 8;

/// Pairs of devices, either way round.
#[derive(Default)]
pub struct Pairs(FxHashSet<(DeviceId, DeviceId)>);

impl Pairs {
    /// Adds a pair, and says whether it is new.
    pub fn insert(&mut self, a: DeviceId, b: DeviceId) -> bool {
        self.0.insert((a.min(b), a.max(b)))
    }
}

/// Finds reflexes and `exclusive`s that span devices. It notes those devices in `reported`, since
/// they may need no route once something has moved.
pub fn check(program: &Program, placement: &Placement, reported: &mut Pairs) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for device in program.devices.ids() {
        let exits = exits(placement.uses(device));
        found.extend(placement.things_on(device).iter().filter_map(|&thing| match thing {
            Placed::Rule(id) if program.rules[id].is_reflex() => {
                reported.insert(device, exits.get(&Node::Work(thing))?.last.remote?);
                reflex_across_devices(program, device, id, &exits)
            }
            _ => None,
        }));
    }
    for group in &program.exclusives {
        found.extend(exclusive_across_devices(program, placement, group));
    }
    found
}

/// The first and the last step of a shortest way off the device.
struct Exit {
    first: DeviceUse,
    last: DeviceUse,
}

fn exits(uses: &[DeviceUse]) -> FxHashMap<Node, Exit> {
    let mut users = FxHashMap::<Node, Vec<DeviceUse>>::default();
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

fn reflex_across_devices(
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
    let next = |it: &DeviceUse| exits.get(&it.used).map(|exit| exit.first);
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

fn exclusive_across_devices(
    program: &Program,
    placement: &Placement,
    group: &Exclusive,
) -> Option<Diagnostic> {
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
