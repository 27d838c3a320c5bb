//! Assignments that only add to or cut their own text or list, as in `xs = xs + [x]`. They are
//! made in place, so that a loop of them does not copy the whole at each turn.

use std::sync::Arc;

use super::{Evaluator, MAX_LIST, MAX_TEXT, MAX_WORK, World, apply, lists};
use crate::program::{BinaryOp, Builtin, Expr, ExprKind};
use crate::value::Value;

pub enum Edit {
    Append(Value),
    /// `slice`, `take` or `skip`, with its other arguments.
    Cut(Builtin, Vec<Value>),
}

impl Edit {
    /// What `expr` does to its target, if it is such an edit. `nothing` is the target emptied.
    pub fn of(
        expr: &Expr,
        is_target: &impl Fn(&ExprKind) -> bool,
        nothing: Value,
        locals: &mut Vec<Value>,
        world: &impl World,
    ) -> Option<Self> {
        let mut evaluator = Evaluator { locals, base: 0, work: 0, world };
        let edit = match &expr.kind {
            ExprKind::Builtin(cut @ (Builtin::Slice | Builtin::Take | Builtin::Skip), args)
                if is_target(&args.first()?.kind) =>
            {
                Self::Cut(*cut, args[1..].iter().map(|arg| evaluator.value(arg)).collect())
            }
            _ => Self::Append(evaluator.without(expr, is_target, nothing)?),
        };
        (evaluator.work <= MAX_WORK).then_some(edit)
    }

    /// Says whether that was a change. With `None` it is left to an ordinary assignment.
    pub fn make(self, target: &mut Value) -> Option<bool> {
        match (target, self) {
            (Value::Text(text), Self::Append(Value::Text(more))) => {
                (text.len() + more.len() <= MAX_TEXT).then(|| text.push_str(&more))?;
                Some(!more.is_empty())
            }
            (Value::List(items), Self::Append(Value::List(more))) => {
                let fits = items.len() + more.len() <= MAX_LIST;
                fits.then(|| Arc::make_mut(items).extend_from_slice(&more))?;
                Some(!more.is_empty())
            }
            (Value::List(items), Self::Cut(cut, args)) => {
                let (length, items) = (items.len(), Arc::get_mut(items)?);
                let kept = lists::part(cut, &args, length)?;
                items.truncate(kept.end);
                items.drain(..kept.start);
                if items.len() < items.capacity() / 4 {
                    items.shrink_to_fit();
                }
                Some(items.len() < length)
            }
            _ => None,
        }
    }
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
