//! A run's hold on an output, and whether the device has heard of it.

use serde::{Deserialize, Serialize};

use crate::engine::input::WriteOutcome;
use crate::program::{Millis, OutputId};
use crate::value::Value;

/// How the reason begins when a run fails for a hold that the device may have had, or has not.
pub const OUTCOME_UNKNOWN: &str = "outcome unknown";
pub const NOT_DELIVERED: &str = "the hold did not reach";

/// How long after a failed write a run gives up its hold, if no other write has succeeded.
const GIVE_UP_AFTER: Millis = 10_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunHold {
    pub output: OutputId,
    pub value: Value,
    /// The step or action that it ends with.
    pub scope: usize,
    /// A number that is higher for a later hold.
    pub serial: u64,
    #[serde(default)]
    pub delivery: Delivery,
    /// When the run gives up, as the writes of this hold are failing.
    #[serde(default)]
    pub gives_up_at: Option<Millis>,
    /// The run has given up, and fails even if a last try succeeds.
    #[serde(default)]
    pub is_given_up: bool,
}

/// What is known of a hold's value at the device.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Delivery {
    /// It has not been written, or nothing confirms the output's writes.
    #[default]
    Untracked,
    Unconfirmed {
        may_have_arrived: bool,
    },
    Failed {
        may_have_arrived: bool,
    },
    Confirmed,
}

impl Delivery {
    pub fn may_have_arrived(self) -> bool {
        match self {
            Self::Untracked => false,
            Self::Unconfirmed { may_have_arrived } | Self::Failed { may_have_arrived } => {
                may_have_arrived
            }
            Self::Confirmed => true,
        }
    }

    /// The state once another try may be under way.
    pub fn awaited(self) -> Self {
        Self::Unconfirmed { may_have_arrived: self.may_have_arrived() }
    }
}

impl RunHold {
    /// The hold after this outcome of a write to its output.
    pub fn after(&self, value: &Value, outcome: WriteOutcome, now: Millis) -> Self {
        let mut hold = self.clone();
        if outcome == WriteOutcome::Confirmed {
            hold.gives_up_at = None;
        }
        match (outcome, self.delivery) {
            (WriteOutcome::Expected, _) | (_, Delivery::Untracked) => {}
            _ if *value != self.value => {}
            (WriteOutcome::Confirmed, _) => hold.delivery = Delivery::Confirmed,
            (
                WriteOutcome::Failed { may_have_arrived }
                | WriteOutcome::Overtaken { may_have_arrived },
                before,
            ) => {
                if matches!(outcome, WriteOutcome::Failed { .. }) {
                    hold.gives_up_at.get_or_insert(now + GIVE_UP_AFTER);
                }
                if before != Delivery::Confirmed {
                    let may_have_arrived = may_have_arrived || before.may_have_arrived();
                    hold.delivery = Delivery::Failed { may_have_arrived };
                }
            }
        }
        hold
    }
}
