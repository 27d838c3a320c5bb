//! Which device each thing is on, and what each device needs from the others.

use rustc_hash::{FxHashMap, FxHashSet};

use super::uses::Node;
use crate::program::{ActionKind, DeviceId, LinkId, Origin, Placed, Program, Table};
use crate::source::Span;

/// It is empty for a program with no `device`.
pub struct Placement {
    homes: FxHashMap<Placed, Vec<DeviceId>>,
    things: Table<DeviceId, Vec<Placed>>,
    /// All that each device touches. What is on another device is not looked into.
    pub(super) uses: Table<DeviceId, Vec<Use>>,
    needs: Table<DeviceId, Vec<(Placed, DeviceId)>>,
}

#[derive(Clone, Copy)]
pub(super) struct Use {
    pub user: Node,
    pub used: Node,
    pub span: Span,
    /// The other device that `used` is on.
    pub remote: Option<DeviceId>,
}

/// Pairs of devices, either way round.
#[derive(Default)]
pub(super) struct Pairs(FxHashSet<(DeviceId, DeviceId)>);

impl Pairs {
    /// Whether the pair is new.
    pub fn insert(&mut self, a: DeviceId, b: DeviceId) -> bool {
        self.0.insert((a.min(b), a.max(b)))
    }
}

impl Placement {
    pub fn new(program: &Program) -> Self {
        let mut homes = FxHashMap::<_, Vec<_>>::default();
        for (id, device) in program.devices.entries() {
            for (thing, _) in &device.runs {
                let home = homes.entry(*thing).or_default();
                home.extend((home.last() != Some(&id)).then_some(id));
            }
        }
        let rest = program.devices.entries().find(|(_, device)| device.runs_the_rest.is_some());
        let mut things = program.devices.map(|_| Vec::new());
        for thing in placeable(program) {
            let home =
                homes.entry(thing).or_insert_with(|| rest.iter().map(|(id, _)| *id).collect());
            home.iter().for_each(|&device| things[device].push(thing));
        }
        let (uses, needs) = Default::default();
        let mut placement = Self { homes, things, uses, needs };
        placement.uses = program.devices.ids().map(|id| placement.explore(program, id)).collect();
        placement.needs = placement.uses.map(|uses| {
            let remote = uses.iter().filter_map(|it| Some((it.used.thing(program)?, it.remote?)));
            let mut needs: Vec<_> = remote.collect();
            needs.sort_unstable();
            needs.dedup();
            needs
        });
        placement
    }

    /// The devices that a thing is on. Only a worker has several in a program without errors.
    pub fn homes(&self, thing: Placed) -> &[DeviceId] {
        self.homes.get(&thing).map_or(&[], Vec::as_slice)
    }

    pub fn things_on(&self, device: DeviceId) -> &[Placed] {
        &self.things[device]
    }

    /// What a device reads, holds, assigns or calls on other devices, and where each is.
    /// It computes for itself the `let`s and time operators that it reads.
    pub fn needs(&self, device: DeviceId) -> &[(Placed, DeviceId)] {
        &self.needs[device]
    }

    /// The link over which two devices talk: of those that both have, the first by name.
    pub fn route(program: &Program, a: DeviceId, b: DeviceId) -> Option<LinkId> {
        let shared = program.devices[a].via.iter().filter(|id| program.devices[b].via.contains(id));
        let brokers = shared.copied().filter(|&link| is_broker(program, link));
        brokers.min_by_key(|&link| &program.links[link].item.name)
    }

    fn explore(&self, program: &Program, device: DeviceId) -> Vec<Use> {
        let mut pending: Vec<_> =
            self.things[device].iter().rev().copied().map(Node::Work).collect();
        let (mut uses, mut seen) = (Vec::new(), FxHashSet::default());
        for (id, plan) in program.plans.entries() {
            for task in &plan.tasks {
                let worker = Placed::Worker(task.worker);
                if self.homes(worker).contains(&device) {
                    let (user, span) = (Node::Work(worker), task.item.span);
                    uses.push(Use { user, used: Node::Plan(id), span, remote: None });
                    pending.extend(task.action.map(Node::Action));
                }
            }
        }
        while let Some(user) = pending.pop() {
            for (used, span) in user.uses(program) {
                let homes = used.thing(program).map(|thing| self.homes(thing));
                let is_here = homes.is_none_or(|homes| homes.contains(&device));
                let remote = homes.filter(|_| !is_here).and_then(<[_]>::first).copied();
                uses.push(Use { user, used, span, remote });
                if is_here && seen.insert(used) {
                    pending.push(used);
                }
            }
        }
        uses
    }
}

pub(super) fn is_broker(program: &Program, link: LinkId) -> bool {
    matches!(program.links[link].plugin.as_str(), "mqtt" | "nats" | "redis")
}

/// Everything that must be on a device.
pub(super) fn placeable(program: &Program) -> impl Iterator<Item = Placed> {
    let events = program.events.ids();
    let events = events.filter(|&id| matches!(program.events[id].origin, Origin::Declared { .. }));
    let actions =
        program.actions.ids().filter(|&id| program.actions[id].kind == ActionKind::Declared);
    (program.senses.ids().map(Placed::Sense))
        .chain(events.map(Placed::Event))
        .chain(program.outputs.ids().map(Placed::Output))
        .chain(program.states.ids().map(Placed::State))
        .chain(program.resources.ids().map(Placed::Resource))
        .chain(program.rules.ids().map(Placed::Rule))
        .chain(actions.map(Placed::Action))
        .chain(program.workers.ids().map(Placed::Worker))
}
