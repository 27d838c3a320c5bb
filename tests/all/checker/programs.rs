//! Programs that are accepted, and programs with one mistake.

use super::{error_codes, in_world, rendered};

pub const ACCEPTED: &[&str] = &[
    "sense rpm: rpm; sense time: time; sense list: list<int>",
    "link mqtt = mqtt(env(\"URL\"), password: secret(\"P\"))",
    "let token = \"Bearer {secret(\"T\")}\"\naction a() { hub.publish(\"t\", {auth: token}) }",
    "let a = bell within 5s and (door until (bell or button))",
    "let a = door.total(since: daily(00:00)) > 1h and bell.count(1min) > 2 and n.max(1h) == 3",
    "let a = confidence(fuse.bayes(temp, outside)) > 0.5 and age(temp) < 1min and healthy(hub)",
    "let a = today.weekday in [Weekday.sat, Weekday.sun] and mode != Mode.off",
    "site { zone \"Europe/Berlin\"; latitude 52.5; longitude 13.4 }\nlet a = sun.up",
    "sense s: degC from hub.topic(\"t\") { where (m: { ok: bool }) => m.ok; path \"a['b.c'][0]\"; decode (raw: int) => raw / 10; valid 0degC..122degF; stale never }",
    "instinct r { on cron(\"0 6 * * MON\"), door; do log(temp.mean(1h)) }",
    "instinct r { on button as b; when b == \"x\" and (door for 1s); busy drop; do log(b) }",
    "reflex r priority 0 { hold lamp = true }",
    "instinct log { do log(1) }",
    "state s: Point\naction a() { s = unknown; s = {x: 1cm, y: 2} }",
    "action a(): int { while true { if door { return 1 } } }",
    "action a(): list<int> { return [1, 2].map(i => llm.ask(\"{i}\")) }",
    "action a() { if llm.ask(\"?\", tools: [b]) and llm.ask(\"?\") > 5 { b() } }\naction b() { log(random()) }",
    "action a(p: string) { wait until food.at(\"x\") > 1; wait until food; log(food.at(p)) }",
    "action a() { food.deposit(1, at: \"x\"); food.reinforce(by: 2); log(food.take().value + 1) }",
    "plan p(k: int) { task a: list<int> by crew { return [k] }; task b: int by crew each i in a { return i }; task c: bool by crew after b }\n\
     action go(): int { return p(1).b.sum }\ntest \"t\" { finish p.c(true) }",
    "agent A(t: degC, o: output<bool>, e: event<string>, f: action(int), l: link, k: int = 2) {\n\
     instinct r { on e as s; when age(t) < 1s; do { hold o = true; f(k); l.publish(s, t) } } }\n\
     action act(i: float) { log(i) }\nagent a = A(outside, lamp, button, act, hub)",
    "agent b = a.Inner()\nagent a = Outer()\nagent Outer() { agent Inner() { let v = 1 } }\nlet w = b.v",
    "agent A(d: duration, t: degC, l: link) { sense s: int from l.topic(\"{d}\") { stale d }; let v = age(t) }",
    "fn rank(p: int, u: float, c: float): float = p * u * c\ndecide by rank",
    "plugin thermo { command \"python3\", \"t.py\"; call read(): any }\naction a(): degC { return thermo.read() }",
    "test \"t\" from \"2025-06-01T06:00:00Z\" { mock llm.ask(p) { return 3 }; mock hub.publish(t, p) { expect p == \"ON\" }\n\
     (temp, n) = (50degF, 1); feed button {a: 1}; restart; expect logs.len == 0 and not lamp }",
];

