//! Wraps chosen expressions, wherever in a program they stand.

use std::{mem, ptr, slice};

use super::Wraps;
use crate::program::{Expr, ExprKind, Origin, Program, SignalKind, Stmt, StmtKind};
use crate::value::Value;

pub fn wrap(program: &mut Program, wraps: &Wraps) {
    let sinks = program.outputs.iter_mut().flat_map(|output| &mut output.sink);
    let args = sinks.flat_map(|sink| &mut sink.args);
    let signals = program.signals.iter_mut().flat_map(|signal| match &mut signal.kind {
        SignalKind::Let(of) | SignalKind::Last { of, .. } => slice::from_mut(of),
        SignalKind::Fuse { inputs, .. } => inputs,
        _ => &mut [],
    });
    let fns = program.fns.iter_mut().map(|it| &mut it.body);
    let holds = program.rules.iter_mut().flat_map(|rule| &mut rule.holds).map(|it| &mut it.value);
    let lists = program.plans.iter_mut().flat_map(|it| &mut it.tasks).flat_map(|it| &mut it.each);
    let of_events = program.events.iter_mut().filter_map(|event| match &mut event.origin {
        Origin::Declared { decoding, .. } => Some(&mut **decoding),
        _ => None,
    });
    let decodings = program.senses.iter_mut().map(|it| &mut it.decoding).chain(of_events);
    let decodes = decodings.flat_map(|it| &mut it.decode).map(|it| &mut it.body);
    let roots = args.chain(signals).chain(fns).chain(holds).chain(lists).chain(decodes);
    roots.for_each(|expr| in_expr(expr, wraps));
    program.actions.iter_mut().for_each(|action| in_block(&mut action.body, wraps));
}

fn in_block(block: &mut [Stmt], wraps: &Wraps) {
    use StmtKind::*;
    for statement in block {
        let (expr, blocks) = match &mut statement.kind {
            Set(_, x) | Do(x) | Log(x) | Wait(x) | WaitUntil(x) | Fail(x) | Expect(x) => {
                (Some(x), vec![])
            }
            Assign { value, .. } => (Some(value), vec![]),
            Hold(hold) => (Some(&mut hold.value), vec![]),
            Return(x) | Emit(_, x) => (x.as_mut(), vec![]),
            If { condition, then, otherwise } => (Some(condition), vec![then, otherwise]),
            For { list: x, body, .. }
            | Repeat { times: x, body }
            | While { condition: x, body } => (Some(x), vec![body]),
            Step { body, .. } | Atomic { body, .. } | Undo { body, .. } => (None, vec![body]),
            Try { body, catch, .. } => (None, vec![body, catch]),
            Break | WaitFor(_) | Release(_) | Checkpoint => continue,
        };
        expr.into_iter().for_each(|expr| in_expr(expr, wraps));
        blocks.into_iter().for_each(|block| in_block(block, wraps));
    }
}

/// Innermost first, because an expression is known by where it lies, and wrapping moves it.
fn in_expr(expr: &mut Expr, wraps: &Wraps) {
    expr.children_mut().for_each(|child| in_expr(child, wraps));
    for &builtin in wraps.get(&ptr::from_ref(expr)).into_iter().flatten() {
        let inner = mem::replace(expr, Expr::constant(Value::Unknown, expr.span));
        expr.kind = ExprKind::Builtin(builtin, vec![inner]);
    }
}
