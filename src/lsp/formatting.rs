//! `hill fmt`, as an edit.

use serde_json::{Value as Json, json};

use super::documents::Documents;
use super::position::Positions;
use crate::format::format;
use crate::source::Sources;

/// One edit, of the lines that change, so that the editor's marks elsewhere stay where they are.
/// None for text with a syntax error, so that formatting on save never gets in the way.
pub fn edits(documents: &Documents, path: &str) -> Result<Json, String> {
    let mut sources = Sources::default();
    let text =
        documents.workspace.text(path).map_err(|why| format!("cannot read {path}: {why}"))?;
    // The workspace has a space in its place.
    let has_mark = documents.open.get(path).is_some_and(|open| open.text.starts_with('\u{feff}'));
    let file = sources.add(path, &text);
    let (file, skipped) = (sources.file(file), usize::from(has_mark));
    let Some(after) = format(&text[skipped..]) else { return Ok(json!([])) };
    let (old, new) = (lines(&text[skipped..]), lines(&after));
    let same_start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let ends = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
    let end: usize = ends.take_while(|(a, b)| a == b).map(|(line, _)| line.len()).sum();
    let start: usize = old[..same_start].iter().map(|line| line.len()).sum();
    let range = Positions::new(file).range(skipped + start..text.len() - end);
    let edit = json!({ "range": range, "newText": after[start..after.len() - end] });
    Ok(Json::from_iter((old != new).then_some(edit)))
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}
