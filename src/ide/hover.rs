//! What to say about the word under the pointer.

use std::ops::Range;

use super::describe::headline;
use super::{View, glossary};
use crate::check::Mention;
use crate::program::facts::{Placement, holders_of, placeable};
use crate::program::{OutputId, Placed, Program};

use crate::syntax::Cursor;
use crate::value::Literal;

/// The most instances of an agent, or holders of an output, that are listed.
const MAX_LISTED: usize = 20;

/// The word's range, and Markdown.
pub fn hover(view: &View, offset: usize) -> Option<(Range<usize>, String)> {
    if let Some(mention) = view.mention_at(offset) {
        return Some((mention.span.range(), declared(view, mention)));
    }
    let text = &view.source().text;
    let cursor = Cursor::new(text, offset + 1)?;
    let tokens = cursor.tokens();
    let (token, before) = tokens.split_last().filter(|(it, _)| offset <= it.end as usize)?;
    let word = &text[token.range()];
    let keyword = glossary::keyword(cursor.place, word).filter(|_| before.is_empty());
    let entry = keyword.or_else(|| glossary::after(view, before, word))?;
    Some((token.range(), format!("{}\n\n{}", code(entry.form), entry.doc)))
}

fn code(line: &str) -> String {
    format!("```hill\n{line}\n```")
}

fn declared(view: &View, mention: &Mention) -> String {
    let (checked, Mention { kind, declaration, .. }) = (&view.checked, mention);
    let program = &checked.program;
    let name = program.sources.text(mention.span);
    let mut parts = vec![code(&headline(checked, name, *kind, *declaration, mention.ty.as_ref()))];
    let declared = checked.mention_at(declaration.file, declaration.start).unwrap_or(mention);
    parts.extend((!declared.doc.is_empty()).then(|| declared.doc.to_string()));

    let placement = Placement::new(program);
    // A declaration in an agent makes one thing for each instance.
    let things = placeable(program).map(|thing| (thing, program.item(thing)));
    let instances = Vec::from_iter(things.filter(|(_, item)| item.span == *declaration));
    for (thing, item) in instances.iter().take(MAX_LISTED) {
        let homes = placement.homes(*thing).iter();
        let homes: Vec<_> =
            homes.map(|&id| format!("`{}`", program.devices[id].item.name)).collect();
        if !homes.is_empty() {
            parts.push(format!("`{}` is on the device {}.", item.name, homes.join(", ")));
        }
        if let Placed::Output(id) = thing {
            parts.push(holders(program, *id));
        }
    }
    parts.extend(more(instances.len()));
    parts.join("\n\n")
}

fn more(count: usize) -> Option<String> {
    (count > MAX_LISTED).then(|| format!("and {} more", count - MAX_LISTED))
}

fn holders(program: &Program, id: OutputId) -> String {
    let (output, holders) = (&program.outputs[id], holders_of(program, id));
    let mut lines = vec![format!("Holders of `{}`, highest first:\n", output.item.name)];
    for (holder, hold) in holders.iter().take(MAX_LISTED) {
        let (name, priority) = (holder.name(program), holder.priority(program));
        let hold = program.sources.text(hold.span).split_whitespace().collect::<Vec<_>>().join(" ");
        lines.push(format!("- {priority} `{name}`: `{hold}`"));
    }
    lines.extend(more(holders.len()).map(|more| format!("- {more}")));
    lines.push(format!("- otherwise its safe value, `{}`", Literal(&output.safe)));
    lines.join("\n")
}
