//! Plans: from the call of one, through its stages, to its result.

mod jobs;
mod outside;
mod pressure;
mod state;

pub use outside::OutsideTask;
pub use state::{Batch, End, Instance, Job, Plans};

use super::machine::Machine;
use super::runs::{RunKey, Wait};
use super::saved::Key;
use super::sharing::{BatchPart, Share, derived_id};
use super::{EffectKind, PlanEvent, PlanReport, RunId, TaskId};
use crate::compile::Compiled;
use crate::compile::slots::length;
use crate::program::eval::eval;
use crate::program::{Expr, Outcome, PlanId};
use crate::value::{Text, Value};

/// In all open plans together.
const MOST_JOBS: usize = 1_000_000;

impl Machine {
    /// A run calls a plan. Gives the id to wait for.
    pub(super) fn call_plan(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        plan: PlanId,
        args: Vec<Value>,
    ) -> u64 {
        let (id, run) = (self.unique_id(), &self.runs[key]);
        let (caller, trail, task) = (run.id, run.trail, run.task);
        let parent = task.and_then(|task| Some((self.plans.find(task)?.0.instance, task)));
        let instance = Instance { parent, ..Instance::new(compiled, plan, args) };
        self.open_plan(id, Instance { caller: Some(caller), trail, began: self.now, ..instance });
        self.tell(id, None, PlanEvent::Began);
        if self.shares.is_some() {
            self.share_plan(compiled, id);
        }
        if let Some(task) = self.job_of(key) {
            self.set_job(compiled, task, Job::Calling(caller));
        }
        id
    }

    pub(super) fn open_plan(&mut self, id: u64, instance: Instance) {
        let stages = 0..instance.stages.len().max(1);
        self.plans.to_review.extend(stages.map(|task| (id, task)));
        instance.caller.iter().for_each(|_| self.unsaved.insert(Key::Plan(id)));
        self.plans.open.insert(id, instance);
        self.contest.open();
    }

    /// The caller has failed, timed out or been interrupted.
    pub(super) fn abandon_plan(&mut self, compiled: &Compiled, key: RunKey, id: u64) {
        self.plans.to_cancel.push(id);
        self.contest.open();
        self.regain_slot(compiled, key);
    }

    /// A run whose plan has not ended well has undos or a `catch` to get on with, so it does not queue.
    pub(super) fn regain_slot(&mut self, compiled: &Compiled, key: RunKey) {
        if let Some(task) = self.job_of(key) {
            self.set_job(compiled, task, Job::Running(self.runs[key].id));
        }
    }

    /// The job that a run is doing, unless it has been taken away.
    fn job_of(&self, key: RunKey) -> Option<TaskId> {
        let run = &self.runs[key];
        run.task.filter(|&task| self.plans.job(task).and_then(Job::run) == Some(run.id))
    }

    /// Moves every plan on as far as it can go, and lets the workers take their tasks.
    #[inline]
    pub(super) fn attend_plans(&mut self, compiled: &Compiled) {
        if compiled.program.plans.is_empty() {
            return;
        }
        self.pass_deadlines(compiled);
        loop {
            if let Some(id) = self.plans.to_cancel.pop() {
                self.tell(id, None, PlanEvent::Ended(Outcome::Interrupted));
                self.close_plan(compiled, id);
            } else if let Some((id, task)) = self.plans.to_review.pop_front() {
                self.review_stage(compiled, id, task);
            } else if let Some((id, task)) = self.plans.to_expand.pop_front() {
                self.expand(compiled, id, task);
            } else if let Some(worker) = self.plans.to_offer.pop() {
                self.take_jobs(compiled, worker);
            } else {
                return;
            }
        }
    }

    pub(super) fn review_stage(&mut self, compiled: &Compiled, id: u64, task: usize) {
        let Some(instance) = self.plans.open.get(&id) else { return };
        let Some(stage) = instance.stages.get(task) else {
            return self.plan_is_over(compiled, id);
        };
        let batch = stage.batch.map(|first| (first, &self.plans.batches[&first]));
        match batch {
            _ if stage.end.is_some() => {}
            Some((_, batch)) if batch.unended == 0 => {
                self.end_stage(compiled, id, task, batch.end(compiled));
            }
            _ if stage.is_doomed => self.end_stage(compiled, id, task, End::Skipped),
            _ if stage.waits_for > 0 => {}
            None => self.plans.to_expand.push_back((id, task)),
            Some((first, batch)) if !batch.is_offered => self.offer_batch(compiled, first),
            Some(_) => {}
        }
    }

