//! Breaks and indents lines. A break that the author made is kept, and more are added only to fit
//! the width, so a second pass finds nothing to do.

use std::ops::Range;

use super::pieces::{Gap, Piece};
use crate::syntax::{Part, TokenKind as Kind};

const WIDTH: usize = 100;
const INDENT: &str = "  ";

pub fn print(pieces: Vec<Piece>) -> String {
    let end = pieces.len() - 1;
    let mut printer = Printer { pieces, out: String::new(), column: 0, depth: 0 };
    printer.statements(0..end, 0);
    printer.comments(end, 0);
    if !printer.out.is_empty() {
        printer.out.push('\n');
    }
    printer.out
}

struct Printer<'a> {
    pieces: Vec<Piece<'a>>,
    out: String,
    column: usize,
    /// How far the current line is indented.
    depth: usize,
}

impl Printer<'_> {
    fn statements(&mut self, mut rest: Range<usize>, depth: usize) {
        while !rest.is_empty() {
            let mut end = self.after(rest.start);
            while end < rest.end && !self.pieces[end].starts_statement {
                end = self.after(end);
            }
            self.start_line(rest.start, depth, depth);
            self.statement(rest.start..end, depth);
            rest.start = end;
        }
    }

    fn statement(&mut self, pieces: Range<usize>, depth: usize) {
        let is_list = self.pieces[pieces.start].part == Part::Variants;
        // The blocks of an `if` or a `try` stay on one line together, or not at all.
        let mut stays_flat = None;
        let mut at = pieces.start;
        while at < pieces.end {
            if at > pieces.start {
                if self.pieces[at - 1].kind == Kind::Assign {
                    self.lower_value(at..pieces.end, depth + 1);
                }
                let is_level = is_list || self.pieces[at].joins_blocks(&self.pieces[at - 1]);
                self.separate(at, depth + usize::from(!is_level), is_list);
            }
            if !self.pieces[at].opens_block() {
                self.piece(at);
            } else if *stays_flat.get_or_insert_with(|| self.fits_flat(self.column, at..pieces.end))
            {
                self.flat(at);
            } else {
                self.block(at, depth);
            }
            at = self.after(at);
        }
    }

    /// Moves what follows `=` to the next line, if it fits only there.
    fn lower_value(&mut self, value: Range<usize>, depth: usize) {
        if self.pieces[value.end - 1].part != Part::Block
            && !self.breaks(value.start)
            && !self.fits_flat(self.column + 1, value.clone())
            && self.fits_flat(depth * INDENT.len(), value.clone())
        {
            self.pieces[value.start].gap = Gap::Break;
        }
    }

    fn flat(&mut self, open: usize) {
        self.write(self.pieces[open].text);
        for at in open + 1..self.after(open) {
            self.write(self.joint(at));
            self.write(self.pieces[at].text);
        }
    }

    fn block(&mut self, open: usize, depth: usize) {
        let close = self.pieces[open].last;
        self.write("{");
        self.statements(open + 1..close, depth + 1);
        if close > open + 1 || self.breaks(close) {
            self.start_line(close, depth + 1, depth);
        }
        self.write("}");
    }

    /// A token, or brackets with all that is in them.
    fn piece(&mut self, open: usize) {
        let (close, depth) = (self.pieces[open].last, self.depth);
        if self.pieces[open].opens_list && self.column < WIDTH && !self.fits(open, close) {
            for edge in [open + 1, close] {
                self.pieces[edge].gap = Gap::Break;
            }
        }
        self.write(self.pieces[open].text);
        if close == open {
            return;
        }
        let fills = self.breaks(open + 1);
        let mut at = open + 1;
        while at < close {
            self.separate(at, depth + 1, fills);
            self.piece(at);
            at = self.after(at);
        }
        match self.breaks(close) {
            true => self.start_line(close, depth + 1, depth),
            false => self.write(self.joint(close)),
        }
        self.write(self.pieces[close].text);
    }

    /// What goes before a piece inside a statement. In a list that `fills` its lines, an item that
    /// does not fit starts the next one.
    fn separate(&mut self, at: usize, depth: usize, fills: bool) {
        let is_item = fills && self.pieces[at - 1].kind == Kind::Comma;
        if self.breaks(at) || (is_item && !self.item_fits(at)) {
            self.start_line(at, depth, depth);
        } else {
            self.write(self.joint(at));
        }
    }

    fn start_line(&mut self, at: usize, comment_depth: usize, depth: usize) {
        let may_part = self.comments(at, comment_depth);
        self.new_line(may_part && self.pieces[at].gap == Gap::BlankLine, depth);
    }

    /// Prints the comments before a piece, and tells whether a blank line may follow them.
    fn comments(&mut self, at: usize, depth: usize) -> bool {
        let mut may_part = self.may_part(at);
        for comment in std::mem::take(&mut self.pieces[at].comments) {
            if comment.gap == Gap::Space && !self.out.is_empty() {
                self.write(" ");
            } else {
                self.new_line(may_part && comment.gap == Gap::BlankLine, depth);
                may_part = true;
            }
            self.write(comment.text);
        }
        may_part
    }

    /// Whether a blank line may stand after the piece before `at`.
    fn may_part(&self, at: usize) -> bool {
        let piece = &self.pieces[at];
        at.checked_sub(1).map(|before| &self.pieces[before]).is_some_and(|before| {
            let is_between = piece.starts_statement || piece.closes() || before.kind == Kind::Comma;
            is_between && !before.opens()
        })
    }

    fn new_line(&mut self, leaves_blank: bool, depth: usize) {
        if !self.out.is_empty() {
            self.out.push_str(if leaves_blank { "\n\n" } else { "\n" });
        }
        self.out.extend(std::iter::repeat_n(INDENT, depth));
        (self.column, self.depth) = (depth * INDENT.len(), depth);
    }

    fn write(&mut self, text: &str) {
        self.out.push_str(text);
        self.column = text.chars().fold(self.column, |at, c| if c == '\n' { 0 } else { at + 1 });
    }

    fn after(&self, at: usize) -> usize {
        self.pieces[at].last + 1
    }

    fn breaks(&self, at: usize) -> bool {
        self.pieces[at].gap > Gap::Space
    }

    /// What stands between a piece and the one before it on the same line.
    fn joint(&self, at: usize) -> &'static str {
        let piece = &self.pieces[at];
        if piece.starts_statement && !self.pieces[at - 1].opens() {
            "; "
        } else if piece.is_spaced {
            " "
        } else {
            ""
        }
    }

    /// Whether these pieces were written on one line, and fit on one from `column`.
    fn fits_flat(&self, column: usize, pieces: Range<usize>) -> bool {
        let is_broken = |at| self.breaks(at) || self.pieces[at].text.contains('\n');
        self.has_room(column, pieces.clone()) && !pieces.skip(1).any(is_broken)
    }

    /// Whether a list fits on the line, with what follows it up to the next place to break.
    fn fits(&self, open: usize, close: usize) -> bool {
        let ends = |at: usize| {
            let before = &self.pieces[at - 1];
            let is_joint = matches!(before.kind, Kind::Comma | Kind::Assign);
            at > close && (is_joint || before.opens_list || before.opens_block())
        };
        self.has_room(self.column, self.until(open, ends))
    }

    fn item_fits(&self, start: usize) -> bool {
        let mut next = self.after(start);
        let ends = |at: usize| {
            let is_beside = at - 1 == next;
            next = if is_beside { self.after(next) } else { next };
            is_beside && self.pieces[at - 1].kind == Kind::Comma
        };
        self.has_room(self.column + 1, self.until(start, ends))
    }

    /// The pieces from `start` to the end of their line, or to the first that `ends` them.
    fn until(
        &self,
        start: usize,
        mut ends: impl FnMut(usize) -> bool,
    ) -> impl Iterator<Item = usize> {
        (start..).take_while(move |&at| {
            at == start || !(self.breaks(at) || self.pieces[at].starts_statement || ends(at))
        })
    }

    /// Whether pieces fit on the line. It looks no further, which keeps formatting linear.
    fn has_room(&self, mut column: usize, pieces: impl Iterator<Item = usize>) -> bool {
        for (index, at) in pieces.enumerate() {
            let text = self.pieces[at].text;
            column += if index > 0 { self.joint(at).len() } else { 0 };
            column += text.chars().take(WIDTH + 1).take_while(|&c| c != '\n').count();
            if column > WIDTH {
                return false;
            }
            if self.pieces[at].kind == Kind::String && text.contains('\n') {
                break;
            }
        }
        true
    }
}
