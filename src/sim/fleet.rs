//! A program's devices, each with its own engine, talking as they would live.
//!
//! The simulator that owns a fleet runs the bench: one more device, which has the test and the
//! invariants, and whose links never fail.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::store::Store;
use super::wires::Wires;
use super::{SimError, Simulator, Watcher};
use crate::compile::Compiled;
use crate::compile::split::SimulatedParts;
use crate::engine::{Effect, EffectKind, Engine, Incoming, Input, Setup};
use crate::mesh::{Key, Node, NoticeKind};
use crate::program::{
    ActionId, DeviceId, FaultKind, FaultScope, Id, InjectedFault, Millis, Mocked, Program, Table,
    TestCall,
};
use crate::value::{Text, Value};

pub(super) struct Fleet {
    members: Table<DeviceId, Member>,
    /// `None` until it starts, and while it is down.
    bench: Option<Node>,
    wires: Wires,
    store: Store,
    homes: FxHashMap<Text, DeviceId>,
    mocks: Vec<(DeviceId, Mocked, ActionId)>,
    routes: Vec<(Text, DeviceId, DeviceId)>,
    /// Devices that were cut off by name, whose view of the others does not count.
    isolated: BTreeSet<DeviceId>,
    boots: u64,
    /// The bench has something to send.
    pub has_news: bool,
}

struct Member {
    simulator: Simulator<Gathered>,
    node: Option<Node>,
    inputs: Vec<Input>,
}

#[derive(Default)]
struct Gathered(Vec<Effect>);

impl Watcher for Gathered {
    fn effect(&mut self, _: &Engine, effect: &Effect) -> io::Result<()> {
        self.0.push(effect.clone());
        Ok(())
    }
}

fn start_node(engine: &Engine, boots: &mut u64) -> Node {
    *boots += 1;
    Node::new(engine, &Key::for_simulation(), fastrand::Rng::with_seed(*boots).u64(..))
}

