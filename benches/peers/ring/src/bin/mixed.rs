//! Times rules of mixed shapes over random senses, with one reading a step, as `hill run` gives them.
//!
//! The peer is LuaJIT, written as a rule engine would be: a reading runs only the rules that read
//! it. Its readings are already inside Lua when the clock starts.

#[expect(dead_code, reason = "this benchmark has no upper bound")]
#[path = "../../../../targets/verdict.rs"]
mod verdict;

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use hill::{Compiled, EffectKind, Engine, Setup, Value};
use mlua::{Function, Lua};

const STEPS: usize = 2_000_000;
/// Each figure is the best of this many runs, taken in turns.
const RUNS: usize = 5;
const FIRST_READING: f64 = 50.0;

#[derive(Clone, Copy)]
enum Shape {
    Thresholds,
    Difference,
    WeightedSum,
    Latch,
}

/// A condition in both languages, and the senses that it reads.
struct Condition {
    hill: String,
    lua: String,
    senses: Vec<usize>,
}

impl Condition {
    /// For rule `a` of `count`. No reading falls on a threshold, so rounding decides nothing.
    fn new(shape: Shape, a: usize, count: usize, random: &mut Rng) -> Self {
        let [b, c] = [1..count / 2, count / 2..count].map(|gap| (a + random.usize(gap)) % count);
        let [high, low] = [55..90, 10..45].map(|range| format!("{}.051", random.u32(range)));
        let (hill, lua, senses) = match shape {
            Shape::Thresholds => (
                format!("s{a} > {high} and s{b} < {low}"),
                format!("s[{a}] > {high} and s[{b}] < {low}"),
                vec![a, b],
            ),
            Shape::Difference => {
                (format!("s{a} - s{b} > {low}"), format!("s[{a}] - s[{b}] > {low}"), vec![a, b])
            }
            Shape::WeightedSum => (
                format!("max(s{a}, s{b}) * 0.75 + s{c} / 4 > {high}"),
                format!("math.max(s[{a}], s[{b}]) * 0.75 + s[{c}] / 4 > {high}"),
                vec![a, b, c],
            ),
            Shape::Latch => (
                format!("s{a} < {low} until s{a} > {high}"),
                format!("s[{a}] < {low} or (out[{a}] and not (s[{a}] > {high}))"),
                vec![a],
            ),
        };
        Self { hill, lua, senses }
    }
}

/// As many senses and outputs as rules. Rule `i` holds output `i` while its condition does.
struct Workload {
    conditions: Vec<Condition>,
    /// Each sense walks between 0 and 100 by at most 5 a reading, in tenths.
    readings: Vec<(usize, f64)>,
}

impl Workload {
    fn new(shapes: &[Shape], count: usize) -> Self {
        let mut random = Rng::with_seed(7);
        let condition =
            |i| Condition::new(shapes[random.usize(..shapes.len())], i, count, &mut random);
        let conditions = (0..count).map(condition).collect();
        let mut tenths = vec![(FIRST_READING * 10.0) as i32; count];
        let readings = (0..STEPS).map(|_| {
            let sense = random.usize(..count);
            tenths[sense] = (tenths[sense] + random.i32(-50..=50)).clamp(0, 1000);
            (sense, f64::from(tenths[sense]) / 10.0)
        });
        Self { conditions, readings: readings.collect() }
    }

    fn hill_source(&self) -> String {
        let rules = self.conditions.iter().enumerate().map(|(i, Condition { hill, .. })| {
            format!(
                "sense s{i}: float {{ stale 30d }}
                 output o{i}: bool {{ safe false }}
                 instinct r{i} {{ when {hill}; hold o{i} = true }}\n"
            )
        });
        rules.collect()
    }

    fn lua_source(&self) -> String {
        let rules = self.conditions.iter().enumerate().map(|(i, Condition { lua, senses, .. })| {
            let inserts = senses.iter().map(|sense| format!("table.insert(readers[{sense}], f) "));
            format!(
                "do
                   local function f()
                     local on = {lua}
                     if on ~= out[{i}] then out[{i}] = on; if on then n[1] = n[1] + 1 end end
                   end
                   {}
                 end\n",
                inserts.collect::<String>()
            )
        });
        format!(
            "local s, out, readers, n = {{}}, {{}}, {{}}, {{0}}
             for i = 0, {} do s[i], out[i], readers[i] = {FIRST_READING}, false, {{}} end
             {}
             return function(senses, values)
               for t = 1, #senses do
                 local i = senses[t]
                 s[i] = values[t]
                 local rules = readers[i]
                 for k = 1, #rules do rules[k]() end
               end
               return n[1]
             end",
            self.conditions.len() - 1,
            rules.collect::<String>()
        )
    }

    /// The time for all the readings, and the number of switch-ons.
    fn time_hill(&self, compiled: Arc<Compiled>) -> (Duration, usize) {
        let mut engine = Engine::new(compiled, Setup::default());
        let senses: Vec<_> = (0..).map_while(|i| engine.sense(&format!("s{i}"))).collect();
        for &sense in &senses {
            engine.give(sense, FIRST_READING);
        }
        engine.step();
        let (began, mut switched) = (Instant::now(), 0);
        for &(sense, reading) in &self.readings {
            engine.advance(engine.now() + 10);
            engine.give(senses[sense], reading);
            engine.step();
            let switch_ons = engine.effects().filter(|effect| {
                matches!(effect.kind, EffectKind::Write { value: Value::Bool(true), .. })
            });
            switched += switch_ons.count();
        }
        (began.elapsed(), switched)
    }

    fn time_lua(&self) -> mlua::Result<(Duration, usize)> {
        let lua = Lua::new();
        let run: Function = lua.load(self.lua_source()).eval()?;
        let senses = lua.create_sequence_from(self.readings.iter().map(|it| it.0))?;
        let values = lua.create_sequence_from(self.readings.iter().map(|it| it.1))?;
        let began = Instant::now();
        let switched = run.call((senses, values))?;
        Ok((began.elapsed(), switched))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    use Shape::{Difference, Latch, Thresholds, WeightedSum};
    println!("| Shapes | Rules | hill | LuaJIT |");
    println!("|---|---|---|---|");
    let mut worst = f64::INFINITY;
    for (title, shapes) in [
        ("Thresholds", &[Thresholds][..]),
        ("Arithmetic", &[Difference, WeightedSum]),
        ("Latches", &[Latch]),
        ("All of them", &[Thresholds, Difference, WeightedSum, Latch]),
    ] {
        for rules in [50, 1000] {
            let workload = Workload::new(shapes, rules);
            let compiled = hill::compile("mixed.hill", &workload.hill_source())?;
            let mut best = [Duration::MAX; 2];
            for _ in 0..RUNS {
                let (hill, lua) = (workload.time_hill(compiled.clone()), workload.time_lua()?);
                assert_eq!(hill.1, lua.1, "the peers disagree on {title}");
                best = [best[0].min(hill.0), best[1].min(lua.0)];
            }
            let [hill, lua] = best.map(|time| time.as_secs_f64() * 1e9 / STEPS as f64);
            println!("| {title} | {rules} | {hill:.0} ns | {lua:.0} ns |");
            worst = worst.min(lua / hill);
        }
    }
    verdict::at_least("mixed, the worst row: LuaJIT / hill", worst, 3.0);
    Ok(())
}
