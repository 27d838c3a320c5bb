//! Assignments that only add to or cut their own text or list, as in `xs = xs + [x]`. They are
//! made in place, so that a loop of them does not copy the whole at each turn.

use super::work::{COPIED, cost_to_copy};
use super::{Evaluator, MAX_LIST, MAX_TEXT, Work, World, lists};
use crate::program::{BinaryOp, Builtin, Expr, ExprKind};
use crate::value::{MAX_SIZE, Value};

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
        let mut work = Work::default();
        let mut evaluator = Evaluator::new(locals, world, &mut work);
        let edit = match &expr.kind {
            ExprKind::Builtin(cut @ (Builtin::Slice | Builtin::Take | Builtin::Skip), args)
                if is_target(&args.first()?.kind) =>
            {
                Some(Self::Cut(*cut, args[1..].iter().map(|arg| evaluator.value(arg)).collect()))
            }
            _ => evaluator.without(expr, is_target, nothing).map(Self::Append),
        };
        world.on_work(work.units());
        edit.filter(|_| work.refusal().is_none())
    }

    /// The most that it adds to its target's size.
    pub fn growth(&self) -> usize {
        if let Self::Append(more) = self { more.size() } else { 0 }
    }

    /// The work of making it, beyond that of finding what to add.
    pub fn cost(&self, target: &Value) -> usize {
        match (target, self) {
            (Value::Text(text), Self::Append(_)) if text.is_shared() => cost_to_copy(target),
            (Value::List(items), Self::Append(_)) if items.is_shared() => cost_to_copy(target),
            (Value::List(items), Self::Cut(Builtin::Skip | Builtin::Slice, _)) => {
                items.len() / COPIED
            }
            _ => 0,
        }
    }

    /// Says whether that was a change. With `None` it is left to an ordinary assignment.
    pub fn make(self, target: &mut Value) -> Option<bool> {
        match (target, self) {
            (Value::Text(text), Self::Append(Value::Text(more))) => {
                (text.len() + more.len() <= MAX_TEXT).then(|| text.push_str(&more))?;
                Some(!more.is_empty())
            }
            (Value::List(items), Self::Append(Value::List(more))) => {
                let fits = items.len() + more.len() <= MAX_LIST
                    && items.size().saturating_add(more.size()) <= MAX_SIZE - Value::Unknown.size();
                fits.then(|| items.append(&more))?;
                Some(!more.is_empty())
            }
            (Value::List(items), Self::Cut(cut, args)) if !items.is_shared() => {
                let length = items.len();
                items.keep(lists::part(cut, &args, length)?);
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
                return is_target(&first.kind).then(|| self.interpolate(rest))?;
            }
            _ => return None,
        };
        let (first, rest) = parts.split_first()?;
        let start = self.without(first, is_target, nothing)?;
        self.fold(Builtin::Concat, start, rest)
    }
}
