//! What the engine of one device and its [`Node`](crate::mesh::Node) tell each other.

use serde::{Deserialize, Serialize};

use super::input::WriteOutcome;
use super::{CallId, RunId};
use crate::program::{ActionId, DeviceId, Millis, OutputId, PortId, Remote, SenseId};
use crate::value::{Text, Value};

/// A message from the engine to its node.
#[derive(Debug, Clone)]
pub enum Outgoing {
    /// A value that another device reads may have changed.
    Changed(PortId),
    Occurred(PortId, Value),
    /// A run's hold on another device's output may have changed.
    Held(RunId, OutputId),
    Call(Box<RemoteCall>),
}

/// A call that the mesh answers.
#[derive(Debug, Clone)]
pub struct RemoteCall {
    pub call: CallId,
    pub run: RunId,
    pub remote: Remote,
    pub args: Vec<Value>,
}

/// A message from the node to its engine. Recordings hold these: add at the end only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Incoming {
    Online(DeviceId, Option<bool>),
    /// A reading, with when it was read, if it was. Unknown with no time is no reading, only a gap.
    Reading(SenseId, Value, Option<Millis>),
    #[serde(rename = "Visit")]
    Run(Box<RemoteRunRequest>),
    /// The run that waits on this call has its resources on this device.
    Granted(CallId, DeviceId),
    Outranked(RunId),
    /// The output of this name does not follow the run's hold, and why.
    Refused(Box<(RunId, Text, Text)>),
    /// The call may or may not have happened, so it fails and is not tried again.
    #[serde(rename = "Doubt")]
    OutcomeUnknown(CallId, Text),
    /// The run has lost a resource, so it fails past any `catch`.
    Abandon(RunId, Text),
    /// The node is a new one, and knows nothing of what runs have asked or been asked.
    #[serde(rename = "Sever")]
    Reset,
    /// The run that holds an output for another device lets go, and waits for its write.
    Release(RunId),
    /// What has become of a run's hold on the other device's output of this name.
    Written(Box<(RunId, Text, Value, WriteOutcome)>),
}

/// A run for another device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemoteRunRequest {
    pub run: RunId,
    pub action: ActionId,
    pub args: Vec<Value>,
    /// A run whose resources it may take for as long as it needs them.
    pub lender: Option<RunId>,
}
