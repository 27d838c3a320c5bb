//! One value on its way to a device.

use crate::program::Millis;
use crate::value::Value;

#[derive(Clone)]
pub struct Write {
    pub value: Value,
    /// Whether the value is other than the safe one.
    pub is_on: bool,
    pub serial: u64,
    /// Its place in line: the serial number of the first unconfirmed write that it replaces.
    pub turn: u64,
    /// When it began to wait for other writes.
    pub since: Millis,
    /// It has been given more time once, for the outputs that need this one to go safe first.
    pub is_postponed: bool,
    /// The plugin has taken it, and only the `readback` is missing.
    pub is_acknowledged: bool,
    /// An earlier try may have reached the device.
    pub may_have_arrived: bool,
}

impl Write {
    pub fn new(value: Value, is_on: bool, serial: u64, since: Millis) -> Self {
        let (is_postponed, is_acknowledged, may_have_arrived) = Default::default();
        Self {
            value,
            is_on,
            serial,
            turn: serial,
            since,
            is_postponed,
            is_acknowledged,
            may_have_arrived,
        }
    }
}
