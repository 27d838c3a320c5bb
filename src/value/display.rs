//! How values and types are shown to people.

use std::fmt::{self, Display, Formatter};

use super::{Type, Value};

/// Shows a value as it stands inside a list: like its `Display`, but with text in quotes.
pub struct Literal<'a>(pub &'a Value);

impl Display for Literal<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Text(text) => write!(f, "{:?}", text.as_str()),
            other => write!(f, "{other}"),
        }
    }
}

/// A value as a program would write it.
pub fn with_unit(value: &Value, ty: &Type) -> String {
    match (value, ty) {
        (Value::Float(_), Type::Quantity(unit)) => format!("{value}{}", unit.0),
        (Value::Float(_), Type::Duration) => format!("{value}s"),
        (_, Type::Enum(_)) => value.to_string(),
        _ => Literal(value).to_string(),
    }
}

/// Text from outside must not start a line of its own, or steer the terminal.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        // The others change the direction of the text around them.
        let steers =
            c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if steers { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

impl Display for Value {
    /// The form that `"{value}"` gives in a program.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("unknown"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number}"),
            Self::Text(text) => f.write_str(text),
            Self::Time(millis) => time_of_day(f, *millis),
            Self::Timestamp(millis) => match jiff::Timestamp::from_millisecond(*millis) {
                Ok(timestamp) => write!(f, "{timestamp}"),
                Err(_) => f.write_str("unknown"),
            },
            Self::List(items) => {
                bracketed(f, ["[", "]"], items, |f, item| write!(f, "{}", Literal(item)))
            }
            Self::Record(fields) => bracketed(f, ["{", "}"], fields, |f, (name, value)| {
                write!(f, "{name}: {}", Literal(value))
            }),
            Self::Bytes(bytes) => write!(f, "<{} bytes>", bytes.len()),
        }
    }
}

impl Display for Type {
    /// As it is written in a program.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nothing => "nothing",
            Self::Any => "any",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float",
            Self::Text => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Time => "time",
            Self::Timestamp => "timestamp",
            Self::Quantity(unit) => &unit.0,
            Self::Enum(choice) => &choice.name,
            Self::List(item) => return write!(f, "list<{item}>"),
            Self::Record(fields) => {
                return bracketed(f, ["{ ", " }"], fields, |f, (name, ty)| {
                    write!(f, "{name}: {ty}")
                });
            }
        })
    }
}

fn time_of_day(f: &mut Formatter<'_>, millis: i64) -> fmt::Result {
    write!(f, "{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60)?;
    match (millis / 1000 % 60, millis % 1000) {
        (0, 0) => Ok(()),
        (seconds, 0) => write!(f, ":{seconds:02}"),
        (seconds, rest) => write!(f, ":{seconds:02}.{rest:03}"),
    }
}

fn bracketed<T>(
    f: &mut Formatter<'_>,
    [open, close]: [&str; 2],
    items: &[T],
    show: impl Fn(&mut Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            f.write_str(", ")?;
        }
        show(f, item)?;
    }
    f.write_str(close)
}

#[cfg(test)]
mod tests {
    use crate::value::Value;

    #[test]
    fn values_print_as_people_write_them() {
        let record = Value::record([("n", 3.0.into()), ("tags", Value::list(["a".into()]))]);
        for (value, shown) in [
            (Value::Float(21.0), "21"),
            (Value::Float(0.1), "0.1"),
            (Value::Time(23_400_000), "06:30"),
            (Value::Time(79_215_000), "22:00:15"),
            (Value::Timestamp(1_741_435_200_000), "2025-03-08T12:00:00Z"),
            (Value::Bytes(vec![0; 3].into()), "<3 bytes>"),
            (record, r#"{n: 3, tags: ["a"]}"#),
        ] {
            assert_eq!(value.to_string(), shown);
        }
    }
}
