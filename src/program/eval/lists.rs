//! The built-in functions on lists and bytes.

use std::cmp::Ordering;
use std::ops::Range;

use super::operators::{contains, decide};
use super::work::cost_to_sort;
use super::{MAX_LIST, Refusal, Work, binary, compare, numbers, text};
use crate::program::{BinaryOp, Builtin, ListOp};
use crate::value::Value;

pub(super) fn apply(
    builtin: Builtin,
    items: &[Value],
    rest: &[Value],
    work: &mut Work,
) -> Option<Value> {
    Some(match (builtin, rest) {
        (Builtin::Len, []) => Value::Int(items.len() as i64),
        (Builtin::Contains, [item]) => contains(items, item, work).into(),
        (Builtin::Slice | Builtin::Take | Builtin::Skip, _) => {
            Value::list(items[part(builtin, rest, items.len())?].iter().cloned())
        }
        (Builtin::Join, _) => join(items, rest.first().unwrap_or(&"".into()), work)?,
        (Builtin::Concat, [Value::List(more)]) => {
            work.require(items.len() + more.len() <= MAX_LIST, Refusal::List)?;
            Value::List([items, more].concat().into())
        }
        (Builtin::Pieces(address), []) => {
            let piece = |item: &Value| match address {
                _ if !item.is_known() => None,
                Some(address) => address.piece(item),
                None => Some(item.clone()),
            };
            Value::list(items.iter().map(piece).collect::<Option<Vec<_>>>()?)
        }
        (Builtin::Reverse, []) => Value::list(items.iter().rev().cloned()),
        (Builtin::Sort, []) => sort_by(items, items, work)?,
        (Builtin::Sum, [zero]) => sum(items, zero.clone()),
        (Builtin::Xor, []) => {
            Value::Int(items.iter().try_fold(0, |bits, item| Some(bits ^ item.as_int()?))?)
        }
        (Builtin::Mean, []) => mean(items),
        (Builtin::Median, []) => {
            let middle = items.len().checked_sub(1)? / 2..=items.len() / 2;
            mean(&sort_by(items, items, work)?.as_list()?[middle])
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

/// Goes through a list until the result is settled, or `body` gives up. For `sort_by`, the result
/// is the keys.
pub(super) fn each(
    op: ListOp,
    items: &[Value],
    mut body: impl FnMut(&Value) -> Option<Value>,
) -> Option<Value> {
    if matches!(op, ListOp::Map | ListOp::SortBy) {
        return Some(Value::List(items.iter().map(body).collect::<Option<Vec<_>>>()?.into()));
    }
    let answers = items.iter().map_while(|item| Some((item, body(item)?.as_bool())));
    if matches!(op, ListOp::Any | ListOp::All) {
        return Some(decide(op == ListOp::Any, answers.map(|(_, answer)| answer)).into());
    }
    let mut chosen = answers.filter(|(_, answer)| *answer == Some(true)).map(|(item, _)| item);
    match op {
        ListOp::Count => Some(Value::Int(chosen.count() as i64)),
        ListOp::Find => chosen.next().cloned(),
        _ => Some(Value::list(chosen.cloned())),
    }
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

fn join(items: &[Value], separator: &Value, work: &mut Work) -> Option<Value> {
    let mut text = text::Writer::default();
    for part in items.iter().flat_map(|item| [separator, item]).skip(1) {
        text.print(part, None, work)?;
    }
    Some(text.finish())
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
pub(super) fn sort_by(items: &[Value], keys: &[Value], work: &mut Work) -> Option<Value> {
    work.spend(cost_to_sort(keys))?;
    let mut keyed: Vec<_> = keys.iter().cloned().zip(items).collect();
    if keys.iter().any(|key| compare(key, &keys[0]).is_none()) {
        return None;
    }
    keyed.sort_by(|(a, _), (b, _)| compare(a, b).unwrap_or(Ordering::Equal));
    Some(Value::list(keyed.into_iter().map(|(_, item)| item.clone())))
}
