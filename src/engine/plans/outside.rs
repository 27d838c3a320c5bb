//! Tasks with no body, which a person or another program claims and finishes.

use super::state::Job;
use crate::compile::Compiled;
use crate::engine::explain::span;
use crate::engine::machine::Machine;
use crate::engine::{Engine, TaskId};
use crate::payload::fit;
use crate::program::{Millis, PlanId, WorkerId};
use crate::value::{Text, Type, Value};

/// A task with no body that is ready.
#[derive(Debug, Clone, PartialEq)]
pub struct OutsideTask {
    pub id: TaskId,
    /// With its plan, as in `book.approve`.
    pub name: Text,
    pub doc: Text,
    pub worker: Text,
    /// Of its result.
    pub ty: Type,
    /// A record of the plan's arguments and the results that it waited for.
    pub inputs: Value,
    /// Its item, if it has `each`.
    pub item: Option<Value>,
    pub pressure: f64,
    /// How much longer somebody's claim on it lasts.
    pub claimed: Option<Millis>,
}

/// Standing in for those who do the tasks that have no body.
#[doc(hidden)]
impl Engine {
    /// Those that are ready, claimed or not, with the highest pressure first.
    pub fn outside_tasks(&self) -> Vec<TaskId> {
        let (plans, compiled) = (&self.machine.plans, &*self.compiled);
        let batches =
            plans.batches.iter().filter(|(_, batch)| batch.task(compiled).action.is_none());
        let mut places: Vec<_> = batches
            .filter(|(_, batch)| batch.is_offered)
            .flat_map(|(&first, batch)| {
                let jobs = (first..).map(TaskId).zip(&batch.jobs);
                let open = jobs.filter(|(_, job)| !matches!(job, Job::Ended(_)));
                open.map(|(id, _)| batch.place(compiled, id))
            })
            .collect();
        places.sort_unstable();
        places.into_iter().map(|(.., id)| id).collect()
    }

    /// `None` unless it has no body, is ready and has not ended.
    pub fn outside_task(&self, id: TaskId) -> Option<OutsideTask> {
        let (machine, program) = (&self.machine, self.program());
        machine.outside_failures(&self.compiled, id)?;
        let (batch, index) = machine.plans.find(id)?;
        let (plan, task) = (&program.plans[batch.plan], batch.task(&self.compiled));
        let needs = task.needs.iter().map(|&need| &plan.tasks[need].item.name);
        let names = plan.params.iter().map(|(name, _)| name).chain(needs);
        let inputs = machine.plans.open[&batch.instance].inputs(task).cloned();
        Some(OutsideTask {
            id,
            name: format!("{}.{}", plan.item.name, task.item.name).into(),
            doc: task.item.doc.clone(),
            worker: program.workers[task.worker].item.name.clone(),
            ty: task.ty.clone(),
            inputs: Value::record(names.zip(inputs)),
            item: batch.item(index).cloned(),
            pressure: batch.pressure(&self.compiled).at(machine.now),
            claimed: match batch.jobs[index] {
                Job::Claimed { until, .. } => Some(until - machine.now),
                _ => None,
            },
        })
    }

    /// The unclaimed one of highest pressure, for this worker or any, if the worker has a free
    /// slot and is awake.
    pub fn next_task(&self, worker: Option<WorkerId>) -> Option<TaskId> {
        let (machine, compiled) = (&self.machine, &*self.compiled);
        let workers = worker.map_or(0..compiled.program.workers.len() as u32, |it| it.0..it.0 + 1);
        let firsts = workers.map(WorkerId).filter_map(|id| {
            let (crew, worker) = (&machine.plans.workers[id], &compiled.program.workers[id]);
            let &(_, name, task) = crew.outside.first().filter(|_| crew.busy < worker.slots)?;
            let pressure = machine.plans.find(task)?.0.pressure(compiled).at(machine.now);
            (machine.wakes_at(compiled, task) <= machine.now).then_some((pressure, name, task))
        });
        let best = firsts.min_by(|a, b| b.0.total_cmp(&a.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        best.map(|(.., task)| task)
    }

    /// The unclaimed one of highest pressure that comes from this task of this plan.
    pub fn next_task_of(&self, plan: PlanId, task: usize) -> Option<TaskId> {
        let plans = &self.machine.plans;
        let queue = &plans.workers[self.program().plans[plan].tasks[task].worker].outside;
        let is_it = |id| plans.find(id).is_some_and(|(it, _)| (it.plan, it.task) == (plan, task));
        queue.iter().map(|&(.., id)| id).find(|&id| is_it(id))
    }

    /// Keeps it from others, and takes one of its worker's slots, for so long.
    pub fn claim_task(&mut self, id: TaskId, length: Millis) {
        if let Some(failures) = self.machine.outside_failures(&self.compiled, id) {
            let until = self.machine.now.saturating_add(length);
            self.machine.propose_job(&self.compiled, id, Job::Claimed { until, failures });
        }
    }

    /// Claimed or not. A result that does not fit the task's type is a failure, and one that
    /// fails is offered again as often as its `retry` says.
    pub fn finish_task(&mut self, id: TaskId, result: Result<Value, Text>) {
        let (machine, compiled) = (&mut self.machine, &*self.compiled);
        let Some((failures, (batch, _))) =
            machine.outside_failures(compiled, id).zip(machine.plans.find(id))
        else {
            return;
        };
        let task = batch.task(compiled);
        let misfit = |why| Text::from(format!("its result does not fit: {why}"));
        let job = match result.and_then(|value| fit(&value, &task.ty).map_err(misfit)) {
            Err(_) if failures < task.outside.retry => Job::Ready { failures: failures + 1 },
            result => Job::Ended(result),
        };
        machine.propose_job(compiled, id, job);
    }
}

impl Machine {
    /// How often it has failed, if it is a job that can be finished from outside.
    fn outside_failures(&self, compiled: &Compiled, id: TaskId) -> Option<u32> {
        let (batch, index) = self.plans.find(id)?;
        let (Job::Ready { failures } | Job::Claimed { failures, .. }) = batch.jobs[index] else {
            return None;
        };
        (batch.is_offered && batch.task(compiled).action.is_none()).then_some(failures)
    }

    /// Ends the claims that have lapsed, and fails the jobs that have timed out.
    pub(super) fn pass_deadlines(&mut self, compiled: &Compiled) {
        while let Some(&(due, id)) = self.plans.deadlines.first().filter(|it| it.0 <= self.now) {
            self.plans.deadlines.pop_first();
            let Some((batch, index)) = self.plans.find(id) else { continue };
            match batch.jobs[index] {
                _ if batch.deadline == Some(due) => {
                    let why = format!("nobody finished it in {}", span(due - batch.ready_at));
                    self.propose_job(compiled, id, Job::Ended(Err(why.into())));
                }
                Job::Claimed { failures, .. } => {
                    self.set_job(compiled, id, Job::Ready { failures })
                }
                _ => {}
            }
        }
    }
}
