//! Small damage, of the kinds that each form of data can suffer and still be partly read.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::pick;

const NUMBERS: &str = "0 1 -1 2 255 65536 2147483648 4294967296 9007199254740993 0.0000001 1e308 \
    9223372036854775807 -9223372036854775808 18446744073709551615 1e-320 -0.0 1e999 99999999999";

const MARKS: [&str; 28] = [
    "\"", "\\", "{", "}", "(", ")", "[", "]", ",", ";", ":", ".", "\n", "\r", "\t", " ", "\0", "-",
    "é", "°", "😀", "\u{feff}", "\u{2028}", "null", "\\u", "//", "%", "\"\"\"",
];

fn times(rng: &mut Rng) -> Range<u8> {
    0..*pick(rng, &[1, 1, 1, 2, 4])
}

fn stretch(rng: &mut Rng, length: usize) -> Range<usize> {
    let (start, most) = (rng.usize(..=length), *pick(rng, &[1, 1, 4, 16, 200]));
    start..length.min(start + rng.usize(..=most))
}

fn extreme(rng: &mut Rng) -> &'static str {
    rng.choice(Vec::from_iter(NUMBERS.split_whitespace())).unwrap()
}

pub fn bytes(rng: &mut Rng, whole: &[u8]) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for _ in times(rng) {
        let (mut place, other) = (stretch(rng, bytes.len()), stretch(rng, bytes.len()));
        let with = match rng.u8(..8) {
            0 => Vec::new(),
            1 => bytes[other].to_vec(),
            2 => bytes[place.clone()].repeat(*pick(rng, &[2, 300])),
            // One byte gives way to another, or to a number as large as postcard can write.
            kind => {
                place.end = bytes.len().min(place.start + 1);
                match kind {
                    3 => [vec![0xff; 8], vec![0xfe | rng.u8(..2), 1]].concat(),
                    4 => vec![rng.u8(..)],
                    _ => vec![rng.u8(..12)],
                }
            }
        };
        bytes.splice(place, with);
    }
    bytes
}

/// Words, numbers and lines give way to others, from this text and from `other`.
pub fn text(rng: &mut Rng, whole: &str, other: &str) -> String {
    let mut text = whole.to_owned();
    for _ in times(rng) {
        let kind = rng.u8(..10);
        let is_part: fn(char) -> bool = match kind {
            0..3 => |c| c.is_ascii_digit(),
            3..6 => |c| c.is_alphanumeric() || c == '_',
            6 => |c| c.is_ascii_punctuation(),
            _ => |c| c != '\n',
        };
        let (mut place, donor) = (run(rng, &text, is_part), *pick(rng, &[whole, other]));
        let with = match kind {
            0 | 1 => extreme(rng),
            8 if rng.bool() => "",
            8 | 9 => {
                let Range { start, end } = stretch(rng, text.len());
                place = text.floor_char_boundary(start)..text.floor_char_boundary(end);
                pick(rng, &MARKS)
            }
            _ => &donor[run(rng, donor, is_part)],
        };
        text.replace_range(place, with);
    }
    text
}

/// Some longest stretch of such characters.
fn run(rng: &mut Rng, text: &str, is_part: fn(char) -> bool) -> Range<usize> {
    let from = text.floor_char_boundary(rng.usize(..=text.len()));
    let Some(inside) = text[from..].find(is_part) else { return from..from };
    let (before, after) = text.split_at(from + inside);
    before.trim_end_matches(is_part).len()..text.len() - after.trim_start_matches(is_part).len()
}

/// Mostly it is still JSON, and of much the same shape.
pub fn json(rng: &mut Rng, whole: &str) -> String {
    let tree = serde_json::from_str::<Json>(whole).ok().filter(|_| rng.u8(..10) > 0);
    let Some(mut tree) = tree else { return text(rng, whole, whole) };
    for _ in times(rng) {
        let mut paths = Vec::new();
        list_paths(&tree, String::new(), &mut paths);
        let other = tree.pointer(pick::<String>(rng, &paths)).unwrap().clone();
        let node = tree.pointer_mut(pick::<String>(rng, &paths)).unwrap();
        *node = changed(rng, node.take(), other);
    }
    tree.to_string()
}

fn list_paths(node: &Json, path: String, paths: &mut Vec<String>) {
    for (index, item) in node.as_array().into_iter().flatten().enumerate() {
        list_paths(item, format!("{path}/{index}"), paths);
    }
    for (key, item) in node.as_object().into_iter().flatten() {
        list_paths(item, format!("{path}/{}", key.replace('~', "~0").replace('/', "~1")), paths);
    }
    paths.push(path);
}

fn changed(rng: &mut Rng, node: Json, other: Json) -> Json {
    match node {
        _ if rng.u8(..8) == 0 => other,
        Json::Null => json!(rng.u8(..4)),
        Json::Bool(truth) => json!(!truth),
        Json::Number(_) if rng.bool() => serde_json::from_str(extreme(rng)).unwrap_or_default(),
        Json::Number(number) => json!(number.as_i64().unwrap_or(0).wrapping_add(rng.i64(-3..9))),
        Json::String(inner) => json!(json(rng, &inner)),
        Json::Array(mut items) if !items.is_empty() => {
            let item = items.remove(rng.usize(..items.len()));
            items.extend(vec![item; rng.usize(..3)]);
            items.into()
        }
        Json::Array(_) => json!([other]),
        Json::Object(mut fields) => {
            let key = rng.choice(Vec::from_iter(fields.keys().cloned()));
            key.and_then(|key| fields.remove(&key));
            if rng.bool() { fields.into() } else { Json::Null }
        }
    }
}
