use hill::engine::Engine;
use hill::program::Live;
use hill::program::eval::World;
use hill::value::Value;

use super::{emit, logged, reload, run_to, start};

fn with_deposits(decay: &str, rest: &str) -> Engine {
    let mut engine = start(&format!(
        "pheromone p: int {{ decay {decay} }}
         event sow: int
         instinct sower {{ on sow as n; do {{ repeat n {{ p.deposit(n, at: \"a\") }} }} }}
         {rest}"
    ));
    emit(&mut engine, "sow", 1000);
    engine
}

#[test]
fn traces_that_nothing_watches_set_no_timer() {
    assert_eq!(with_deposits("half_life(1s)", "").next_deadline(), None);
    let elsewhere =
        "output o: bool { safe false }\ninstinct i { when p.at(\"b\") > 1; hold o = true }";
    assert_eq!(with_deposits("ttl(1s)", elsewhere).next_deadline(), None);
}

#[test]
fn what_does_not_fade_is_not_looked_at_each_second() {
    for condition in ["p.latest.value > 1", "known(p.latest)", "p.traces.any(t => t.value > 1)"] {
        let rest = format!(
            "output o: bool {{ safe false }}\ninstinct i {{ when {condition}; hold o = true }}"
        );
        assert_eq!(with_deposits("ttl(1h)", &rest).next_deadline(), Some(3_600_000), "{condition}");
    }
}

#[test]
fn a_deposit_saves_one_trace() {
    let mut engine = with_deposits("never", "");
    engine.take_changes(false);
    emit(&mut engine, "sow", 1);
    let changes = engine.take_changes(false);
    assert_eq!(changes.iter().filter(|(name, _)| name.starts_with("trace/")).count(), 1);
    assert!(changes.iter().flat_map(|(_, part)| part).all(|part| part.len() < 400), "{changes:?}");
}

#[test]
fn a_reload_keeps_traces_and_tells_of_those_that_no_longer_fit() {
    let mut engine = with_deposits("ttl(1s)", "");
    run_to(&mut engine, 900);
    emit(&mut engine, "sow", 2);
    run_to(&mut engine, 1500);
    reload(&mut engine, "pheromone p: float { decay ttl(1h) }");
    assert_eq!(engine.status().boards[0].traces, 2);
    reload(&mut engine, "pheromone p: degC { decay ttl(1h) }");
    assert!(logged(&mut engine)[0].contains("lost 2 of its traces"));
}

#[test]
fn why_and_status_speak_of_a_board() {
    let engine = with_deposits("ttl(1h)", "");
    let why = engine.why("p").unwrap();
    assert!(why.contains("has 1000 traces") && why.contains("left by `sower`"), "{why}");
    assert!(engine.status().to_string().contains("1000 traces; \"a\" 1000"));
}

/// The values that rules see, against sums over a plain list of traces.
#[test]
fn closed_forms_agree_with_adding_up() {
    type Fade = fn(f64, f64) -> f64;
    let rules: [(&str, Fade); 3] = [
        ("half_life(1s)", |strength, age| strength * (-age / 1000.0).exp2()),
        ("linear(2s)", |strength, age| {
            strength.signum() * (strength.abs() - age / 2000.0).max(0.0)
        }),
        ("ttl(3s)", |strength, age| if age < 3000.0 { strength } else { 0.0 }),
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for (decay, fade) in rules {
        let mut engine = start(&format!(
            "pheromone p {{ decay {decay} }}
             event sow: {{place: string, strength: float}}
             output best: string {{ safe \"\" }}
             output high: bool {{ safe false }}
             instinct sower {{ on sow as it; do p.deposit(at: it.place, strength: it.strength) }}
             instinct show {{ hold best = p.strongest; hold high = p.at(\"a\") > 1 }}"
        ));
        let mut traces: Vec<(&str, f64, i64)> = Vec::new();
        for time in (0..60_000).step_by(17) {
            run_to(&mut engine, time);
            if random.u8(..12) == 0 {
                let (place, strength) =
                    (["a", "b", "c"][random.usize(..3)], random.f64() * 3.0 - 1.0);
                traces.push((place, strength, time));
                let with_deposits =
                    Value::record([("place", place.into()), ("strength", strength.into())]);
                emit(&mut engine, "sow", with_deposits);
            }
            let now =
                |&(_, strength, born): &(&str, f64, i64)| fade(strength, (time - born) as f64);
            traces.retain(|trace| now(trace).abs() >= 0.01);
            let sum = |place| traces.iter().filter(|it| it.0 == place).map(now).sum::<f64>();
            let best = traces.iter().map(|it| it.0).max_by(|a, b| sum(*a).total_cmp(&sum(*b)));
            let output = |name| engine.live(Live::Output(engine.output(name).unwrap()));
            assert_eq!(output("best"), best.unwrap_or("").into(), "{decay} at {time}");
            assert_eq!(output("high"), (sum("a") > 1.0).into(), "{decay} at {time}");
        }
    }
}
