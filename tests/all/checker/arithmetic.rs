//! Differences of temperatures, the units of products, and the order of arguments.

use super::{error_codes, in_world, rendered};
use crate::support::Project;

/// Each keeps `GAP` somewhere, and then reads it on another scale.
const ROUTES: &[&str] = &[
    "let _f: degF = s; state s: degC = 0degC; action a() { s = GAP }",
    "let _f: degF = s; state s = 0degC; action a() { s = GAP }",
    "let _f: degF = o; output o: degC { safe 0degC }; instinct i { hold o = GAP }",
    "fn f(t: degC): degF = t; let _f = f(GAP)",
    "fn f(t: degC): degC = t; let _f: degF = f(GAP)",
    "action a(t: degC) { let _f: degF = t }; action b() { a(GAP) }",
    "action b() { let _f: degF = a() }; action a(): degC { return GAP }",
    "agent A(t: degC) { let _f: degF = t }; agent a = A(GAP)",
    "agent A(ts: list<degC>) { let _f: degF = ts[0] }; agent a = A([GAP])",
    "agent A(o: output<degC>) { instinct i { hold o = GAP } }
     output o: degC { safe 0degC }; agent a = A(o); let _f: degF = o",
    "action a() { let t = temp; while door { let _f: degF = t; t = GAP } }",
    "action a() { for t in [1degC] { t = GAP; let _f: degF = t } }",
    "event e: degC; event e2: degC; instinct i { on e2, e as t; when t > outside; do log(t) }
     action a() { emit e(GAP) }",
    "pheromone p: degC { decay never }; let _f: degF = p.latest.value; action a() { p.deposit(GAP) }",
    "plan p() { task b by crew { let _f: degF = a }; task a: degC by crew { return GAP } }",
    "state r: { t: degC }; let _f: { t: degF } = r; action a() { r = {t: GAP} }",
    "let ts: list<degC> = [GAP]; let _f: list<degF> = ts",
    "let _f: degF = (if door then [temp] else [GAP]).first",
    "state s: degC; action a() { s = 4degF }; action b() { s = GAP }",
    "state s: degC; state s2: degC; state s3: degC; let _f: degF = s3
     action a() { s3 = s2; s2 = s; s = GAP }",
];

#[test]
fn a_difference_of_temperatures_never_changes_scale() {
    for route in ROUTES {
        for (value, codes) in [("(temp - dew)", &["unit-mismatch"][..]), ("temp", &[])] {
            let checked = in_world(&route.replace("GAP", value));
            assert_eq!(error_codes(&checked), codes, "{route}\n{}", rendered(&checked));
        }
    }
    assert!(rendered(&in_world(&ROUTES[0].replace("GAP", "temp - dew"))).contains("comes in here"));
    assert_eq!(error_codes(&in_world("let _f: degF = temp - (dew - 2degC)")), ["unit-mismatch"]);
}

#[test]
fn a_difference_is_followed_down_a_chain_of_any_length() {
    let link = |n| format!("state s{n}: degC; action a{n}() {{ s{n} = s{} }}\n", n - 1);
    let chain: String = (1..50).rev().map(link).collect();
    let text =
        format!("let _f: degF = s49\n{chain}state s0: degC; action a() {{ s0 = temp - dew }}");
    assert_eq!(error_codes(&in_world(&text)), ["unit-mismatch"]);
}

#[test]
fn a_difference_spoils_only_what_it_is_put_in() {
    for text in [
        "state s: degC; action a() { s = temp - dew }; let _f: degF = temp; let _g = s > 2degC",
        "state r: { t: degC, gap: degC }; action a() { r = {t: temp, gap: temp - dew} }; let _f: degF = r.t",
        "let _near = temp > dew - 1degC; let _f: degF = temp + (temp - dew)",
        "let _f: degF = temp; test \"t\" { temp = dew - 1degC }",
    ] {
        let checked = in_world(text);
        assert!(!checked.has_errors(), "{}", rendered(&checked));
    }
}

