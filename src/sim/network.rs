//! The links between simulated devices, which can be cut and slowed.

use std::collections::{BTreeMap, VecDeque};

use crate::program::{DeviceId, Millis};

#[derive(Default)]
pub struct Network {
    /// By receiver, then by sender.
    routes: BTreeMap<(DeviceId, DeviceId), Route>,
}

#[derive(Default)]
struct Route {
    is_cut: bool,
    delay: Millis,
    /// Messages, each with its time of arrival. None overtakes another.
    in_transit: VecDeque<(Millis, Vec<u8>)>,
}

impl Network {
    fn route(&mut self, from: DeviceId, to: DeviceId) -> &mut Route {
        self.routes.entry((to, from)).or_default()
    }

    pub fn send(&mut self, now: Millis, from: DeviceId, to: DeviceId, message: Vec<u8>) {
        let route = self.route(from, to);
        if !route.is_cut {
            route.in_transit.push_back((now.saturating_add(route.delay), message));
        }
    }

    /// A message that has reached a device by now, and its sender.
    pub fn take(&mut self, now: Millis, to: DeviceId) -> Option<(DeviceId, Vec<u8>)> {
        let mut inward = self.routes.range_mut((to, DeviceId(0))..=(to, DeviceId(u32::MAX)));
        inward.find_map(|(&(_, from), route)| {
            Some((from, route.in_transit.pop_front_if(|(at, _)| *at <= now)?.1))
        })
    }

    pub fn next_arrival(&self) -> Option<Millis> {
        self.routes.values().filter_map(|route| Some(route.in_transit.front()?.0)).min()
    }

    pub fn cut(&mut self, from: DeviceId, to: DeviceId) {
        let route = self.route(from, to);
        route.is_cut = true;
        route.in_transit.clear();
    }

    pub fn delay(&mut self, from: DeviceId, to: DeviceId, delay: Millis) {
        self.route(from, to).delay = delay;
    }

    pub fn heal(&mut self, now: Millis, from: DeviceId, to: DeviceId) {
        let route = self.route(from, to);
        (route.is_cut, route.delay) = (false, 0);
        route.in_transit.iter_mut().for_each(|(at, _)| *at = now);
    }
}
