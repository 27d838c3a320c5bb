//! With a shared store, boards and plans are copies of what the store holds. The engine asks for
//! each change with a [`Share`], and makes it when the [`StoreUpdate`] of it comes.

use serde::{Deserialize, Serialize};

pub use super::colony::{BatchPart, Job, PlanPart, TaskPart, Trace, TracePart};
pub use super::ids::derived_id;

use super::{CallId, TaskId};
use crate::program::Millis;
use crate::value::Text;

/// What the engine asks of the store. It names things as text, so it outlasts a reload.
#[derive(Debug, Clone)]
pub enum Share {
    /// A run's call, to be [answered](super::Engine::answer). It must not go out before the state is
    /// saved, unless it is `urgent`.
    Call {
        call: CallId,
        pheromone: Text,
        change: BoardChange,
        urgent: bool,
    },
    /// A plan has been called. This and `Close` also wait for the state to be saved.
    Open(u64, PlanPart),
    Close(u64),
    /// The jobs of a stage. The first batch that reaches the store stands.
    Batch(u64, BatchPart),
    /// A change to a job of this plan.
    Job(u64, TaskId, JobChange),
}

/// What a run asks of a board.
#[derive(Debug, Clone)]
pub enum BoardChange {
    Deposit(Trace),
    /// At a place or everywhere, by a factor or else to nothing.
    Reinforce(Option<Text>, Option<f64>),
    Take(Option<Text>),
    /// Nothing: the answer says that the store has been heard from.
    Wait,
}

/// What a process asks the store to do with a job.
#[derive(Debug, Clone)]
pub enum JobChange {
    /// Asks for the right to run it.
    Lease,
    Release,
    /// The end of a leased job.
    Report(TaskPart),
    /// A claim, a failure or the end of a job with no body.
    Outside(TaskPart),
}

/// What the store holds. Recordings hold these: add at the end only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum StoreUpdate {
    /// All that it holds has been told, and these are its plans.
    Whole(Vec<u64>),
    /// It is out of reach.
    Lost,
    /// A trace, or its removal. A later trace has a higher id. One that `is_new` has just been deposited.
    Trace {
        pheromone: Text,
        id: u64,
        part: Option<TracePart>,
        is_new: bool,
    },
    Plan(u64, PlanPart),
    /// A plan is gone, with the reason to give to a caller that still waits for it.
    PlanGone(u64, Text),
    Batch(u64, BatchPart),
    /// This process has the lease.
    Granted(u64, TaskId),
    Job(TaskId, TaskPart),
}

/// Moves a time to another clock. One that never comes stays so.
pub fn shift(time: &mut Millis, by: Millis) {
    if *time != Millis::MAX {
        *time = time.saturating_add(by);
    }
}
