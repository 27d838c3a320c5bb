//! With a shared store, boards and plans are copies of what the store holds. The engine asks for
//! each change with a [`Share`], and makes it when the [`StoreUpdate`] of it comes.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use super::pheromones::Trace;
pub use super::plans::Job;
pub use super::saved::{BatchPart, PlanPart, TaskPart, TracePart};

use super::machine::Machine;
use super::saved::Key;
use super::{CallId, EffectKind, Engine, TaskId};
use crate::compile::{Compiled, Named};
use crate::program::Millis;
use crate::value::{Text, Value};

/// What the engine asks of the store. It names things as text, so it outlasts a reload.
#[derive(Debug, Clone)]
pub enum Share {
    /// A run's call, to be [answered](Engine::answer). It must not go out before the state is
    /// saved, unless it is `urgent`.
    Call {
        call: CallId,
        pheromone: Text,
        change: BoardChange,
        urgent: bool,
    },
    /// These two also wait for the state to be saved.
    Open(u64, PlanPart),
    Close(u64),
    /// The first that reaches the store for a stage stands.
    Batch(u64, BatchPart),
    /// Of a plan's job.
    Job(u64, TaskId, JobChange),
}

#[derive(Debug, Clone)]
pub enum BoardChange {
    Deposit(Trace),
    /// At a place or everywhere, by a factor or else to nothing.
    Reinforce(Option<Text>, Option<f64>),
    Take(Option<Text>),
    /// Nothing: the answer says that the store has been heard from.
    Wait,
}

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
    /// A later trace has a higher id. One that `is_new` has just been deposited.
    Trace {
        pheromone: Text,
        id: u64,
        part: Option<TracePart>,
        is_new: bool,
    },
    Plan(u64, PlanPart),
    /// With the reason to give to a caller that still waits for it.
    PlanGone(u64, Text),
    Batch(u64, BatchPart),
    /// This process has the lease.
    Granted(u64, TaskId),
    Job(TaskId, TaskPart),
}

/// Standing in for a shared store.
#[doc(hidden)]
impl Engine {
    /// As in [`Setup`](super::Setup). It outlasts a reload.
    pub fn shares(&self) -> Option<u64> {
        self.machine.shares
    }

    pub fn on_store_update(&mut self, news: StoreUpdate) {
        if self.machine.shares.is_some() {
            self.machine.hear_store(&self.compiled, news);
        }
    }

    /// The live traces at a place, or everywhere, with the strongest first.
    pub(crate) fn trace_ids(
        &self,
        pheromone: &str,
        place: Option<&str>,
    ) -> impl Iterator<Item = u64> {
        let board = self.pheromone(pheromone).map(|id| &self.machine.boards[id]);
        board.into_iter().flat_map(move |board| {
            board.ids(place).filter(|id| board.end(&board.traces[id]) > self.now())
        })
    }

    /// As the program sees it.
    pub(crate) fn trace_record(&self, pheromone: &str, id: u64) -> Option<Value> {
        let board = &self.machine.boards[self.pheromone(pheromone)?];
        Some(board.traces.get(&id)?.record(board.decay, self.now()))
    }

    /// As the store keeps it, after it is reinforced by so much, if at all.
    pub(crate) fn trace_part(
        &self,
        pheromone: &str,
        mut trace: Trace,
        by: Option<f64>,
    ) -> Option<TracePart> {
        let (of, boards) = (self.pheromone(pheromone)?, &self.machine.boards);
        by.into_iter().for_each(|by| trace.reinforce(boards[of].decay, self.now(), by));
        Some(TracePart::new(self.program(), of, &boards[of], trace))
    }
}

impl Machine {
    pub(super) fn share(&mut self, share: Share) {
        self.report(EffectKind::Share(Box::new(share)));
    }

    /// A new id, which with a shared store no other process will use.
    pub(super) fn unique_id(&mut self) -> u64 {
        let id = self.next_id();
        self.shares.map_or(id, |identity| derived_id(identity, &id.to_le_bytes()))
    }

    /// Whether boards and plans are known, as they are not while a shared store is out of reach.
    pub(super) fn knows_colony(&self) -> bool {
        self.shares.is_none() || self.has_store
    }

    fn hear_store(&mut self, compiled: &Compiled, news: StoreUpdate) {
        match news {
            StoreUpdate::Whole(plans) => {
                self.set_has_store(compiled, true);
                self.compare_plans(compiled, plans);
            }
            StoreUpdate::Lost => self.set_has_store(compiled, false),
            StoreUpdate::Trace { pheromone, id, part, is_new } => {
                self.hear_trace(compiled, &pheromone, id, part, is_new);
            }
            StoreUpdate::Plan(id, part) => self.hear_plan(compiled, id, part),
            StoreUpdate::PlanGone(id, why) => {
                if self.plans.closing.remove(&id) {
                    self.unsaved.insert(Key::Closing(id));
                }
                self.lose_plan(compiled, id, why);
            }
            StoreUpdate::Batch(first, part) => self.load_batch(compiled, first, part),
            StoreUpdate::Granted(plan, id) => match self.plans.job(id) {
                Some(Job::Asking) => self.start_job(compiled, id),
                Some(Job::Running(_) | Job::Calling(_) | Job::Reporting) => {}
                _ => self.share(Share::Job(plan, id, JobChange::Release)),
            },
            StoreUpdate::Job(id, part) => self.hear_job(compiled, id, part),
        }
    }

