//! Evaluates expressions. The checker folds constants with it, and the engine runs on it.

mod edit;
mod lists;
mod numbers;
mod operators;
#[cfg(test)]
mod tests;
mod text;

use std::mem;

pub use edit::Edit;
pub use operators::{DAY, between, binary, compare, equal};
pub use text::capture;

use super::{BinaryOp, Builtin, Expr, ExprKind, FnId, ListOp, Live, Local, Variable};
use crate::value::Value;

/// The longest text that an expression can make, in bytes. A longer one is unknown.
pub const MAX_TEXT: usize = 16 << 20;
/// The longest list that an expression can make. A longer one is unknown.
pub const MAX_LIST: usize = 1_000_000;
/// How many items one evaluation may visit or make, and calls it may make, before it is unknown.
pub const MAX_WORK: usize = 20_000_000;

/// What an expression can read, besides its locals.
pub trait World {
    fn live(&self, live: Live) -> Value;
    fn fn_body(&self, id: FnId) -> &Expr;
    fn variable(&self, variable: &Variable) -> Value;
}

/// Evaluates an expression. A call gives unknown, as does a local past the end of `locals`. That
/// list grows as lambdas need, and is left as it was.
#[inline]
pub fn eval(expr: &Expr, locals: &mut Vec<Value>, world: &impl World) -> Value {
    let mut evaluator = Evaluator { locals, base: 0, work: 0, world };
    let value = evaluator.value(expr);
    if evaluator.work > MAX_WORK { Value::Unknown } else { value }
}

/// Evaluates a condition. `None` is unknown.
#[inline]
pub fn truth(expr: &Expr, locals: &mut Vec<Value>, world: &impl World) -> Option<bool> {
    let mut evaluator = Evaluator { locals, base: 0, work: 0, world };
    evaluator.truth(expr).filter(|_| evaluator.work <= MAX_WORK)
}

struct Evaluator<'a, W> {
    locals: &'a mut Vec<Value>,
    /// Where the current `fn`'s locals begin.
    base: usize,
    work: usize,
    world: &'a W,
}

