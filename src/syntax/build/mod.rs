//! Makes the syntax tree, line by line.

mod ambiguity;
mod clause;
mod decl;
mod expr;
mod literal;
pub mod marks;
mod stmt;

use std::ops::Range;

use super::ast::{LostNames, Name, Path};
use super::explain::{self, Mistake};
use super::layout::{Layout, Line, Role};
use super::place::Place;
use super::token::TokenKind as Kind;
use super::tree::{Entry, Matcher, Mismatch, Node, Nodes, Rule};
use super::{MAX_DEPTH, MAX_NESTING};
use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};
use crate::value::Text;

/// The most syntax errors that are reported. More would help nobody.
const MAX_ERRORS: usize = 200;
/// The most tokens in one line. Matching takes some hundred bytes for each.
const MAX_TOKENS: usize = 1_000_000;
/// How far into a line the name that it declares can be, in bytes.
const MAX_HEAD: usize = 120;

/// The state of the parser in one file.
#[derive(Default)]
pub struct Builder<'a> {
    file: FileId,
    layout: Layout<'a>,
    matcher: Matcher,
    diagnostics: Vec<Diagnostic>,
    /// How many lines and clauses have been left out.
    dropped: usize,
    lost: LostNames,
    blocks: usize,
    /// How many levels of the tree are above what is being built.
    depth: usize,
    /// The height of the tallest operand built so far for the current expression.
    height: usize,
    /// Whether the current declaration has been reported as too deep.
    too_deep: bool,
    /// One for each byte of the text, if they are wanted.
    marks: Vec<marks::Mark>,
}

impl<'a> Builder<'a> {
    pub fn new(file: FileId, text: &'a str) -> Self {
        Self { file, layout: Layout::new(text, 0..0), ..Self::default() }
    }

    /// The mark at each byte of the text, unless it has a mistake.
    pub fn marks(mut self) -> Option<Vec<marks::Mark>> {
        self.marks = vec![marks::Mark::default(); self.layout.text.len()];
        self.file();
        self.diagnostics.is_empty().then_some(self.marks)
    }

    pub fn finish(mut self) -> Vec<Diagnostic> {
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        let is_cut_short = self.diagnostics.len() == MAX_ERRORS;
        // A misplaced `{` or `;` spoils both its neighbours.
        self.diagnostics.dedup_by(|next, first| {
            let between = &self.layout.text[first.span.start as usize..next.span.start as usize];
            first.code == "syntax" && next.code == "syntax" && !between.contains('\n')
        });
        if let Some(last) = self.diagnostics.last_mut().filter(|_| is_cut_short) {
            last.help.push(format!("only the first {MAX_ERRORS} syntax errors are shown"));
        }
        self.diagnostics
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        if self.diagnostics.len() < MAX_ERRORS {
            self.diagnostics.push(diagnostic);
        }
    }

    fn report_too_deep(&mut self, span: Span) {
        self.dropped += 1;
        if !std::mem::replace(&mut self.too_deep, true) {
            let limits = format!(
                "brackets and blocks nest up to {MAX_NESTING} deep, and a chain of operators or \
                 of `else if` has up to {MAX_DEPTH} links"
            );
            let error = Diagnostic::error("too-deep", span, "this is nested too deeply");
            self.report(error.help(limits).help("name its parts with `let`, or use a list"));
        }
    }

    /// Matches a line, or reports why it does not match.
    fn matched(&mut self, line: &Line, place: Option<Place>, rule: Rule) -> Option<Vec<Entry>> {
        let head = self.layout.items[line.clone()].get(..=MAX_TOKENS);
        if head.is_some_and(|head| !head.iter().any(|item| item.is_block())) {
            let message = "this line has over a million words, numbers and marks";
            self.report(Diagnostic::error("too-large", self.item_span(line.start), message));
            self.dropped += 1;
            return None;
        }
        match self.matcher.run(&self.layout, line.clone(), rule) {
            Ok(entries) => return Some(entries),
            Err(_) if self.diagnostics.len() >= MAX_ERRORS => {}
            Err(Mismatch::TooDeep) => self.report_too_deep(self.item_span(line.start)),
            Err(Mismatch::Unexpected { at, expected }) => {
                let (file, layout, line) = (self.file, &self.layout, line.clone());
                self.report(Mistake { file, layout, line, place, at, expected }.explain());
            }
        }
        self.dropped += 1;
        None
    }