const REFUSED: &[(&str, &[&str])] = &[
    (
        "unit-mismatch",
        &[
            "let a = temp + 1",
            "let a = level > 0.5",
            "let a = level + power",
            "let a = door for 5",
            "let a = temp + outside",
            "let a = temp - 2degF",
            "let a = temp / 1degF",
            "let a = temp - dew > 2degF",
            "let a = abs(temp - dew) * 2 + 1degC > 2degF",
            "let a: K = d\nlet d: degC = temp - dew",
            "let a = d() > 1degF\nfn d(): degC = 3degC - 1degC",
            "let a = temp.rate(1min) > 2degF/min",
            "let a = outside > temp.rate(1min) * 1min",
            "let a = temp.rate(1min) > 2degC",
            "let a: W = power * 2h",
            "let a = gap in 1..2",
            "let a = gap in [1, 2]",
            "let a = now + 5",
            "let a: Point = {x: 1, y: 2}",
            "let a = 1pallet + 1kg\nunit pallet",
            "let a = fuse.mean(temp, gap)",
            "output o: % { safe 0 }",
            "agent A(o: output<%>) { }\noutput v: W { safe 0W }\nagent a = A(v)",
            "agent A() { let v = temp > 1 }\nagent a = A()\nagent b = A()",
            "agent Unused(t: degC) { let v = t > 1 }",
        ],
    ),
    (
        "type-mismatch",
        &[
            "let a: int = 1.5",
            "let a = if door then 1 else \"x\"",
            "let a = bell and door",
            "let a = bell for 1s",
            "let a = mode < Mode.eco",
            "let a = clock > 5",
            "let a: Point = {x: 1m}",
            "let a = age(1)",
            "instinct r { hold door = true }",
            "instinct r { when temp; do log(1) }",
            "instinct r { on bell as b; do log(b) }",
            "instinct r { on button, food as b; do log(b) }",
            "action a() { lamp = true }",
            "action a() { door = true }",
            "action a() { emit button }",
            "action a() { return 1 }",
            "action a() { let b = a2() }\naction a2() { }",
            "action a() { mqtt.publish(\"t\", 1) }",
            "link l = openai(\"x\")",
            "agent a = lamp()\nlet b = a.x",
        ],
    ),
    (
        "unknown-name",
        &[
            "let a = tmep\nlet b = a > 1 and a.x\nsense s: int { stale a }",
            "sense s: dgC\nlet b = s > 1degC",
            "let a = 5sec",
            "let a = point.z",
            "let a = Mode.on",
            "let a = logs",
            "use std.nothing\nlet a = nothing.x",
            "action a() { if door { let b = 1 }; log(b) }",
            "agent A() { }\nagent a = A()\nlet b = a.temp",
            "instinct r { on button as b; when door; do log(b) }\nlet c = b",
            "device d { runs tmep }",
            "plan p() { task a by nobody after b { }; task b by crew }",
        ],
    ),
    (
        "duplicate-name",
        &[
            "sense lamp: bool\ninstinct r { hold lamp = true }",
            "event start",
            "let a = {x: 1, x: 2}",
            "unit u\nunit u",
            "decide greedy\ndecide random",
            "instinct r { hold lamp = true; hold lamp = false }",
        ],
    ),
    (
        "cycle",
        &[
            "let a = b + b\nlet b = a + a",
            "let a = a until door",
            "fn f(i: int): int = g(i)\nfn g(i: int): int = f(i)",
            "type T = list<T>",
            "unit u = 2v\nunit v = 2u",
            "agent A() { agent inner = A() }\nagent a = A()",
            "agent A(v: int) { let w = v }\nagent a = A(a.w)",
        ],
    ),
    (
        "misplaced",
        &[
            "action a() { wait until door for 5s }",
            "fn f(c: bool): bool = c within 1s",
            "instinct r { on button as b; when (b == \"x\") for 1s; do log(b) }",
            "instinct r { on bell; hold lamp = true }",
            "instinct r { when door; deadline 1s; do log(1) }",
            "let a = file.read(\"x\")",
            "let a = random()",
            "action a() { wait until file.read(\"x\") == \"\" }",
            "action a(p: string) { wait until food.at(p) > 1 }",
            "action a() { break }",
            "action a() { expect door }",
            "action a() { door == true }",
            "action a() { emit start }",
        ],
    ),
    (
        "secret-leak",
        &[
            "action a() { log(secret(\"S\")) }",
            "let s = \"x{secret(\"S\")}\"\naction a() { log(s) }",
            "let s = secret(\"S\")\nlet t = s == word",
            "let t = (secret(\"S\") == \"x\") for 1s",
            "state s = secret(\"S\")",
            "action a() { hub.publish(\"t\", b(secret(\"S\"))) }\naction b(s: string): int { return 1 }",
            "action a() { log(llm.ask(secret(\"S\"))) }",
            "agent A(s: string) { action a() { log(s) } }\nagent b = A(secret(\"S\"))",
        ],
    ),
    (
        "not-constant",
        &[
            "output o: bool { safe door }",
            "link l = mqtt(word)",
            "output o: bool to hub.publish(word, value) { safe false }",
            "sense s: int { decode (raw: int) => raw + n }",
        ],
    ),
    (
        "invalid-value",
        &[
            "let a = 99999999999999999999",
            "let a = x.mean(0s)",
            "let a = word.matches(\"(\")",
            "sense s: int { path \"a..b\" }",
            "sense s: int { confidence 2 }",
            "sense s: int { valid 2..1 }",
            "output o: bool { safe unknown }",
            "instinct r { on cron(\"61 * * * *\"); do log(1) }",
            "test \"t\" from \"yesterday\" { }",
        ],
    ),
    (
        "wrong-arguments",
        &[
            "let a = clamp(1, 2)",
            "let a = door.total()",
            "action a() { hub.publish(\"t\", 1, retian: true) }",
            "agent A(v: int) { let w = v + 1 }\nagent a = A()",
        ],
    ),
    ("impure-fn", &["fn f(): int = n", "let e = env(\"E\")\nfn f(): string = e"]),
    ("needs-type", &["action a() { let xs = []; xs = [1] }", "state s = unknown"]),
    ("priority-band", &["instinct r priority -1 { }", "plan p() { task a by crew priority 100 }"]),
    (
        "syntax",
        &[
            "output o: bool { safe = = }",
            "sense s bool\nlet a = s > 1",
            "instinct r {\n on button as as b c\n do log(b)\n}",
            "action a(): int {\n return 1 +* 2\n}",
            "device d {\n runs temp temp\n}",
        ],
    ),
];

