//! The store that simulated devices share. It answers at once, unless a device is cut off.

use std::collections::BTreeSet;

use crate::host::StoreEvent;
use crate::program::{DeviceId, Millis};
use crate::shared::{Memory, Reply, Write};

const CUT: &str = "the link is cut";

/// A store's server. Its methods give the events that devices are to get.
#[derive(Default)]
pub struct StoreServer {
    memory: Memory,
    watchers: BTreeSet<DeviceId>,
    cut_off: BTreeSet<DeviceId>,
}

impl StoreServer {
    pub fn watch(&mut self, now: Millis, device: DeviceId) -> StoreEvent {
        self.watchers.insert(device);
        match self.cut_off.contains(&device) {
            true => StoreEvent::Unreachable(CUT.into()),
            false => StoreEvent::Change(self.memory.snapshot(now)),
        }
    }

    pub fn unwatch(&mut self, device: DeviceId) {
        self.watchers.remove(&device);
    }

    pub fn write(
        &mut self,
        now: Millis,
        writer: DeviceId,
        write: Write,
    ) -> Vec<(DeviceId, StoreEvent)> {
        let key = write.key.clone();
        let (reply, change) = match self.cut_off.contains(&writer) {
            true => (Reply::Failed(CUT.into()), None),
            false => self.memory.write(write, now),
        };
        let reached = self.watchers.difference(&self.cut_off);
        let changes = reached.filter_map(|&it| Some((it, StoreEvent::Change(change.clone()?))));
        changes.chain([(writer, StoreEvent::Reply(key, reply))]).collect()
    }

    /// Cuts a device off, or lets it back.
    pub fn set_cut(&mut self, now: Millis, device: DeviceId, is_cut: bool) -> Option<StoreEvent> {
        let is_news =
            if is_cut { self.cut_off.insert(device) } else { self.cut_off.remove(&device) };
        (is_news && self.watchers.contains(&device)).then(|| self.watch(now, device))
    }
}
