//! Matches one line against the grammar.

use pest::Parser as _;
use pest::error::{ErrorVariant, InputLocation};

use super::MAX_NESTING;
use super::layout::{Layout, Line};
use super::token::TokenKind as Kind;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/hill.pest"]
struct Grammar;

/// A matched rule, followed in its list by the `descendants` matched inside it.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    rule: Rule,
    start: u32,
    end: u32,
    descendants: u32,
}

pub struct Node<'t> {
    pub rule: Rule,
    pub items: Line,
    pub parts: Nodes<'t>,
}

/// Matched rules that stand side by side.
#[derive(Clone, Copy)]
pub struct Nodes<'t>(pub &'t [Entry]);

impl<'t> Iterator for Nodes<'t> {
    type Item = Node<'t>;

    fn next(&mut self) -> Option<Node<'t>> {
        let (first, rest) = self.0.split_first()?;
        let (inside, rest) = rest.split_at(first.descendants as usize);
        self.0 = rest;
        let items = first.start as usize..first.end as usize;
        Some(Node { rule: first.rule, items, parts: Nodes(inside) })
    }
}

impl<'t> Nodes<'t> {
    pub fn peek(&self) -> Option<Node<'t>> {
        { *self }.next()
    }

    /// These and all that is inside them, outer before inner.
    pub fn flattened(self) -> impl Iterator<Item = Node<'t>> {
        (0..self.0.len()).filter_map(move |at| Nodes(&self.0[at..]).next())
    }

    /// The next one, if it is a `rule`.
    pub fn optional(&mut self, rule: Rule) -> Option<Node<'t>> {
        (self.0.first()?.rule == rule).then(|| self.next())?
    }

    pub fn required(&mut self) -> Node<'t> {
        self.next().expect("the grammar puts a part here")
    }
}

pub enum Mismatch {
    /// `at` is the line's end if the line stops short.
    Unexpected {
        at: usize,
        expected: Vec<Rule>,
    },
    TooDeep,
}

/// Buffers that serve line after line.
#[derive(Default)]
pub struct Matcher {
    spelling: String,
    /// For each byte of the spelling, and for its end, the item that it spells.
    items: Vec<u32>,
    open: Vec<usize>,
}

impl Matcher {
    pub fn run(&mut self, layout: &Layout, line: Line, rule: Rule) -> Result<Vec<Entry>, Mismatch> {
        self.spell(layout, line)?;
        let pairs = Grammar::parse(rule, &self.spelling).map_err(|error| {
            match (error.variant, error.location) {
                (ErrorVariant::ParsingError { positives, .. }, InputLocation::Pos(at)) => {
                    Mismatch::Unexpected { at: self.items[at] as usize, expected: positives }
                }
                _ => Mismatch::TooDeep,
            }
        })?;
        let tokens = pairs.tokens();
        let mut entries = Vec::with_capacity(tokens.len() / 2);
        for token in tokens {
            match token {
                pest::Token::Start { rule, pos } if !is_punctuation(rule) => {
                    self.open.push(entries.len());
                    let start = self.items[pos.pos()];
                    entries.push(Entry { rule, start, end: start, descendants: 0 });
                }
                pest::Token::End { rule, pos } if !is_punctuation(rule) => {
                    let at = self.open.pop().unwrap_or_default();
                    entries[at].descendants = (entries.len() - at - 1) as u32;
                    entries[at].end = self.items[pos.pos()];
                }
                _ => {}
            }
        }
        Ok(entries)
    }

    /// Writes the line as the top of the grammar describes, and bounds pest's recursion.
    fn spell(&mut self, layout: &Layout, line: Line) -> Result<(), Mismatch> {
        self.spelling.clear();
        self.items.clear();
        let mut nesting = 0_usize;
        for at in layout.walk(line.clone()) {
            let item = layout.items[at];
            let word = item.text(layout.text);
            match item.kind {
                _ if item.is_block() => self.spelling.push_str("BLOCK"),
                kind if kind == Kind::Name || (kind.is_reserved() && is_field(layout, at)) => {
                    let is_plain = word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'));
                    self.spelling.push_str(if is_plain { word } else { "x" });
                    self.spelling.push(' ');
                }
                kind if kind.is_reserved() => {
                    self.spelling.extend(word.chars().map(|letter| letter.to_ascii_uppercase()));
                }
                kind => self.spelling.push_str(symbol(kind).unwrap_or(word)),
            }
            self.items.resize(self.spelling.len(), at as u32);
            match item.kind {
                kind if item.is_block() || (kind.is_reserved() && is_field(layout, at)) => {}
                Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace | Kind::If => nesting += 1,
                Kind::Less if layout.opens_type(at) => nesting += 1,
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace | Kind::Else => {
                    nesting = nesting.saturating_sub(1);
                }
                Kind::Greater if matches!(layout.word(at + 1), ">" | "," | ")" | "}" | "=") => {
                    nesting = nesting.saturating_sub(1);
                }
                _ => {}
            }
            if nesting > MAX_NESTING {
                return Err(Mismatch::TooDeep);
            }
        }
        self.items.push(line.end as u32);
        Ok(())
    }
}

/// Other people's JSON may have a field called `in` or `until`.
fn is_field(layout: &Layout, at: usize) -> bool {
    let kind = |at: usize| layout.items.get(at).map(|item| item.kind);
    match kind(at.wrapping_sub(1)) {
        Some(Kind::Dot) => true,
        Some(Kind::OpenBrace | Kind::Comma) => kind(at + 1) == Some(Kind::Colon),
        _ => false,
    }
}

fn symbol(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::Number => "NUMBER",
        Kind::Time => "TIME",
        Kind::String => "TEXT",
        Kind::Sign => "SIGN",
        Kind::Equal => "≡",
        Kind::NotEqual => "≠",
        Kind::LessOrEqual => "≤",
        Kind::GreaterOrEqual => "≥",
        Kind::Range => "…",
        Kind::Arrow => "⇒",
        Kind::Stray | Kind::OpenString | Kind::ForeignString => "!",
        _ => return None,
    })
}

/// Whether a rule is there only to be reported as missing.
fn is_punctuation(rule: Rule) -> bool {
    matches!(
        rule,
        Rule::EOI
            | Rule::colon
            | Rule::equals
            | Rule::open_paren
            | Rule::close_paren
            | Rule::close_bracket
            | Rule::close_brace
            | Rule::close_angle
            | Rule::then
            | Rule::else_
            | Rule::in_
            | Rule::by
            | Rule::per
            | Rule::catch
    )
}
