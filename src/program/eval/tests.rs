use super::{MAX_LIST, World, between, binary, equal, eval};
use crate::program::{BinaryOp, Builtin, Expr, ExprKind, FnId, ListOp, Live, Local, Variable};
use crate::source::Span;
use crate::value::Value::{self, Bool, Float, Int, Time, Timestamp, Unknown};

/// Has one `fn`: `(a, b) => a - b`.
struct OneFn(Expr);

impl World for OneFn {
    fn live(&self, _: Live) -> Value {
        Unknown
    }

    fn fn_body(&self, _: FnId) -> &Expr {
        &self.0
    }

    fn variable(&self, _: &Variable) -> Value {
        Unknown
    }
}

fn node(kind: ExprKind) -> Expr {
    Expr::new(kind, crate::value::Type::Any, Span::default())
}

fn constant(value: Value) -> Expr {
    node(ExprKind::Const(value))
}

fn local(index: u32) -> Expr {
    node(ExprKind::Local(Local(index)))
}

fn run(kind: ExprKind) -> Value {
    let world = OneFn(node(ExprKind::Binary(BinaryOp::Subtract, [local(0), local(1)].into())));
    let mut locals = Vec::new();
    let value = eval(&node(kind), &mut locals, &world);
    assert!(locals.is_empty());
    value
}

fn ints(items: &[i64]) -> Value {
    Value::list(items.iter().copied().map(Int))
}

#[test]
fn logic_has_three_values() {
    let values = [Bool(false), Unknown, Bool(true)];
    for (i, a) in values.iter().enumerate() {
        for (j, b) in values.iter().enumerate() {
            let operands = || [constant(a.clone()), constant(b.clone())].into();
            assert_eq!(run(ExprKind::Binary(BinaryOp::And, operands())), values[i.min(j)]);
            assert_eq!(run(ExprKind::Binary(BinaryOp::Or, operands())), values[i.max(j)]);
        }
    }
}

#[test]
fn operators_give_unknown_when_there_is_no_answer() {
    use BinaryOp::{Add, Divide, In, Index, Multiply, Subtract};
    for (op, left, right, answer) in [
        (Add, Int(i64::MAX), Int(1), Unknown),
        (Multiply, Float(1e308), Float(10.0), Unknown),
        (Divide, Int(1), Int(0), Unknown),
        (Divide, Int(1), Int(2), Float(0.5)),
        (Index, ints(&[4]), Int(1), Unknown),
        (Index, ints(&[4]), Int(-1), Unknown),
        (In, Int(1), Value::list([Unknown, Int(1)]), Bool(true)),
        (In, Int(2), Value::list([Unknown, Int(1)]), Unknown),
        (Subtract, Time(0), Float(1.0), Time(86_399_000)),
        (Subtract, Timestamp(2500), Timestamp(1000), Float(1.5)),
        (Add, Timestamp(0), Float(1e300), Unknown),
    ] {
        assert_eq!(binary(op, &left, &right), answer, "{left} {op:?} {right}");
    }
}

#[test]
fn equality_is_unknown_only_when_it_depends_on_an_unknown_part() {
    let pair = |a, b| Value::record([("a", a), ("b", b)]);
    assert_eq!(equal(&pair(Int(1), Unknown), &pair(Int(1), Int(2))), None);
    assert_eq!(equal(&pair(Unknown, Int(0)), &pair(Int(1), Int(2))), Some(false));
    assert_eq!(equal(&Value::list([Unknown]), &ints(&[1, 2])), Some(false));
}

#[test]
fn a_range_of_times_wraps_and_leaves_out_its_end() {
    let night = |hour: i64| between(&Time(hour), &Time(22), &Time(6)).unwrap();
    assert_eq!([21, 22, 0, 5, 6].map(night), [false, true, true, true, false]);
    assert_eq!(between(&Int(6), &Int(1), &Int(6)), Some(true));
}

#[test]
fn builtins() {
    for (builtin, args, answer) in [
        (Builtin::Known, vec![Unknown], Bool(false)),
        (Builtin::Min, vec![Int(3), Int(1), Int(2), Int(0)], Int(0)),
        (Builtin::Max, vec![Int(3), Unknown, Int(2)], Unknown),
        (Builtin::Mod, vec![Int(-1), Int(3)], Int(2)),
        (Builtin::Mod, vec![Float(1.0), Float(0.0)], Unknown),
        (Builtin::Round, vec![Float(-2.5)], Float(-3.0)),
        (Builtin::Round, vec![Float(1.26), Int(1)], Float(1.3)),
        (Builtin::Int, vec![Float(1e30)], Unknown),
        (Builtin::Sqrt, vec![Float(-1.0)], Unknown),
        (Builtin::ShiftLeft, vec![Int(1), Int(63)], Unknown),
        (Builtin::Slice, vec!["héllo".into(), Int(1), Int(99)], "éllo".into()),
        (Builtin::Slice, vec![ints(&[1, 2]), Int(2), Int(-1)], ints(&[])),
        (Builtin::Capture, vec!["a t=-5".into(), r"t=(-?\d+)".into()], "-5".into()),
        (Builtin::Matches, vec!["a".into(), "(".into()], Unknown),
        (Builtin::ParseFloat, vec!["nan".into()], Unknown),
        (Builtin::ParseInt, vec!["ffdd".into(), Int(16)], Int(0xffdd)),
        (Builtin::Join, vec![ints(&[1, 2]), ", ".into()], "1, 2".into()),
        (Builtin::Median, vec![ints(&[9, 1, 2, 4])], Float(3.0)),
        (Builtin::Mean, vec![ints(&[])], Unknown),
        (Builtin::Sort, vec![Value::list([Int(1), Unknown])], Unknown),
        (Builtin::Range, vec![Int(0), Int(MAX_LIST as i64)], Unknown),
    ] {
        let call = ExprKind::Builtin(builtin, args.iter().cloned().map(constant).collect());
        assert_eq!(run(call), answer, "{builtin:?} of {args:?}");
    }
}

#[test]
fn a_lambda_in_an_argument_leaves_the_other_arguments_alone() {
    let parts = [constant(Value::list([Bool(true), Bool(true)])), local(0)];
    let count = node(ExprKind::Each(ListOp::Count, Local(0), parts.into()));
    assert_eq!(run(ExprKind::Fn(FnId(0), vec![constant(Int(10)), count])), Int(8));
}

#[test]
fn decimals_round_as_round_does() {
    let parts = [(Float(2.5), 0), (Float(-0.04), 1), (Unknown, 1)];
    let parts = parts.map(|(value, decimals)| (constant(value), Some(decimals)));
    assert_eq!(run(ExprKind::Interpolate(parts.into())), "30.0unknown".into());
}
