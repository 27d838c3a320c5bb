//! The secrets of a process, and how they are replaced in text and bytes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use crate::program::Program;
use crate::value::Text;

/// What is shown in place of a secret.
pub const HIDDEN: &str = "***";
/// The brackets of a mark, which Unicode reserves for a program's own use. With nothing between,
/// they stand for `OPEN` itself, so that text from outside cannot pass for a mark.
const OPEN: &str = "\u{fdd0}";
const CLOSE: &str = "\u{fdd1}";
/// The most bytes of an [`excerpt`](crate::payload::excerpt).
const MAX_EXCERPT: usize = 256;
/// The fewest bytes that count as the start of a secret. Fewer could be any word's end.
const MIN_PREFIX: usize = 3;
/// The fewest bytes of a line that count as part of a secret of several lines.
const MIN_LINE: usize = 6;

/// What is done to secrets.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// Each becomes `***`. In bytes it keeps its length, which the trace shows.
    Hide,
    /// Each becomes a mark that names its variable.
    Seal,
    /// Each mark becomes its secret, or `***` if that has changed or is read no more.
    Unseal,
}

/// The secrets that a process has read. It is not `Debug`, so that it cannot be printed.
#[derive(Clone)]
pub struct Redactor {
    /// Each spelling of each secret, longest first, as one may hold another.
    secrets: Vec<Text>,
    /// Each of those and `OPEN`, with its mark, in the same order.
    marks: Vec<(Text, String)>,
    /// The words of the programs' own text that happen to hold a secret.
    own_words: BTreeSet<Text>,
}

impl Default for Redactor {
    fn default() -> Self {
        let marks = vec![(OPEN.into(), format!("{OPEN}{CLOSE}"))];
        Self { secrets: Vec::new(), marks, own_words: BTreeSet::new() }
    }
}

impl Redactor {
    /// Adds those of `variables` that a program reads with `secret`. Earlier secrets stay secret.
    pub fn add(&mut self, program: &Program, variables: &BTreeMap<Text, Text>) {
        for variable in program.variables.iter().filter(|variable| variable.is_secret) {
            if let Some(secret) = variables.get(&variable.name) {
                self.add_secret(&variable.name, secret);
            }
        }
        for file in program.sources.files().iter().filter(|_| !self.secrets.is_empty()) {
            let words = file.text.split(|c: char| !c.is_alphanumeric() && c != '_');
            let holds_secret = |word: &&str| self.secrets.iter().any(|it| word.contains(&**it));
            self.own_words.extend(words.filter(holds_secret).map(Text::from));
        }
    }

    /// Adds the value of the variable `name`.
    pub fn add_secret(&mut self, name: &str, secret: &str) {
        let spellings = spellings(secret).into_iter().enumerate();
        for (index, spelling) in spellings.filter(|(_, spelling)| !spelling.is_empty()) {
            // One byte notices a new secret, and says next to nothing of the old.
            let check = Sha256::digest(&spelling)[0];
            self.marks.push(((&spelling).into(), format!("{OPEN}{name} {index} {check}{CLOSE}")));
            self.secrets.push(spelling.into());
        }
        self.marks.sort_by(|a, b| (b.0.len(), b).cmp(&(a.0.len(), a)));
        self.marks.dedup();
        self.secrets.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        self.secrets.dedup();
    }

    /// Whether there is no secret to hide.
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// The text with `***` for every secret, and for the start of one that an excerpt cut short.
    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &self.secrets {
            if text.contains(secret.as_str()) {
                text = text.replace(secret.as_str(), HIDDEN).into();
            }
            if text.contains("...") {
                let ends = (MIN_PREFIX..secret.len().min(MAX_EXCERPT)).rev();
                for start in ends.filter_map(|end| secret.get(..end)) {
                    if text.contains(start) {
                        text = text.replace(&format!("{start}..."), &format!("{HIDDEN}...")).into();
                    }
                }
            }
        }
        text
    }

    /// How many bytes of an unfinished text cannot be the start of a secret.
    pub fn safe_length(&self, text: &str) -> usize {
        let begins_secret = |&at: &usize| self.secrets.iter().any(|it| it.starts_with(&text[at..]));
        text.char_indices().map(|(at, _)| at).find(begins_secret).unwrap_or(text.len())
    }

    /// Whether a string or a list of bytes in some compact JSON may need changing. It saves
    /// parsing the rest.
    pub fn may_change(&self, mode: Mode, json: &str) -> bool {
        let is_in_json = |text: &str| {
            let bytes = serde_json::Value::from(text.as_bytes()).to_string();
            json.contains(&json_escaped(text)) || json.contains(unwrapped(&bytes))
        };
        match mode {
            Mode::Hide => !self.is_empty(),
            Mode::Seal => self.marks.iter().any(|(secret, _)| is_in_json(secret)),
            Mode::Unseal => is_in_json(OPEN),
        }
    }

    /// Whether a field's name is the program's own, and so is not outside text.
    pub(super) fn is_own_word(&self, name: &str) -> bool {
        self.own_words.contains(name)
    }

    /// The changed text, or `None` if it stays as it is.
    pub(super) fn change_text(&self, mode: Mode, text: &str) -> Option<String> {
        match mode {
            Mode::Hide => match self.hide(text) {
                Cow::Owned(hidden) => Some(hidden),
                Cow::Borrowed(_) => None,
            },
            Mode::Seal | Mode::Unseal => {
                Some(String::from_utf8_lossy(&self.change_bytes(mode, text.as_bytes())?).into())
            }
        }
    }

    /// The changed bytes, or `None` if they stay as they are.
    pub(super) fn change_bytes(&self, mode: Mode, bytes: &[u8]) -> Option<Vec<u8>> {
        match mode {
            Mode::Hide => replace(bytes, |rest| {
                let secret = self.secrets.iter().find(|secret| begins(rest, secret))?;
                Some((secret.len(), vec![b'*'; secret.len()]))
            }),
            Mode::Seal => replace(bytes, |rest| {
                let (secret, mark) = self.marks.iter().find(|(secret, _)| begins(rest, secret))?;
                Some((secret.len(), mark.as_bytes().into()))
            }),
            Mode::Unseal => replace(bytes, |rest| {
                let inside = rest.strip_prefix(OPEN.as_bytes())?;
                let length = inside.windows(CLOSE.len()).position(|it| it == CLOSE.as_bytes())?;
                let known = self.marks.iter().find(|(_, mark)| begins(rest, mark));
                let secret = known.map_or(HIDDEN, |(secret, _)| secret);
                Some((OPEN.len() + length + CLOSE.len(), secret.into()))
            }),
        }
    }
}

