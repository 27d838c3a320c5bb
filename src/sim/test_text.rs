//! Writes the statements of a `test` block, for tests that hill makes up.

use crate::program::eval::DAY;
use crate::program::{EventId, Millis, Program, SenseId};
use crate::value::{Type, Value, literal, quoted};

/// A time that is longer than any call's timeout, and the statement that waits for it.
pub const FOR_EVER: Millis = 3650 * DAY;
pub const WAIT_FOR_EVER: &str = "wait 3650d";

/// Gives readings together. A timestamp among them is written as it stands to `wall`.
pub fn give(program: &Program, readings: &[(SenseId, Value)], wall: i64) -> String {
    let senses = readings.iter().map(|(sense, value)| (&program.senses[*sense], value));
    let (names, values): (Vec<_>, Vec<_>) =
        senses.map(|(sense, value)| (&*sense.item.name, literal(value, &sense.ty, wall))).unzip();
    match names.len() {
        1 => format!("{} = {}", names[0], values[0]),
        _ => format!("({}) = ({})", names.join(", "), values.join(", ")),
    }
}

/// Raises an event.
pub fn emit(program: &Program, event: EventId, value: &Value, wall: i64) -> String {
    match &program.events[event] {
        event if event.ty == Type::Nothing => format!("emit {}", event.item.name),
        event => format!("emit {}({})", event.item.name, literal(value, &event.ty, wall)),
    }
}

/// A whole test, which starts at `from`.
pub fn block(title: &str, from: Option<i64>, lines: impl IntoIterator<Item = String>) -> String {
    let from = from.map(|from| format!(" from \"{}\"", Value::Timestamp(from))).unwrap_or_default();
    let body: String = lines.into_iter().map(|line| format!("  {line}\n")).collect();
    format!("test {}{from} {{\n{body}}}\n", quoted(title))
}
