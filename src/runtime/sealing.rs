//! Keeps secrets off the disk. A server may send one back, and the program keep it in a state.
//!
//! Each is saved as a mark that names its variable, and is put back from the environment.

use std::borrow::Cow;
use std::cell::{LazyCell, OnceCell};

use regex::bytes::{Captures, Regex, RegexBuilder};
use ring::digest::{SHA256, digest};

use super::environment::spellings;
use crate::engine::{Saved, Setup};
use crate::program::Program;
use crate::trace::HIDDEN;

/// Unicode keeps these two for a program's own use. With nothing between, they stand for `OPEN`,
/// so that text from outside cannot pass for a mark.
const OPEN: &str = "\u{fdd0}";
const CLOSE: &str = "\u{fdd1}";

#[derive(Default)]
pub struct Seal {
    /// Each secret and its mark, longest first.
    marks: Vec<(String, String)>,
    /// Matches each secret, and `OPEN`.
    pattern: OnceCell<Option<Regex>>,
}

impl Seal {
    /// The secrets of earlier programs stay secret.
    pub fn add(&mut self, program: &Program, setup: &Setup) {
        for variable in program.variables.iter().filter(|it| it.is_secret) {
            let spellings = setup.variables.get(&variable.name).into_iter().flat_map(spellings);
            for (index, secret) in spellings.enumerate().filter(|(_, it)| !it.is_empty()) {
                // One byte notices a new secret, and says next to nothing of the old.
                let check = digest(&SHA256, secret.as_bytes()).as_ref()[0];
                let mark = format!("{OPEN}{} {index} {check}{CLOSE}", variable.name);
                self.marks.push((secret.to_string(), mark));
            }
        }
        self.marks.push((OPEN.into(), format!("{OPEN}{CLOSE}")));
        self.marks.sort_by(|a, b| (b.0.len(), b).cmp(&(a.0.len(), a)));
        self.marks.dedup();
        self.pattern.take();
    }

    fn pattern(&self) -> Option<&Regex> {
        let build = || {
            let secrets = Vec::from_iter(self.marks.iter().map(|it| regex::escape(&it.0)));
            RegexBuilder::new(&secrets.join("|")).size_limit(usize::MAX).build().ok()
        };
        self.pattern.get_or_init(build).as_ref()
    }

    pub fn close(&self, part: &mut String) {
        // Without secrets, a program seldom needs the half a megabyte of code behind a pattern.
        if self.marks.is_empty() || self.marks.len() == 1 && !may_have_marks(part) {
            return;
        }
        let Some(pattern) = self.pattern() else { return };
        // In the part, a secret may be escaped, or be a list of bytes.
        let may_hide = self.marks.len() > 1 && part.contains('\\') || has_bytes(part);
        if may_hide || pattern.is_match(part.as_bytes()) {
            replace(part, pattern, |found| {
                self.marks.iter().find(|it| it.0.as_bytes() == found).map(|it| &it.1)
            });
        }
    }

    /// A secret that has changed, or that the program reads no more, becomes `***`.
    pub fn open(&self, saved: &mut Saved) {
        let marks = LazyCell::new(|| Regex::new(&format!("{OPEN}[^{CLOSE}]*{CLOSE}")));
        for part in saved.parts.values_mut().filter(|part| may_have_marks(part)) {
            let Ok(marks) = &*marks else { return };
            replace(part, marks, |found| {
                self.marks.iter().find(|it| it.1.as_bytes() == found).map(|it| &it.0)
            });
        }
    }
}

fn may_have_marks(part: &str) -> bool {
    part.contains(OPEN) || has_bytes(part)
}

fn has_bytes(part: &str) -> bool {
    part.contains("\"Bytes\"")
}

fn replace<'a>(part: &mut String, pattern: &Regex, with: impl Fn(&[u8]) -> Option<&'a String>) {
    let bytes = |content: &[u8]| {
        let new = |found: &Captures| with(&found[0]).map_or(HIDDEN, String::as_str);
        Cow::into_owned(pattern.replace_all(content, new))
    };
    let text = |content: &str| String::from_utf8_lossy(&bytes(content.as_bytes())).into_owned();
    crate::engine::Contents { text: &text, bytes: &bytes }.change_in_part(part);
}