/// A secret as it is, as messages and JSON quote it, and as it is once text has been put on one
/// line or split into lines. Marks name these by their order.
fn spellings(secret: &str) -> Vec<String> {
    let debug = |text: &str| unwrapped(&format!("{text:?}")).to_owned();
    let json = json_escaped(secret);
    // The last is for a server's JSON that is kept as text, and then quoted.
    let mut all =
        vec![secret.into(), secret.trim().into(), json.clone(), debug(secret), debug(&json)];
    let flat = secret.trim().replace(char::is_control, " ");
    let reflowed = [Vec::from_iter(flat.split_whitespace()).join(" "), flat];
    let lines = secret.split(['\n', '\r']).map(str::trim).filter(|line| line.len() >= MIN_LINE);
    for spelling in reflowed.into_iter().chain(lines.map(String::from)) {
        if !all.contains(&spelling) {
            all.push(spelling);
        }
    }
    all
}

fn json_escaped(text: &str) -> String {
    unwrapped(&serde_json::Value::from(text).to_string()).into()
}

/// The text without its quotes or brackets.
fn unwrapped(text: &str) -> &str {
    &text[1..text.len() - 1]
}

/// Whether the bytes start with the text. The first byte decides nearly always, and cheaply.
fn begins(bytes: &[u8], text: &str) -> bool {
    bytes.first() == text.as_bytes().first() && bytes.starts_with(text.as_bytes())
}

/// Replaces each match in one pass, or gives `None` if there is none. `find` gives the length of
/// a match at the start of its argument, and the replacement.
fn replace(bytes: &[u8], find: impl Fn(&[u8]) -> Option<(usize, Vec<u8>)>) -> Option<Vec<u8>> {
    let (mut changed, mut from) = (Vec::new(), 0);
    while let Some((at, (length, new))) =
        (from..bytes.len()).find_map(|at| Some((at, find(&bytes[at..])?)))
    {
        changed.extend(&bytes[from..at]);
        changed.extend(new);
        from = at + length;
    }
    (from > 0).then(|| [&changed, &bytes[from..]].concat())
}

#[cfg(test)]
mod tests {
    use super::{Mode, Redactor};

    fn knowing(secret: &str) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.add_secret("KEY", secret);
        redactor
    }

    #[test]
    fn a_secret_is_hidden_in_text_that_was_cut_reflowed_or_split() {
        let secret = "first line\r\n\tsecond  line\n}\n";
        let redactor = knowing(secret);
        for padding in 0..58 {
            let shown = crate::payload::excerpt(&format!("{}{secret}", "=".repeat(padding)));
            assert_eq!(redactor.hide(&shown).trim_matches(['`', '=', '.', ' ']), "***");
        }
        assert_eq!(redactor.hide("<first line second line }>"), "<***>");
        assert_eq!(["second  line", "}"].map(|line| redactor.hide(line)), ["***", "}"]);
    }

    #[test]
    fn a_mark_has_the_stored_form_and_cannot_be_forged() {
        let (text, redactor) = ("<abc> \u{fdd0}KEY 4 186\u{fdd1}", knowing("abc"));
        let sealed = redactor.change_text(Mode::Seal, text).unwrap();
        assert_eq!(sealed, "<\u{fdd0}KEY 4 186\u{fdd1}> \u{fdd0}\u{fdd1}KEY 4 186\u{fdd1}");
        assert_eq!(redactor.change_text(Mode::Unseal, &sealed).unwrap(), text);
        let changed = knowing("xyz").change_text(Mode::Unseal, &sealed).unwrap();
        assert_eq!(changed, text.replace("abc", "***"));
    }
}
