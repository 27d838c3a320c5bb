//! Everything that holds a value, and what is put into each.

use std::ptr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{
    ActionId, ActionKind, BoardOp, Call, Callee, EventId, Expr, ExprKind, FnId, Local, Origin,
    Outcome, OutputId, PheromoneId, PlanId, Program, StateId, Stmt, StmtKind,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    Local(ActionId, Local),
    Parameter(FnId, Local),
    /// The item of the lambda in this `map`, `filter` or the like.
    Item(*const Expr),
    Result(ActionId),
    /// The result of a plan's task, or the list of them.
    Task(PlanId, usize),
    Plan(PlanId),
    State(StateId),
    Event(EventId),
    Output(OutputId),
    Trace(PheromoneId),
    /// The reason of any run that fails.
    Failure,
}

/// From a value to a part of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step<'p> {
    Item,
    Field(&'p str),
}

#[derive(Clone, Copy)]
pub enum Giver<'p> {
    Expr(&'p Expr),
    Holder(Holder),
}

/// What is put into a holder.
#[derive(Clone, Copy)]
pub enum Gift<'p> {
    Whole(Giver<'p>),

    /// Each item of this list.
    Items(&'p Expr),
    /// It becomes this part of the holder's value.
    Part(Step<'p>, Giver<'p>),
}

#[derive(Default)]
pub struct Holders<'p> {
    gifts: FxHashMap<Holder, Vec<Gift<'p>>>,
    /// What a call gives a parameter and, under `None`, what every call does.
    arguments: FxHashMap<(Holder, Option<*const Expr>), Vec<&'p Expr>>,
    /// For each expression that reads a local.
    read_by: FxHashMap<*const Expr, Holder>,
    /// The actions whose arguments a model may choose.
    tools: FxHashSet<ActionId>,
}

/// Whose locals an expression reads.
#[derive(Clone, Copy)]
enum Scope {
    Action(ActionId),
    Fn(FnId),
    Sink(OutputId),
    None,
}

impl<'p> Holders<'p> {
    /// Tests are left out: they must not change how the program treats its values.
    pub fn new(program: &'p Program) -> Self {
        let mut holders = Self::default();
        let mut roots: Vec<(Scope, &Expr)> = Vec::new();
        for (id, action) in program.actions.entries().filter(|(_, it)| !it.is_for_tests()) {
            Stmt::walk(&action.body, &mut |statement| {
                holders.add_statement(id, statement);
                roots.extend(statement.operands().into_iter().map(|it| (Scope::Action(id), it)));
            });
        }
        for rule in program.rules.iter() {
            for hold in &rule.holds {
                holders.give(Holder::Output(hold.output), &hold.value);
                roots.push((Scope::None, &hold.value));
            }
            for (action, event) in rule.on.iter().filter_map(|it| rule.action.zip(Some(*it))) {
                holders.pass(Holder::Local(action, Local(0)), Holder::Event(event));
            }
        }
        for (id, event) in program.events.entries() {
            match &event.origin {
                Origin::Deposit(of) => holders.pass(Holder::Event(id), Holder::Trace(*of)),
                Origin::Ended(_, Outcome::Failed) => {
                    holders.pass(Holder::Event(id), Holder::Failure);
                }
                Origin::Declared { decoding, .. } => {
                    for decode in decoding.decode.iter() {
                        holders.give(Holder::Event(id), &decode.body);
                        roots.push((Scope::None, &decode.body));
                    }
                }
                _ => {}
            }
        }
        for id in program.plans.ids() {
            holders.add_plan(program, id, &mut roots);
        }
        for (id, output) in program.outputs.entries() {
            let args = output.sink.iter().flat_map(|sink| &sink.args);
            roots.extend(args.map(|arg| (Scope::Sink(id), arg)));
        }
        roots.extend(program.fns.entries().map(|(id, it)| (Scope::Fn(id), &it.body)));
        let decodes = program.senses.iter().flat_map(|it| &it.decoding.decode).map(|it| &it.body);
        let signals = program.signals.iter().flat_map(|signal| signal.kind.operands());
        roots.extend(signals.chain(decodes).map(|root| (Scope::None, root)));
        for (scope, root) in roots {
            holders.add_expr(program, scope, root, &mut Vec::new());
        }
        holders
    }

    pub fn gifts(&self, holder: Holder) -> &[Gift<'p>] {
        self.gifts.get(&holder).map_or(&[], Vec::as_slice)
    }

    pub fn arguments(&self, parameter: Holder, call: Option<*const Expr>) -> &[&'p Expr] {
        self.arguments.get(&(parameter, call)).map_or(&[], Vec::as_slice)
    }

    pub fn read_by(&self, local: &Expr) -> Option<Holder> {
        self.read_by.get(&ptr::from_ref(local)).copied()
    }

    /// Whether it can hold nothing but its gifts: no person, model or server fills it.
    pub fn is_closed(&self, program: &Program, holder: Holder) -> bool {
        match holder {
            Holder::Local(id, local) => {
                let action = &program.actions[id];
                let is_called = action.kind == ActionKind::Declared && !self.tools.contains(&id);
                is_called || local.0 as usize >= action.params.len()
            }
            Holder::Parameter(..) | Holder::Item(_) | Holder::Result(_) => true,
            _ => false,
        }
    }

