//! The store that simulated devices share. It answers at once, unless a device is cut off.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::{EffectKind, Engine, Input};
use crate::program::{DeviceId, Millis};
use crate::shared::{Change, Memory, Order, Replica, Reply, Write};

#[derive(Default)]
pub(super) struct Store {
    memory: Memory,
    /// Of the devices that use it and are running.
    replicas: BTreeMap<DeviceId, Replica>,
    cut_off: BTreeSet<DeviceId>,
    /// Devices whose replicas may have something to say.
    stirred: BTreeSet<DeviceId>,
}

impl Store {
    /// `None` if the device does not use the store.
    fn replica(&mut self, device: DeviceId, engine: &Engine) -> Option<&mut Replica> {
        let identity = engine.shares()?;
        Some(self.replicas.entry(device).or_insert_with(|| {
            let mut replica = Replica::new(identity);
            if !self.cut_off.contains(&device) {
                replica.hear(engine.now(), self.memory.whole(engine.now()));
            }
            replica
        }))
    }

    pub fn notice(&mut self, device: DeviceId, engine: &Engine, effect: &EffectKind) {
        match (self.replica(device, engine), effect) {
            (Some(replica), EffectKind::Share(share)) => {
                replica.ask(engine.now(), (**share).clone())
            }
            (Some(replica), EffectKind::Cancel { call }) => replica.cancel(*call),
            _ => {}
        }
    }

    /// After a device's step: makes its writes, and adds to its inputs.
    pub fn serve(&mut self, device: DeviceId, engine: &Engine, inputs: &mut Vec<Input>) {
        self.stirred.remove(&device);
        let orders = self.replica(device, engine).map(|replica| replica.orders(engine));
        for order in orders.into_iter().flatten() {
            self.stirred.insert(device);
            match order {
                Order::Give(input) => inputs.push(input),
                Order::Write(write) => self.write(engine.now(), device, write),
                Order::Verdict(..) | Order::Fault(_) => {}
            }
        }
    }

    fn write(&mut self, now: Millis, writer: DeviceId, write: Write) {
        let key = write.key.clone();
        let (reply, change) = match self.cut_off.contains(&writer) {
            true => (Reply::Failed("the link is cut".into()), None),
            false => self.memory.write(write, now),
        };
        for (device, replica) in &mut self.replicas {
            if let Some(change) = change.as_ref().filter(|_| !self.cut_off.contains(device)) {
                replica.hear(now, change.clone());
                self.stirred.insert(*device);
            }
            if *device == writer {
                replica.reply(now, &key, reply.clone());
            }
        }
    }

    pub fn set_cut(&mut self, now: Millis, device: DeviceId, is_cut: bool) {
        let is_news =
            if is_cut { self.cut_off.insert(device) } else { self.cut_off.remove(&device) };
        if let Some(replica) = self.replicas.get_mut(&device).filter(|_| is_news) {
            replica.hear(now, if is_cut { Change::Lost } else { self.memory.whole(now) });
            self.stirred.insert(device);
        }
    }

    pub fn crash(&mut self, device: DeviceId) {
        self.replicas.remove(&device);
        self.stirred.remove(&device);
    }

    pub fn is_due(&self, now: Millis, device: DeviceId) -> bool {
        let due = self.replicas.get(&device).and_then(Replica::due);
        self.stirred.contains(&device) || due.is_some_and(|due| due <= now)
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        self.replicas.values().filter_map(Replica::due).min()
    }
}
