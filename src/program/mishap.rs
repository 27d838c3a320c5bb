//! What a test or an input line can do to the devices of a simulation.

use serde::{Deserialize, Serialize};

use super::{DeviceId, Program};
use crate::value::Text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mishap {
    pub kind: MishapKind,
    pub reach: Reach,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MishapKind {
    Cut,
    Delay,
    Heal,
    Crash,
}

/// Whose traffic it concerns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Reach {
    All,
    Device(DeviceId),
    Pair(DeviceId, DeviceId),
    Link(Text),
}

impl MishapKind {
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

impl Mishap {
    /// `None` unless it is given what it [takes](MishapKind::takes).
    pub fn new(kind: MishapKind, reach: Reach, has_length: bool) -> Option<Self> {
        let fits = match kind {
            MishapKind::Cut => reach != Reach::All && !has_length,
            MishapKind::Delay => reach != Reach::All && has_length,
            MishapKind::Heal => !has_length,
            MishapKind::Crash => matches!(reach, Reach::Device(_)),
        };
        fits.then_some(Self { kind, reach })
    }

    /// Whom it befalls, in words.
    pub fn subject(&self, program: &Program) -> String {
        let name = |device: &DeviceId| &program.devices[*device].item.name;
        match &self.reach {
            Reach::All => "everything".into(),
            Reach::Device(device) => name(device).to_string(),
            Reach::Pair(one, other) => format!("{} to {}", name(one), name(other)),
            Reach::Link(link) => link.to_string(),
        }
    }
}
