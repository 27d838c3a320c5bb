//! Findings about a program: where, what, and how to fix it.

mod explain;
mod render;

pub use explain::Explanation;

use crate::source::Span;

/// How much a [`Diagnostic`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// The program cannot run.
    Error,
    /// The program runs, but probably not as it was meant to.
    Warning,
}

/// An edit that would put a mistake right.
#[derive(Debug, Clone, PartialEq)]
pub struct Fix {
    /// Shown as help, such as "did you mean `5min`?".
    pub message: String,
    pub span: Span,
    pub replacement: String,
}

/// One mistake, or one thing that is probably a mistake.
#[derive(Debug, Clone, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// A stable name, such as `priority-tie`.
    pub code: &'static str,
    pub message: String,
    pub span: Span,
    /// Words to put beside `span`, and beside other places that matter.
    pub labels: Vec<(Span, String)>,
    pub help: Vec<String>,
    pub fixes: Vec<Fix>,
}

impl Diagnostic {
    pub fn error(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        let (labels, help, fixes) = Default::default();
        Self { severity: Severity::Error, code, message: message.into(), span, labels, help, fixes }
    }

    pub fn warning(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, span, message) }
    }

    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push((span, text.into()));
        self
    }

    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(text.into());
        self
    }

    pub fn fix(mut self, message: impl Into<String>, span: Span, with: impl Into<String>) -> Self {
        self.fixes.push(Fix { message: message.into(), span, replacement: with.into() });
        self
    }

    /// A fix that offers `with` in place of the text at `span`.
    pub fn suggest(self, span: Span, with: impl Into<String>) -> Self {
        let with = with.into();
        self.fix(format!("did you mean `{with}`?"), span, with)
    }

    /// Offers the candidate that is nearest to what was `written` at the finding, if any is near.
    pub(crate) fn suggest_nearest<'n>(
        self,
        written: &str,
        candidates: impl IntoIterator<Item = &'n str>,
    ) -> Self {
        let span = self.span;
        match crate::suggest::nearest(written, candidates) {
            Some(name) => self.suggest(span, name),
            None => self,
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
