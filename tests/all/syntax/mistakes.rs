use hill::source::Sources;

use super::{clean, only_error};

/// Each gives one error, and each fix that it offers must give text that parses.
fn messages(mistakes: &[&str]) -> String {
    let message = |text: &&str| {
        let error = only_error(text);
        for fix in &error.fixes {
            let mut fixed = text.to_string();
            fixed.replace_range(fix.span.range(), &fix.replacement);
            clean(&fixed);
        }
        let mut sources = Sources::default();
        sources.add("main.hill", text);
        error.render(&sources, false)
    };
    mistakes.iter().map(message).collect()
}

#[test]
fn from_c() {
    let messages = messages(&[
        "let x = a && b",
        "let x = a||b",
        "let x = !a",
        "let x = a === b",
        "let x = a ? b : c",
        "let x = a % 2",
        "let x = .5",
        "/* a\n   note */\nlet x = 1",
        "const x = 1",
        "fn f(x: int) -> int = x",
        "instinct a { when mode = 2 }",
        "instinct a { when t => 2 }",
        "instinct a { do heater = true }",
        "action a() { n += 1 }",
        "action a() { n++ }",
        "action a() { int n = 1 }",
        "action a() { for (i = 0; i < 3; i++) { } }",
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn from_python() {
    let messages = messages(&[
        "# a note\n# and more\nlet x = 1",
        "let x = 'text'",
        "let x = f\"{a}\"",
        "let x = a if c else b",
        "let x = a is not b",
        "let x = a not in b",
        "let x = 1 < a < 3",
        "let x = a ** 2",
        "let x = \"{a:.1f}\"",
        "import std.climate",
        "sense x: list[int]",
        "action a() { if x { } elif y { } }",
        "action a() {\n  if x:\n    log(1)\n    log(2)\n}",
        "action a() { sleep 5s }",
        "action a() { hub.publish(\"t\", 1, retain = true) }",
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn from_yaml_and_prose() {
    let messages = messages(&[
        "instinct a { when: hot }",
        "sense t: degC {\n  stale: 5min\n}",
        "output o: bool { safe = false }",
        "instinct a:\n  when hot\n  hold fan = true",
        "instinct a { when hot, hold fan = true }",
        "instinct a { when hot hold fan = true }",
        "instinct a { hold fan: true }",
        "instinct a { fan = true }",
        "instinct a { log(\"hot\") }",
        "instinct a {\n  priority 60\n}",
        "instinct keep-warm { }",
        "let x = a for 5 minutes",
        "let x = 30 %",
        "let x = 1h30min",
        "let x = 25:00",
        "let x = “text”",
        "let x = \"{\\\"state\\\": 1}\"",
        "let x = \"C:\\data\"",
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn slips() {
    let messages = messages(&[
        "instinct a {\n  when hot\n\ninstinct b {\n  when cold\n}",
        "instinct a\n  when hot\n}",
        "sense t: degC\n  stale 5min\n  confidence 1\n}",
        "resource a\n}",
        "let x = f(1, g(2)\nlet y = 2",
        "let x = [1 2]",
        "let x = \"text\nlet y = 2",
        "instinct a {\n  when t >\n  hold fan = true\n}",
        "instinct a { when t > > 3 }",
        "instinct a { wehn hot }",
        "instinct a priorty 60 { }",
        "instinct a { when hot adn dry }",
        "instinct a { wait 5s }",
        "instinct a { busy later }",
        "output o: bool { stale 5s }",
        "output o: bool { colour 3 }",
        "sens t: degC",
        "sense t",
        "sense for: int",
        "plan p() { task t { } }",
        "test \"t\" { (a, b) = (1, 2, 3) }",
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn needs_brackets() {
    let messages = messages(&[
        "let x = a and b for 5s",
        "let x = a or t > 3 within 5s",
        "let x = not a within 5s",
        "let x = not a ?? false",
    ]);
    insta::assert_snapshot!(messages);
    assert_eq!(only_error("let x = a or b and not c within 5s").code, "needs-brackets");
}

#[test]
fn duplicate_clause() {
    let messages = messages(&[
        "instinct a { when hot; when dry }",
        "instinct a { do f(); keep g() }",
        "action a() timeout 1s timeout 2s { }",
    ]);
    insta::assert_snapshot!(messages);
}

#[test]
fn json_counts_columns_in_characters() {
    let text = "\nlet 温度 = a && b";
    let mut sources = Sources::default();
    sources.add("main.hill", text);
    let json = only_error(text).to_json(&sources);
    assert_eq!((&json["severity"], &json["code"]), (&"error".into(), &"syntax".into()));
    assert_eq!((&json["line"], &json["column"]), (&2.into(), &12.into()));
}
