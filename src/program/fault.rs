//! What a test or an input line can do to the devices of a simulation.

use serde::{Deserialize, Serialize};

use super::{Device, DeviceId, Table};
use crate::value::Text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InjectedFault {
    pub kind: FaultKind,
    pub scope: FaultScope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FaultKind {
    Cut,
    Delay,
    Heal,
    Crash,
}

/// Whose traffic it concerns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum FaultScope {
    All,
    Device(DeviceId),
    Pair(DeviceId, DeviceId),
    Link(Text),
}

impl FaultKind {
    pub const ALL: [Self; 4] = [Self::Cut, Self::Delay, Self::Heal, Self::Crash];

    pub fn word(self) -> &'static str {
        &self.column()[1..]
    }

    /// Its name in an input line.
    pub fn column(self) -> &'static str {
        match self {
            Self::Cut => "$cut",
            Self::Delay => "$delay",
            Self::Heal => "$heal",
            Self::Crash => "$crash",
        }
    }

    pub fn takes(self) -> &'static str {
        match self {
            Self::Cut => "a device, two devices or a link",
            Self::Delay => "a device, two devices or a link, and then a duration",
            Self::Heal => "a device, two devices, a link or nothing",
            Self::Crash => "a device, and then how long it is down",
        }
    }
}

impl InjectedFault {
    /// A fault, or `None` unless it is given what it [takes](FaultKind::takes).
    pub fn new(kind: FaultKind, scope: FaultScope, has_length: bool) -> Option<Self> {
        let fits = match kind {
            FaultKind::Cut => scope != FaultScope::All && !has_length,
            FaultKind::Delay => scope != FaultScope::All && has_length,
            FaultKind::Heal => !has_length,
            FaultKind::Crash => matches!(scope, FaultScope::Device(_)),
        };
        fits.then_some(Self { kind, scope })
    }

    /// What it is injected into, in words.
    pub fn subject(&self, devices: &Table<DeviceId, Device>) -> String {
        let name = |device: &DeviceId| &devices[*device].item.name;
        match &self.scope {
            FaultScope::All => "everything".into(),
            FaultScope::Device(device) => name(device).to_string(),
            FaultScope::Pair(one, other) => format!("{} to {}", name(one), name(other)),
            FaultScope::Link(link) => link.to_string(),
        }
    }
}
