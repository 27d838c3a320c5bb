//! The built-in functions on lists and bytes.

use std::cmp::Ordering;
use std::ops::Range;

use super::operators::{contains, decide};
use super::{MAX_LIST, binary, compare, numbers, text};
use crate::program::{BinaryOp, Builtin, ListOp};
use crate::value::Value;

pub(super) fn apply(builtin: Builtin, items: &[Value], rest: &[Value]) -> Option<Value> {
    Some(match (builtin, rest) {
        (Builtin::Len, []) => Value::Int(items.len() as i64),
        (Builtin::Contains, [item]) => contains(items, item).into(),
        (Builtin::Slice | Builtin::Take | Builtin::Skip, _) => {
            Value::list(items[part(builtin, rest, items.len())?].iter().cloned())
        }
        (Builtin::Join, _) => join(items, rest.first().cloned().unwrap_or_else(|| "".into())),
        (Builtin::Concat, [Value::List(more)]) => bounded([items, more].concat())?,
        (Builtin::Pieces(address), []) => {
            let piece = |item: &Value| match address {
                _ if !item.is_known() => None,
                Some(address) => address.piece(item),
                None => Some(item.clone()),
            };
            Value::list(items.iter().map(piece).collect::<Option<Vec<_>>>()?)
        }
        (Builtin::Reverse, []) => Value::list(items.iter().rev().cloned()),
        (Builtin::Sort, []) => sort_by(items, Value::clone)?,
        (Builtin::First, []) => items.first()?.clone(),
        (Builtin::Last, []) => items.last()?.clone(),
        (Builtin::Sum, [zero]) => sum(items, zero.clone()),
        (Builtin::Xor, []) => {
            Value::Int(items.iter().try_fold(0, |bits, item| Some(bits ^ item.as_int()?))?)
        }
        (Builtin::Mean, []) => mean(items),
        (Builtin::Median, []) => {
            let middle = items.len().checked_sub(1)? / 2..=items.len() / 2;
            mean(&sort_by(items, Value::clone)?.as_list()?[middle])
        }
        (Builtin::Smallest, []) => extreme(Builtin::Min, items)?,
        (Builtin::Largest, []) => extreme(Builtin::Max, items)?,
        _ => return None,
    })
}

pub(super) fn apply_to_bytes(builtin: Builtin, bytes: &[u8], rest: &[Value]) -> Option<Value> {
    if builtin == Builtin::Len {
        return Some(Value::Int(bytes.len() as i64));
    }
    Some(Value::Bytes(bytes[part(builtin, rest, bytes.len())?].to_vec().into()))
}

pub(super) fn each(
    op: ListOp,
    items: &[Value],
    mut body: impl FnMut(&Value) -> Value,
) -> Option<Value> {
    let is_true = |answer: Value| answer.as_bool() == Some(true);
    Some(match op {
        ListOp::Map => Value::list(items.iter().map(body)),
        ListOp::Filter => Value::list(items.iter().filter(|item| is_true(body(item))).cloned()),
        ListOp::SortBy => sort_by(items, body)?,
        ListOp::Any => decide(true, items.iter().map(|item| body(item).as_bool())).into(),
        ListOp::All => decide(false, items.iter().map(|item| body(item).as_bool())).into(),
        ListOp::Count => Value::Int(items.iter().filter(|item| is_true(body(item))).count() as i64),
        ListOp::Find => items.iter().find(|item| is_true(body(item)))?.clone(),
    })
}

/// What `slice`, `take` or `skip` keeps of something of this length.
pub(super) fn part(builtin: Builtin, args: &[Value], length: usize) -> Option<Range<usize>> {
    let clamp = |index: &Value| Some(index.as_int()?.clamp(0, length as i64) as usize);
    match (builtin, args) {
        (Builtin::Slice, [from, to]) => Some(clamp(from)?..clamp(to)?.max(clamp(from)?)),
        (Builtin::Take, [count]) => Some(0..clamp(count)?),
        (Builtin::Skip, [count]) | (Builtin::Slice, [count]) => Some(clamp(count)?..length),
        _ => None,
    }
}

pub(super) fn bounded(items: Vec<Value>) -> Option<Value> {
    (items.len() <= MAX_LIST).then(|| Value::List(items.into()))
}

fn join(items: &[Value], separator: Value) -> Value {
    let parts = items.iter().flat_map(|item| [&separator, item]).skip(1);
    text::interpolate(parts.map(|part| (part.clone(), None)))
}

fn sum(items: &[Value], zero: Value) -> Value {
    items.iter().fold(zero, |total, item| binary(BinaryOp::Add, &total, item))
}

fn mean(items: &[Value]) -> Value {
    binary(BinaryOp::Divide, &sum(items, Value::Float(0.0)), &Value::Float(items.len() as f64))
}

fn extreme(builtin: Builtin, items: &[Value]) -> Option<Value> {
    let first = items.first()?.clone();
    items.iter().try_fold(first, |best, item| numbers::pick(builtin, &[best, item.clone()]))
}

/// A stable sort. The order is unknown if any key is.
fn sort_by(items: &[Value], key: impl FnMut(&Value) -> Value) -> Option<Value> {
    let mut keyed: Vec<_> = items.iter().map(key).zip(items).collect();
    if keyed.iter().any(|(key, _)| compare(key, &keyed[0].0).is_none()) {
        return None;
    }
    keyed.sort_by(|(a, _), (b, _)| compare(a, b).unwrap_or(Ordering::Equal));
    Some(Value::list(keyed.into_iter().map(|(_, item)| item.clone())))
}
