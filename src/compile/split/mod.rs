//! Splits a checked program into one program for each device.
//!
//! Each part is an ordinary program, with only what its device runs or reads. What is on another
//! device has a proxy, tied to the real thing by a [`Port`](crate::program::Port):
//!
//! | Elsewhere | Here |
//! |---|---|
//! | a value | a sense |
//! | an event | an event |
//! | a rule that holds an output of ours | a rule of its name, over its `when` as a sense |
//! | an action, or a state that is assigned | a call that the mesh answers |
//! | a run that calls, holds or uses something of ours | a run at its priority (`remote_calls.rs`) |

mod copy;
mod proxies;
mod remote_calls;
mod rewrite;

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::facts::Placement;
use crate::program::{
    ActionId, Device, DeviceId, EventId, Item, LinkId, Live, MESH_KEY, Mocked, OutputId, Placed,
    Program, SenseId, Table, Test, Variable,
};
use crate::value::Text;
use copy::{Copied, Copies};
use remote_calls::RemoteRequest;

/// The program of each device, in the order of their ids.
pub fn split(program: &Program) -> Vec<Program> {
    let mut splitter = Splitter::new(program, false);
    splitter.place_all();
    splitter.finish()
}

/// Keeps only one device's part of a program that has no errors. A `call` from the command line
/// goes there too, and gets its id in that part.
pub fn keep_part(
    program: &mut Program,
    call: &mut Option<ActionId>,
    device: &str,
) -> Result<(), String> {
    let devices = &mut program.devices;
    let Some(id) = devices.ids().find(|&id| devices[id].item.name == device) else {
        let names: Vec<_> = devices.iter().map(|it| format!("`{}`", it.item.name)).collect();
        let has = if names.is_empty() { "none".into() } else { names.join(", ") };
        return Err(format!("there is no device `{device}`; the program has {has}"));
    };
    devices[id].runs.extend(call.map(|call| (Placed::Action(call), Default::default())));
    let name = call.map(|call| program.actions[call].item.name.clone());
    *program = split(program).swap_remove(id.0 as usize);
    *call = program.actions.ids().find(|&id| Some(&program.actions[id].item.name) == name.as_ref());
    Ok(())
}

/// The devices of a simulation, and one more, the bench, which sees all that they do.
pub struct SimulatedParts {
    pub devices: Vec<Program>,
    /// The bench's program, with the invariants and the test.
    pub bench: Program,
    pub test: Option<ActionId>,
    /// The device of each thing that is placed, by its name.
    pub homes: FxHashMap<Text, DeviceId>,
    /// Each mock, on each device that makes the calls which it answers.
    pub mocks: Vec<(DeviceId, Mocked, ActionId)>,
    /// The pairs of devices that talk over each link, by its name.
    pub routes: Vec<(Text, DeviceId, DeviceId)>,
}

impl SimulatedParts {
    pub fn new(program: &Program, test: Option<&Test>) -> Self {
        let mut splitter = Splitter::new(program, true);
        splitter.place_all();
        splitter.here = DeviceId(program.devices.len() as u32);
        program.invariants.ids().for_each(|id| _ = splitter.invariant(id));
        let test = test.map(|test| splitter.action(test.action));
        splitter.drain();
        let mocks = splitter.place_mocks();
        let homes = program.devices.ids().flat_map(|device| {
            let things = splitter.placement.things_on(device).iter();
            things.map(move |&thing| (program.item(thing).name.clone(), device))
        });
        let (homes, mut devices) = (homes.collect(), splitter.finish());
        let routes = (0..).map(DeviceId).zip(&devices).flat_map(|(id, part)| {
            let name = |link: LinkId| part.links[link].item.name.clone();
            part.interface
                .peers
                .iter()
                .filter_map(move |&(peer, link)| Some((name(link?), id, peer)))
        });
        let routes = routes.collect();
        Self { bench: devices.pop().unwrap_or_default(), devices, test, homes, mocks, routes }
    }
}

struct Splitter<'a> {
    whole: &'a Program,
    placement: Placement,
    parts: Table<DeviceId, Part>,
    /// The device whose part is being added to.
    here: DeviceId,
    /// Copies that still hold the ids of the whole program.
    pending: VecDeque<(DeviceId, Copied)>,
    /// The senses whose every reading counts for something.
    counted: FxHashSet<SenseId>,
    /// The test's mocks, by their ids in the whole program.
    mocks: Vec<(Mocked, ActionId)>,
}

