//! Lays a program out in the one style.
//!
//! It works on tokens, so comments, brackets and the spelling of literals cannot be lost. `pieces`
//! decides what may stand between two tokens, and `printer` breaks and indents the lines.

mod pieces;
mod printer;

use crate::syntax;

const BOM: &str = "\u{feff}";

/// The formatted text, or `None` if it has a syntax error. A byte-order mark stays, and every line
/// ends as the first one does.
pub fn format(text: &str) -> Option<String> {
    let bom = if text.starts_with(BOM) { BOM } else { "" };
    let is_crlf = text.find('\n').is_some_and(|end| text[..end].ends_with('\r'));
    let text = text.trim_start_matches(BOM).replace("\r\n", "\n").replace('\r', "\n");
    let marks = syntax::marks(&text)?;
    let mut formatted = printer::print(pieces::cut(&text, &marks));
    formatted.insert_str(0, bom);
    Some(if is_crlf { formatted.replace('\n', "\r\n") } else { formatted })
}
