//! What the program of one device has to do with the other devices.

use serde::{Deserialize, Serialize};

use super::{ActionId, DeviceId, EventId, Expr, LinkId, OutputId, SenseId, Table, ids};
use crate::value::Text;

ids!(PortId);

/// The variable that holds the key which devices share.
pub const MESH_KEY: &str = "HILL_MESH_KEY";

/// A device's ties to the others. It is empty until a program is [split](crate::compile::split).
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Interface {
    /// The device that the program is for.
    pub device: Option<DeviceId>,
    /// The devices that it talks to, and over which link. A simulation needs none.
    pub peers: Vec<(DeviceId, Option<LinkId>)>,
    pub ports: Table<PortId, Port>,
    /// Outputs that stand for another device's, so that runs can hold them, with its name for them.
    pub remote_outputs: Vec<(OutputId, DeviceId, Text)>,
    /// Events that stand for another device's.
    pub remote_events: Vec<(EventId, DeviceId)>,
}

/// One end of one thing that goes between two devices. The ends meet if name and shape are equal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Port {
    pub peer: DeviceId,
    pub name: Text,
    /// Its type and priority, in words.
    pub shape: Text,
    pub end: End,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum End {
    /// Sends a value whenever it changes.
    Send(Box<SentValue>),
    /// The sense has the peer's value, and is unknown while the peer is silent.
    Receive(SenseId),
    /// Sends each occurrence.
    Announce(EventId),
    /// Raises the event when the peer announces it.
    Raise(EventId),
    /// Has the peer start a run.
    Ask,
    /// The same, for a run that only has the peer's resources on behalf of a run of `root`.
    Lease { root: ActionId, loss: Loss },
    /// Starts a run of the action when the peer asks.
    Serve { action: ActionId, priority: u32, service: Service },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Service {
    Call,
    Assignment,
    Hold,
    Lease,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SentValue {
    pub value: Expr,
    /// The sense, if its readings are counted, so that even those that change nothing are sent.
    pub each_reading: Option<SenseId>,
    /// The rule's priority, if this is its `when`. It is false while that priority is paused.
    pub priority: Option<u32>,
}

/// What becomes of a run whose lease is lost with its device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loss {
    /// Only its calls there needed the lease, and they will fail by themselves.
    Harmless,
    Fails,
    /// It is a `keep`, so it is interrupted, and starts again when the device is back.
    Interrupts,
}

impl End {
    pub fn is_outward(&self) -> bool {
        matches!(self, Self::Send(_) | Self::Announce(_) | Self::Ask | Self::Lease { .. })
    }
}

impl Interface {
    /// The device that a sense really is on, if that is another.
    pub fn home_of(&self, sense: SenseId) -> Option<DeviceId> {
        let receives = |port: &&Port| matches!(port.end, End::Receive(id) if id == sense);
        self.ports.iter().find(receives).map(|port| port.peer)
    }
}

/// The name of something that splitting makes: `water@pump` is the rule `water` holding `pump`.
pub fn proxy_name(owner: &str, target: &str) -> Text {
    let rule = owner.split(['@', '#']).next().unwrap_or(owner);
    format!("{rule}@{target}").into()
}

/// The name that a person knows, of something that splitting may have made.
pub fn plain_name(name: &str) -> &str {
    match name.split_once('@') {
        // `cron("@daily")` and `--call 'mail("a@b")'` are not such names.
        Some((owner, _)) if !owner.contains('(') => owner,
        _ => name,
    }
}
