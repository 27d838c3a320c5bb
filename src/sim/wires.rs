//! The links between simulated devices, which can be cut and slowed.

use std::collections::{BTreeMap, VecDeque};

use crate::program::{DeviceId, Millis};

#[derive(Default)]
pub(super) struct Wires {
    /// By receiver, then by sender.
    wires: BTreeMap<(DeviceId, DeviceId), Wire>,
}

#[derive(Default)]
struct Wire {
    is_cut: bool,
    delay: Millis,
    /// With when each arrives. None overtakes another.
    on_the_way: VecDeque<(Millis, Vec<u8>)>,
}

impl Wires {
    fn wire(&mut self, from: DeviceId, to: DeviceId) -> &mut Wire {
        self.wires.entry((to, from)).or_default()
    }

    pub fn send(&mut self, now: Millis, from: DeviceId, to: DeviceId, message: Vec<u8>) {
        let wire = self.wire(from, to);
        if !wire.is_cut {
            wire.on_the_way.push_back((now.saturating_add(wire.delay), message));
        }
    }

    /// A message that has reached a device by now, and its sender.
    pub fn take(&mut self, now: Millis, to: DeviceId) -> Option<(DeviceId, Vec<u8>)> {
        let mut inward = self.wires.range_mut((to, DeviceId(0))..=(to, DeviceId(u32::MAX)));
        inward.find_map(|(&(_, from), wire)| {
            Some((from, wire.on_the_way.pop_front_if(|(at, _)| *at <= now)?.1))
        })
    }

    pub fn next_arrival(&self) -> Option<Millis> {
        self.wires.values().filter_map(|wire| Some(wire.on_the_way.front()?.0)).min()
    }

    pub fn cut(&mut self, from: DeviceId, to: DeviceId) {
        let wire = self.wire(from, to);
        wire.is_cut = true;
        wire.on_the_way.clear();
    }

    pub fn delay(&mut self, from: DeviceId, to: DeviceId, delay: Millis) {
        self.wire(from, to).delay = delay;
    }

    pub fn heal(&mut self, now: Millis, from: DeviceId, to: DeviceId) {
        let wire = self.wire(from, to);
        (wire.is_cut, wire.delay) = (false, 0);
        wire.on_the_way.iter_mut().for_each(|(at, _)| *at = now);
    }
}
