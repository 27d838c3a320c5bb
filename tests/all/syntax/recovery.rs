use hill::check::{NoFiles, check};
use hill::source::Sources;
use hill::syntax::ast::DeclKind;
use hill::syntax::{MAX_DEPTH, MAX_NESTING, TokenKind, tokens};

use super::{EVERYTHING, clean, only_error, parse};

#[test]
fn every_mistake_is_found_and_the_rest_is_kept() {
    let text = "sense a: int from\ninstinct b priority {\n  when > 1\n}\n\
                output c: bool {\n  safe false false\n  max_on 1s\n}\nlet d = 1 +\nresource e";
    let (file, errors) = parse(text);
    assert_eq!(errors.len(), 5, "{errors:#?}");
    let names: Vec<_> =
        file.decls.iter().map(|decl| decl.name.as_ref().unwrap().text.as_str()).collect();
    assert_eq!(names, ["a", "b", "c", "d", "e"]);
    let incomplete: Vec<_> = file.decls.iter().map(|decl| decl.incomplete).collect();
    assert_eq!(incomplete, [true, true, true, true, false]);
    assert!(matches!(&file.decls[2].kind, DeclKind::Output { .. }));
    assert_eq!(file.decls[2].clauses.len(), 1);
}

#[test]
#[ignore = "slow"]
fn one_wrong_token_nearly_always_gives_one_error_on_its_line() {
    let all: Vec<_> = tokens(EVERYTHING)
        .filter(|token| !matches!(token.kind, TokenKind::Newline | TokenKind::Comment))
        .collect();
    let line_of = |text: &str, at: usize| text[..at].matches('\n').count();
    let (mut broken, mut poor) = (0, Vec::new());
    for (index, pair) in all.windows(2).enumerate() {
        let (word, next) = (&EVERYTHING[pair[0].range()], &EVERYTHING[pair[1].range()]);
        let (range, with) = match index % 4 {
            0 => (pair[0].range(), format!("{word}q")),
            1 if !EVERYTHING[pair[0].end as usize..].starts_with('\n') => {
                (pair[0].range().start..pair[1].range().end, format!("{next} {word}"))
            }
            _ => (pair[0].range(), String::new()),
        };
        let mut text = EVERYTHING.to_owned();
        text.replace_range(range.clone(), &with);
        let (_, errors) = parse(&text);
        let Some(first) = errors.first() else { continue };
        broken += 1;
        let line = line_of(&text, range.start);
        let is_near = word == "}" || line_of(&text, first.span.start as usize).abs_diff(line) <= 1;
        if errors.len() > 1 || !is_near {
            poor.push(format!("{}: {:?}", errors.len(), text.lines().nth(line)));
        }
    }
    assert!(broken > 400 && poor.len() * 50 < broken, "{} of {broken}: {poor:#?}", poor.len());
}

#[test]
fn any_text_gives_a_tree_and_errors_that_can_be_shown() {
    let mut pieces: Vec<_> = tokens(EVERYTHING).map(|token| &EVERYTHING[token.range()]).collect();
    let odd = [
        "\"", "\"\"\"", "r\"", "\\", "{", "}", "(", ")", "é", "“", "#", "/*", "\r", "°", "\0", "-",
    ];
    pieces.extend(odd.repeat(20));
    let lines: Vec<_> = EVERYTHING.lines().collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let from = random.usize(..lines.len() - 6);
        let mut text = lines[from..from + random.usize(..6)].join("\n");
        for _ in 0..random.usize(1..6) {
            let mut edge = || text.floor_char_boundary(random.usize(..=text.len()));
            let (a, b) = (edge(), edge());
            let end = if random.u8(..4) == 0 { a.max(b) } else { a };
            text.replace_range(a..end, pieces[random.usize(..pieces.len())]);
        }
        let mut sources = Sources::default();
        sources.add("main.hill", &text);
        for error in parse(&text).1 {
            let spans = error.fixes.iter().map(|fix| fix.span).chain([error.span]);
            assert!(spans.into_iter().all(|span| text.get(span.range()).is_some()), "{text}");
            assert!(error.render(&sources, false).contains("main.hill"), "{text}");
        }
    }
}

#[test]
fn depth_is_limited_in_every_form() {
    type Form = fn(usize) -> String;
    let forms: [(usize, Form); 11] = [
        (MAX_NESTING, |n| format!("let x = {}1{}", "(".repeat(n), ")".repeat(n))),
        (MAX_NESTING, |n| format!("let x = {}1{}", "f(x => ".repeat(n), ")".repeat(n))),
        (MAX_NESTING, |n| format!("let x = {}1{}", "{a: x.else + ".repeat(n), "}".repeat(n))),
        (MAX_NESTING, |n| format!("let x = {}a{}", "if ".repeat(n), " then b else c".repeat(n))),
        (MAX_NESTING, |n| format!("type T = {}int{}", "list<".repeat(n), ">".repeat(n))),
        (MAX_NESTING, |n| format!("action a() {}{{}}{}", "{ undo ".repeat(n), "}".repeat(n))),
        (MAX_DEPTH, |n| format!("let x = a{}", " or s.t > 1".repeat(n))),
        (MAX_DEPTH, |n| format!("let x = a{}", ".b".repeat(n))),
        (MAX_DEPTH, |n| format!("let x = {}a", "not ".repeat(n))),
        (MAX_DEPTH, |n| format!("let x = {}0", "if a then 1 else ".repeat(n))),
        (MAX_DEPTH, |n| format!("action a() {{ {}{{}} }}", "if a { f() } else ".repeat(n))),
    ];
    for (limit, form) in forms {
        clean(&form(limit - 8));
        // Whatever the parser lets through must fit on the checker's stack too.
        let checked = check("main.hill", &form(limit - 8), &NoFiles);
        assert!(checked.diagnostics.iter().all(|found| found.code != "too-deep"));
        assert_eq!(only_error(&form(limit + 1)).code, "too-deep");
        assert_eq!(only_error(&form(10_000)).code, "too-deep");
    }
    clean(&format!("let x = [{}]", "if a then (1) else 2, ".repeat(1000)));
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    assert_eq!(only_error(&" ".repeat(hill::syntax::MAX_SOURCE + 1)).code, "too-large");
}
