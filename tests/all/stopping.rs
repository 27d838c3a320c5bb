//! What a simulation cannot ask of the engine: to stop, to pause, to reload and to save in batches.

use std::sync::Arc;

use hill::check::{NoFiles, check};
use hill::compile::Compiled;
use hill::engine::{EffectKind, Engine, Input, Saved, Setup};
use hill::value::Value;

struct Harness {
    engine: Engine,
    disk: Saved,
}

fn compile(text: &str) -> Arc<Compiled> {
    let checked = check("main.hill", text, &NoFiles);
    assert!(!checked.has_errors(), "{:?}", checked.diagnostics);
    Arc::new(Compiled::new(checked.program))
}

impl Harness {
    fn new(text: &str) -> Self {
        let engine = Engine::new(compile(text), Setup::default());
        let mut harness = Self { engine, disk: Saved::default() };
        harness.until(0);
        harness
    }

    /// Runs to this second, and gives the writes and logs as `SECOND WHAT`.
    fn until(&mut self, second: i64) -> Vec<String> {
        self.engine.advance(second * 1000);
        self.engine.step();
        let effects = Vec::from_iter(self.engine.effects());
        let lines = effects.into_iter().filter_map(|effect| {
            let what = match effect.kind {
                EffectKind::Write { output, value, .. } => {
                    format!("{}={value}", self.engine.program().outputs[output].item.name)
                }
                EffectKind::Log(text) | EffectKind::Endless(text) => text.to_string(),
                _ => return None,
            };
            Some(format!("{} {what}", effect.at / 1000))
        });
        lines.collect()
    }

    fn apply(&mut self, input: Input) -> Vec<String> {
        self.engine.apply(input);
        self.until(self.engine.now() / 1000)
    }

    fn give(&mut self, sense: &str, value: impl Into<Value>) -> Vec<String> {
        self.apply(Input::Give(self.engine.sense(sense).unwrap(), value.into()))
    }

    fn emit(&mut self, event: &str) -> Vec<String> {
        self.apply(Input::Emit(self.engine.event(event).unwrap(), Value::Unknown))
    }

    fn save(&mut self) {
        self.disk.apply(self.engine.take_changes(true));
    }

    fn restart(&mut self) -> Vec<String> {
        self.save();
        let compiled = self.engine.compiled().clone();
        let setup = Setup { wall: self.engine.now(), ..Setup::default() };
        self.engine = Engine::restore(compiled, setup, &self.disk, 0).unwrap();
        self.apply(Input::Step)
    }

    fn reload(&mut self, text: &str) -> Vec<String> {
        let (next, mut lines) = (compile(text), Vec::new());
        while !self.engine.prepare_reload(&next) {
            lines.extend(self.until(self.engine.now() / 1000 + 1));
        }
        self.engine = Engine::resume(next, Setup::default(), &self.engine.snapshot()).unwrap();
        lines.extend(self.apply(Input::Step));
        lines
    }
}

const NOTHING: [&str; 0] = [];

const CELL: &str = r#"
    sense crash: bool
    event go
    output motor: bool { safe false }
    output lamp: bool { safe false }
    instinct light { hold lamp = true }
    instinct grip { on go; do { undo { log("undone") }; atomic 9s { hold motor = true; wait 3s }; wait 1h } }
    instinct soak { on go; do { wait 20s; log("soaked") } }
    instinct farewell { on stop; do { log("bye"); wait 1h } }
    reflex brake { when crash; do { log("braking"); wait 1h } }"#;

#[test]
fn a_stop_ends_atomic_undoes_says_farewell_and_saves_the_rest() {
    let mut harness = Harness::new(CELL);
    harness.emit("go");
    assert_eq!(harness.apply(Input::Stop), NOTHING);
    let stop = ["3 undone", "3 motor=false", "3 bye", "13 lamp=false", "13 motor=false"];
    assert_eq!(harness.until(14), stop);
    assert!(harness.engine.is_stopped());
    harness.restart();
    assert_eq!(harness.until(30), ["20 soaked"]);
}

#[test]
fn a_reflex_starts_during_a_stop_and_cannot_hold_it_up_for_ever() {
    let mut harness = Harness::new(CELL);
    harness.emit("go");
    harness.apply(Input::Stop);
    assert_eq!(harness.give("crash", true), ["0 braking"]);
    harness.until(20);
    assert!(harness.engine.is_stopped());
}

