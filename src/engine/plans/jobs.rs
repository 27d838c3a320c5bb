//! Workers take jobs, and jobs end.

use super::state::Job;
use crate::compile::Compiled;
use crate::compile::starters::StarterId;
use crate::engine::machine::Machine;
use crate::engine::rules::Start;
use crate::engine::runs::Interruption;
use crate::engine::saved::Key;
use crate::engine::sharing::{JobChange, Share};
use crate::engine::timers::{NEVER, Owner};
use crate::engine::{PlanEvent, RunId, TaskId};
use crate::program::{Id, Millis, Outcome, WorkerId};
use crate::value::{Text, Value};

impl Machine {
    /// The one way in which a job changes. It keeps queues, slots and deadlines in step.
    pub(in crate::engine) fn set_job(&mut self, compiled: &Compiled, id: TaskId, job: Job) {
        let Some((&first, batch)) = self.plans.batches.range_mut(..=id.0).next_back() else {
            return;
        };
        let Some(slot) = batch.jobs.get_mut((id.0 - first) as usize) else { return };
        if matches!(slot, Job::Ended(_)) {
            return;
        }
        let (old, task) = (std::mem::replace(slot, job.clone()), batch.task(compiled));
        let crew = &mut self.plans.workers[task.worker];
        crew.busy = crew.busy + u32::from(job.has_slot()) - u32::from(old.has_slot());
        let queue = if task.action.is_some() { &mut crew.queue } else { &mut crew.outside };
        if matches!(old, Job::Ready { .. } | Job::Calling(_)) {
            queue.remove(&batch.place(compiled, id));
        }
        if let Job::Claimed { until, .. } = old {
            self.plans.deadlines.remove(&(until, id));
        }
        // A job that has a run is saved as that run.
        if task.action.is_none() || matches!(job, Job::Ended(_)) {
            self.unsaved.insert_embedded(Key::Task(id));
        }
        let (instance, stage) = (batch.instance, batch.task);
        match &job {
            Job::Ready { .. } if batch.is_offered => _ = queue.insert(batch.place(compiled, id)),
            Job::Claimed { until, .. } => _ = self.plans.deadlines.insert((*until, id)),
            Job::Ended(result) => {
                batch.deadline.iter().for_each(|&due| _ = self.plans.deadlines.remove(&(due, id)));
                batch.unended -= 1;
                if batch.unended == 0 {
                    self.plans.to_review.push_back((instance, stage));
                }
                self.plans.open.get_mut(&instance).into_iter().for_each(|it| it.progress.0 += 1);
                self.tell(instance, Some(stage), PlanEvent::Settled(id, result.clone()));
            }
            _ => {}
        }
        self.plans.offer(task.worker);
        self.contest.open();
    }

    pub(super) fn offer_batch(&mut self, compiled: &Compiled, first: u64) {
        let Some(batch) = self.plans.batches.get_mut(&first) else { return };
        batch.is_offered = true;
        let (task, (pressure, name, _)) =
            (batch.task(compiled), batch.place(compiled, TaskId(first)));
        let crew = &mut self.plans.workers[task.worker];
        let queue = if task.action.is_some() { &mut crew.queue } else { &mut crew.outside };
        for (id, job) in (first..).map(TaskId).zip(&batch.jobs) {
            if matches!(job, Job::Ready { .. }) {
                queue.insert((pressure, name, id));
            }
            if let Some(deadline) = batch.deadline.filter(|_| !matches!(job, Job::Ended(_))) {
                self.plans.deadlines.insert((deadline, id));
            }
        }
        let (instance, stage, count) = (batch.instance, batch.task, batch.jobs.len());
        self.plans.offer(task.worker);
        self.tell(instance, Some(stage), PlanEvent::Ready(TaskId(first), count));
    }

    /// A job whose run has waited for a plan needs a slot again.
    pub(super) fn enqueue(&mut self, compiled: &Compiled, id: TaskId) {
        let Some((batch, _)) = self.plans.find(id) else { return };
        let (worker, place) = (batch.task(compiled).worker, batch.place(compiled, id));
        self.plans.workers[worker].queue.insert(place);
        self.plans.offer(worker);
    }

    pub(in crate::engine) fn review_workers(&mut self, compiled: &Compiled) {
        compiled.program.workers.ids().for_each(|worker| self.review_worker(worker));
    }