    /// Makes the jobs of a stage that has become ready.
    fn expand(&mut self, compiled: &Compiled, id: u64, index: usize) {
        let instance = self.plans.open.get(&id);
        let Some(instance) = instance.filter(|it| it.stages[index].batch.is_none()) else { return };
        let (plan, view) = (instance.plan, self.view(compiled));
        let task = &compiled.program.plans[plan].tasks[index];
        // Only the worker's device is sure to have the live values that `each` reads.
        let is_elsewhere = compiled.program.workers[task.worker].slots == 0
            && task.each.iter().chain(&task.outside.timeout).any(|expr| !expr.reads().is_empty());
        if self.shares.is_some() && (is_elsewhere || !instance.is_stored) {
            return;
        }
        let work_out = |expr: &Expr| {
            let value = eval(expr, &mut instance.inputs(task).cloned().collect(), &view);
            let unknown = || format!("`{}` is unknown", compiled.program.sources.text(expr.span));
            if value.is_known() { Ok(value) } else { Err(Text::from(unknown())) }
        };
        let timeout = task.outside.timeout.as_ref().map(work_out).transpose();
        let items = timeout.clone().and(task.each.as_ref().map_or(Ok(Value::Unknown), work_out));
        let items =
            items.and_then(|items| match self.plans.jobs + state::count(&items) > MOST_JOBS {
                true => {
                    Err(format!("the open plans would have more than {MOST_JOBS} tasks").into())
                }
                false => Ok(items),
            });
        let tries = i64::from(task.outside.retry) + 1;
        let deadline = (timeout.ok().flatten().and_then(|seconds| length(seconds.as_float()?)))
            .map(|timeout| self.now.saturating_add(timeout.saturating_mul(tries)));
        let batch = Batch::new(id, plan, index, self.now, items, deadline);
        if self.shares.is_some() {
            let first = derived_id(id, task.item.name.as_bytes());
            return self.share(Share::Batch(first, BatchPart::new(compiled, &batch)));
        }
        let first = self.next_id();
        self.issued += batch.jobs.len().saturating_sub(1) as u64;
        self.add_batch(first, batch);
    }

    pub(super) fn add_batch(&mut self, first: u64, batch: Batch) {
        let Some(instance) = self.plans.open.get_mut(&batch.instance) else { return };
        instance.stages[batch.task].batch = Some(first);
        instance.progress.1 = instance.progress.1 + batch.jobs.len() - 1;
        self.plans.jobs += batch.jobs.len();
        self.plans.to_review.push_back((batch.instance, batch.task));
        self.plans.batches.insert(first, batch);
        self.unsaved.insert_embedded(Key::Batch(first));
        self.contest.open();
    }

    fn end_stage(&mut self, compiled: &Compiled, id: u64, task: usize, end: End) {
        let Some(instance) = self.plans.open.get_mut(&id) else { return };
        for &next in &compiled.colony.tasks[instance.plan][task].leads_to {
            match end {
                End::Done(_) => instance.stages[next].waits_for -= 1,
                End::Failed(_) | End::Skipped => instance.stages[next].is_doomed = true,
            }
            self.plans.to_review.push_back((id, next));
        }
        let is_skipped = matches!(end, End::Skipped);
        instance.stages[task].end = Some(end);
        instance.unended -= 1;
        instance.progress.0 += usize::from(is_skipped);
        let is_over = instance.unended == 0;
        if is_skipped {
            self.tell(id, Some(task), PlanEvent::Skipped);
        }
        if is_over {
            self.plan_is_over(compiled, id);
        }
    }

    /// A caller that is a task gets the result once it has a slot again.
    fn plan_is_over(&mut self, compiled: &Compiled, id: u64) {
        let Some(key) = self.caller_of(id) else { return };
        match self.job_of(key) {
            Some(task) => self.enqueue(compiled, task),
            None => self.give_outcome(compiled, key),
        }
    }

    /// The run that is waiting for a plan.
    pub(super) fn caller_of(&self, id: u64) -> Option<RunKey> {
        let key = self.runs.find(self.plans.open.get(&id)?.caller?)?;
        matches!(self.runs[key].wait, Wait::Plan(awaited) if awaited == id).then_some(key)
    }

    fn give_outcome(&mut self, compiled: &Compiled, key: RunKey) {
        let Wait::Plan(id) = self.runs[key].wait else { return };
        let Some(instance) = self.plans.open.get(&id) else { return };
        let outcome = instance.outcome(compiled);
        let ended = if outcome.is_ok() { Outcome::Done } else { Outcome::Failed };
        self.tell(id, None, PlanEvent::Ended(ended));
        self.close_plan(compiled, id);
        self.give_answer(key, outcome);
    }

    /// Its caller is done with it.
    fn close_plan(&mut self, compiled: &Compiled, id: u64) {
        if self.shares.is_some() && self.plans.closing.insert(id) {
            self.unsaved.insert(Key::Closing(id));
            self.share(Share::Close(id));
        }
        self.forget_plan(compiled, id);
    }

    /// It also interrupts whatever is still at work on the plan.
    pub(super) fn forget_plan(&mut self, compiled: &Compiled, id: u64) {
        let Some(instance) = self.plans.open.remove(&id) else { return };
        instance.caller.iter().for_each(|_| self.unsaved.insert(Key::Plan(id)));
        let mut runs: Vec<RunId> = Vec::new();
        for first in instance.stages.iter().filter_map(|stage| stage.batch) {
            for index in 0..self.plans.batches[&first].jobs.len() {
                let (task, job) =
                    (TaskId(first + index as u64), &self.plans.batches[&first].jobs[index]);
                runs.extend(job.run());
                match job {
                    Job::Ended(_) => self.unsaved.insert_embedded(Key::Task(task)),
                    _ => self.set_job(compiled, task, Job::Ended(Ok(Value::Unknown))),
                }
            }
            self.plans.jobs -= self.plans.batches.remove(&first).map_or(0, |it| it.jobs.len());
            self.unsaved.insert_embedded(Key::Batch(first));
        }
        runs.into_iter().for_each(|run| self.cancel(compiled, run));
    }

    fn tell(&mut self, id: u64, task: Option<usize>, news: PlanEvent) {
        if let Some(instance) = self.plans.open.get(&id).filter(|_| !self.plans.is_loading) {
            let (plan, (ended, tasks)) = (instance.plan, instance.progress);
            self.report(EffectKind::Plan(Box::new(PlanReport {
                id,
                plan,
                task,
                event: news,
                ended,
                tasks,
            })));
        }
    }
}
