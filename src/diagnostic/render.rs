//! Diagnostics as people read them, and as JSON.

use std::ops::Range;

use codespan_reporting::diagnostic::{self as report, Label};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::termcolor::Buffer;
use codespan_reporting::term::{self, Config};
use serde_json::json;

use super::{Diagnostic, Severity};
use crate::source::{FileId, SourceFile, Sources, Span};

/// The longest line that is shown. A longer one would bury the message.
const MAX_SHOWN_LINE: usize = 1000;

impl Diagnostic {
    /// The message with its source lines, labels and help, ending in a blank line.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let severity = match self.severity {
            Severity::Error => report::Severity::Error,
            Severity::Warning => report::Severity::Warning,
        };
        let mut labels = Vec::new();
        if self.labels.iter().all(|(span, _)| *span != self.span) {
            labels.push(Label::primary(self.span.file, self.span.range()));
        }
        labels.extend(self.labels.iter().map(|(span, text)| {
            let label = if *span == self.span { Label::primary } else { Label::secondary };
            label(span.file, span.range()).with_message(text)
        }));
        let shown = Shown(sources);
        let is_long = |label: &Label<FileId>| {
            let line = shown.line_index(label.file_id, label.range.start);
            let line = line.and_then(|line| shown.line_range(label.file_id, line));
            line.is_ok_and(|line| line.len() > MAX_SHOWN_LINE)
        };
        let mut config = Config::default();
        if labels.iter().any(is_long) {
            config.display_style = term::DisplayStyle::Medium;
        }
        let report = report::Diagnostic::new(severity)
            .with_code(self.code)
            .with_message(&self.message)
            .with_labels(labels)
            .with_notes(self.advice().map(|text| format!("help: {text}")).collect());
        let mut buffer = if colour { Buffer::ansi() } else { Buffer::no_color() };
        match term::emit_to_write_style(&mut buffer, &config, &shown, &report) {
            Ok(()) => String::from_utf8_lossy(buffer.as_slice()).into_owned(),
            Err(_) => format!("{}[{}]: {}\n\n", self.severity.name(), self.code, self.message),
        }
    }

    /// What `--json` prints for it, on one line. Lines and columns count characters, from 1.
    pub fn to_json(&self, sources: &Sources) -> serde_json::Value {
        let place = |span: Span| {
            let file = Shown(sources).file(span.file).ok();
            let position = |offset| file.map_or((1, 1), |file| file.position(offset));
            (file.map_or("", |file| &file.name), position(span.start), position(span.end))
        };
        let (file, (line, column), (end_line, end_column)) = place(self.span);
        json!({
            "severity": self.severity.name(),
            "code": self.code,
            "message": self.message,
            "file": file,
            "line": line,
            "column": column,
            "end_line": end_line,
            "end_column": end_column,
            "help": self.advice().collect::<Vec<_>>(),
        })
    }

    /// What its fixes and its help say.
    pub fn advice(&self) -> impl Iterator<Item = &str> {
        self.fixes.iter().map(|fix| &fix.message).chain(&self.help).map(String::as_str)
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

struct Shown<'a>(&'a Sources);

impl<'a> Shown<'a> {
    fn file(&self, id: FileId) -> Result<&'a SourceFile, Error> {
        self.0.files().get(id.0 as usize).ok_or(Error::FileMissing)
    }
}

impl<'a> Files<'a> for Shown<'_> {
    type FileId = FileId;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, id: FileId) -> Result<&'a str, Error> {
        Ok(&self.file(id)?.name)
    }

    fn source(&'a self, id: FileId) -> Result<&'a str, Error> {
        Ok(&self.file(id)?.text)
    }

    fn line_index(&'a self, id: FileId, offset: usize) -> Result<usize, Error> {
        Ok(self.file(id)?.line_starts().partition_point(|&start| start as usize <= offset) - 1)
    }

    fn line_range(&'a self, id: FileId, line: usize) -> Result<Range<usize>, Error> {
        let file = self.file(id)?;
        let start = |line| file.line_starts().get(line).map_or(file.text.len(), |&at| at as usize);
        Ok(start(line)..start(line + 1))
    }
}