    pub(in crate::engine) fn review_worker(&mut self, worker: WorkerId) {
        self.plans.offer(worker);
        self.contest.open();
    }

    /// When a job's pressure is enough to wake its worker.
    pub(in crate::engine) fn wakes_at(&self, compiled: &Compiled, id: TaskId) -> Millis {
        let Some((batch, _)) = self.plans.find(id) else { return NEVER };
        let wake = compiled.program.workers[batch.task(compiled).worker].wake;
        batch.pressure(compiled).reaches(wake)
    }

    /// Fills a worker's free slots, by pressure.
    pub(super) fn take_jobs(&mut self, compiled: &Compiled, id: WorkerId) {
        let (worker, mut wake) = (&compiled.program.workers[id], NEVER);
        while self.phase.is_running()
            && !self.paused
            && self.knows_colony()
            && self.plans.workers[id].busy < worker.slots
            && let Some(&(.., task)) = self.plans.workers[id].queue.first()
        {
            if worker.wake > 0.0 && self.wakes_at(compiled, task) > self.now {
                wake = self.wakes_at(compiled, task);
                break;
            }
            match self.plans.find(task).filter(|(batch, index)| batch.jobs[*index].run().is_none())
            {
                Some((batch, _)) if self.shares.is_some() => {
                    self.share(Share::Job(batch.instance, task, JobChange::Lease));
                    self.set_job(compiled, task, Job::Asking);
                }
                _ => self.start_job(compiled, task),
            }
        }
        self.timers.set(Owner::Worker, id.index(), wake);
        let deadline = self.plans.deadlines.first().map_or(NEVER, |&(due, _)| due);
        self.timers.set(Owner::Task, 0, deadline);
        self.plans.workers[id].is_to_be_offered = false;
    }

    pub(in crate::engine) fn start_job(&mut self, compiled: &Compiled, id: TaskId) {
        let Some((batch, index)) = self.plans.find(id) else { return };
        if let Job::Calling(run) = batch.jobs[index] {
            self.set_job(compiled, id, Job::Running(run));
            return self
                .runs
                .find(run)
                .into_iter()
                .for_each(|key| self.give_outcome(compiled, key));
        }
        let Some(action) = batch.task(compiled).action else { return };
        let (trail, args) = (self.plans.open[&batch.instance].trail, self.job_args(compiled, id));
        let (run, starter) = (RunId(self.next_id()), StarterId::of_host(&compiled.program, action));
        let start = Start {
            id: Some(run),
            since: self.now,
            args,
            trail,
            task: Some(id),
            ..Start::default()
        };
        self.starters[starter].queue.push_back(start);
        self.unsaved.insert(Key::Starter(starter));
        self.contest.review(starter);
        self.set_job(compiled, id, Job::Running(run));
    }

    pub(in crate::engine) fn job_args(&self, compiled: &Compiled, id: TaskId) -> Vec<Value> {
        let Some((batch, index)) = self.plans.find(id) else { return Vec::new() };
        let inputs = self.plans.open[&batch.instance].inputs(batch.task(compiled));
        let reads = &compiled.colony.tasks[batch.plan][batch.task].reads;
        let args = inputs.chain(batch.item(index)).zip(reads);
        args.map(|(value, is_read)| is_read.then(|| value.clone()).into()).collect()
    }

    /// A job's run is over, and will not resume from a checkpoint.
    pub(in crate::engine) fn job_run_ended(
        &mut self,
        compiled: &Compiled,
        (id, run): (TaskId, RunId),
        outcome: Outcome,
        value: Value,
        interruption: Option<Interruption>,
    ) {
        let found =
            self.plans.find(id).filter(|(batch, index)| batch.jobs[*index].run() == Some(run));
        let Some(action) = found.and_then(|(batch, _)| batch.task(compiled).action) else { return };
        // A stop, a pause or an edit only puts it off. One that lost its resources to a higher rule is
        // done twice only if it asks to be.
        let is_repeatable = interruption != Some(Interruption::Outranked)
            || self.paused
            || compiled.program.actions[action].tries.retry > 0;
        let result = match outcome {
            Outcome::Done => Ok(value),
            Outcome::Failed => Err(Text::from(value.to_string())),
            Outcome::Interrupted if is_repeatable => {
                return self.propose_job(compiled, id, Job::NEW);
            }
            Outcome::Interrupted => Err("it was interrupted".into()),
        };
        self.propose_job(compiled, id, Job::Ended(result));
    }
}
