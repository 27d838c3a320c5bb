//! Actions, and the statements in them.

use serde::{Deserialize, Serialize};

use super::{
    ActionId, Ask, BoardOp, EventId, Expr, Hold, Item, Local, Millis, ModelId, OutputId,
    PheromoneId, PlanId, ResourceId, RuleId, SenseId, StateId, Target,
};
use crate::source::Span;
use crate::value::{Text, Type};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Action {
    /// One that is not declared is named after its owner: `water#do`, `book.outline`, `test#2`.
    pub item: Item,
    pub kind: ActionKind,
    pub params: Vec<(Text, Type)>,
    pub returns: Type,
    /// Only those that it names itself.
    pub uses: Vec<ResourceId>,
    pub tries: Tries,
    pub body: Vec<Stmt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActionKind {
    Declared,
    Rule(RuleId),
    Task(PlanId),
    Test,
    Mock,
}

/// `timeout D` and `retry N`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tries {
    pub timeout: Option<Expr>,
    pub retry: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum StmtKind {
    /// A `let`, or an assignment to one.
    Set(Local, Expr),
    /// Fails on an unknown, unless the expression is the constant `unknown` as the user wrote it.
    Assign {
        state: StateId,
        value: Expr,
        allow_unknown: bool,
    },
    /// A call whose result is not used.
    Do(Expr),
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    For {
        item: Local,
        list: Expr,
        body: Vec<Stmt>,
    },
    Repeat {
        times: Expr,
        body: Vec<Stmt>,
    },
    While {
        condition: Expr,
        body: Vec<Stmt>,
    },
    Break,
    Return(Option<Expr>),
    Log(Expr),
    Emit(EventId, Option<Expr>),
    Wait(Expr),
    WaitUntil(Expr),
    WaitFor(EventId),
    Hold(Hold),
    Release(OutputId),
    Step {
        name: Text,
        tries: Tries,
        body: Vec<Stmt>,
    },
    Atomic {
        limit: Millis,
        body: Vec<Stmt>,
    },
    Undo {
        limit: Millis,
        body: Vec<Stmt>,
    },
    Checkpoint,
    Try {
        body: Vec<Stmt>,
        why: Local,
        catch: Vec<Stmt>,
    },
    Fail(Expr),
    /// Only in tests.
    Expect(Expr),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub callee: Callee,
    /// One for each parameter, in order, with defaults filled in.
    pub args: Vec<Expr>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Callee {
    Action(ActionId),
    /// The answer is decoded as this type: the one that its place calls for, if the function
    /// returns `any`.
    Plugin(Target, Type),
    /// A float from 0 up to 1.
    Random,
    Board(PheromoneId, BoardOp),
    Plan(PlanId),
    /// Its arguments are the prompt and the system prompt, which is empty by default.
    Ask(Ask),
    Test(TestCall),
    /// Only in one device's part of a program.
    Remote(super::Remote),
}

/// What a test asks of the simulator.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum TestCall {
    /// Readings that arrive together, one argument each.
    Give(Vec<SenseId>),
    /// A raw payload for a sense: text, or a value to send as JSON.
    FeedSense(SenseId),
    FeedEvent(EventId),
    /// Its argument is the time spent down.
    Restart,
    /// From here on, the action answers these calls. It takes their first parameters.
    Mock(Mocked, ActionId),
    /// Finishes the plan's task of this index, which has no body. Its argument is the result.
    Finish(PlanId, usize),
    /// Everything logged so far, as a list of text.
    Logs,
    /// Lets the engine come to rest. The compiler puts one after each statement.
    Settle,
    /// In a model's mock: the model calls for this tool, with these arguments.
    Tool(ActionId),
    /// Its argument is how long the delay is, or the device is down.
    Inject(super::InjectedFault),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mocked {
    Plugin(Target),
    Model(ModelId),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Test {
    pub title: Text,
    pub span: Span,
    /// When it begins, in milliseconds since 1970.
    pub from: Option<i64>,
    pub action: ActionId,
}

impl Stmt {
    /// The expressions that the statement itself evaluates.
    pub fn operands(&self) -> Vec<&Expr> {
        use StmtKind::*;
        match &self.kind {
            Set(_, x) | Do(x) | Log(x) | Wait(x) | WaitUntil(x) | Fail(x) | Expect(x) => vec![x],
            Assign { value: x, .. } | For { list: x, .. } | Repeat { times: x, .. } => vec![x],
            If { condition, .. } | While { condition, .. } => vec![condition],
            Hold(hold) => vec![&hold.value],
            Return(x) | Emit(_, x) => x.iter().collect(),
            Step { tries, .. } => tries.timeout.iter().collect(),
            Break | WaitFor(_) | Release(_) | Checkpoint => Vec::new(),
            Atomic { .. } | Undo { .. } | Try { .. } => Vec::new(),
        }
    }

    /// The blocks directly inside it.
    pub fn blocks(&self) -> Vec<&[Stmt]> {
        use StmtKind::*;
        match &self.kind {
            If { then: a, otherwise: b, .. } | Try { body: a, catch: b, .. } => vec![a, b],
            For { body, .. } | Repeat { body, .. } | While { body, .. } => vec![body],
            Step { body, .. } | Atomic { body, .. } | Undo { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    /// Visits each statement of a block, and all inside it.
    pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
        for statement in block {
            visit(statement);
            statement.blocks().into_iter().for_each(|inner| Self::walk(inner, visit));
        }
    }
}

impl Action {
    pub fn is_for_tests(&self) -> bool {
        matches!(self.kind, ActionKind::Test | ActionKind::Mock)
    }

    /// Visits every expression in the action, and all inside them.
    pub fn walk_exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.tries.timeout.iter().for_each(|timeout| timeout.walk(visit));
        Stmt::walk(&self.body, &mut |statement| {
            statement.operands().into_iter().for_each(|operand| operand.walk(visit));
        });
    }

    /// The actions that run as part of this one: those it calls, and the tools it offers.
    pub fn callees(&self) -> Vec<ActionId> {
        let mut callees = Vec::new();
        self.walk_exprs(&mut |expr| {
            let super::ExprKind::Call(call) = &expr.kind else { return };
            match &call.callee {
                Callee::Action(action) => callees.push(*action),
                Callee::Ask(ask) => callees.extend(&ask.tools),
                _ => {}
            }
        });
        callees
    }
}
