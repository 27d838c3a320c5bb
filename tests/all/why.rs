//! What `hill why` says, at chosen moments of a simulation.

use hill::{Engine, Setup, Value};

const PROGRAM: &str = r#"
sense soil: %
sense tank: % { stale 1min }
sense leak: bool
resource arm
let dry = 30%
let low = tank < 10%
output pump: bool { safe false; max_on 2min }
output lamp: bool { safe false; min_off 5min }
output fan: bool { safe false; only_if pump }
output heater: bool { safe false }
exclusive heater, lamp

action fill() uses arm { step top_up timeout 1h { wait until tank > 90% } }
instinct water { when soil < dry and (tank > 5% within 10min); hold pump = true; hold fan = true }
instinct light { when soil < dry; hold lamp = true }
instinct warm priority 40 { hold heater = true }
instinct slow { when soil < dry for 10min; do log("dry") }
instinct first priority 70 { when soil < dry; do fill() }
instinct second { when soil < dry; do fill() }
instinct dark priority 120 { when low; hold lamp = false }
reflex flood { when leak; hold pump = false }
"#;

#[test]
fn explanations_name_the_cause() {
    let mut engine = Engine::new(hill::compile("why.hill", PROGRAM).unwrap(), Setup::default());
    let mut told = String::new();
    let mut ask = |engine: &mut Engine, seconds: i64, names: &[&str]| {
        engine.advance(seconds * 1000);
        engine.step();
        for name in names {
            told += &format!("## {name}, at {seconds} s\n{}\n\n", engine.why(name).unwrap());
        }
    };
    ask(&mut engine, 0, &["pump", "flood"]);
    for (sense, value) in
        [("soil", Value::Float(10.0)), ("tank", 50.0.into()), ("leak", false.into())]
    {
        engine.give(engine.sense(sense).unwrap(), value);
    }
    ask(&mut engine, 30, &["pump", "heater", "slow", "first", "second"]);
    ask(&mut engine, 180, &["water", "fan", "light", "low"]);
    engine.give(engine.sense("tank").unwrap(), 50.0);
    engine.set_override(engine.output("heater").unwrap(), Some((false.into(), 3_600_000)));
    ask(&mut engine, 190, &["lamp", "warm", "heater"]);
    insta::assert_snapshot!(format!("{told}## status\n{}", engine.status()));
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    let engine = Engine::new(hill::compile("why.hill", PROGRAM).unwrap(), Setup::default());
    assert!(engine.why("pmup").unwrap_err().ends_with("did you mean `pump`?"));
}
