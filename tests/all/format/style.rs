use std::fs;

use hill::format::format;

use crate::support::files;

#[track_caller]
fn becomes(text: &str, expected: &str) {
    assert_eq!(format(text).expect("it parses"), expected);
    assert_eq!(format(expected).expect("it parses"), expected);
}

#[track_caller]
fn stays(text: &str) {
    becomes(text, text);
}

#[test]
fn the_library_and_the_examples_are_formatted() {
    let all = [files("stdlib", "hill"), files("lang-examples", "hill")].concat();
    assert!(all.len() > 30);
    let unformatted = all.iter().filter(|path| {
        let text = fs::read_to_string(path).unwrap();
        format(&text) != Some(text)
    });
    let unformatted = Vec::from_iter(unformatted);
    assert!(unformatted.is_empty(), "run `cargo run -- fmt` on {unformatted:#?}");
}

#[test]
fn every_form_is_already_in_style() {
    stays(include_str!("../syntax/everything.hill"));
}

#[test]
fn spacing_follows_what_a_token_is() {
    becomes("let a=-b- -c*( d+1 )/ e [ 0 ] . f ( )", "let a = -b - -c * (d + 1) / e[0].f()\n");
    becomes("let a=list<3 and event>2", "let a = list < 3 and event > 2\n");
    becomes("type T={a:list < list<degC / min> >}", "type T = { a: list<list<degC/min>> }\n");
    becomes("let r={ a:1 , in:[ 1,2, ] , }", "let r = {a: 1, in: [1, 2]}\n");
    becomes(
        "sense s:int{valid-4 .. 5;where(m)=>m}",
        "sense s: int { valid -4..5; where (m) => m }\n",
    );
    becomes(
        "test\"t\"{restart (down:1s);wait(1s);feed a{k:1}}",
        "test \"t\" { restart(down: 1s); wait (1s); feed a {k: 1} }\n",
    );
}

#[test]
fn a_block_stays_on_one_line_only_if_it_was_written_so_and_fits() {
    becomes("action a() {f();;g();}", "action a() { f(); g() }\n");
    becomes("action a()\n{ f(); g()\n}", "action a() {\n  f()\n  g()\n}\n");
    becomes("action a() {\n\n}; resource r", "action a() {}\nresource r\n");
    let call = |width: usize| format!("log(\"{}\")", "é".repeat(width - 22));
    stays(&format!("action a() {{ {} }}\n", call(100)));
    becomes(
        &format!("action a() {{ {} }}", call(101)),
        &format!("action a() {{\n  {}\n}}\n", call(101)),
    );
}

#[test]
fn the_blocks_of_one_statement_open_together() {
    becomes(
        "action a() {\nif x { f() }\nelse {\ng() }\ntry { f() }\ncatch { g() }\n}",
        "action a() {\n  if x {\n    f()\n  } else {\n    g()\n  }\n  try { f() } catch { g() }\n}\n",
    );
}

#[test]
fn continued_lines_are_indented() {
    becomes("let a = b\nand c or\n\n      d", "let a = b\n  and c or\n  d\n");
    becomes("let a = f(g({\nk: 1\n, l: 2}))", "let a = f(g({\n  k: 1, l: 2\n}))\n");
    stays("let a = xs.find(x =>\n  x > 1\n)[0]\n");
    becomes("enum E {\na,\n      b,\n}", "enum E {\n  a,\n  b\n}\n");
}

#[test]
fn a_list_that_is_too_long_opens_and_fills_its_lines() {
    let items = |count| vec!["1000000"; count].join(", ");
    becomes(
        &format!("let a = f([{}])", items(14)),
        &format!("let a = f([\n  {},\n  {}\n])\n", items(11), items(3)),
    );
}

#[test]
fn a_value_that_fits_only_on_the_next_line_goes_there() {
    let value = format!("f({}, b)", "a".repeat(90));
    becomes(
        &format!("fn g(a: int, b: int) = {value}"),
        &format!("fn g(a: int, b: int) =\n  {value}\n"),
    );
}

#[test]
fn comments_and_single_blank_lines_stay() {
    becomes(
        "\n\n// a  \n\n\n/// b\naction a() {   // c\n\n// d\nf();  // e\n\n\n     // f\n\n}\n\n//g",
        "// a\n\n/// b\naction a() { // c\n  // d\n  f() // e\n\n  // f\n}\n\n//g\n",
    );
    stays("");
    stays("// only this\n");
}

#[test]
fn strings_are_never_touched() {
    stays("let a = \"\"\"\n      { 1+2 }  \n\n\n   // b\n \"\"\"\n");
}

#[test]
fn line_ends_and_the_byte_order_mark_stay() {
    becomes("\u{feff}let a=1 // b\r\nlet c=2\n", "\u{feff}let a = 1 // b\r\nlet c = 2\r\n");
    becomes("// a\rlet b=1", "// a\nlet b = 1\n");
}

#[test]
fn a_syntax_error_gives_nothing() {
    for text in ["let a =", "action a() {", "# note", "let a = \"{1 +}\"", &"(".repeat(100_000)] {
        assert_eq!(format(text), None);
    }
}
