//! Writes a value as a program would.

use std::fmt::Write;

use crate::program::Millis;
use crate::value::{Text, Type, Value};

/// `wall` is what `now` reads where it will stand. Bytes have no literal, and become unknown.
pub fn literal(value: &Value, ty: &Type, wall: i64) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match (value, ty) {
        (Value::Float(number), Type::Quantity(unit)) => format!("{number}{}", unit.0),
        (Value::Float(seconds), Type::Duration) => format!("{seconds}s"),
        (Value::Float(number), _) => format!("{number:?}"),
        (Value::Text(member), Type::Enum(choice)) => format!("{}.{member}", choice.name),
        (Value::Text(text), _) => quoted(text),
        (Value::Time(millis), _) => Value::Time(millis / 1000 * 1000).to_string(),
        (Value::Timestamp(then), _) if *then < wall => format!("now - {}", duration(wall - then)),
        (Value::Timestamp(then), _) => format!("now + {}", duration(then - wall)),
        (Value::List(items), Type::List(ty)) => {
            format!("[{}]", join(items.iter().map(|item| literal(item, ty, wall)).collect()))
        }
        (Value::Record(_), Type::Record(fields)) => {
            let field = |(name, ty): &(Text, Type)| {
                format!("{}: {}", quoted(name), literal(value.field(name), ty, wall))
            };
            format!("{{{}}}", join(fields.iter().map(field).collect()))
        }
        // Whatever type its place calls for is read from JSON.
        (Value::List(_) | Value::Record(_), _) => quoted(&value.to_json_text()),
        (Value::Bytes(bytes), Type::Any) => str::from_utf8(bytes).map_or("unknown".into(), quoted),
        (Value::Bytes(_), _) => "unknown".into(),
        _ => value.to_string(),
    }
}

pub fn duration(millis: Millis) -> String {
    let units = [(3_600_000, "h"), (60_000, "min"), (1000, "s")];
    match units.into_iter().find(|(size, _)| millis % size == 0 && millis > 0) {
        Some((size, unit)) => format!("{}{unit}", millis / size),
        None if millis < 1000 => format!("{millis}ms"),
        None => format!("{}s", millis as f64 / 1000.0),
    }
}

pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        let _ = match c {
            '"' | '\\' | '{' => write!(quoted, "\\{c}"),
            '\n' => write!(quoted, "\\n"),
            _ if c.is_control() => write!(quoted, "{}", c.escape_unicode()),
            _ => write!(quoted, "{c}"),
        };
    }
    quoted + "\""
}