#[test]
fn a_reflex_that_a_stop_interrupts_is_kept_again_at_the_next_start() {
    let mut harness =
        Harness::new(r#"reflex guard { keep { undo { log("off") }; log("on"); wait 1h } }"#);
    assert_eq!(harness.apply(Input::Stop), ["0 off"]);
    assert!(harness.engine.is_stopped());
    assert_eq!(harness.restart(), ["0 on"]);
}

#[test]
fn an_emergency_stop_writes_the_safe_values_at_once() {
    let mut harness = Harness::new(CELL);
    harness.emit("go");
    assert_eq!(harness.apply(Input::Halt), ["0 undone", "0 lamp=false", "0 motor=false", "0 bye"]);
    assert_eq!(harness.until(10), NOTHING);
    assert!(harness.engine.is_stopped());
}

const TURNS: &str = r#"
    resource arm
    event hurry
    action job() uses arm { log("job"); checkpoint; wait 10s; log("end") }
    action other() uses arm { wait 2s }
    instinct work { keep job() }
    instinct urgent priority 60 { on hurry; do other() }"#;

#[test]
fn a_keep_whose_waiting_start_is_lost_asks_again() {
    let mut harness = Harness::new(TURNS);
    harness.emit("hurry");
    harness.apply(Input::Halt);
    assert_eq!(harness.restart(), ["0 job"]);

    harness.emit("hurry");
    harness.reload(&TURNS.replace("\"job\"", "\"new job\""));
    assert_eq!(harness.until(3), ["2 new job"]);
}

#[test]
fn a_run_that_resumes_and_ends_between_two_saves_stays_ended() {
    let mut harness = Harness::new(TURNS);
    harness.save();
    harness.emit("hurry");
    assert_eq!(harness.until(20), ["12 end"]);
    assert_eq!(harness.restart(), NOTHING);
}

#[test]
fn a_run_that_ends_just_before_a_reload_stays_ended() {
    let mut harness = Harness::new(TURNS);
    harness.save();
    assert_eq!(harness.until(20), ["10 end"]);
    harness.reload(TURNS);
    harness.reload(TURNS);
    assert_eq!(harness.restart(), NOTHING);
}

#[test]
fn last_bridges_a_restart_after_a_long_steady_time() {
    let mut harness = Harness::new(
        "sense level: float; output shown: float { safe 0.0 }
         instinct show { hold shown = level.last(10s) }",
    );
    harness.give("level", 3.0);
    harness.save();
    harness.until(100);
    assert_eq!(harness.restart(), ["100 shown=3"]);
    assert_eq!(harness.until(200), ["110 shown=0"]);
}

#[test]
fn a_pause_leaves_only_safety_and_outlives_a_restart() {
    let mut harness = Harness::new(
        r#"output fan: bool { safe false }; output lamp: bool { safe false }
           instinct cool priority 100 { hold fan = true }
           instinct light { hold lamp = true; keep { undo { log("undone") }; log("begun"); wait 1h } }"#,
    );
    assert_eq!(harness.apply(Input::SetPaused(true)), ["0 undone", "0 lamp=false"]);
    assert_eq!(harness.restart(), ["0 lamp=false", "0 fan=true"]);
    assert_eq!(harness.apply(Input::SetPaused(false)), ["0 begun", "0 lamp=true"]);
}

#[test]
fn a_reload_keeps_readings_latches_timers_and_limits() {
    let program = r#"
        sense temp: float
        output heater: bool { safe false; max_on 30s }
        instinct warm { when (temp < 8.0 until temp > 12.0) for 10s; hold heater = true; do log("dose") }"#;
    let mut harness = Harness::new(program);
    harness.give("temp", 5.0);
    harness.give("temp", 10.0);
    harness.until(4);
    assert_eq!(harness.reload(&program.replace("8.0", "2.0")), NOTHING);
    assert_eq!(harness.until(20), ["10 dose", "10 heater=true"]);
    assert_eq!(harness.reload(&program.replace("30s", "15s")), NOTHING);
    assert_eq!(harness.until(60), ["25 heater=false"]);
}

#[test]
fn endless_activity_is_named_and_ends_with_the_outputs_safe() {
    let mut harness = Harness::new(
        "event go; event ping; output horn: bool { safe false }
         instinct sound { on go; do { hold horn = true; while true { wait 0s } } }
         instinct later { on ping; do log(\"alive\") }",
    );
    let lines = harness.emit("go");
    assert!(matches!(&lines[..], [line] if line.contains("endless") && line.contains("`sound`")));
    assert_eq!(harness.emit("ping"), ["0 alive"]);
}
