//! Every program in the repository, with its spacing, line breaks and comments disturbed.

use std::fs;
use std::sync::LazyLock;

use fastrand::Rng;
use hill::format::format;
use hill::source::FileId;
use hill::syntax::{self, TokenKind as Kind};
use regex::Regex;

use crate::support::files;

/// The tree without its places, or `None` if the text does not parse.
fn tree(text: &str) -> Option<String> {
    static SPAN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"Span \{[^}]*\}").unwrap());
    let (file, errors) = syntax::parse(FileId(0), text);
    errors.is_empty().then(|| SPAN.replace_all(&format!("{file:?}"), "").into_owned())
}

/// The comments, each in its place among the tokens that must stay.
fn words(text: &str) -> Vec<&str> {
    syntax::tokens(text)
        .filter(|token| !matches!(token.kind, Kind::Newline | Kind::Semicolon | Kind::Comma))
        .map(|token| text[token.range()].trim_end())
        .collect()
}

fn programs() -> Vec<String> {
    let folders = ["src", "stdlib", "lang-examples", "tests", "benches", "editors/tests"];
    let paths = folders.iter().flat_map(|folder| files(folder, "hill"));
    let texts = paths.map(|path| fs::read_to_string(path).unwrap());
    let texts = texts.map(|text| text.trim_start_matches('\u{feff}').replace('\r', ""));
    texts.filter(|text| tree(text).is_some()).collect()
}

fn line_end(random: &mut Rng) -> String {
    let ends = ["\n", "\n", "\n\n\n", " // N \n", "\n//N\n", "\n\n /// N\n\n", "/// N\n// N\n"];
    format!(" {}", ends[random.usize(..ends.len())]).replace('N', &random.u16(..).to_string())
}

/// `rate` of the places where a line may break get a break, and the same share of lines are joined.
fn disturb(text: &str, random: &mut Rng, rate: f32) -> String {
    let (mut out, mut end, mut before) = (String::new(), 0, Kind::Newline);
    let (marks, mut brackets) = (syntax::marks(text).unwrap(), vec![false]);
    let mut tokens = syntax::tokens(text).peekable();
    while let Some(token) = tokens.next() {
        let (kind, mark) = (token.kind, marks[token.start as usize]);
        let is_bracketed = brackets.last() == Some(&true);
        let may_break = is_bracketed
            || matches!(before, Kind::Comma | Kind::Assign | Kind::OpenBrace | Kind::Semicolon)
            || matches!(kind, Kind::And | Kind::Or | Kind::Then | Kind::Else | Kind::CloseBrace)
            || mark.part == syntax::Part::Block;
        if before != Kind::Comment && may_break && random.f32() < rate {
            out += &line_end(random);
        }
        let was_spaced = token.start > end;
        if before != Kind::Comment && (was_spaced || random.bool()) {
            out += [" ", " ", "   ", "\t"][random.usize(..4)];
        }
        let next = tokens.peek().map(|next| marks[next.start as usize]);
        let may_join = before != Kind::Comment && next.is_some_and(|next| next.starts_line);
        match kind {
            Kind::Newline if may_join && random.f32() < rate => out.push(';'),
            Kind::Newline if before != Kind::Comment && random.f32() < rate => {
                out += &line_end(random);
            }
            // Longer names push lines past the width.
            Kind::Name if before == Kind::Dot && random.f32() < rate => {
                out += &"n".repeat(random.usize(1..60));
            }
            _ => out += &text[token.range()],
        }
        match kind {
            Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => {
                brackets.push(mark.part != syntax::Part::Block);
            }
            Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace => drop(brackets.pop()),
            _ => {}
        }
        (end, before) = (token.end, kind);
    }
    out
}

#[test]
#[ignore = "slow"]
fn it_is_idempotent_and_changes_neither_the_tree_nor_a_comment() {
    let (mut random, mut tried, mut parsed) = (Rng::with_seed(7), 0, 0);
    for program in programs() {
        for rate in [0.0, 0.03, 0.1, 0.3, 0.9] {
            let text = disturb(&program, &mut random, rate);
            tried += 1;
            let Some(before) = tree(&text) else { continue };
            parsed += 1;
            let once = format(&text).unwrap();
            assert!(tree(&once) == Some(before), "the tree changed:\n{text}\n-----\n{once}");
            assert_eq!(words(&once), words(&text));
            let twice = format(&once).unwrap();
            assert!(twice == once, "a second pass changed it:\n{once}\n-----\n{twice}");
        }
    }
    assert!(parsed > 500 && parsed * 10 > tried * 9, "only {parsed} of {tried} parsed");
}

#[test]
fn spacing_within_a_line_never_shows() {
    let mut random = Rng::with_seed(8);
    for program in programs() {
        assert_eq!(format(&disturb(&program, &mut random, 0.0)), format(&program));
    }
}