    fn set_has_store(&mut self, compiled: &Compiled, has_store: bool) {
        self.has_store = has_store;
        for pheromone in compiled.program.pheromones.ids() {
            self.values.dirty.extend(&compiled.colony.watchers[pheromone]);
        }
        self.review_workers(compiled);
    }

    fn hear_trace(
        &mut self,
        compiled: &Compiled,
        name: &str,
        id: u64,
        part: Option<TracePart>,
        is_new: bool,
    ) {
        let Some(Named::Pheromone(pheromone)) = compiled.lookup(name) else { return };
        let trace = part.and_then(|part| {
            let (ty, wanted) = (part.ty.clone(), &compiled.program.pheromones[pheromone].ty);
            let trace = part.open(wanted).ok();
            if trace.is_none() && is_new {
                self.fault(format!(
                    "a trace of `{name}` has type {ty} and not {wanted}, so it is ignored"
                ));
            }
            trace
        });
        match trace {
            Some(trace) if is_new => self.deposit(compiled, pheromone, id, trace),
            trace => self.set_trace(compiled, pheromone, id, trace),
        }
    }

    /// Sends again what a crash may have kept from the store, and notices what the store has lost.
    fn compare_plans(&mut self, compiled: &Compiled, mut stored: Vec<u64>) {
        stored.sort_unstable();
        let missing = self.plans.open.iter().filter(|(id, _)| stored.binary_search(id).is_err());
        for (id, was_stored) in missing.map(|(&id, it)| (id, it.is_stored)).collect::<Vec<_>>() {
            match was_stored {
                true => self.lose_plan(compiled, id, "the store no longer has the plan".into()),
                false => self.share_plan(compiled, id),
            }
        }
        self.plans.closing.clone().into_iter().for_each(|id| self.share(Share::Close(id)));
    }

    pub(super) fn share_plan(&mut self, compiled: &Compiled, id: u64) {
        if let Some(part) = self.plan_part(&compiled.program, id) {
            self.share(Share::Open(id, part));
        }
    }

    fn hear_plan(&mut self, compiled: &Compiled, id: u64, part: PlanPart) {
        match self.plans.open.get_mut(&id) {
            Some(instance) if !instance.is_stored => {
                instance.is_stored = true;
                self.plans.to_review.extend((0..instance.stages.len()).map(|task| (id, task)));
                self.unsaved.insert(Key::Plan(id));
                self.contest.open();
            }
            None if !self.plans.closing.contains(&id)
                && matches!(compiled.lookup(&part.name), Some(Named::Plan(_))) =>
            {
                self.load_plan(compiled, id, PlanPart { caller: None, is_stored: true, ..part });
            }
            _ => {}
        }
    }

    fn lose_plan(&mut self, compiled: &Compiled, id: u64, why: Text) {
        if let Some(key) = self.caller_of(id) {
            self.regain_slot(compiled, key);
            self.give_answer(key, Err(why));
        }
        self.forget_plan(compiled, id);
    }

    fn hear_job(&mut self, compiled: &Compiled, id: TaskId, part: TaskPart) {
        let Some((batch, index)) = self.plans.find(id) else { return };
        let (task, run) = (batch.task(compiled), batch.jobs[index].run());
        let plan = &compiled.program.plans[batch.plan].item.name;
        self.set_job(compiled, id, part.open(task));
        // At a stop, it has given the lease up.
        if let Some(run) = run.filter(|_| self.phase.is_running()) {
            self.fault(format!(
                "a run of `{plan}.{}` has lost its lease, and is interrupted",
                task.item.name
            ));
            self.cancel(compiled, run);
        }
    }

    /// Changes a job at once or, with a shared store, asks for that.
    pub(super) fn propose_job(&mut self, compiled: &Compiled, id: TaskId, job: Job) {
        let Some((batch, _)) = self.shares.and_then(|_| self.plans.find(id)) else {
            return self.set_job(compiled, id, job);
        };
        let (plan, task) = (batch.instance, batch.task(compiled));
        let part = TaskPart { job, ty: task.ty.to_string() };
        let change = match part.job {
            _ if task.action.is_none() => JobChange::Outside(part),
            Job::Ended(_) => JobChange::Report(part),
            _ => JobChange::Release,
        };
        let meanwhile =
            if matches!(change, JobChange::Release) { Job::Away } else { Job::Reporting };
        self.set_job(compiled, id, meanwhile);
        self.share(Share::Job(plan, id, change));
    }
}

/// Moves a time to another clock. One that never comes stays so.
pub fn shift(time: &mut Millis, by: Millis) {
    if *time != Millis::MAX {
        *time = time.saturating_add(by);
    }
}

/// As good as unique, and small enough for any reader of JSON.
pub fn derived_id(from: u64, more: &[u8]) -> u64 {
    let digest = Sha256::digest([&from.to_le_bytes(), more].concat());
    digest[..8].iter().fold(0, |all, &byte| all << 8 | u64::from(byte)) >> 12
}
