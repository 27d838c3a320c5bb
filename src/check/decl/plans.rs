//! Workers, plans and their tasks.

use std::rc::Rc;

use crate::check::checker::Checker;
use crate::check::frame::{Frame, Place, Tasks, task_offers};
use crate::check::names::{Def, PlanDef};
use crate::check::types::Ty;
use crate::check::{CURSOR, Mention, SymbolKind};
use crate::diagnostic::Diagnostic;
use crate::program::{
    ActionKind, Expr, GOAL_PRIORITY, Item, Millis, Plan, PlanId, SAFETY_PRIORITY, Task, Worker,
    WorkerId,
};
use crate::syntax::ast::{self, Clause, ClauseKind, Param};
use crate::value::{Text, Type};

const DEFAULT_HALF_LIFE: Millis = 300_000;

fn default_worker(item: Item) -> Worker {
    Worker { item, slots: 1, wake: 0.0, half_life: DEFAULT_HALF_LIFE }
}

impl Checker<'_> {
    pub(super) fn define_worker(&mut self, item: Item, clauses: &[Clause]) -> Def {
        let mut worker = default_worker(item);
        for clause in clauses {
            match &clause.kind {
                ClauseKind::Slots(count) => {
                    worker.slots = self.constant_count(count, 1, "`slots`").unwrap_or(1)
                }
                // Pressure only nears 2, so a worker that waited for more would never wake.
                ClauseKind::Wake(pressure) => {
                    worker.wake = self.constant_float(pressure, 0.0..=2.0, "`wake`").unwrap_or(0.0)
                }
                ClauseKind::HalfLife(time) => {
                    worker.half_life = self.period(time, "a half-life").unwrap_or(DEFAULT_HALF_LIFE)
                }
                _ => {}
            }
        }
        Def::Worker(self.program.workers.push(worker))
    }

    pub(super) fn define_plan(&mut self, item: Item, params: &[Param], tasks: &[ast::Task]) -> Def {
        let names =
            params.iter().map(|param| &param.name).chain(tasks.iter().map(|task| &task.name));
        if !self.require_distinct(names) {
            return Def::Broken;
        }
        let mut signature = self.signature(params, Self::ty);
        let results: Vec<_> =
            tasks.iter().map(|task| (self.optional_ty(&task.ty), task.body.is_some())).collect();
        signature.returns = Ty::record(tasks.iter().zip(&results).map(|(task, (ty, _))| {
            let is_many = task.each.is_some() && *ty != Ty::Nothing;
            (&*task.name.text, if is_many { Ty::list(ty.clone()) } else { ty.clone() })
        }));
        let spans = tasks.iter().map(|task| task.name.span).collect();
        self.declare_parts(&signature.returns, SymbolKind::Task, spans);
        let plan = Plan { item, params: signature.param_types(), tasks: Vec::new() };
        let id = self.program.plans.push(plan);
        Def::Plan(id, Rc::new(PlanDef { signature, tasks: results }))
    }

    pub(super) fn check_plan(
        &mut self,
        id: PlanId,
        plan: &PlanDef,
        params: &[Param],
        tasks: &[ast::Task],
    ) {
        let results = plan.signature.returns.fields();
        let by_name = tasks.iter().zip(results).enumerate();
        let by_name: Rc<Tasks> = Rc::new(
            by_name
                .map(|(at, (task, (name, ty)))| (name.clone(), (at, ty.clone(), task.name.span)))
                .collect(),
        );
        for (at, task) in tasks.iter().enumerate() {
            let (ty, doc) = (&plan.tasks[at].0, task.doc.clone().unwrap_or_default());
            let item =
                Item { name: task.name.text.clone(), span: task.name.span, doc, made_at: None };
            let owner = Text::from(format!("{}.{}", self.frame.owner, item.name));
            let frame = |checker: &Self| {
                let mut frame = Frame::new(checker.frame.scope, &owner, Place::Body);
                (frame.returns, frame.is_incomplete) = (ty.clone(), checker.frame.is_incomplete);
                frame.lost_a_name = frame.is_incomplete;
                frame
            };
            let mention = Mention::new(item.span, item.span, SymbolKind::Task, &results[at].1);
            self.mentions.push(Mention { doc: item.doc.clone(), ..mention });

            // The results that a task reads are among its first locals, so a draft finds them.
            let mut needs = self.in_frame(frame(self), |checker| {
                checker.frame.draft = Some((by_name.clone(), Vec::new()));
                checker.bind_params(params, &plan.signature);
                checker.each(task);
                checker.tries(&task.modifiers);
                if let Some(body) = &task.body {
                    checker.block(body);
                }
                checker.frame.draft.take().map_or(Vec::new(), |(_, read)| read)
            });
            needs.extend(task.after.iter().filter_map(|name| self.task_named(name, &by_name)));
            needs.sort_unstable();
            needs.dedup();

            let (each, action, outside) = self.in_frame(frame(self), |checker| {
                let mut locals = plan.signature.param_types();
                checker.bind_params(params, &plan.signature);
                for &need in &needs {
                    checker.bind(&tasks[need].name, results[need].1.clone(), SymbolKind::Task);
                    locals.push((results[need].0.clone(), results[need].1.to_type()));
                }
                let outside = task.body.is_none().then(|| checker.tries(&task.modifiers));
                let (each, item_local) = checker.each(task).unzip();
                locals.extend(item_local);
                let action = task.body.as_ref().map(|body| {
                    let item = item.renamed(&owner);
                    let action = checker.add_action(item, ActionKind::Task(id), locals, Vec::new());
                    checker.fill_action(action, &task.modifiers, body);
                    action
                });
                (each, action, outside.unwrap_or_default())
            });
            let (worker, priority) =
                (self.worker(task), self.task_priority(task).unwrap_or(GOAL_PRIORITY));
            let ty = ty.to_type();
            let task = Task { item, ty, worker, priority, needs, each, action, outside };
            self.program.plans[id].tasks.push(task);
        }
    }

    /// Checks `each item in list` and binds the item. Gives the list, and the item as a parameter.
    fn each(&mut self, task: &ast::Task) -> Option<(Expr, (Text, Type))> {
        let (name, list) = task.each.as_ref()?;
        let local = self.frame.fresh_local();
        let list = self.in_place(Place::Reading("after `each`"), |it| it.infer(list, None));
        let ty = self.item_of(&list);
        self.bind_as(local, name, ty.clone(), SymbolKind::Parameter);
        Some((list.expr, (name.text.clone(), ty.to_type())))
    }

    fn task_named(&mut self, name: &ast::Name, tasks: &Tasks) -> Option<usize> {
        let Some((at, ty, declared)) = tasks.get(&name.text) else {
            if name.text == CURSOR {
                self.at_cursor.offers.extend(task_offers(tasks));
            }
            let message = format!("this plan has no task called `{}`", name.text);
            if !self.frame.is_incomplete {
                self.report(self.unknown_name(name, message, tasks.keys().map(Text::as_str)));
            }
            return None;
        };
        self.mentions.push(Mention::new(name.span, *declared, SymbolKind::Task, ty));
        Some(*at)
    }

    fn worker(&mut self, task: &ast::Task) -> WorkerId {
        let found = match self.resolve_path(&task.worker) {
            Def::Worker(id) => Some(id),
            other => self.wrong_kind(&other, task.worker.span, "a worker"),
        };
        found.unwrap_or_else(|| {
            let item = Item { span: task.worker.span, ..Item::default() };
            self.program.workers.push(default_worker(item))
        })
    }

    fn task_priority(&mut self, task: &ast::Task) -> Option<u32> {
        let written = task.priority.as_ref()?;
        let number = self.constant(written, &Ty::Int, "a priority")?.as_int()?;
        let priority = u32::try_from(number).ok().filter(|it| (1..SAFETY_PRIORITY).contains(it));
        if priority.is_none() {
            let message = "a task's priority is from 1 to 99";
            self.report(Diagnostic::error("priority-band", written.span, message));
        }
        priority
    }
}
