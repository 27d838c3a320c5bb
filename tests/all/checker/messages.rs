//! How each kind of finding reads.

use hill::check::{NoFiles, check};

use super::rendered;

const SOURCES: &[(&str, &str)] = &[
    ("bad-import", "use \"zones.hill\""),
    ("cycle", "let a = b + 1\nlet b = a + 1"),
    ("duplicate-name", "sense pump: bool\noutput pump: bool { safe false }"),
    ("impure-fn", "sense temp: degC\nfn cold(): bool = temp < 5degC"),
    ("invalid-value", "site { zone \"Europe/Berln\" }\nsense t: int { pattern r\"t=(\\d+\" }"),
    ("misplaced", "sense door: bool\naction watch() { wait until door for 5s }"),
    ("missing-budget", "model brain = openai(\"small\")"),
    ("missing-decay", "pheromone danger"),
    ("missing-every", "sense load: % from system.cpu()"),
    ("missing-position", "instinct dusk { on sunset; do log(\"dusk\") }"),
    ("missing-return", "action pick(n: int): int {\n  if n > 0 { return n }\n}"),
    ("missing-safe", "output fan: %"),
    (
        "missing-stale",
        "link hub = mqtt(\"mqtt://localhost\")\nsense temp: degC from hub.topic(\"shed\")",
    ),
    ("needs-type", "state seen = []"),
    ("no-effect", "sense t: degC\ninstinct r { when t == unknown; do log(\"blind\") }"),
    ("not-constant", "sense limit: duration\noutput pump: bool { safe false; max_on limit }"),
    ("priority-band", "instinct pushy priority 200 { do log(\"me\") }"),
    ("secret-leak", "action tell() { log(secret(\"KEY\")) }"),
    ("too-large", "unit speck = 1e-300m"),
    (
        "type-mismatch",
        "enum Mode { off, eco }\nsense mode: Mode\nevent bell\noutput fan: bool { safe false }\n\
         let a = mode == \"eco\"\ninstinct r { when bell; do { fan = true } }",
    ),
    (
        "unit-mismatch",
        "sense temp: degC\nsense dew: degC\nsense motion: bool\nlet a = temp > 30\n\
         let b = motion within 5m\nlet c: % = 0.3\nlet d = temp - dew < 4degF",
    ),
    (
        "unknown-name",
        "sense temp: degC\nenum Mode { off, eco }\nlet a = tmep < 5C\nlet b: Mode = eco\n\
         action c() { file.wirte(\"a\", 1); log(c.over) }",
    ),
    ("unused", "let spare = 1\nlet _kept = 2\naction a() { let local = 3 }"),
    (
        "wrong-arguments",
        "action dose(time: duration) { wait time }\naction a() { dose(tiem: 5s); dose() }",
    ),
];

#[test]
fn each_code() {
    for (code, source) in SOURCES {
        let checked = check("main.hill", source, &NoFiles);
        let text = rendered(&checked);
        assert!(
            !text.is_empty() && checked.diagnostics.iter().all(|it| it.code == *code),
            "{code}: {text}"
        );
        insta::assert_snapshot!(*code, format!("{source}\n\n{text}"));
    }
}
