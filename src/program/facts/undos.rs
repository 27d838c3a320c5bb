//! How long an interrupted action can take to let go: its longest `atomic`, and its undos.

use super::Calls;
use crate::program::{
    ActionId, Callee, Expr, ExprKind, Millis, Program, Stmt, StmtKind, Table, Walk,
};
use crate::source::Span;

/// The time of undos that pile up in a loop.
pub const UNBOUNDED: Millis = Millis::MAX;

/// A sum of undo limits, or `None` where no path through the code gives one.
type Pending = Option<Millis>;

fn plus(a: Pending, b: Pending) -> Pending {
    Some(a?.saturating_add(b?))
}

/// What a piece of code adds to the time that an interrupted run takes to stop.
///
/// A checkpoint forgets the undos before it, so paths that pass one
/// are counted apart from those that do not.
#[derive(Clone, Copy)]
pub struct StopTime {
    /// Its longest `atomic` block.
    pub atomic: Option<(Millis, Span)>,
    /// Added to what was pending before it: by its end, and at the most.
    added: Pending,
    max_added: Pending,
    /// Pending since a checkpoint in it: at its end, and at the most.
    since: Pending,
    max_since: Pending,
    /// A loop in which undos pile up.
    pub endless: Option<Span>,
}

impl StopTime {
    const NOTHING: Self = Self::undo(0);
    const CHECKPOINT: Self =
        Self { added: None, since: Some(0), max_since: Some(0), ..Self::NOTHING };

    const fn undo(limit: Millis) -> Self {
        let added = Some(limit);
        Self { atomic: None, added, max_added: added, since: None, max_since: None, endless: None }
    }

    /// The most that its undos can take.
    pub fn undos(self) -> Millis {
        self.max_added.max(self.max_since).unwrap_or(0)
    }

    /// The most that it can take in all: its longest `atomic` block, and then its undos.
    pub fn total(self) -> Millis {
        self.atomic.map_or(0, |(limit, _)| limit).saturating_add(self.undos())
    }

    fn or(self, other: Self) -> Self {
        Self {
            atomic: self.atomic.max(other.atomic),
            added: self.added.max(other.added),
            max_added: self.max_added.max(other.max_added),
            since: self.since.max(other.since),
            max_since: self.max_since.max(other.max_since),
            endless: self.endless.or(other.endless),
        }
    }

    fn then(self, next: Self) -> Self {
        Self {
            added: plus(self.added, next.added),
            max_added: self.max_added.max(plus(self.added, next.max_added)),
            since: plus(self.since, next.added).max(next.since),
            max_since: self.max_since.max(plus(self.since, next.max_added)).max(next.max_since),
            ..self.or(next)
        }
    }

    /// Pieces of code, one after another.
    fn sequence(pieces: impl Iterator<Item = Self>) -> Self {
        pieces.fold(Self::NOTHING, Self::then)
    }

    fn times(self, count: u64) -> Self {
        if count == 0 {
            return Self::NOTHING;
        }
        let half = self.times(count / 2);
        half.then(half).then(if count % 2 == 1 { self } else { Self::NOTHING })
    }

    /// Any number of times, in the loop at `span`.
    fn looped(self, span: Span) -> Self {
        let pile = match self.added {
            Some(1..) => Self { endless: Some(span), ..Self::undo(UNBOUNDED) },
            _ => Self::NOTHING,
        };
        Self::NOTHING.or(self.then(pile).then(self))
    }

    /// The same code, if it may be left at any point with whatever is pending there.
    fn left_early(self) -> Self {
        Self { added: self.max_added, since: self.max_since, ..self }
    }
}

/// How long a run of each action can take to stop.
pub fn stop_times(program: &Program, calls: &Calls) -> Table<ActionId, StopTime> {
    let mut times = StopTimes(program.actions.map(|_| StopTime::NOTHING));
    for &id in calls.callees_first() {
        let body = &program.actions[id].body;
        let returns = has(body, |kind| matches!(kind, StmtKind::Return(_)));
        let time = times.block(body);
        times.0[id] = if returns { time.left_early() } else { time };
    }
    times.0
}

fn has(block: &[Stmt], wanted: impl Fn(&StmtKind) -> bool) -> bool {
    let mut found = false;
    Stmt::walk(block, &mut |statement| found |= wanted(&statement.kind));
    found
}

struct StopTimes(Table<ActionId, StopTime>);

impl StopTimes {
    fn block(&self, block: &[Stmt]) -> StopTime {
        StopTime::sequence(block.iter().map(|statement| self.statement(statement)))
    }

    fn statement(&self, statement: &Stmt) -> StopTime {
        let operands = StopTime::sequence(statement.kind.roots().iter().map(|it| self.expr(it)));
        let repeated = |body: &[Stmt], round: StopTime, count: Option<usize>| {
            let all = count.map_or(round.looped(statement.span), |count| round.times(count as u64));
            if has(body, |kind| matches!(kind, StmtKind::Break)) { all.left_early() } else { all }
        };
        operands.then(match &statement.kind {
            StmtKind::Checkpoint => StopTime::CHECKPOINT,
            StmtKind::Undo { limit, body } => {
                let inner = self.block(body);
                StopTime {
                    endless: inner.endless,
                    ..StopTime::undo(limit.saturating_add(inner.undos()))
                }
            }
            StmtKind::Atomic { limit, body } => {
                StopTime { atomic: Some((*limit, statement.span)), ..self.block(body) }
            }
            StmtKind::If { then, otherwise, .. } => self.block(then).or(self.block(otherwise)),
            StmtKind::While { body, .. } => repeated(body, self.block(body).then(operands), None),
            StmtKind::Repeat { times, body } => {
                let count = times.as_constant().map(|count| count.as_int().unwrap_or(0).max(0));
                repeated(body, self.block(body), count.map(|count| count as usize))
            }
            StmtKind::For { list, body, .. } => repeated(body, self.block(body), length(list)),
            _ => StopTime::sequence(statement.blocks().iter().map(|block| self.block(block))),
        })
    }

    fn expr(&self, expr: &Expr) -> StopTime {
        // An operand may be skipped, as after `false and`, and any checkpoint in it too.
        let operands = expr.children().map(|operand| self.expr(operand).or(StopTime::NOTHING));
        let operands = StopTime::sequence(operands);
        match &expr.kind {
            ExprKind::Call(call) => operands.then(match &call.callee {
                Callee::Action(id) => self.0[*id],
                callee => {
                    let tools = callee.actions().iter().map(|&id| self.0[id]);
                    tools.fold(StopTime::NOTHING, StopTime::or).looped(expr.span)
                }
            }),
            ExprKind::Each(..) => operands.looped(expr.span),
            _ => operands,
        }
    }
}

fn length(list: &Expr) -> Option<usize> {
    match &list.kind {
        ExprKind::List(items) => Some(items.len()),
        ExprKind::Const(value) => Some(value.as_list().map_or(0, <[_]>::len)),
        _ => None,
    }
}
