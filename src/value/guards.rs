//! What must hold of a value that is read from a message or a file, and that its format does not check.

use std::cell::Cell;

use serde::de::{Deserialize, Deserializer, Error};

/// The deepest value that is read: beyond any that a program holds, and safe for the stack.
const MAX_DEPTH: u32 = 200;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

pub fn finite<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let number = Some(f64::deserialize(from)?).filter(|number| number.is_finite());
    number.ok_or_else(|| Error::custom("a number is not finite"))
}

pub fn nested<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    let depth = DEPTH.get();
    if depth == MAX_DEPTH {
        return Err(Error::custom("a value is nested too deeply"));
    }
    DEPTH.set(depth + 1);
    let inner = T::deserialize(from);
    DEPTH.set(depth);
    inner
}
