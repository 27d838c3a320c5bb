//! Long and deep programs end in an answer, on a thread with a small stack.

use hill::check::{NoFiles, check};

use super::error_codes;

/// The codes for `first`, followed by a `line` for each number and the one before it, last first.
fn chain(first: &str, length: usize, line: impl Fn(usize, usize) -> String) -> Vec<&'static str> {
    let lines: Vec<_> = (1..=length).rev().map(|at| line(at, at - 1)).collect();
    error_codes(&check("main.hill", &format!("{}\n{first}", lines.join("\n")), &NoFiles))
}

#[test]
fn a_chain_of_lets_may_be_any_length() {
    let step = |at, before| format!("let _v{at} = _v{before} + 1");
    assert_eq!(chain("sense _v0: int", 50_000, step), [""; 0]);
    assert_eq!(chain("let _v0 = _v5000", 5000, step), ["cycle"]);
}

#[test]
fn what_grows_without_end_is_refused() {
    let refused = |first, length, line: fn(usize, usize) -> String| {
        let codes = chain(first, length, line);
        assert!(
            !codes.is_empty() && codes.iter().all(|code| *code == "too-large"),
            "{first}: {codes:?}"
        );
    };
    refused("let v0 = 1", 100, |at, before| format!("let v{at} = [v{before}]"));
    refused("let v0 = env(\"E\")", 100, |at, before| format!("let v{at} = v{before} + v{before}"));
    refused("fn f0(): int = 1", 100, |at, before| format!("fn f{at}(): int = f{before}()"));
    refused("type T0 = int", 30, |at, before| {
        format!("type T{at} = {{ a: T{before}, b: T{before} }}")
    });
    refused("type T0 = int", 1000, |at, before| format!("type T{at} = T{before}"));
    refused("agent A0() { }", 100, |at, before| {
        format!("agent A{at}() {{ agent a = A{before}() }}")
    });
    refused("agent A0() { }", 30, |at, before| {
        format!(
            "agent A{at}() {{ agent a = A{before}(); agent b = A{before}() {} }}",
            " ".repeat(4000)
        )
    });
}

#[test]
fn the_deepest_expressions_are_checked() {
    let depth = hill::syntax::MAX_DEPTH - 10;
    let sum = format!("let _a = n{}", " + n".repeat(depth));
    let methods = format!("let _b = n{}", ".abs()".repeat(depth / 2));
    let branches =
        format!("action a() {{ if n == 0 {{ }}{} }}", " else if n == 1 { }".repeat(depth));
    let source = ["sense n: int", &sum, &methods, &branches].join("\n");
    assert_eq!(error_codes(&check("main.hill", &source, &NoFiles)), [""; 0]);
}