#[derive(Default)]
struct Part {
    program: Program,
    copies: Copies,
    received: FxHashMap<Live, SenseId>,
    /// The proxies for other devices' events, by whether each is emitted here or listened to.
    events: FxHashMap<(EventId, bool), EventId>,
    held: FxHashMap<OutputId, OutputId>,
    stubs: FxHashMap<ActionId, ActionId>,
    /// What each action asks of other devices, leaving out what its callees ask.
    requests: FxHashMap<ActionId, Vec<(DeviceId, RemoteRequest)>>,
    peers: BTreeSet<DeviceId>,
    variables: BTreeSet<Variable>,
}

impl<'a> Splitter<'a> {
    fn new(whole: &'a Program, has_bench: bool) -> Self {
        let bare =
            |item: &Item, silence| Device { item: item.clone(), silence, ..Device::default() };
        let mut devices = whole.devices.map(|device| bare(&device.item, device.silence));
        if has_bench {
            let silence = devices.iter().map(|device| device.silence).max().unwrap_or(1);
            devices.push(bare(&Item::new("#test", Default::default()), silence));
        }
        let parts = devices.ids().map(|id| {
            let mut part = Part::default();
            part.program.sources = whole.sources.clone();
            part.program.site = whole.site.clone();
            part.program.devices = devices.clone();
            part.program.interface.device = Some(id);
            part
        });
        Self {
            whole,
            placement: Placement::new(whole),
            parts: parts.collect(),
            here: DeviceId(0),
            pending: VecDeque::new(),
            counted: proxies::counted_senses(whole),
            mocks: Vec::new(),
        }
    }

    fn part(&mut self) -> &mut Part {
        &mut self.parts[self.here]
    }

    fn on<T>(&mut self, device: DeviceId, add: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.here, device);
        let added = add(self);
        self.here = before;
        added
    }

    /// The device that a thing is on, unless that is this one.
    fn elsewhere(&self, thing: Placed) -> Option<DeviceId> {
        let homes = self.placement.homes(thing);
        homes.first().copied().filter(|_| !homes.contains(&self.here))
    }

    fn is_bench(&self, device: DeviceId) -> bool {
        device.0 as usize == self.whole.devices.len()
    }

    fn place_all(&mut self) {
        for device in self.whole.devices.ids() {
            self.here = device;
            for thing in self.placement.things_on(device).to_vec() {
                self.place(thing);
            }
            self.place_the_rest();
        }
        self.drain();
    }

    /// Copies each mock to wherever its calls are made.
    fn place_mocks(&mut self) -> Vec<(DeviceId, Mocked, ActionId)> {
        let mut placed = Vec::new();
        for (mocked, action) in std::mem::take(&mut self.mocks) {
            for device in self.whole.devices.ids() {
                self.here = device;
                if self.parts[device].copies.has(mocked) {
                    placed.push((device, self.mocked(mocked), self.action(action)));
                }
            }
        }
        self.drain();
        placed
    }

    fn finish(mut self) -> Vec<Program> {
        self.add_remote_runs();
        for device in self.parts.ids() {
            self.here = device;
            self.connect();
        }
        self.drain();
        let parts = self.parts.iter_mut().map(|part| {
            let mut program = std::mem::take(&mut part.program);
            // A sense's `only_if` is worked out where the sense is read.
            for (id, sense) in self.whole.senses.entries() {
                if let Some(&copy) =
                    part.copies.senses.get(&id).or(part.received.get(&Live::Sense(id)))
                {
                    program.senses[copy].gate =
                        sense.gate.and_then(|it| part.copies.signals.get(&it).copied());
                }
            }
            let plugins = program.functions.iter().map(|function| &function.plugin);
            let plugins: FxHashSet<_> =
                plugins.chain(program.links.iter().map(|link| &link.plugin)).collect();
            let commands = self.whole.commands.iter().filter(|it| plugins.contains(&it.plugin));
            program.commands = commands.cloned().collect();
            program.variables = part.variables.iter().cloned().collect();
            program
        });
        parts.collect()
    }

    /// Adds the links to the peers and to the store.
    fn connect(&mut self) {
        let (whole, here) = (self.whole, self.here);
        for peer in self.part().peers.clone() {
            let is_real = !self.is_bench(here) && !self.is_bench(peer);
            let route = is_real.then(|| Placement::route(whole, here, peer)).flatten();
            let link = route.map(|link| self.link(link));
            self.part().program.interface.peers.push((peer, link));
            let key = Variable { name: MESH_KEY.into(), default: None, is_secret: true };
            self.part().variables.insert(key);
        }
        let program = &self.part().program;
        if !program.pheromones.is_empty() || !program.plans.is_empty() {
            self.part().program.store = whole.store.map(|(link, span)| (self.link(link), span));
        }
    }
}
