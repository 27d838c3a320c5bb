//! The line at an editor's cursor: where it stands, what may come next, and how it could end.

use super::layout::{Layout, Line};
use super::place::{INNER_KEYWORDS, Place};
use super::token::{Token, TokenKind as Kind};
use super::tree::{Matcher, Mismatch, Rule};

const OTHER_WORDS: [&str; 11] =
    ["and", "or", "for", "within", "until", "in", "then", "else", "queue", "drop", "restart"];
/// What a half-typed line may lack, inside its brackets and then after them.
const INNER_ENDINGS: [&str; 4] = ["", ": x", " else x", " then x else x"];
const OUTER_ENDINGS: [&str; 8] = ["", " = x", " {}", " x", " per x", " by x", "()", "() {}"];

/// An editor's cursor, and the line that it is on.
pub struct Cursor<'a> {
    layout: Layout<'a>,
    pub place: Place,
    /// The lines whose blocks it is in, outermost first.
    outer: Vec<Line>,
    line: Line,
    /// The last item that starts before the cursor.
    at: usize,
}

impl<'a> Cursor<'a> {
    /// The cursor at `offset`, or `None` if no token starts before it.
    pub fn new(text: &'a str, offset: usize) -> Option<Self> {
        let layout = Layout::new(text, 0..text.len());
        let at = layout.items.partition_point(|it| (it.start as usize) < offset).checked_sub(1)?;
        let (mut place, mut rest, mut outer) = (Place::File, 0..layout.items.len(), Vec::new());
        loop {
            let line = std::iter::from_fn(|| layout.next_line(&mut rest)).find(|it| it.end > at)?;
            let holds_cursor = |&it: &usize| {
                layout.items[it].is_block()
                    && layout.inside(it).contains(&at)
                    && !matches!(layout.word(it.wrapping_sub(1)), "(" | "[" | "," | "=" | ":")
            };
            let block = layout.walk(line.clone()).find(holds_cursor);
            match block.zip(place.inside(layout.word(line.start))) {
                Some((block, inner)) if outer.len() < super::MAX_NESTING => {
                    (place, rest) = (inner, layout.inside(block));
                    outer.push(line);
                }
                _ => return (line.start <= at).then_some(Self { layout, place, outer, line, at }),
            }
        }
    }

    /// The line's tokens up to the cursor. There is at least one.
    pub fn tokens(&self) -> Vec<Token> {
        let items = &self.layout.items[self.line.start..=self.at];
        items.iter().map(|it| Token { kind: it.kind, start: it.start, end: it.end }).collect()
    }

    /// Whether it is inside the block of a line that starts with `keyword`.
    pub fn is_inside(&self, keyword: &str) -> bool {
        self.outer.iter().any(|line| self.layout.word(line.start) == keyword)
    }

    /// The keywords that could stand in place of the last token.
    pub fn keywords(&self) -> Vec<&'static str> {
        if self.at == self.line.start {
            return self.place.keywords().to_vec();
        }
        let head = &self.layout.text[self.start_of(self.line.start)..self.start_of(self.at)];
        let fits = |word: &&str| self.progress(&format!("{head}{word}")).is_some();
        // Where a name can stand, each keyword would pass for one.
        if fits(&"x") {
            return Vec::new();
        }
        INNER_KEYWORDS.iter().chain(&OTHER_WORDS).copied().filter(fits).collect()
    }

    /// The whole text, with what follows the cursor changed so that its line parses, if any can.
    pub fn finished(&self) -> String {
        let (source, mut text) = (self.layout.text, self.layout.text.to_owned());
        for line in &self.outer {
            let last = self.layout.walk(line.clone()).count();
            if self.layout.word(line.start) == "try" && last == 2 {
                text.insert_str(self.end_of(line.end - 1), " catch {}");
            }
        }
        let (start, cut) = (self.start_of(self.line.start), self.end_of(self.at));
        let end = self.end_of(self.line.end - 1);
        let is_whole = |line: &str| self.progress(line) == Some(true);
        if is_whole(&source[start..end]) {
            return text;
        }
        let mut after = self.layout.walk(self.line.clone()).filter(|&it| it > self.at);
        let kept = after.find(|&it| self.layout.items[it].is_block());
        let kept = kept.map_or(end, |block| self.start_of(block));
        let (head, closers, block) = (&source[start..cut], self.closers(), &source[kept..end]);
        let together = format!("{closers} = (x{})", ", x".repeat(head.matches(',').count()));
        let mut endings = INNER_ENDINGS
            .iter()
            .flat_map(|inner| OUTER_ENDINGS.map(|outer| format!("{inner}{closers}{outer} ")))
            .chain([together]);
        if let Some(ending) = endings.find(|ending| is_whole(&format!("{head}{ending}{block}"))) {
            text.replace_range(cut..kept, &ending);
        }
        text
    }

    /// What closes the brackets that are open at the cursor.
    fn closers(&self) -> String {
        let mut open = Vec::new();
        for at in self.line.start..=self.at {
            match self.layout.items[at].kind {
                Kind::OpenParen => open.push(')'),
                Kind::OpenBracket => open.push(']'),
                Kind::OpenBrace => open.push('}'),
                Kind::Less if self.layout.opens_type(at) => open.push('>'),
                Kind::Greater if open.last() != Some(&'>') => {}
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace | Kind::Greater => {
                    open.pop();
                }
                _ => {}
            }
        }
        open.into_iter().rev().collect()
    }

    /// Whether `text` is a whole line of this place, or only its beginning. `None` if neither.
    fn progress(&self, text: &str) -> Option<bool> {
        let layout = Layout::new(text, 0..text.len());
        let end = layout.items.len();
        let plain = (self.place == Place::Body).then_some(Rule::plain_statement);
        let attempt = |rule| match Matcher::default().run(&layout, 0..end, rule) {
            Ok(_) => Some(true),
            Err(Mismatch::Unexpected { at, .. }) if at == end => Some(false),
            Err(_) => None,
        };
        plain.into_iter().chain([self.place.rule()]).filter_map(attempt).max()
    }

    fn start_of(&self, item: usize) -> usize {
        self.layout.items[item].start as usize
    }

    fn end_of(&self, item: usize) -> usize {
        self.layout.items[item].end as usize
    }
}
