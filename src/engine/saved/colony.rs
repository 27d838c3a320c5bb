//! Traces and plans as parts: one for each trace, plan, batch and finished task, so that a change
//! costs one small write.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::parts::{damaged, read};
use super::{Key, RestoreError, Saved};
use crate::compile::{Compiled, Named};
use crate::engine::machine::Machine;
use crate::engine::pheromones::{Board, Trace};
use crate::engine::plans::{Batch, Instance, Job};
use crate::engine::runs::{Interruption, Wait};
use crate::engine::{RunId, TaskId};
use crate::payload::refit;
use crate::program::{Millis, PheromoneId, Program, Task};
use crate::value::{Literal, Text, Type, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TracePart {
    pub trace: Trace,
    pub ty: String,
    /// So that an edit of its decay does not bring back one that had gone unnoticed.
    pub end: Millis,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanPart {
    pub name: Text,
    /// Each with its type.
    pub args: Vec<(Value, String)>,
    pub caller: Option<RunId>,
    pub trail: Option<u64>,
    pub began: Millis,
    /// The plan and the job that called it, if one did.
    pub parent: Option<(u64, TaskId)>,
    /// A shared store is known to have it.
    pub is_stored: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BatchPart {
    pub plan: u64,
    pub task: Text,
    pub ready_at: Millis,
    pub items: Result<Value, Text>,
    pub item_ty: Option<String>,
    pub deadline: Option<Millis>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskPart {
    pub job: Job,
    pub ty: String,
}

impl TracePart {
    pub fn new(program: &Program, of: PheromoneId, board: &Board, trace: Trace) -> Self {
        Self { ty: program.pheromones[of].ty.to_string(), end: board.end(&trace), trace }
    }

    /// The trace with a value of this type, or else the value that does not fit.
    pub fn open(self, ty: &Type) -> Result<Trace, Value> {
        let Self { mut trace, ty: was, .. } = self;
        trace.value = refit(trace.value, &was, ty)?;
        Ok(trace)
    }
}

impl BatchPart {
    pub fn new(compiled: &Compiled, batch: &Batch) -> Self {
        Self {
            plan: batch.instance,
            task: batch.task(compiled).item.name.clone(),
            ready_at: batch.ready_at,
            items: batch.items.clone(),
            item_ty: item_type(&compiled.program, batch.task(compiled)).map(Type::to_string),
            deadline: batch.deadline,
        }
    }
}

impl TaskPart {
    /// The job, as one of this task.
    pub fn open(self, task: &Task) -> Job {
        match self.job {
            Job::Ended(Ok(value)) => Job::Ended(refit(value, &self.ty, &task.ty).map_err(|old| {
                let (old, was) = (Literal(&old), &self.ty);
                format!("its result {old} ({was}) does not fit its new type {}", task.ty).into()
            })),
            Job::Claimed { .. } if task.action.is_some() => Job::NEW,
            job => job,
        }
    }
}

/// The type of a task's item, if it has one and a body to use it in.
fn item_type<'a>(program: &'a Program, task: &Task) -> Option<&'a Type> {
    let action = task.action.filter(|_| task.each.is_some())?;
    program.actions[action].params.last().map(|(_, ty)| ty)
}

/// The parts of one sort, with what follows the sort in their names and the id that ends it.
fn parts_of<'a, T: serde::de::DeserializeOwned>(
    saved: &'a Saved,
    sort: &'a str,
) -> impl Iterator<Item = Result<(&'a str, u64, T), RestoreError>> {
    let from = saved.parts.range(sort.to_owned()..);
    from.map_while(move |(key, json)| Some((key, key.strip_prefix(sort)?, json))).map(
        |(key, rest, json)| {
            let (name, id) = rest.rsplit_once('/').unwrap_or(("", rest));
            let id = id.parse().map_err(|_| damaged(key, "its name does not end in a number"))?;
            Ok((name, id, read(key, json)?))
        },
    )
}

/// Writing.
impl Machine {
    /// Those that were called here.
    fn own_plans(&self) -> impl Iterator<Item = u64> {
        self.plans.open.iter().filter(|(_, instance)| instance.caller.is_some()).map(|(&id, _)| id)
    }

    /// Without what a shared store keeps.
    pub(super) fn own_colony_keys(&self) -> Vec<Key> {
        let closing = self.plans.closing.iter().map(|&id| Key::Closing(id));
        match self.shares {
            Some(_) => self.own_plans().map(Key::Plan).chain(closing).collect(),
            None => self.colony_keys().collect(),
        }
    }

    pub(super) fn colony_keys(&self) -> impl Iterator<Item = Key> {
        let traces = (self.boards.entries())
            .flat_map(|(id, board)| board.traces.keys().map(move |&trace| Key::Trace(id, trace)));
        let tasks = self.plans.batches.iter().flat_map(|(&first, batch)| {
            let changed = (first..).zip(&batch.jobs).filter(|(_, job)| **job != Job::NEW);
            changed.map(|(id, _)| Key::Task(TaskId(id))).chain([Key::Batch(first)])
        });
        traces.chain(self.plans.open.keys().map(|&id| Key::Plan(id))).chain(tasks)
    }

    pub(super) fn trace_part(
        &self,
        program: &Program,
        of: PheromoneId,
        id: u64,
    ) -> Option<TracePart> {
        let trace = self.boards[of].traces.get(&id)?.clone();
        Some(TracePart::new(program, of, &self.boards[of], trace))
            .filter(|part| part.end > self.now)
    }

    pub(in crate::engine) fn plan_part(&self, program: &Program, id: u64) -> Option<PlanPart> {
        let &Instance { plan, ref args, caller, trail, began, parent, is_stored, .. } =
            self.plans.open.get(&id)?;
        let types = program.plans[plan].params.iter().map(|(_, ty)| ty.to_string());
        let (name, args) = (program.plans[plan].item.name.clone(), args.iter().cloned().zip(types));
        Some(PlanPart { name, args: args.collect(), caller, trail, began, parent, is_stored })
    }

    pub(super) fn batch_part(&self, compiled: &Compiled, first: u64) -> Option<BatchPart> {
        Some(BatchPart::new(compiled, self.plans.batches.get(&first)?))
    }

    pub(super) fn task_part(&self, compiled: &Compiled, id: TaskId) -> Option<TaskPart> {
        let (batch, index) = self.plans.find(id)?;
        let job =
            Some(&batch.jobs[index]).filter(|job| **job != Job::NEW && job.run().is_none())?;
        Some(TaskPart { job: job.clone(), ty: batch.task(compiled).ty.to_string() })
    }
}

/// Reading.
impl Machine {
    pub(super) fn load_traces(
        &mut self,
        compiled: &Compiled,
        saved: &Saved,
        was_shared: bool,
    ) -> Result<(), RestoreError> {
        let mut lost: BTreeMap<&str, (usize, Value)> = BTreeMap::new();
        for part in parts_of(saved, "trace/") {
            let (name, id, part): (_, _, TracePart) = part?;
            let fitted = match compiled.lookup(name) {
                _ if part.end <= self.now => continue,
                Some(Named::Pheromone(of)) if was_shared == self.shares.is_some() => {
                    part.open(&compiled.program.pheromones[of].ty).map(|trace| (of, trace))
                }
                _ => Err(part.trace.value),
            };
            match fitted {
                Ok((of, trace)) => self.set_trace(compiled, of, id, Some(trace)),
                Err(value) => lost.entry(name).or_insert((0, value)).0 += 1,
            }
        }
        for (name, (count, value)) in lost {
            self.fault(format!(
                "the pheromone `{name}` is gone or has a new type or store, and lost {count} of its traces, such as {}",
                Literal(&value)
            ));
        }
        Ok(())
    }

    /// After the runs, which it matches with their plans and jobs.
    pub(super) fn load_plans(
        &mut self,
        compiled: &Compiled,
        saved: &Saved,
        was_shared: bool,
    ) -> Result<(), RestoreError> {
        self.plans.is_loading = true;
        for part in parts_of(saved, "plan/") {
            let (_, id, part): (_, _, PlanPart) = part?;
            match was_shared == self.shares.is_some() {
                true => self.load_plan(compiled, id, part),
                false => self.fault(format!(
                    "the plan `{}` has a new store, so its call cannot carry on",
                    part.name
                )),
            }
        }
        for part in parts_of::<u64>(saved, "closing/").filter(|_| self.shares.is_some()) {
            self.plans.closing.insert(part?.1);
        }
        for part in parts_of(saved, "batch/") {
            let (_, first, part) = part?;
            self.load_batch(compiled, first, part);
        }
        for part in parts_of(saved, "task/") {
            let (_, id, part) = part?;
            self.load_task(compiled, TaskId(id), part);
        }
        self.adopt_runs(compiled);
        while let Some((id, task)) = self.plans.to_review.pop_front() {
            self.review_stage(compiled, id, task);
        }
        self.adopt_starts(compiled);
        let orphans: Vec<_> = self.own_plans().filter(|&id| self.caller_of(id).is_none()).collect();
        self.plans.to_cancel.extend(orphans);
        self.plans.is_loading = false;
        Ok(())
    }

    pub(in crate::engine) fn load_plan(&mut self, compiled: &Compiled, id: u64, part: PlanPart) {
        let PlanPart { name, args, caller, trail, began, parent, is_stored } = part;
        let instance = compiled.lookup(&name).and_then(|named| {
            let Named::Plan(plan) = named else { return None };
            let params = &compiled.program.plans[plan].params;
            (params.len() == args.len()).then_some(())?;
            let args = args.into_iter().zip(params);
            let args = args.map(|((value, was), (_, ty))| refit(value, &was, ty).ok());
            Some(Instance::new(compiled, plan, args.collect::<Option<_>>()?))
        });
        match instance {
            Some(instance) => {
                self.open_plan(id, Instance { caller, trail, began, parent, is_stored, ..instance })
            }
            None => {
                self.plans.closing.extend(self.shares.and(caller).map(|_| id));
                self.fault(format!(
                    "the plan `{name}` is gone or has new parameters, so its call cannot carry on"
                ));
            }
        }
    }

    pub(in crate::engine) fn load_batch(
        &mut self,
        compiled: &Compiled,
        first: u64,
        part: BatchPart,
    ) {
        let Some(instance) = self.plans.open.get(&part.plan) else { return };
        let (id, plan) = (instance.plan, &compiled.program.plans[instance.plan]);
        let Some(index) = plan.tasks.iter().position(|task| task.item.name == part.task) else {
            let name = format!("{}.{}", plan.item.name, part.task);
            return self
                .fault(format!("the task `{name}` is gone from the program, with its results"));
        };
        if instance.stages[index].batch.is_some() {
            return;
        }
        let task = &plan.tasks[index];
        let items = part.items.and_then(|items| {
            let fitted = match (items.as_list(), item_type(&compiled.program, task), &part.item_ty)
            {
                (list, ..) if list.is_some() != task.each.is_some() => None,
                (Some(list), Some(ty), was) => {
                    let was = was.as_deref().unwrap_or_default();
                    let list = list.iter().map(|item| refit(item.clone(), was, ty).ok());
                    list.collect::<Option<Vec<_>>>().map(Value::list)
                }
                _ => Some(items),
            };
            fitted.ok_or_else(|| "its `each` was changed while it was under way".into())
        });
        let deadline = part.deadline.filter(|_| task.action.is_none());
        self.add_batch(first, Batch::new(part.plan, id, index, part.ready_at, items, deadline));
    }

    fn load_task(&mut self, compiled: &Compiled, id: TaskId, part: TaskPart) {
        let Some(task) = self.plans.find(id).map(|(batch, _)| batch.task(compiled)) else { return };
        self.set_job(compiled, id, part.open(task));
    }

    /// Whether a job is there for a saved run to carry on with.
    fn is_vacant(&self, id: TaskId) -> bool {
        matches!(self.plans.job(id), Some(Job::Ready { .. }))
    }

    fn adopt_runs(&mut self, compiled: &Compiled) {
        for key in self.runs.oldest_first() {
            let run = &self.runs[key];
            let (task, id, wait) = (run.task, run.id, run.wait.clone());
            let calls = matches!(wait, Wait::Plan(plan) if self.plans.open.contains_key(&plan));
            if matches!(wait, Wait::Plan(_)) && !calls {
                self.give_answer(key, Err("the plan that it called has changed".into()));
            }
            match task {
                Some(task) if self.is_vacant(task) => {
                    self.set_job(
                        compiled,
                        task,
                        if calls { Job::Calling(id) } else { Job::Running(id) },
                    );
                }
                Some(_) => self.interrupt(compiled, key, Interruption::Final),
                None => {}
            }
        }
    }

    fn adopt_starts(&mut self, compiled: &Compiled) {
        for (starter, _) in compiled.starters.entries().filter(|(_, starter)| starter.is_task) {
            for mut start in std::mem::take(&mut self.starters[starter].queue) {
                let Some((task, run)) = start.task.zip(start.id) else { continue };
                let is_offered = self.plans.find(task).is_some_and(|(batch, _)| batch.is_offered);
                if is_offered && self.is_vacant(task) {
                    start.args = self.job_args(compiled, task);
                    self.set_job(compiled, task, Job::Running(run));
                    self.starters[starter].queue.push_back(start);
                }
            }
        }
    }
}
