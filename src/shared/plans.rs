//! Leases on jobs. One process has a job's lease at a time, and only that one can end the job.

use super::record::{Body, Key};
use super::writes::{Attempt, PendingWrite};
use super::{LEASE_LENGTH, Replica};
use crate::engine::TaskId;
use crate::engine::sharing::{Job, JobChange, StoreUpdate, TaskPart};
use crate::program::Millis;

/// How much of a lease is left when it is renewed.
const RENEWAL: Millis = LEASE_LENGTH * 2 / 3;

fn untyped(job: Job) -> TaskPart {
    TaskPart { job, ty: String::new() }
}

impl Replica {
    /// When this process's lease on a job ends, if nobody has taken it over.
    fn own_lease(&self, key: Key) -> Option<Millis> {
        let record = self.record(key).filter(|record| record.writer == self.identity)?;
        if let Body::Lease(until) = record.body { Some(until) } else { None }
    }

    /// Whether a write of this job was made although its reply was lost.
    pub(super) fn has_own(&self, key: Key, job: &Job) -> bool {
        let own = self.record(key).filter(|record| record.writer == self.identity);
        let Some(Body::Task(part)) = own.map(|record| &record.body) else { return false };
        part.job == *job
    }

    fn is_free(&self, key: Key) -> bool {
        match self.body(key) {
            Some(
                Body::Lease(until) | Body::Task(TaskPart { job: Job::Claimed { until, .. }, .. }),
            ) => *until <= self.now,
            Some(Body::Task(part)) => matches!(part.job, Job::Ready { .. }),
            _ => !self.records.contains_key(&key),
        }
    }

    pub(super) fn attempt_job(&self, key: Key, change: &JobChange) -> Attempt {
        let (is_ours, is_free) = (self.own_lease(key).is_some(), self.is_free(key));
        let is_claimed =
            matches!(self.body(key), Some(Body::Task(TaskPart { job: Job::Claimed { .. }, .. })));
        Attempt::Write(Some(match change {
            JobChange::Lease if is_free => Body::Lease(self.now + LEASE_LENGTH),
            JobChange::Release if is_ours => Body::Task(untyped(Job::NEW)),
            JobChange::Report(part) if is_ours => Body::Task(part.clone()),
            JobChange::Outside(part)
                if is_free || is_claimed && !matches!(part.job, Job::Claimed { .. }) =>
            {
                Body::Task(part.clone())
            }
            _ => return Attempt::GiveUp,
        }))
    }

    pub(super) fn attempt_renewal(&self, key: Key) -> Attempt {
        match self.own_lease(key) {
            Some(until) if until > self.now => {
                Attempt::Write(Some(Body::Lease(self.now + LEASE_LENGTH)))
            }
            _ => Attempt::GiveUp,
        }
    }

    /// Tells the engine how a job stands, unless a write of its own is pending.
    pub(super) fn announce_job(&mut self, plan: u64, id: TaskId) {
        let key = Key::Task(plan, id);
        if self.is_orphan(key) || self.pending.contains_key(&key) {
            return;
        }
        let job = match (self.own_lease(key), self.body(key)) {
            (Some(until), _) if until > self.now => {
                self.timers.extend([(until - RENEWAL, key), (until, key)]);
                return self.send_update(StoreUpdate::Granted(plan, id));
            }
            (_, Some(&Body::Lease(until))) if until > self.now => {
                self.timers.insert((until, key));
                untyped(Job::Away)
            }
            (_, Some(Body::Task(part))) => part.clone(),
            _ => untyped(if self.is_free(key) { Job::NEW } else { Job::Away }),
        };
        self.send_update(StoreUpdate::Job(id, job));
    }

    /// Renews a lease of ours in good time, and notices one that has lapsed.
    pub(super) fn check_lease(&mut self, plan: u64, id: TaskId) {
        let key = Key::Task(plan, id);
        let Some(&Body::Lease(until)) = self.body(key) else { return };
        let (is_ours, pending) = (self.own_lease(key).is_some(), self.pending.get(&key));
        let is_only_renewing =
            pending.is_some_and(|all| all.iter().all(|it| matches!(it, PendingWrite::Renew)));
        if until > self.now {
            if is_ours && pending.is_none() && until - RENEWAL <= self.now {
                self.enqueue(key, PendingWrite::Renew);
            }
        } else if is_only_renewing {
            // The store is out of reach, and somebody else may have the job by now.
            self.send_update(StoreUpdate::Job(id, untyped(Job::Away)));
        } else {
            self.announce_job(plan, id);
        }
    }

    /// Closes the plans that these jobs have called, whose callers are no more.
    pub(super) fn close_children(&mut self, plan: u64, tasks: [TaskId; 2]) {
        let children = self.children.range((plan, tasks[0], 0)..=(plan, tasks[1], u64::MAX));
        for key in Vec::from_iter(children.map(|&(.., child)| Key::Plan(child))) {
            self.enqueue(key, PendingWrite::Delete);
        }
    }

    /// Deletes the rest of a plan that this process has closed.
    pub(super) fn clear_plan(&mut self, id: u64) {
        self.announce(Key::Plan(id), true);
        let all = [TaskId(0), TaskId(u64::MAX)];
        let batches = self.records.range(Key::Batch(id, 0)..=Key::Batch(id, u64::MAX));
        let tasks = self.records.range(Key::Task(id, all[0])..=Key::Task(id, all[1]));
        for key in Vec::from_iter(batches.chain(tasks).map(|(&key, _)| key)) {
            self.enqueue(key, PendingWrite::Delete);
        }
        self.close_children(id, all);
    }

    /// Gives up every lease, so that others need not wait for them to lapse.
    pub fn leave(&mut self) {
        for key in Vec::from_iter(
            self.records.keys().copied().filter(|&key| self.own_lease(key).is_some()),
        ) {
            self.enqueue(key, PendingWrite::Job(JobChange::Release));
        }
    }
}