impl Fleet {
    /// Gives the bench's program too.
    pub fn new(parts: SimulatedParts, setup: &Setup) -> (Self, Arc<Compiled>) {
        let SimulatedParts { devices, bench, homes, mocks, routes, .. } = parts;
        let member = |(part, number): (Program, u64)| {
            let setup = Setup { shares: part.store.map(|_| number << 32), ..setup.clone() };
            let simulator =
                Simulator::new(Arc::new(Compiled::new(part)), setup, Gathered::default());
            Member { simulator, node: None, inputs: Vec::new() }
        };
        let fleet = Self {
            members: devices.into_iter().zip(1..).map(member).collect(),
            bench: None,
            wires: Wires::default(),
            store: Store::default(),
            homes,
            mocks,
            routes,
            isolated: BTreeSet::new(),
            boots: 0,
            has_news: false,
        };
        (fleet, Arc::new(Compiled::new(bench)))
    }

    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.members.iter().map(|member| member.simulator.engine())
    }

    pub fn engines_up(&self) -> impl Iterator<Item = &Engine> {
        self.members.iter().filter(|it| it.node.is_some()).map(|it| it.simulator.engine())
    }

    /// The engine of the device that a sense, a rule or the like is on.
    pub fn home(&self, name: &str) -> Option<&Engine> {
        Some(self.members[*self.homes.get(name)?].simulator.engine())
    }

    pub fn tell(&mut self, device: DeviceId, input: Input) {
        self.members[device].inputs.push(input);
    }

    /// Hands a reading or an occurrence to its device. Any other input is given back.
    pub fn route(&mut self, program: &Program, input: Input) -> Option<Input> {
        let name = match input {
            Input::Give(sense, _) => &program.senses[sense].item.name,
            Input::Emit(event, _) => &program.events[event].item.name,
            other => return Some(other),
        };
        let (device, engine) = (*self.homes.get(name)?, self.home(name)?);
        let input = match input {
            Input::Give(_, value) => Input::Give(engine.sense(name)?, value),
            Input::Emit(_, value) => Input::Emit(engine.event(name)?, value),
            other => other,
        };
        self.tell(device, input);
        None
    }

    pub fn finish_task(&mut self, plan: &str, task: usize, result: &Value) -> bool {
        let ready = self.engines().zip(self.members.ids()).find_map(|(engine, device)| {
            let (plan, _) =
                engine.program().plans.entries().find(|(_, it)| it.item.name == plan)?;
            Some((device, engine.next_task_of(plan, task)?))
        });
        ready
            .map(|(device, id)| self.tell(device, Input::FinishTask(id, Ok(result.clone()))))
            .is_some()
    }

    pub fn mock(&mut self, name: &str) {
        for &(device, mocked, action) in &self.mocks {
            let simulator = &mut self.members[device].simulator;
            if simulator.engine().program().actions[action].item.name == name {
                simulator.mock(mocked, action);
            }
        }
    }

    /// Follows an effect of the bench. True if it concerns nobody else.
    pub fn notice(&mut self, engine: &Engine, effect: &EffectKind) -> bool {
        let is_taken = self.bench.as_mut().is_some_and(|node| node.notice(engine, effect));
        self.has_news |= is_taken || matches!(effect, EffectKind::Ended { .. });
        is_taken
    }

    pub fn next_deadline(&mut self) -> Option<Millis> {
        let members = self.members.iter_mut().filter_map(Member::deadline);
        let bench = self.bench.as_ref().and_then(Node::deadline);
        members
            .chain(bench)
            .chain(self.wires.next_arrival())
            .chain(self.store.next_deadline())
            .min()
    }

    pub fn crash_all(&mut self, now: Millis, down: Millis) -> Result<(), SimError> {
        self.bench = None;
        self.members.ids().try_for_each(|device| self.crash(now, device, down))
    }

    fn crash(&mut self, now: Millis, device: DeviceId, down: Millis) -> Result<(), SimError> {
        let member = &mut self.members[device];
        member.simulator.run_to(now)?;
        member.node = None;
        self.store.crash(device);
        self.bench.iter_mut().for_each(|node| node.give_up(now, device));
        member.simulator.crash(down)
    }

    pub fn inject(
        &mut self,
        now: Millis,
        fault: &InjectedFault,
        length: Millis,
    ) -> Result<(), SimError> {
        let pairs = self.members.ids().flat_map(|a| self.members.ids().map(move |b| (a, b)));
        let is_reached = |&(a, b): &(DeviceId, DeviceId)| match &fault.scope {
            FaultScope::All => true,
            FaultScope::Device(one) => [a, b].contains(one),
            FaultScope::Pair(one, other) => [(a, b), (b, a)].contains(&(*one, *other)),
            FaultScope::Link(name) => self.routes.contains(&(name.clone(), a, b)),
        };
        for (from, to) in pairs.filter(is_reached).collect::<Vec<_>>() {
            match fault.kind {
                FaultKind::Cut => self.wires.cut(from, to),
                FaultKind::Delay => self.wires.delay(from, to, length),
                FaultKind::Heal => {
                    self.wires.heal(now, from, to);
                    self.members[from].node.iter_mut().for_each(|node| node.hurry(now, to));
                }
                FaultKind::Crash => {}
            }
        }
        for (device, member) in self.members.entries() {
            let program = member.simulator.engine().program();
            let loses_store = match &fault.scope {
                FaultScope::All => true,
                FaultScope::Device(one) => *one == device,
                FaultScope::Pair(..) => false,
                FaultScope::Link(name) => {
                    program.store.is_some_and(|(link, _)| program.links[link].item.name == *name)
                }
            };
            if loses_store && matches!(fault.kind, FaultKind::Cut | FaultKind::Heal) {
                self.store.set_cut(now, device, matches!(fault.kind, FaultKind::Cut));
            }
        }
        match (fault.kind, &fault.scope) {
            (FaultKind::Crash, &FaultScope::Device(device)) => self.crash(now, device, length)?,
            (FaultKind::Cut | FaultKind::Delay, &FaultScope::Device(device)) => {
                _ = self.isolated.insert(device)
            }
            (FaultKind::Heal, FaultScope::Device(device)) => _ = self.isolated.remove(device),
            (FaultKind::Heal, FaultScope::All) => self.isolated.clear(),
            _ => {}
        }
        Ok(())
    }

    /// Lets the devices do all that is due now, and gives the bench what it hears of that.
    pub fn settle(
        &mut self,
        bench: &mut Engine,
        watcher: &mut impl Watcher,
    ) -> Result<(), SimError> {
        let (now, us) = (bench.now(), DeviceId::new(self.members.len()));
        let mut node = self.bench.take().unwrap_or_else(|| start_node(bench, &mut self.boots));
        let mut is_busy = true;
        while std::mem::take(&mut is_busy) {
            while let Some((from, message)) = self.wires.take(now, us) {
                node.receive(now, from, &message);
            }
            node.flush(bench);
            while let Some((to, message)) = node.transmit(now) {
                self.wires.send(now, us, to, message);
            }
            for device in self.members.ids() {
                is_busy |= self.turn(now, device, watcher)?;
            }
        }
        while node.next_notice().is_some() {}
        node.inputs().for_each(|input| bench.apply(input));
        for device in self.members.ids() {
            bench.on_remote(Incoming::Online(device, Some(self.is_online(device))));
        }
        (self.bench, self.has_news) = (Some(node), false);
        Ok(())
    }

    /// To a test, a device is online unless one that is well has given it up.
    fn is_online(&self, device: DeviceId) -> bool {
        let others = self.members.entries().filter(|(id, _)| !self.isolated.contains(id));
        let mut views =
            others.filter_map(|(_, other)| other.node.as_ref()?.is_online(device)).peekable();
        match views.peek() {
            Some(_) => views.all(|is_online| is_online),
            None => self.members[device].node.is_some(),
        }
    }

    /// False if the device had nothing to do.
    fn turn(
        &mut self,
        now: Millis,
        device: DeviceId,
        watcher: &mut impl Watcher,
    ) -> Result<bool, SimError> {
        let (us, member) = (DeviceId::new(self.members.len()), &mut self.members[device]);
        let is_due = member.deadline().is_some_and(|deadline| deadline <= now)
            || self.store.is_due(now, device);
        let mail: Vec<_> = std::iter::from_fn(|| self.wires.take(now, device)).collect();
        if member.node.is_none() && !is_due {
            member.inputs.clear();
        }
        if !is_due && (member.node.is_none() || mail.is_empty() && member.inputs.is_empty()) {
            return Ok(false);
        }
        let Member { simulator, node, inputs } = member;
        let stepped = match node {
            Some(node) => {
                mail.iter().for_each(|(from, message)| node.receive(now, *from, message));
                simulator.apply(now, inputs.drain(..).chain(node.inputs()))
            }
            None => simulator.run_to(now),
        };
        let effects = std::mem::take(&mut simulator.watcher.0);
        let engine = simulator.engine();
        let node = node.get_or_insert_with(|| start_node(engine, &mut self.boots));
        for effect in effects {
            self.store.notice(device, engine, &effect.kind);
            let is_errand = |action| engine.compiled().remote.service(action).is_some();
            let is_hidden = matches!(effect.kind, EffectKind::Started { action, .. } | EffectKind::Ended { action, .. } if is_errand(action));
            if !node.notice(engine, &effect.kind) && !is_hidden {
                watcher.effect(engine, &effect)?;
            }
        }
        stepped?;
        node.flush(engine);
        while let Some((to, message)) = node.transmit(now) {
            self.wires.send(now, device, to, message);
        }
        while let Some(notice) = node.next_notice() {
            if notice.peer != us && notice.kind != NoticeKind::Met {
                let name = &engine.program().devices[device].item.name;
                let kind = if notice.kind == NoticeKind::Fault { "fault" } else { "note" };
                watcher.note(now, kind, &format!("on `{name}`: {}", notice.text))?;
            }
        }
        inputs.extend(node.inputs());
        self.store.serve(device, engine, inputs);
        self.serve_mocks(device);
        Ok(true)
    }

    /// A mock may give readings.
    fn serve_mocks(&mut self, device: DeviceId) {
        while let Some((call, request, args)) = self.members[device].simulator.mocks.requests.pop()
        {
            let compiled = self.members[device].simulator.engine().compiled().clone();
            if let TestCall::Give(senses) = request {
                for (sense, value) in senses.into_iter().zip(args) {
                    self.route(&compiled.program, Input::Give(sense, value));
                }
            }
            self.tell(device, Input::Answer(call, Ok(Value::Unknown)));
        }
    }
}

impl Member {
    fn deadline(&mut self) -> Option<Millis> {
        let talk = self.node.as_ref().and_then(Node::deadline);
        self.simulator.next_deadline().into_iter().chain(talk).min()
    }
}
