//! The one place where a program's time zone is looked up.

use jiff::tz::TimeZone;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::value::Text;

/// A time zone that this device has. It is stored as its name, so reading a program back fails on
/// a device that lacks its zone.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Zone {
    name: Text,
    #[serde(skip)]
    rules: TimeZone,
}

impl Zone {
    /// Looks a zone up in this device's database.
    pub fn find(name: &Text) -> Option<Self> {
        Some(Self { rules: TimeZone::get(name).ok()?, name: name.clone() })
    }

    pub fn rules(&self) -> TimeZone {
        self.rules.clone()
    }
}

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = Text::deserialize(deserializer)?;
        Self::find(&name)
            .ok_or_else(|| Error::custom(format!("there is no time zone called `{name}`")))
    }
}
