//! Assignments that only add to the end of their own text or list, as in `xs = xs + [x]`.
//! They are made in place, so that a loop of them takes no more than linear time.

use std::sync::Arc;

use super::{Evaluator, MAX_LIST, MAX_TEXT, MAX_WORK, World, apply};
use crate::program::{BinaryOp, Builtin, Expr, ExprKind};
use crate::value::Value;

/// What `expr` adds to the end of its target, if that is all it does. `nothing` is the target emptied.
pub fn growth(
    expr: &Expr,
    is_target: &impl Fn(&ExprKind) -> bool,
    nothing: Value,
    locals: &mut Vec<Value>,
    world: &impl World,
) -> Option<Value> {
    let mut evaluator = Evaluator { locals, base: 0, work: 0, world };
    evaluator.without(expr, is_target, nothing).filter(|_| evaluator.work <= MAX_WORK)
}

/// False, with nothing changed, if the two together would be unknown.
pub fn grow(value: &mut Value, more: &Value) -> bool {
    match (value, more) {
        (Value::Text(text), Value::Text(more)) if text.len() + more.len() <= MAX_TEXT => {
            text.push_str(more);
        }
        (Value::List(items), Value::List(more)) if items.len() + more.len() <= MAX_LIST => {
            Arc::make_mut(items).extend_from_slice(more);
        }
        _ => return false,
    }
    true
}

impl<W: World> Evaluator<'_, W> {
    /// The value of `expr` with `nothing` in place of the target that it begins with.
    fn without(
        &mut self,
        expr: &Expr,
        is_target: &impl Fn(&ExprKind) -> bool,
        nothing: Value,
    ) -> Option<Value> {
        let parts = match &expr.kind {
            kind if is_target(kind) => return Some(nothing),
            ExprKind::Binary(BinaryOp::Add, parts) => &parts[..],
            ExprKind::Builtin(Builtin::Concat, parts) => parts,
            ExprKind::Interpolate(parts) if matches!(nothing, Value::Text(_)) => {
                let ((first, _), rest) = parts.split_first()?;
                return is_target(&first.kind).then(|| self.interpolate(rest));
            }
            _ => return None,
        };
        let (first, rest) = parts.split_first()?;
        let start = self.without(first, is_target, nothing)?;
        Some(rest.iter().fold(start, |all, part| apply(Builtin::Concat, &[all, self.value(part)])))
    }
}
