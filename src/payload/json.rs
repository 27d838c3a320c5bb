//! Reads JSON by type, in place, without building a tree of it.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::fit::{in_field, list};
use super::text::{excerpt, from_text, mismatch};
use crate::program::PathStep;
use crate::value::{Type, Value};

/// Reads one JSON value as a type. `null` is unknown, and a string may hold any other type.
pub fn from_json(json: &str, ty: &Type) -> Result<Value, String> {
    let json = json.trim_ascii();
    let invalid = |error| not_json(json, &error);
    match (json.as_bytes().first(), ty) {
        _ if json == "null" => Ok(Value::Unknown),
        (_, Type::Any) => Ok(untyped(serde_json::from_str(json).map_err(invalid)?)),
        (Some(b'"'), _) => from_text(&string(json).ok_or_else(|| mismatch(json, ty))?, ty),
        (Some(b'['), Type::List(item)) => {
            list(items(json).map_err(invalid)?.iter().map(|json| from_json(json.get(), item)))
        }
        (Some(b'{'), Type::Record(fields)) => {
            let mut found = vec!["null"; fields.len()];
            members(json, |key, member| {
                if let Some(at) = fields.iter().position(|(name, _)| name == key) {
                    found[at] = member;
                }
            })
            .map_err(invalid)?;
            let fields = fields.iter().zip(found).map(|((name, ty), json)| {
                Ok((name.clone(), from_json(json, ty).map_err(|why| in_field(name, &why))?))
            });
            Ok(Value::Record(fields.collect::<Result<Vec<_>, String>>()?.into()))
        }
        (_, Type::List(_) | Type::Record(_)) => Err(mismatch(json, ty)),
        _ => from_text(json, ty),
    }
}

/// Visits each key of a JSON object, with the JSON of its value.
pub fn members<'a>(json: &'a str, visit: impl FnMut(&str, &'a str)) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.deserialize_map(Members(visit))?;
    reader.end()
}

/// The text in a JSON string; `None` for any other JSON.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    json.starts_with('"').then(|| serde_json::from_str(json).ok().map(|Key(text)| text))?
}

/// The JSON at a path. A `null` on the way is the answer: the device has no value to give.
pub(super) fn follow<'a>(mut json: &'a str, path: &[PathStep]) -> Result<Option<&'a str>, String> {
    for step in path {
        let mut found = None;
        match (json.as_bytes().first(), step) {
            _ if json == "null" => break,
            (Some(b'{'), PathStep::Key(wanted)) => members(json, |key, member| {
                if key == wanted {
                    found = Some(member);
                }
            }),
            (Some(b'['), PathStep::Index(index)) => {
                items(json).map(|items| found = items.get(*index).map(|item| item.get()))
            }
            _ => serde_json::from_str::<&RawValue>(json).map(drop),
        }
        .map_err(|error| not_json(json, &error))?;
        let Some(inner) = found else { return Ok(None) };
        json = inner;
    }
    Ok(Some(json))
}

fn items(json: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::from_str(json)
}

fn not_json(text: &str, error: &serde_json::Error) -> String {
    format!("{} is not JSON: {error}", excerpt(text))
}

/// serde_json has already refused anything nested more than 128 deep.
fn untyped(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Unknown,
        Json::Bool(truth) => truth.into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) => text.into(),
        Json::Array(items) => Value::list(items.into_iter().map(untyped)),
        Json::Object(fields) => Value::record(fields.into_iter().map(|(k, v)| (k, untyped(v)))),
    }
}

/// Borrowed unless it has escapes.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<F>(F);

impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some((Key(key), member)) = map.next_entry::<Key, &RawValue>()? {
            (self.0)(&key, member.get());
        }
        Ok(())
    }
}