    fn add(&mut self, holder: Holder, gift: Gift<'p>) {
        self.gifts.entry(holder).or_default().push(gift);
    }

    fn give(&mut self, holder: Holder, value: &'p Expr) {
        self.add(holder, Gift::Whole(Giver::Expr(value)));
    }

    fn pass(&mut self, holder: Holder, from: Holder) {
        self.add(holder, Gift::Whole(Giver::Holder(from)));
    }

    fn add_statement(&mut self, id: ActionId, statement: &'p Stmt) {
        match &statement.kind {
            StmtKind::Set(local, value) => self.give(Holder::Local(id, *local), value),
            StmtKind::For { item, list, .. } => {
                self.add(Holder::Local(id, *item), Gift::Items(list));
            }
            StmtKind::Assign { state, value, .. } => self.give(Holder::State(*state), value),
            StmtKind::Return(Some(value)) => self.give(Holder::Result(id), value),
            StmtKind::Emit(event, Some(value)) => self.give(Holder::Event(*event), value),
            StmtKind::Hold(hold) => self.give(Holder::Output(hold.output), &hold.value),
            StmtKind::Fail(why) => self.give(Holder::Failure, why),
            StmtKind::Try { why, .. } => self.pass(Holder::Local(id, *why), Holder::Failure),
            _ => {}
        }
    }

    fn add_plan(&mut self, program: &'p Program, id: PlanId, roots: &mut Vec<(Scope, &'p Expr)>) {
        let plan = &program.plans[id];
        for (index, task) in plan.tasks.iter().enumerate() {
            let (holder, name) = (Holder::Task(id, index), Step::Field(&task.item.name));
            self.add(Holder::Plan(id), Gift::Part(name, Giver::Holder(holder)));
            let Some(action) = task.action else { continue };
            let mut locals =
                (plan.params.len() as u32..).map(|at| Holder::Local(action, Local(at)));
            for (need, local) in task.needs.iter().zip(&mut locals) {
                self.pass(local, Holder::Task(id, *need));
            }
            match task.each.as_ref().zip(locals.next()) {
                Some((list, item)) => {
                    self.add(item, Gift::Items(list));
                    self.add(holder, Gift::Part(Step::Item, Giver::Holder(Holder::Result(action))));
                    roots.push((Scope::Action(action), list));
                }
                None => self.pass(holder, Holder::Result(action)),
            }
        }
    }

    /// `items` are the locals of the lambdas around it.
    fn add_expr(
        &mut self,
        program: &'p Program,
        scope: Scope,
        expr: &'p Expr,
        items: &mut Vec<(Local, Holder)>,
    ) {
        match &expr.kind {
            ExprKind::Local(local) => {
                let item = items.iter().rfind(|(it, _)| it == local).map(|(_, holder)| *holder);
                let holder = item.or(match scope {
                    Scope::Action(id) => Some(Holder::Local(id, *local)),
                    Scope::Fn(id) => Some(Holder::Parameter(id, *local)),
                    Scope::Sink(id) => Some(Holder::Output(id)),
                    Scope::None => None,
                });
                self.read_by.extend(holder.map(|holder| (ptr::from_ref(expr), holder)));
            }
            ExprKind::Each(_, item, parts) => {
                self.add(Holder::Item(expr), Gift::Items(&parts[0]));
                self.add_expr(program, scope, &parts[0], items);
                items.push((*item, Holder::Item(expr)));
                self.add_expr(program, scope, &parts[1], items);
                return items.truncate(items.len() - 1);
            }
            ExprKind::Fn(id, args) => {
                self.add_arguments(expr, args, |it| Holder::Parameter(*id, it))
            }
            ExprKind::Call(call) => self.add_call(program, expr, call),
            _ => {}
        }
        expr.children().for_each(|child| self.add_expr(program, scope, child, items));
    }

    fn add_call(&mut self, program: &'p Program, expr: &'p Expr, call: &'p Call) {
        match &call.callee {
            Callee::Action(id) => self.add_arguments(expr, &call.args, |it| Holder::Local(*id, it)),
            Callee::Plan(plan) => {
                for id in program.plans[*plan].tasks.iter().filter_map(|task| task.action) {
                    self.add_arguments(expr, &call.args, |it| Holder::Local(id, it));
                }
            }
            Callee::Ask(ask) => self.tools.extend(&ask.tools),
            Callee::Board(of, BoardOp::Deposit) => {
                for (field, arg) in ["value", "strength", "place"].into_iter().zip(&call.args) {
                    self.add(Holder::Trace(*of), Gift::Part(Step::Field(field), Giver::Expr(arg)));
                }
            }
            _ => {}
        }
    }

    fn add_arguments(&mut self, call: &Expr, args: &'p [Expr], holder: impl Fn(Local) -> Holder) {
        for (local, arg) in (0..).map(Local).zip(args) {
            for call in [Some(ptr::from_ref(call)), None] {
                self.arguments.entry((holder(local), call)).or_default().push(arg);
            }
        }
    }
}