#[test]
fn good_programs_are_accepted() {
    let refused = ACCEPTED.iter().map(|it| in_world(it)).filter(|it| it.has_errors());
    let report: String = refused.map(|it| rendered(&it)).collect();
    assert!(report.is_empty(), "{report}");
}

#[test]
fn one_mistake_gives_one_error() {
    let mut report = String::new();
    for (code, snippets) in REFUSED {
        for snippet in *snippets {
            let checked = in_world(snippet);
            if error_codes(&checked) != [*code] {
                report += &format!("wanted {code} for: {snippet}\n{}\n", rendered(&checked));
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

/// Cutting a program anywhere leaves something to report, never to panic over.
#[test]
fn half_written_programs_are_checked() {
    for snippet in ACCEPTED {
        for (cut, _) in snippet.match_indices([' ', '(', '.', ')']) {
            let checked = in_world(&snippet[..cut]);
            assert!(checked.diagnostics.is_sorted_by_key(|it| it.span));
            assert_eq!(rendered(&checked).is_empty(), checked.diagnostics.is_empty());
        }
    }
}

#[test]
fn a_broken_line_excuses_only_the_names_that_it_may_have_declared() {
    for (snippet, codes) in [
        ("sense: soil %\nlet a = soil", &["syntax"][..]),
        ("typ Size = m\nsense s: Size", &["syntax"]),
        ("plan p() { task t: int by crew 5 }\naction a(): int { return p().t }", &["syntax"]),
        ("let soil 5\nlet a = soil + rain", &["syntax", "unknown-name"]),
        ("let = 5\nlet a = rain + levl", &["syntax", "unknown-name"]),
    ] {
        assert_eq!(error_codes(&in_world(snippet)), codes, "{snippet}");
    }
}
