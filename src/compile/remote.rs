//! A device's ports, by what the engine has in hand when it needs one.

use rustc_hash::FxHashMap;

use crate::program::{ActionId, DeviceId, End, EventId, OutputId, PortId, Program, Service};
use crate::value::Text;

/// An index of a device's ports. It is empty unless the program is one device's part.
#[derive(Debug, Default)]
pub struct Remotes {
    announced: FxHashMap<EventId, Vec<PortId>>,
    leases: FxHashMap<ActionId, Vec<(DeviceId, PortId)>>,
    services: FxHashMap<ActionId, (Service, u32)>,
    remote_outputs: FxHashMap<OutputId, (DeviceId, Text)>,
}

impl Remotes {
    pub fn new(program: &Program) -> Self {
        let mut remotes = Self::default();
        for (id, port) in program.interface.ports.entries() {
            match port.end {
                End::Announce(event) => remotes.announced.entry(event).or_default().push(id),
                End::Lease { root, .. } => {
                    remotes.leases.entry(root).or_default().push((port.peer, id))
                }
                End::Serve { action, priority, service } => {
                    remotes.services.insert(action, (service, priority));
                }
                End::Send(_) | End::Receive(_) | End::Raise(_) | End::Ask => {}
            }
        }
        let remote_outputs = program.interface.remote_outputs.iter().cloned();
        remotes.remote_outputs =
            remote_outputs.map(|(id, home, name)| (id, (home, name))).collect();
        remotes
    }

    #[inline]
    pub fn announcers(&self, event: EventId) -> &[PortId] {
        self.announced.get(&event).map_or(&[], Vec::as_slice)
    }

    /// What a run that begins with this action takes on other devices.
    #[inline]
    pub fn leases(&self, root: ActionId) -> &[(DeviceId, PortId)] {
        self.leases.get(&root).map_or(&[], Vec::as_slice)
    }

    /// What the action does for other devices, and at which priority.
    pub fn service(&self, action: ActionId) -> Option<(Service, u32)> {
        self.services.get(&action).copied()
    }

    /// The device and the name of the output that this one stands for.
    #[inline]
    pub fn remote_output(&self, output: OutputId) -> Option<&(DeviceId, Text)> {
        self.remote_outputs.get(&output)
    }
}