/// Each puts `GAP` in `degC`, and then may take it for a margin.
const MARGINS: &[&str] = &[
    "let band: degC = GAP; let _hot = temp > 20degC + band",
    "let band: degC = GAP; let _hot = temp > band + 20degC",
    "let written = GAP; let band: degC = written; let _cold = temp < dew - band",
    "let band: degC = GAP; let _near = abs(temp - dew) < band",
    "let band: degC = GAP; let _near = band > temp - dew",
    "let band: degC = GAP; let _share = (temp - dew) / band",
    "let band: degC = -GAP; let _half = 0.5 * band",
    "state band: degC = GAP; let _x = temp + band",
    "let _x = temp + band; state band: degC; action a() { band = GAP }",
    "state given = GAP; let band: degC = given; let _x = temp + band",
    "fn above(band: degC): degC = 20degC + band; let _x = above(GAP)",
    "fn above(t: degC, band: degC = GAP): degC = t + band; let _x = above(temp)",
    "fn band(): degC = GAP; let _x = temp + band()",
    "action a(band: degC) { log(temp + band) }; action b() { a(GAP) }",
    "agent A(t: degC, band: degC) { let _x = t < 20degC - band }; agent a = A(temp, GAP)",
    "agent B(band: degC) { let _x = temp + band }; agent A(b: degC) { agent i = B(b) }; agent a = A(GAP)",
    "event e: degC; instinct i { on e as band; do log(temp + band) }; action a() { emit e(GAP) }",
    "let bands: list<degC> = [GAP]; let _x = temp + bands[0]",
    "let zone: { band: degC } = {band: GAP}; let _x = temp + zone.band",
    "state band: degC; let _x = temp + (band ?? GAP)",
    "let _x = temp + (if door then 1degC else GAP)",
    "let _x = temp + clamp(dew, 0degC, GAP)",
];

#[test]
fn a_margin_never_converts_as_a_temperature() {
    for route in MARGINS {
        for (value, is_refused) in [("4degF", true), ("4K", true), ("4degC", false)] {
            let checked = in_world(&route.replace("GAP", value));
            let mut codes = error_codes(&checked);
            codes.dedup();
            let wanted = Vec::from_iter(is_refused.then_some("unit-mismatch"));
            assert_eq!(codes, wanted, "{route} with {value}\n{}", rendered(&checked));
        }
    }
    let said = rendered(&in_world(&MARGINS[0].replace("GAP", "4degF")));
    assert!(
        said.contains("`-15.56degC` for the temperature, or `2.22degC` for the margin"),
        "{said}"
    );
    let unset = "state given: degF; let band: degC = given; let _x = temp + band";
    assert_eq!(error_codes(&in_world(unset)), ["unit-mismatch"]);
}

#[test]
fn temperatures_still_change_scale() {
    let program = r#"
        sense outside: degF { valid -40degC..60degC }
        sense raw: float
        state target: degC = 68degF
        fn warmer(t: degC): degC = t + 1degC
        let inside: degC = outside ?? 32degF
        let decoded: degC = raw * 1degF
        let band = 4degF
        test "converted" {
          (outside, raw) = (50degF, 212)
          expect target == 20degC and inside < target and outside + band == 54degF
          expect warmer(outside) == 11degC and decoded - inside == 90degC
        }"#;
    Project::with(program).hill(&["test"]).succeeds();
}

#[test]
fn a_product_takes_the_usual_unit() {
    let program = r#"
        sense power: W
        let used = power * 2h
        let joules: J = power * 2s
        test "units" {
          power = 100.1W
          expect "{used} {power * 30min:.2} {round(power * 1h)} {joules}" == "200.2 50.05 100 200.2"
          expect "{2kW * 90min} {3kWh / 2h} {12V * 2A} {12V * 2A * 2h} {500mA * 2h}" == "3 1.5 24 48 1000"
          expect "{90km / 2h} {10m / 2s} {10J / 2s} {500mW * 4h} {2N * 3m}" == "45 5 5 2 6"
          expect to_json({e: 1W * 2h}) == "\{\"e\":2}" and [1W].map(w => w * 3h).join("") == "3"
          power = 3W
          expect "{power * 1h / 2h} {1kWh * (power / 1W) / 2h}" == "1.5 1.5"
          expect 200J == 100W * 2s
          log(100W * 2h)
          expect logs.last == "200"
        }"#;
    Project::with(program).hill(&["test"]).succeeds();
}

#[test]
fn arguments_are_worked_out_in_the_order_written() {
    let program = r#"
        state n: int = 0
        pheromone p { decay never }
        action next(): int { n = n + 1; return n }
        action show(a: int, b: int, c: int = 0): string { return "{a} {b} {c}" }
        fn minus(a: int, b: int): int = a - b
        test "order" {
          mock file.write(path, content) { log("{path} {content}") }
          expect show(c: next(), b: n, a: next()) == "2 1 1"
          expect minus(b: next(), a: next()) == 1
          expect mod(divisor: next(), x: next()) == 1
          expect [next()].contains(next() - 1)
          file.write(content: next(), path: "f{next()}")
          expect logs.last == "f10 9"
          p.deposit(at: "{next()}", strength: next())
          expect p.at("11") == 12
        }"#;
    Project::with(program).hill(&["test"]).succeeds();
}
