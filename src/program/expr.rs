//! Expressions. They have no memory: time operators are [`Signal`](super::Signal)s.

use serde::{Deserialize, Serialize};

use super::{
    ActionId, Builtin, Callee, DeviceId, EventId, FnId, Item, LinkId, ListOp, Local, OutputId,
    RuleId, SenseId, SignalId, StateId,
};
use crate::source::Span;
use crate::value::{Text, Type, Value};

/// An expression, with its type and its place in the source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    /// The type of its value, whenever that is known. It is [`Type::Any`] where a plugin's `any` is
    /// passed on, and for an `unknown` whose place asks for no type. Each change of unit, and from
    /// an int to a float, is a node of its own, so a unit here is only for showing the value.
    pub ty: Type,
    pub span: Span,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ExprKind {
    Const(Value),
    Live(Live),
    /// Locals are numbered from 0, parameters first, within one `fn`, action or clause.
    Local(Local),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(BinaryOp, Box<[Expr; 2]>),
    /// The condition, then the two answers.
    If(Box<[Expr; 3]>),
    /// `x in a..b`, as `[x, a, b]`.
    Between(Box<[Expr; 3]>),
    /// Changes a float's unit, or widens an int.
    Convert(Box<Expr>, Conversion),
    Field(Box<Expr>, Text),
    List(Vec<Expr>),
    Record(Vec<(Text, Expr)>),
    /// Joins the printed parts, each with so many decimals if it says.
    Interpolate(Vec<(Expr, Option<u8>)>),
    Builtin(Builtin, Vec<Expr>),
    /// `list.op(item => body)`, with `[list, body]`.
    Each(ListOp, Local, Box<[Expr; 2]>),
    Fn(FnId, Vec<Expr>),
    /// `env(name, default:)` or `secret(name)`, as text. It is constant while the program runs.
    Env(Box<Variable>),
    /// Only in actions.
    Call(Box<Call>),
}

/// A call, which only a run can make.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub callee: Callee,
    /// One for each parameter, in order, with defaults filled in.
    pub args: Vec<Expr>,
}

/// An operator with two operands.
///
/// Operands of arithmetic are two ints or two floats, or a time or timestamp with a duration or
/// with one of its own kind. Operands of a comparison have one type and one unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryOp {
    And,
    Or,
    /// `??`
    Otherwise,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// `x in list`
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `list[index]`
    Index,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
    }
}

/// `(x * times + plus) / over`, in that order, so that whole factors lose nothing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Conversion {
    pub times: f64,
    pub plus: f64,
    pub over: f64,
}

impl Conversion {
    pub const WIDEN: Self = Self { times: 1.0, plus: 0.0, over: 1.0 };

    pub fn apply(self, number: f64) -> f64 {
        (number * self.times + self.plus) / self.over
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Variable {
    pub name: Text,
    pub default: Option<Text>,
    /// A secret stands only in the arguments of links, models and plugin calls, so it can never
    /// reach a state, an output or a log.
    pub is_secret: bool,
}

/// Something whose value changes as the program runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Live {
    Sense(SenseId),
    State(StateId),
    Output(OutputId),
    Signal(SignalId),
    /// True at an occurrence, and false between them.
    Occurring(EventId),
    Active(RuleId),
    Running(ActionId),
    Runs(ActionId),
    Age(SenseId),
    Confidence(SenseId),
    Healthy(Part),
    Online(DeviceId),
    Clock,
    /// A record of `weekday` (`Weekday.mon` to `Weekday.sun`), `day`, `month` and `year`.
    Today,
    Now,
    SunUp,
}

/// A part of a program that can be healthy or not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Part {
    Sense(SenseId),
    Event(EventId),
    Output(OutputId),
    Link(LinkId),
}

/// A `fn`. Its body reads only its locals.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PureFn {
    pub item: Item,
    pub body: Expr,
}

macro_rules! children {
    ($kind:expr, $iter:ident, $one:ident, $($borrow:tt)+) => {{
        // At most one of these has anything in it.
        let (mut plain, mut fields, mut parts): ($($borrow)+ [Expr], $($borrow)+ [(Text, Expr)], $($borrow)+ [_]) =
            Default::default();
        match $kind {
            ExprKind::Const(_) | ExprKind::Live(_) | ExprKind::Local(_) | ExprKind::Env(_) => {}
            ExprKind::Not(x) | ExprKind::Negate(x) => plain = std::slice::$one($($borrow)+ **x),
            ExprKind::Convert(x, _) | ExprKind::Field(x, _) => plain = std::slice::$one($($borrow)+ **x),
            ExprKind::Binary(_, xs) | ExprKind::Each(_, _, xs) => plain = $($borrow)+ **xs,
            ExprKind::If(xs) | ExprKind::Between(xs) => plain = $($borrow)+ **xs,
            ExprKind::List(xs) | ExprKind::Builtin(_, xs) | ExprKind::Fn(_, xs) => plain = xs,
            ExprKind::Record(xs) => fields = xs,
            ExprKind::Interpolate(xs) => parts = xs,
            ExprKind::Call(call) => plain = $($borrow)+ call.args,
        }
        plain.$iter().chain(fields.$iter().map(|(_, x)| x)).chain(parts.$iter().map(|(x, _)| x))
    }};
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type, span: Span) -> Self {
        Self { kind, ty, span }
    }

    pub fn constant(value: impl Into<Value>, ty: Type, span: Span) -> Self {
        Self::new(ExprKind::Const(value.into()), ty, span)
    }

    pub fn local(local: Local, ty: Type, span: Span) -> Self {
        Self::new(ExprKind::Local(local), ty, span)
    }

    pub fn live(live: Live, ty: Type, span: Span) -> Self {
        Self::new(ExprKind::Live(live), ty, span)
    }

    pub fn call(callee: Callee, args: Vec<Expr>, ty: Type, span: Span) -> Self {
        Self::new(ExprKind::Call(Box::new(Call { callee, args })), ty, span)
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let ExprKind::Const(value) = &self.kind { Some(value) } else { None }
    }

    pub fn is_piece_of_address(&self) -> bool {
        matches!(self.kind, ExprKind::Builtin(Builtin::Piece(_) | Builtin::Verbatim, _))
    }

    /// The operands, from left to right.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Expr> {
        children!(&self.kind, iter, from_ref, &)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        children!(&mut self.kind, iter_mut, from_mut, &mut)
    }

    /// Visits this expression and all inside it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.children().for_each(|child| child.walk(visit));
    }

    /// Whether this expression, or one inside it, passes the `test`.
    pub fn contains(&self, test: &impl Fn(&ExprKind) -> bool) -> bool {
        test(&self.kind) || self.children().any(|child| child.contains(test))
    }

    pub fn has_call(&self) -> bool {
        self.contains(&|kind| matches!(kind, ExprKind::Call(_)))
    }

    /// The live values that it reads directly.
    pub fn reads(&self) -> Vec<Live> {
        let mut reads = Vec::new();
        self.walk(&mut |expr| {
            if let ExprKind::Live(live) = expr.kind {
                reads.push(live);
            }
        });
        reads
    }
}