    /// Builds each line of `items`. `build` gets no parts for a line that has been reported.
    fn lines<T>(
        &mut self,
        mut items: Range<usize>,
        place: Place,
        mut build: impl FnMut(&mut Self, Line, Option<Nodes>) -> Option<T>,
    ) -> Vec<T> {
        let mut built = Vec::new();
        while let Some(line) = self.layout.next_line(&mut items) {
            self.too_deep &= self.blocks > 0;
            let rule = match place {
                Place::Body if self.statement_word(&line).is_none() => Rule::plain_statement,
                _ => place.rule(),
            };
            let entries = self.matched(&line, Some(place), rule);
            if let Some(entries) = &entries {
                marks::mark_line(&mut self.marks, &self.layout, &line, rule, Nodes(entries));
            } else {
                self.note_lost_names(&line);
                self.look_inside(&line, place);
                self.skip_dependants(&line, place, &mut items);
            }
            built.extend(build(self, line, entries.as_deref().map(Nodes)));
        }
        built
    }

    /// Builds what is inside the block that opens at `at`.
    fn enter<T>(&mut self, at: usize, build: impl FnOnce(&mut Self, Line) -> Vec<T>) -> Vec<T> {
        if self.blocks >= MAX_NESTING || self.depth >= MAX_DEPTH {
            self.report_too_deep(self.item_span(at));
            return Vec::new();
        }
        if self.layout.items[at].role == Role::UnclosedBlock {
            self.dropped += 1;
            self.report(explain::unclosed_block(self.file, &self.layout, at));
        }
        (self.blocks, self.depth) = (self.blocks + 1, self.depth + 1);
        let built = build(self, self.layout.inside(at));
        (self.blocks, self.depth) = (self.blocks - 1, self.depth - 1);
        built
    }

    fn note_lost_names(&mut self, broken: &Line) {
        if self.diagnostics.len() < MAX_ERRORS {
            let rest = &self.layout.text[self.layout.items[broken.start].start as usize..];
            let head =
                rest[..rest.floor_char_boundary(MAX_HEAD)].lines().next().unwrap_or_default();
            let words = head.split(|c: char| !c.is_alphanumeric() && c != '_');
            self.lost.words.extend(words.map(Text::from));
        }
    }

    /// Reports the mistakes inside the block that ends a broken line.
    fn look_inside(&mut self, line: &Line, place: Place) {
        let inner = place.inside(self.layout.word(line.start));
        let last = self.layout.walk(line.clone()).last();
        if let (Some(inner), Some(last)) = (inner, last)
            && self.layout.items[last].role == Role::Block
        {
            match inner {
                Place::File => drop(self.enter(last, Self::decls)),
                Place::Body => drop(self.block(last)),
                Place::Plan => drop(self.tasks(last)),
                Place::Enum => drop(self.variants(last)),
                _ => drop(self.clauses(last, inner)),
            }
        }
    }

    /// Skips the lines that would have been a broken line's block, had it had a `{`.
    fn skip_dependants(&mut self, broken: &Line, place: Place, rest: &mut Range<usize>) {
        let head = self.layout.items[broken.start];
        let is_declaration = |at| Place::File.keywords().contains(&self.layout.word(at));
        let is_stray_clause = place == Place::File && !is_declaration(broken.start);
        let mut ahead = rest.clone();
        while let Some(line) = self.layout.next_line(&mut ahead) {
            let first = self.layout.items[line.start];
            let is_beside = !first.starts_line || (is_stray_clause && first.indent > 0);
            let depends = first.kind == Kind::CloseBrace
                || (first.starts_line && first.indent > head.indent)
                || (place == Place::File && is_beside && !is_declaration(line.start));
            if !depends {
                break;
            }
            *rest = ahead.clone();
        }
    }

    fn item_span(&self, at: usize) -> Span {
        Span::new(self.file, self.layout.items[at].range())
    }

    fn span(&self, items: &Line) -> Span {
        self.item_span(items.start).to(self.item_span(items.end - 1))
    }

    fn doc(&self, at: usize) -> Option<Text> {
        self.layout.doc(at).map(Text::from)
    }

    fn name_at(&self, at: usize) -> Name {
        Name { text: self.layout.word(at).into(), span: self.item_span(at) }
    }

    /// The next part, which is a name.
    fn name(&self, parts: &mut Nodes) -> Name {
        self.name_at(parts.required().items.start)
    }

    fn optional_name(&self, parts: &mut Nodes) -> Option<Name> {
        parts.optional(Rule::name).map(|node| self.name_at(node.items.start))
    }

    fn names(&self, parts: Nodes) -> Vec<Name> {
        parts.map(|node| self.name_at(node.items.start)).collect()
    }

    fn path(&self, node: Node) -> Path {
        Path { names: self.names(node.parts), span: self.span(&node.items) }
    }

    fn paths(&self, parts: Nodes) -> Vec<Path> {
        parts.map(|node| self.path(node)).collect()
    }
}
