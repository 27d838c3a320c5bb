//! Programs with many like rules, whose readings can be given as a panel.

use std::sync::Arc;

use hill::check::{NoFiles, check};
use hill::compile::Compiled;
use hill::{Engine, Setup};

const RULES: usize = 150;
const CONDITIONS: [&str; 8] = [
    "A > 6 and B <= 4",
    "A == 5 or 3 >= B",
    "A - B * 0.5 > 2",
    "not (A / (B - 5) in -1..1)",
    "min(A ?? 0, B) != max(A, abs(B))",
    "(A >= 5 for 2s) until (B < 2 within 1s)",
    "A.mean(3s) > 5 and known(B.rate(4s))",
    "age(A) > 1500ms or A.max(2500ms) == 9",
];

fn program(condition: &str) -> String {
    let rule = |i: usize| {
        let when =
            condition.replace('A', &format!("s{i}")).replace('B', &format!("s{}", (i + 1) % RULES));
        format!(
            "sense s{i}: float {{ valid 0..9; stale 3s }}
             output o{i}: float {{ safe -1 }}
             instinct r{i} {{ when {when}; hold o{i} = s{i} * 2 }}\n"
        )
    };
    (0..RULES).map(rule).collect()
}

fn effects(engine: &mut Engine) -> Vec<String> {
    engine.step();
    let mut effects: Vec<_> = engine.effects().map(|effect| format!("{effect:?}")).collect();
    effects.sort();
    effects
}

#[test]
fn panels_and_batches_change_nothing() {
    let mut random = fastrand::Rng::with_seed(7);
    for condition in CONDITIONS {
        let checked = check("wide.hill", &program(condition), &NoFiles);
        assert!(!checked.has_errors(), "{:?}", checked.diagnostics[0]);
        let engine = |compiled| Engine::new(Arc::new(compiled), Setup::default());
        let mut plain = engine(Compiled::without_shortcuts(checked.program.clone()));
        let mut quick = engine(Compiled::new(checked.program));
        let mut writes = 0;
        for _ in 0..40 {
            let from = random.usize(..RULES / 2);
            let senses = (from..from + random.usize(..RULES / 2)).filter(|i| i % 50 != 7);
            let senses: Vec<_> = senses.map(|i| quick.sense(&format!("s{i}")).unwrap()).collect();
            let reading = |_| {
                [f64::NAN, 10.0].get(random.usize(..30)).copied().unwrap_or(random.u8(..10).into())
            };
            let readings: Vec<_> = senses.iter().map(reading).collect();

            let time = quick.now() + 500 * random.i64(1..4);
            quick.advance(time);
            quick.give_panel(&quick.panel(&senses).unwrap(), &readings);
            plain.advance(time);
            senses.iter().zip(readings).for_each(|(&sense, reading)| plain.give(sense, reading));
            let expected = effects(&mut plain);
            assert_eq!(effects(&mut quick), expected, "{condition}, at {time}");
            writes += expected.iter().filter(|effect| effect.contains("Rule")).count();
        }
        assert!(writes > 100, "`{condition}` held too little to tell");
    }
}

#[test]
fn an_int_concerns_only_the_comparisons_that_it_passes() {
    let large = 1_i64 << 53;
    let tests =
        ["x > N", "x >= N", "x == N", "x != N", "N > x", "x <= N.5", "x in N..7", "known(x)"];
    let conditions =
        tests.iter().flat_map(|test| (0..7).map(|n| test.replace('N', &n.to_string())));
    let rule = |(i, when)| {
        format!(
            "output o{i}: bool {{ safe false }}; instinct r{i} {{ when {when}; hold o{i} = true }}\n"
        )
    };
    let rules: String = conditions.chain([format!("x > {large}")]).enumerate().map(rule).collect();
    let checked = check("ints.hill", &format!("sense x: int {{ stale 3s }}\n{rules}"), &NoFiles);
    assert!(!checked.has_errors(), "{:?}", checked.diagnostics[0]);
    let mut engines =
        [Compiled::without_shortcuts(checked.program.clone()), Compiled::new(checked.program)]
            .map(|compiled| Engine::new(Arc::new(compiled), Setup::default()));
    let (mut random, mut writes) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..1000 {
        let odd = [None, Some(large), Some(large + 1), Some(i64::MIN)];
        let reading = odd.get(random.usize(..12)).copied().unwrap_or(Some(random.i64(-1..9)));
        let pause = random.i64(0..4000);
        let [expected, found] = engines.each_mut().map(|engine| {
            engine.advance(engine.now() + pause);
            engine.give(engine.sense("x").unwrap(), reading);
            effects(engine)
        });
        assert_eq!(found, expected, "after {reading:?}");
        writes += found.len();
    }
    assert!(writes > 10_000);
}