impl<W: World> Evaluator<'_, W> {
    /// Evaluates an operand. Most are leaves, which this reads without a call.
    #[inline(always)]
    fn value(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            ExprKind::Const(Value::Float(number)) => Value::Float(*number),
            ExprKind::Live(live) => self.world.live(*live),
            _ => self.compute(expr),
        }
    }

    fn truth(&mut self, expr: &Expr) -> Option<bool> {
        match &expr.kind {
            ExprKind::Not(operand) => self.truth(operand).map(|truth| !truth),
            ExprKind::Binary(op, operands) => {
                let [left, right] = &**operands;
                match op {
                    BinaryOp::And => self.either_is(false, left, right),
                    BinaryOp::Or => self.either_is(true, left, right),
                    BinaryOp::Otherwise => self.truth(left).or_else(|| self.truth(right)),
                    _ => binary(*op, &self.value(left), &self.value(right)).as_bool(),
                }
            }
            _ => self.value(expr).as_bool(),
        }
    }

    /// `and` and `or`: one `decisive` operand settles it, even if the other is unknown.
    #[inline(always)]
    fn either_is(&mut self, decisive: bool, left: &Expr, right: &Expr) -> Option<bool> {
        let first = self.truth(left);
        if first == Some(decisive) {
            return first;
        }
        let second = self.truth(right);
        if second == Some(decisive) { second } else { first.and(second) }
    }

    fn compute(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            ExprKind::Const(value) => value.clone(),
            ExprKind::Live(live) => self.world.live(*live),
            ExprKind::Local(local) => {
                self.locals.get(self.base + local.0 as usize).cloned().unwrap_or_default()
            }
            ExprKind::Not(_) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, _) => {
                self.truth(expr).into()
            }
            ExprKind::Binary(BinaryOp::Otherwise, operands) => match self.value(&operands[0]) {
                Value::Unknown => self.value(&operands[1]),
                known => known,
            },
            ExprKind::Binary(op, operands) => {
                binary(*op, &self.value(&operands[0]), &self.value(&operands[1]))
            }
            ExprKind::Negate(operand) => match self.value(operand) {
                Value::Int(number) => number.checked_neg().into(),
                other => other.as_float().map(|number| -number).into(),
            },
            ExprKind::If(parts) => match self.truth(&parts[0]) {
                Some(true) => self.value(&parts[1]),
                Some(false) => self.value(&parts[2]),
                None => Value::Unknown,
            },
            ExprKind::Between(parts) => {
                let [x, from, to] = &**parts;
                between(&self.value(x), &self.value(from), &self.value(to)).into()
            }
            ExprKind::Convert(operand, conversion) => {
                self.value(operand).as_float().map(|number| conversion.apply(number)).into()
            }
            _ => self.compute_rare(&expr.kind),
        }
    }

    /// Evaluates the rarer nodes, so that [`Self::compute`] has a small stack frame.
    #[inline(never)]
    fn compute_rare(&mut self, kind: &ExprKind) -> Value {
        let made = match kind {
            ExprKind::Field(record, name) => return self.value(record).field(name).clone(),
            ExprKind::Fn(id, args) => return self.call(*id, args),
            ExprKind::Env(variable) => return self.world.variable(variable),
            ExprKind::List(items) => Value::list(items.iter().map(|item| self.value(item))),
            ExprKind::Record(fields) => {
                Value::record(fields.iter().map(|(name, field)| (name.clone(), self.value(field))))
            }
            ExprKind::Interpolate(parts) => self.interpolate(parts),
            ExprKind::Builtin(builtin, args) => self.builtin(*builtin, args),
            ExprKind::Each(op, item, parts) => self.each(*op, *item, parts).unwrap_or_default(),
            _ => Value::Unknown,
        };
        self.work += match &made {
            Value::List(items) => items.len(),
            Value::Text(text) => text.len() / size_of::<Value>(),
            _ => 0,
        };
        made
    }

    fn interpolate(&mut self, parts: &[(Expr, Option<u8>)]) -> Value {
        let mut is_void = false;
        let text = text::interpolate(parts.iter().map(|(part, places)| {
            let value = self.value(part);
            is_void |= !value.is_known() && part.is_piece_of_address();
            (value, *places)
        }));
        if is_void { Value::Unknown } else { text }
    }

    /// Counts a value's parts as work. A list may hold one large value many times over, and
    /// whatever compares or saves it must go through them all.
    fn count_parts(&mut self, value: &Value) {
        match value {
            _ if self.work > MAX_WORK => {}
            Value::List(items) => {
                self.work += items.len();
                items.iter().for_each(|item| self.count_parts(item));
            }
            Value::Record(fields) => fields.iter().for_each(|(_, field)| self.count_parts(field)),
            Value::Text(text) => self.work += text.len() / size_of::<Value>(),
            Value::Bytes(bytes) => self.work += bytes.len() / size_of::<Value>(),
            _ => {}
        }
    }

    /// Counts one piece of work, and says whether it may be done.
    fn may_work(&mut self) -> bool {
        self.work += 1;
        self.work <= MAX_WORK
    }

    fn call(&mut self, id: FnId, args: &[Expr]) -> Value {
        if !self.may_work() {
            return Value::Unknown;
        }
        let frame = self.locals.len();
        for arg in args {
            let value = self.value(arg);
            self.locals.push(value);
        }
        let caller = mem::replace(&mut self.base, frame);
        let result = self.value(self.world.fn_body(id));
        self.base = caller;
        self.locals.truncate(frame);
        result
    }

    fn builtin(&mut self, builtin: Builtin, args: &[Expr]) -> Value {
        if matches!(builtin, Builtin::Min | Builtin::Max | Builtin::Concat) {
            let values = args.iter().map(|arg| self.value(arg));
            return values.reduce(|a, b| apply(builtin, &[a, b])).unwrap_or_default();
        }
        let mut values = [const { Value::Unknown }; 3];
        for (value, arg) in values.iter_mut().zip(args) {
            *value = self.value(arg);
        }
        apply(builtin, &values[..args.len().min(3)])
    }

    fn each(&mut self, op: ListOp, item: Local, [list, body]: &[Expr; 2]) -> Option<Value> {
        let list = self.value(list);
        let items = list.as_list()?;
        let (slot, length) = (self.base + item.0 as usize, self.locals.len());
        self.locals.resize(length.max(slot + 1), Value::Unknown);
        // The slot may hold an argument of a call that is still being put together.
        let hidden = mem::take(&mut self.locals[slot]);
        let result = lists::each(op, items, |item| {
            self.locals[slot] = item.clone();
            let result = if self.may_work() { self.value(body) } else { Value::Unknown };
            if op == ListOp::Map {
                self.count_parts(&result);
            }
            result
        });
        self.locals[slot] = hidden;
        self.locals.truncate(length);
        result
    }
}

fn apply(builtin: Builtin, args: &[Value]) -> Value {
    let all_known = args.iter().all(Value::is_known);
    let result = match (builtin, args) {
        (Builtin::Known, _) => Some(all_known.into()),
        _ if !all_known => None,
        (Builtin::Piece(address), [value]) => address.piece(value),
        (Builtin::Verbatim, [value]) => Some(value.clone()),
        (Builtin::ToJson, [value]) => text::to_json(value),
        (Builtin::Min | Builtin::Max | Builtin::Clamp, _) => numbers::pick(builtin, args),
        (_, [Value::Text(text), rest @ ..]) => text::apply(builtin, text, rest),
        (_, [Value::List(items), rest @ ..]) => lists::apply(builtin, items, rest),
        (_, [Value::Bytes(bytes), rest @ ..]) => lists::apply_to_bytes(builtin, bytes, rest),
        _ => numbers::apply(builtin, args),
    };
    result.unwrap_or_default()
}
