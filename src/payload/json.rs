//! Reads JSON by type, in place, without building a tree of it.

use super::fit::{in_field, list};
use super::text::{excerpt, from_text, mismatch};
use crate::program::path::items;
pub use crate::program::path::{members, string};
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

pub(super) fn not_json(text: &str, error: &serde_json::Error) -> String {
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
