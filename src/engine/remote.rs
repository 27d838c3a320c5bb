//! What the engine of one device and its [`Node`](crate::mesh::Node) tell each other.

use serde::{Deserialize, Serialize};

use super::machine::Machine;
use super::{CallId, EffectKind, Engine, RunId};
use crate::compile::Compiled;
use crate::program::{ActionId, DeviceId, Live, Millis, OutputId, PortId, Remote, SenseId};
use crate::value::{Text, Value};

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

/// Recordings hold these: add at the end only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Incoming {
    Online(DeviceId, Option<bool>),
    /// With when it was read, if it was. Unknown with no time is no reading, only a gap.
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

/// Standing in for other devices.
#[doc(hidden)]
impl Engine {
    pub fn on_remote(&mut self, incoming: Incoming) {
        let (machine, compiled) = (&mut *self.machine, &*self.compiled);
        match incoming {
            Incoming::Online(device, online) => {
                machine.values.set_live(compiled, Live::Online(device), online);
            }
            Incoming::Reading(sense, Value::Unknown, None) => {
                machine.place(compiled, sense, &Value::Unknown)
            }
            Incoming::Reading(sense, value, read_at) => {
                machine.give(compiled, sense, value);
                machine.backdate(sense, read_at.unwrap_or(machine.now));
            }
            Incoming::Run(visit) => machine.admit(compiled, *visit),
            Incoming::Granted(call, device) => machine.grant(compiled, call, device),
            Incoming::Outranked(run) => machine.outrank(compiled, run),
            Incoming::Refused(refusal) => machine.refuse_far_hold(compiled, *refusal),
            Incoming::OutcomeUnknown(call, why) => machine.doubt(compiled, call, why),
            Incoming::Abandon(run, why) => machine.abandon_run(compiled, run, why),
            Incoming::Reset => machine.sever(compiled),
        }
    }

    /// The time of a sense's latest reading.
    pub fn read_at(&self, sense: SenseId) -> Option<Millis> {
        self.machine.values.bands.seen(sense)
    }

    /// The action that a run began with.
    pub fn root(&self, run: RunId) -> Option<ActionId> {
        self.compiled.starters[self.machine.runs[self.machine.runs.find(run)?].starter].action
    }

    /// What a run's hold asks of an output.
    pub fn held(&self, run: RunId, output: OutputId) -> Option<Value> {
        let run = &self.machine.runs[self.machine.runs.find(run)?];
        let hold = run.hold(output)?;
        Some(if self.machine.runs.is_blind(run) { Value::Unknown } else { hold.value.clone() })
    }

    pub fn is_paused(&self) -> bool {
        self.machine.paused
    }
}

impl Machine {
    pub(super) fn tell_mesh(&mut self, outgoing: Outgoing) {
        self.report(EffectKind::Remote(outgoing));
    }

    /// Nothing is known of another device until it has been heard, or silent for long enough.
    pub(super) fn await_peers(&mut self, compiled: &Compiled) {
        for &(peer, _) in &compiled.program.interface.peers {
            self.values.set_live(compiled, Live::Online(peer), Value::Unknown);
        }
    }
}
