//! The built-in functions on text.

use std::cell::RefCell;
use std::fmt::{self, Write};
use std::io;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::{MAX_LIST, MAX_TEXT, lists, numbers};
use crate::program::{Builtin, path};
use crate::value::{Json, Text, Value};

/// The most regular expressions that are cached. Patterns may be computed.
const MAX_CACHED_PATTERNS: usize = 256;

thread_local! {
    static PATTERNS: RefCell<FxHashMap<Text, Option<Regex>>> = RefCell::default();
}

pub(super) fn apply(builtin: Builtin, text: &Text, rest: &[Value]) -> Option<Value> {
    use Value::{Int, Text};
    Some(match (builtin, rest) {
        (Builtin::Len, []) => Int(text.characters() as i64),
        (Builtin::Contains, [Text(part)]) => text.contains(part.as_str()).into(),
        (Builtin::StartsWith, [Text(part)]) => text.starts_with(part.as_str()).into(),
        (Builtin::EndsWith, [Text(part)]) => text.ends_with(part.as_str()).into(),
        (Builtin::Split, [Text(by)]) if by.is_empty() => pieces(text.split_inclusive(|_| true))?,
        (Builtin::Split, [Text(by)]) => pieces(text.split(by.as_str()))?,
        (Builtin::Lines, []) => pieces(text.lines())?,
        (Builtin::Trim, []) => text.trim().into(),
        (Builtin::Upper, []) => bounded(text.to_uppercase())?,
        (Builtin::Lower, []) => bounded(text.to_lowercase())?,
        (Builtin::Reverse, []) => text.chars().rev().collect::<String>().into(),
        (Builtin::Concat, [Text(more)]) => bounded([text.as_str(), more].concat())?,
        (Builtin::Replace, [Text(old), Text(new)]) => replace(text, old, new)?,
        (Builtin::Slice | Builtin::Take | Builtin::Skip, _) => {
            text.part(lists::part(builtin, rest, text.characters())?).into()
        }
        (Builtin::Matches, [Text(pattern)]) => with_regex(pattern, |re| re.is_match(text))?.into(),
        (Builtin::Capture, [Text(pattern)]) => with_regex(pattern, |re| capture(re, text))?.into(),
        (Builtin::JsonAt, [Text(at)]) => {
            let found =
                path::follow(text.trim(), &path::parse(at)?, &mut Default::default()).ok()?;
            path::unquoted(found.filter(|json| *json != "null")?).as_ref().into()
        }
        (Builtin::Codes, []) => {
            lists::bounded(text.bytes().take(MAX_LIST + 1).map(|code| Int(code.into())).collect())?
        }
        (Builtin::ParseFloat, []) => text.trim().parse::<f64>().ok()?.into(),
        (Builtin::ParseInt, []) => Int(text.trim().parse().ok()?),
        (Builtin::ParseInt, &[Int(radix @ 2..=36)]) => {
            let digits = text.trim();
            let digits = digits.strip_prefix("0x").filter(|_| radix == 16).unwrap_or(digits);
            Int(i64::from_str_radix(digits, radix as u32).ok()?)
        }
        _ => return None,
    })
}

/// The first group of the first match, or the whole match if the pattern has no group.
pub fn capture<'t>(pattern: &Regex, text: &'t str) -> Option<&'t str> {
    let group = usize::from(pattern.captures_len() > 1);
    Some(pattern.captures(text)?.get(group)?.as_str())
}

pub(super) fn interpolate(parts: impl Iterator<Item = (Value, Option<u8>)>) -> Value {
    let mut text = Bounded::default();
    for (part, decimals) in parts {
        let written = match decimals.zip(part.as_float()) {
            Some((decimals, number)) => {
                write!(text, "{:.*}", decimals.into(), numbers::round(number, decimals.into()))
            }
            None => write!(text, "{part}"),
        };
        if written.is_err() {
            return Value::Unknown;
        }
    }
    text.0.into()
}

pub(super) fn to_json(value: &Value) -> Option<Value> {
    let mut text = Bounded::default();
    serde_json::to_writer(&mut text, &Json(value)).ok().map(|()| text.0.into())
}

/// Text that refuses to grow past the limit. A list that holds one list many times is small, but
/// may print as more than any memory.
#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    #[inline]
    fn write_str(&mut self, more: &str) -> fmt::Result {
        (self.0.len() + more.len() <= MAX_TEXT).then(|| self.0.push_str(more)).ok_or(fmt::Error)
    }
}

/// serde_json writes whole characters.
impl io::Write for Bounded {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.write_str(str::from_utf8(more).map_err(io::Error::other)?)
            .map_err(io::Error::other)?;
        Ok(more.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn bounded(text: String) -> Option<Value> {
    (text.len() <= MAX_TEXT).then(|| text.into())
}

fn pieces<'a>(pieces: impl Iterator<Item = &'a str>) -> Option<Value> {
    lists::bounded(pieces.take(MAX_LIST + 1).map(Value::from).collect())
}

fn replace(text: &str, old: &str, new: &str) -> Option<Value> {
    let growth = text.matches(old).count().checked_mul(new.len().saturating_sub(old.len()))?;
    (text.len().checked_add(growth)? <= MAX_TEXT).then(|| text.replace(old, new).into())
}

/// Applies a cached regular expression, or gives `None` if the pattern is not valid.
fn with_regex<T>(pattern: &Text, apply: impl FnOnce(&Regex) -> T) -> Option<T> {
    PATTERNS.with_borrow_mut(|cache| {
        if cache.len() >= MAX_CACHED_PATTERNS && !cache.contains_key(pattern) {
            cache.clear();
        }
        cache.entry(pattern.clone()).or_insert_with(|| Regex::new(pattern).ok()).as_ref().map(apply)
    })
}
