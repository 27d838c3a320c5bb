//! The plans that are under way. Each of a plan's tasks is a *stage*, which once it is ready has a
//! *batch* of *jobs*: one, or one for each item.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::pressure::Pressure;
use crate::compile::Compiled;
use crate::engine::{RunId, TaskId};
use crate::program::{Millis, PlanId, Task};
use crate::value::{Text, Type, Value};

/// One call of a plan.
pub struct Instance {
    pub plan: PlanId,
    pub args: Vec<Value>,
    /// `None` if it was called in another process.
    pub caller: Option<RunId>,
    /// As in [`PlanPart`](crate::engine::sharing::PlanPart).
    pub parent: Option<(u64, TaskId)>,
    pub is_stored: bool,
    pub trail: Option<u64>,
    pub began: Millis,
    pub progress: Progress,
}

/// How far a call of a plan has come. A restore works it out from the batches.
pub struct Progress {
    pub stages: Vec<Stage>,
    /// Stages without an end.
    pub unended: usize,
    /// Jobs that are over, and all jobs. A stage without a batch counts as one.
    pub jobs: (usize, usize),
}

/// One of a plan's tasks, in one call.
#[derive(Default)]
pub struct Stage {
    /// How many of the stages that it needs are not done.
    pub waits_for: usize,
    /// One of them never will be.
    pub is_doomed: bool,
    pub batch: Option<u64>,
    pub end: Option<End>,
}

/// How a stage has ended.
pub enum End {
    Done(Value),
    Failed(Text),
    Skipped,
}

/// The jobs of a stage that is ready.
pub struct Batch {
    pub instance: u64,
    pub plan: PlanId,
    pub task: usize,
    pub ready_at: Millis,
    /// The list after `each`, or unknown for a task without; or why the stage cannot be done.
    pub items: Result<Value, Text>,
    /// When those of its jobs that are done from outside time out.
    pub deadline: Option<Millis>,
    pub jobs: Vec<Job>,
    pub unended: usize,
    /// Its jobs are in their worker's queue. A saved batch waits until what it needs is done.
    pub is_offered: bool,
}

/// The state of one job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Job {
    /// `failures` counts those that came from outside.
    Ready {
        failures: u32,
    },
    /// It has a slot, and a run that has begun or is waiting for its resources.
    Running(RunId),
    /// Its run waits for a plan, without a slot. When that is over, it queues for one.
    Calling(RunId),
    /// Somebody outside has it, and it has a slot.
    Claimed {
        until: Millis,
        failures: u32,
    },
    Ended(Result<Value, Text>),
    /// It has a slot, and has asked a shared store for its lease.
    Asking,
    /// Its end or its claim is on the way to that store.
    Reporting,
    /// Another process has its lease.
    Away,
}

/// A job's place in a queue: by pressure, then task name, then item.
pub type Place = (i128, u32, TaskId);

/// A worker's slots and queues.
#[derive(Default)]
pub struct WorkerQueue {
    /// Slots in use.
    pub busy: u32,
    pub queue: BTreeSet<Place>,
    /// Jobs with no body, which wait for somebody outside.
    pub outside: BTreeSet<Place>,
    pub is_dirty: bool,
}

impl Job {
    pub const NEW: Self = Self::Ready { failures: 0 };

    pub fn has_slot(&self) -> bool {
        matches!(self, Self::Running(_) | Self::Claimed { .. } | Self::Asking)
    }

    /// The size of its result, or of the reason why it failed.
    pub fn size(&self) -> usize {
        match self {
            Self::Ended(result) => result.as_ref().map_or_else(|why| why.len(), Value::size),
            _ => 0,
        }
    }

    pub fn run(&self) -> Option<RunId> {
        if let Self::Running(run) | Self::Calling(run) = self { Some(*run) } else { None }
    }
}

/// How many jobs a batch with these items has.
pub fn count(items: &Value) -> usize {
    items.as_list().map_or(1, <[Value]>::len)
}

impl Batch {
    pub fn new(
        instance: u64,
        plan: PlanId,
        task: usize,
        ready_at: Millis,
        items: Result<Value, Text>,
        deadline: Option<Millis>,
    ) -> Self {
        let unended = items.as_ref().map_or(0, count);
        let jobs = vec![Job::NEW; unended];
        Self { instance, plan, task, ready_at, items, deadline, jobs, unended, is_offered: false }
    }

    /// How its stage ends, once all its jobs have.
    pub fn end(&self, compiled: &Compiled) -> End {
        let results = self.jobs.iter().filter_map(|job| match job {
            Job::Ended(result) => Some(result.clone()),
            _ => None,
        });
        let task = self.task(compiled);
        match self.items.clone().and_then(|_| results.collect::<Result<Vec<_>, _>>()) {
            Err(why) => End::Failed(why),
            Ok(_) if task.ty == Type::Nothing => End::Done(Value::Unknown),
            Ok(results) if task.each.is_some() => End::Done(Value::list(results)),
            Ok(mut results) => End::Done(results.pop().into()),
        }
    }

    pub fn task<'a>(&self, compiled: &'a Compiled) -> &'a Task {
        &compiled.program.plans[self.plan].tasks[self.task]
    }

    pub fn pressure(&self, compiled: &Compiled) -> Pressure {
        let task = self.task(compiled);
        Pressure::new(task, &compiled.program.workers[task.worker], self.ready_at)
    }

    pub fn place(&self, compiled: &Compiled, id: TaskId) -> Place {
        let name_order = compiled.colony.tasks[self.plan][self.task].name_order;
        (self.pressure(compiled).order(), name_order, id)
    }

    pub fn item(&self, index: usize) -> Option<&Value> {
        self.items.as_ref().ok()?.as_list()?.get(index)
    }
}

impl Instance {
    pub fn new(compiled: &Compiled, plan: PlanId, args: Vec<Value>) -> Self {
        let tasks = &compiled.program.plans[plan].tasks;
        let stages =
            tasks.iter().map(|task| Stage { waits_for: task.needs.len(), ..Stage::default() });
        Self {
            plan,
            args,
            caller: None,
            parent: None,
            is_stored: false,
            trail: None,
            began: 0,
            progress: Progress {
                stages: stages.collect(),
                unended: tasks.len(),
                jobs: (0, tasks.len()),
            },
        }
    }

    /// The record of its results or, of the tasks that failed, the reason of the first by name.
    pub fn outcome(&self, compiled: &Compiled) -> Result<Value, Text> {
        let plan = &compiled.program.plans[self.plan];
        let stages = || plan.tasks.iter().map(|task| &task.item.name).zip(&self.progress.stages);
        let failures = stages().filter_map(|(name, stage)| match &stage.end {
            Some(End::Failed(why)) => Some((name, why)),
            _ => None,
        });
        match failures.min() {
            Some((name, why)) => {
                Err(format!("the task `{}.{name}` failed: {why}", plan.item.name).into())
            }
            None => Ok(Value::record(stages().map(|(name, stage)| (name, stage.result().clone())))),
        }
    }

    /// A task's first locals: the plan's arguments, then the results that it needs.
    pub fn inputs(&self, task: &Task) -> impl Iterator<Item = &Value> {
        self.args.iter().chain(task.needs.iter().map(|&need| self.progress.stages[need].result()))
    }
}

impl Stage {
    pub fn result(&self) -> &Value {
        if let Some(End::Done(value)) = &self.end { value } else { &Value::Unknown }
    }
}
