//! Where a piece of text comes from.

use rustc_hash::FxHashMap;

use super::{is_assembled, is_verbatim};
use crate::program::{
    ActionId, ActionKind, BinaryOp, Builtin, Callee, Expr, ExprKind, ListOp, Live, Local, Program,
    SignalKind, StateId, Stmt, StmtKind,
};

/// Past this, text is taken to come from outside.
const MAX_DEPTH: usize = 100;

/// An expression, and the action whose locals it reads.
#[derive(Clone, Copy)]
pub struct Place<'p> {
    pub action: Option<ActionId>,
    pub expr: &'p Expr,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Local(ActionId, Local),
    Result(ActionId),
    State(StateId),
}

pub struct Flow<'p> {
    program: &'p Program,
    given: FxHashMap<Holder, Vec<Place<'p>>>,
    /// The actions whose arguments a model may choose.
    tools: Vec<ActionId>,
    written_here: FxHashMap<*const Expr, bool>,
}

impl<'p> Flow<'p> {
    pub fn new(program: &'p Program) -> Self {
        let (mut given, mut tools) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for (id, action) in program.actions.entries() {
            let mut give = |holder, expr| {
                // A test must not change how the program treats its values.
                if !matches!(action.kind, ActionKind::Test | ActionKind::Mock) {
                    given.entry(holder).or_default().push(Place { action: Some(id), expr });
                }
            };
            Stmt::walk(&action.body, &mut |statement| match &statement.kind {
                StmtKind::Set(local, value) | StmtKind::For { item: local, list: value, .. } => {
                    give(Holder::Local(id, *local), value);
                }
                StmtKind::Assign { state, value, .. } => give(Holder::State(*state), value),
                StmtKind::Return(Some(value)) => give(Holder::Result(id), value),
                _ => {}
            });
            action.walk_exprs(&mut |expr| {
                let ExprKind::Call(call) = &expr.kind else { return };
                let callees = match &call.callee {
                    Callee::Action(callee) => vec![*callee],
                    Callee::Plan(plan) => {
                        program.plans[*plan].tasks.iter().filter_map(|task| task.action).collect()
                    }
                    Callee::Ask(ask) => return tools.extend(&ask.tools),
                    _ => return,
                };
                for callee in callees {
                    for (local, arg) in (0..).map(Local).zip(&call.args) {
                        give(Holder::Local(callee, local), arg);
                    }
                }
            });
        }
        Self { program, given, tools, written_here: FxHashMap::default() }
    }

    /// The expressions whose value it may have, or for a list, may hold.
    pub fn origins(&self, place: Place<'p>) -> Vec<Place<'p>> {
        let held = |holder| self.given.get(&holder).cloned().unwrap_or_default();
        let here = |exprs: &'p [Expr]| exprs.iter().map(|expr| Place { expr, ..place }).collect();
        let outside = |expr| vec![Place { action: None, expr }];
        match &place.expr.kind {
            ExprKind::Local(local) => {
                place.action.map_or(Vec::new(), |action| held(Holder::Local(action, *local)))
            }
            ExprKind::Live(Live::State(state)) => held(Holder::State(*state)),
            ExprKind::Live(Live::Signal(signal)) => match &self.program.signals[*signal].kind {
                SignalKind::Let(value) => outside(value),
                _ => Vec::new(),
            },
            ExprKind::Call(call) => match call.callee {
                Callee::Action(action) => held(Holder::Result(action)),
                _ => Vec::new(),
            },
            ExprKind::Fn(id, _) => outside(&self.program.fns[*id].body),
            ExprKind::If(parts) => here(&parts[1..]),
            ExprKind::Binary(BinaryOp::Otherwise, sides) => here(&**sides),
            ExprKind::Binary(BinaryOp::Index, sides) => here(&sides[..1]),
            ExprKind::Each(ListOp::Map, _, parts) => here(&parts[1..]),
            ExprKind::List(items) => here(items),
            ExprKind::Builtin(
                Builtin::Concat | Builtin::Trim | Builtin::Lower | Builtin::Upper,
                of,
            ) => here(of),
            _ => Vec::new(),
        }
    }

    /// Whether its structure is always the program's own: it is fixed, or is put together here.
    pub fn is_written_here(&mut self, place: Place<'p>) -> bool {
        self.trace(place, 0)
    }

    fn trace(&mut self, place: Place<'p>, depth: usize) -> bool {
        if is_fixed(place.expr) || is_assembled(place.expr) || is_verbatim(place.expr) {
            return true;
        }
        let comes_from_outside = match (&place.expr.kind, place.action) {
            (ExprKind::Live(Live::State(_)), _) => true,
            (ExprKind::Local(local), Some(id)) => {
                let action = &self.program.actions[id];
                let is_called = action.kind == ActionKind::Declared && !self.tools.contains(&id);
                !is_called && (local.0 as usize) < action.params.len()
            }
            _ => false,
        };
        if comes_from_outside || depth > MAX_DEPTH {
            return false;
        }
        if let Some(known) = self.written_here.get(&(place.expr as _)) {
            return *known;
        }
        // This is the answer for text that comes from itself.
        self.written_here.insert(place.expr, false);
        let origins = self.origins(place);
        let answer = !origins.is_empty() && origins.into_iter().all(|it| self.trace(it, depth + 1));
        self.written_here.insert(place.expr, answer);
        answer
    }
}

/// Whether it is made of constants, `env` and `secret` alone.
pub fn is_fixed(expr: &Expr) -> bool {
    !matches!(expr.kind, ExprKind::Live(_) | ExprKind::Local(_) | ExprKind::Call(_))
        && expr.children().all(is_fixed)
}

/// Whether it is plainly a list, which `+` joins as it does text.
pub fn is_list(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Const(value) => value.as_list().is_some(),
        ExprKind::Builtin(Builtin::Concat, sides) => sides.iter().any(is_list),
        kind => matches!(kind, ExprKind::List(_) | ExprKind::Each(ListOp::Map, ..)),
    }
}
