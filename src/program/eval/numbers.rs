//! The built-in functions on numbers.

use super::{MAX_LIST, Refusal, Work, compare};
use crate::program::Builtin;
use crate::value::Value;

/// `min`, `max` and `clamp`, which give one of their arguments.
pub(super) fn pick(builtin: Builtin, args: &[Value]) -> Option<Value> {
    let picked = match (builtin, args) {
        (Builtin::Min, [a, b]) if compare(a, b)?.is_le() => a,
        (Builtin::Max, [a, b]) if compare(a, b)?.is_ge() => a,
        (Builtin::Min | Builtin::Max, [_, b]) => b,
        (Builtin::Clamp, [_, low, high]) if compare(low, high)?.is_gt() => return None,
        (Builtin::Clamp, [x, low, _]) if compare(x, low)?.is_lt() => low,
        (Builtin::Clamp, [x, _, high]) if compare(x, high)?.is_gt() => high,
        (Builtin::Clamp, [x, _, _]) => x,
        _ => return None,
    };
    Some(picked.clone())
}

pub(super) fn apply(builtin: Builtin, args: &[Value], work: &mut Work) -> Option<Value> {
    use Value::Int;
    let int = match (builtin, args) {
        (Builtin::Int, &[Int(a)]) => a,
        (Builtin::Int, [x]) => whole(x.as_float()?.trunc())?,
        (Builtin::Abs, &[Int(a)]) => a.checked_abs()?,
        (Builtin::Mod, &[Int(a), Int(b)]) => match a.checked_rem(b)? {
            rest if rest != 0 && (rest < 0) != (b < 0) => rest + b,
            rest => rest,
        },
        (Builtin::BitAnd, &[Int(a), Int(b)]) => a & b,
        (Builtin::BitOr, &[Int(a), Int(b)]) => a | b,
        (Builtin::BitXor, &[Int(a), Int(b)]) => a ^ b,
        (Builtin::BitNot, &[Int(a)]) => !a,
        (Builtin::ShiftLeft, &[Int(a), Int(by)]) => {
            a.checked_shl(by.try_into().ok()?).filter(|shifted| shifted >> by == a)?
        }
        (Builtin::ShiftRight, &[Int(a), Int(by)]) => a.checked_shr(by.try_into().ok()?)?,
        (Builtin::Range, &[Int(from), Int(to)]) => {
            work.require(to.saturating_sub(from) < MAX_LIST as i64, Refusal::List)?;
            return Some(Value::list((from..=to).map(Int)));
        }
        _ => return on_floats(builtin, args).map(Value::from),
    };
    Some(Int(int))
}

fn on_floats(builtin: Builtin, args: &[Value]) -> Option<f64> {
    let x = args.first()?.as_float()?;
    Some(match (builtin, args.get(1).and_then(Value::as_float)) {
        (Builtin::Abs, _) => x.abs(),
        (Builtin::Round, decimals) => round(x, decimals.unwrap_or(0.0) as i32),
        (Builtin::Floor, _) => x.floor(),
        (Builtin::Ceil, _) => x.ceil(),
        (Builtin::Sqrt, _) => x.sqrt(),
        (Builtin::Exp, _) => x.exp(),
        (Builtin::Ln, _) => x.ln(),
        (Builtin::Log10, _) => x.log10(),
        (Builtin::Sin, _) => x.sin(),
        (Builtin::Cos, _) => x.cos(),
        (Builtin::Tan, _) => x.tan(),
        (Builtin::Pow, Some(y)) => x.powf(y),
        (Builtin::Atan2, Some(y)) => x.atan2(y),
        (Builtin::Mod, Some(y)) => match x % y {
            rest if rest != 0.0 && (rest < 0.0) != (y < 0.0) => rest + y,
            rest => rest,
        },
        _ => return None,
    })
}

/// Rounds to so many decimals. Halves go away from zero.
pub(super) fn round(x: f64, decimals: i32) -> f64 {
    let factor = 10f64.powi(decimals.saturating_abs().min(308));
    let rounded =
        if decimals < 0 { (x / factor).round() * factor } else { (x * factor).round() / factor };
    if rounded.is_finite() { rounded + 0.0 } else { x }
}

fn whole(x: f64) -> Option<i64> {
    (i64::MIN as f64..i64::MAX as f64).contains(&x).then_some(x as i64)
}
