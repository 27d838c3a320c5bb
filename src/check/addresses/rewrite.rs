//! Wraps chosen expressions, wherever in a program they stand.

use std::{mem, ptr};

use super::Wraps;
use crate::program::{Expr, ExprKind, Program, SignalKind, Stmt, StmtKind};
use crate::value::Value;

pub fn wrap(program: &mut Program, wraps: &Wraps) {
    let sinks = program.outputs.iter_mut().flat_map(|output| &mut output.sink);
    let args = sinks.flat_map(|sink| &mut sink.args);
    let lets = program.signals.iter_mut().filter_map(|signal| match &mut signal.kind {
        SignalKind::Let(value) => Some(value),
        _ => None,
    });
    let fns = program.fns.iter_mut().map(|it| &mut it.body);
    args.chain(lets).chain(fns).for_each(|expr| in_expr(expr, wraps));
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
    if let Some(&builtin) = wraps.get(&ptr::from_ref(expr)) {
        let inner = mem::replace(expr, Expr::constant(Value::Unknown, expr.span));
        expr.kind = ExprKind::Builtin(builtin, vec![inner]);
    }
}
