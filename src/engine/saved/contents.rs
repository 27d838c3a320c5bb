//! The text and bytes in saved state that came from outside, as against names and structure.

use serde_json::Value as Json;

/// The keys under which saved state has values, reasons and conversations with models.
const KEYS: [&str; 7] = ["Text", "place", "Err", "Failed", "failure", "system", "messages"];

/// What to make of each.
pub struct Contents<'a> {
    pub text: &'a dyn Fn(&str) -> String,
    pub bytes: &'a dyn Fn(&[u8]) -> Vec<u8>,
}

impl Contents<'_> {
    pub fn change_in_part(&self, part: &mut String) {
        if let Ok(mut json) = serde_json::from_str(part) {
            self.change(&mut json);
            *part = json.to_string();
        }
    }

    pub fn change(&self, json: &mut Json) {
        self.visit(json, false);
    }

    fn visit(&self, json: &mut Json, is_content: bool) {
        match json {
            Json::String(text) if is_content => *text = (self.text)(text),
            Json::Array(items) => items.iter_mut().for_each(|it| self.visit(it, is_content)),
            Json::Object(fields) => {
                for (key, field) in fields {
                    if key == "Bytes" && !is_content {
                        let bytes: Vec<u8> =
                            serde_json::from_value(field.take()).unwrap_or_default();
                        *field = (self.bytes)(&bytes).into();
                    } else {
                        self.visit(field, is_content || KEYS.contains(&key.as_str()));
                    }
                }
            }
            _ => {}
        }
    }
}
