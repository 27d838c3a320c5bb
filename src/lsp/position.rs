//! Between byte offsets and the protocol's positions, which count UTF-16 code units.

use std::ops;

use lsp_types::{Position, Range};

use crate::source::SourceFile;

pub fn width(text: &str) -> u32 {
    (if text.is_ascii() { text.len() } else { text.encode_utf16().count() }) as u32
}

/// The byte offset of a position. One past the end of its line, or of the text, is at that end.
pub fn offset(text: &str, position: Position) -> usize {
    let line_end = |from: usize| {
        let length = text.as_bytes()[from..].iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        length.map_or(text.len(), |length| from + length)
    };
    let mut start = 0;
    for _ in 0..position.line {
        start = line_end(start);
        if start == text.len() {
            return start;
        }
        start += if text[start..].starts_with("\r\n") { 2 } else { 1 };
    }
    let (end, mut units) = (line_end(start), 0);
    let past = text[start..end].char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > position.character as usize
    });
    past.map_or(end, |(at, _)| start + at)
}

/// Finds positions in one file. Each goes on from the one before where it can, so that a long line
/// is not counted again and again.
pub struct Positions<'a> {
    file: &'a SourceFile,
    last: (usize, Position),
}

impl<'a> Positions<'a> {
    pub fn new(file: &'a SourceFile) -> Self {
        Self { file, last: Default::default() }
    }

    pub fn of(&mut self, offset: usize) -> Position {
        let (text, starts) = (&self.file.text, self.file.line_starts());
        let offset = text.floor_char_boundary(offset);
        let line = starts.partition_point(|&start| start as usize <= offset) - 1;
        let character = match self.last {
            (_, last) if last.line as usize != line => width(&text[starts[line] as usize..offset]),
            (from, last) if from <= offset => last.character + width(&text[from..offset]),
            (from, last) => last.character - width(&text[offset..from]),
        };
        self.last = (offset, Position::new(line as u32, character));
        self.last.1
    }

    pub fn range(&mut self, range: ops::Range<usize>) -> Range {
        Range::new(self.of(range.start), self.of(range.end))
    }
}
