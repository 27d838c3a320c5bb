//! Finds the name that was probably meant.

use crate::check::checker::Checker;
use crate::check::{CURSOR, Offer};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{File, Name};

/// How many errors get a suggestion. Each search reads every name.
const MAX_SEARCHES: usize = 100;

/// "`a`, `b` and `c`".
pub fn listed<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    let mut names: Vec<_> = names.into_iter().take(21).map(|name| format!("`{name}`")).collect();
    if let Some(rest) = names.get_mut(20) {
        *rest = "more".into();
    }
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}

impl Checker<'_> {
    pub fn unknown_name<'n>(
        &self,
        name: &Name,
        message: String,
        candidates: impl IntoIterator<Item = &'n str>,
    ) -> Diagnostic {
        let error = Diagnostic::error("unknown-name", name.span, message);
        if self.diagnostics.len() > MAX_SEARCHES {
            return error;
        }
        error.suggest_nearest(&name.text, candidates)
    }

    /// Reports an unknown name, unless a line with a syntax error may have declared it.
    pub fn report_undeclared(&mut self, name: &Name, error: Diagnostic) {
        // One that is close to a declared name is a slip of its own, unless the line spells it too.
        let is_lost = |file: &File| {
            file.lost.includes(&name.text) || file.lost.has_unnamed && error.fixes.is_empty()
        };
        if !self.trees.modules.iter().any(is_lost) {
            self.report(error);
        }
    }

    /// Reports that `owner` has nothing called `name`, and says what it has.
    pub fn unknown_member(&mut self, owner: &str, name: &Name, members: &[&str]) {
        if name.text == CURSOR {
            self.at_cursor.offers.extend(members.iter().copied().map(Offer::built_in));
        }
        let message = format!("{owner} has no `{}`", name.text);
        let mut error = self.unknown_name(name, message, members.iter().copied());
        if error.fixes.is_empty() && !members.is_empty() {
            error = error.help(format!("it has {}", listed(members.iter().copied())));
        }
        self.report_undeclared(name, error);
    }

    /// Reports each name that is the same as one before it.
    pub fn require_distinct<'n>(&mut self, names: impl IntoIterator<Item = &'n Name>) -> bool {
        let mut seen = rustc_hash::FxHashMap::default();
        let mut are_distinct = true;
        for name in names {
            if let Some(first) = seen.insert(&name.text, name.span) {
                self.duplicate(name, first);
                are_distinct = false;
            }
        }
        are_distinct
    }

    pub fn duplicate(&mut self, name: &Name, first: crate::source::Span) {
        let message = format!("the name `{}` is given twice", name.text);
        let error = Diagnostic::error("duplicate-name", name.span, message)
            .label(name.span, "again here")
            .label(first, "first here");
        self.report(error);
    }
}
