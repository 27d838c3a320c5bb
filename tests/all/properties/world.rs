//! A seeded world for an engine to live in: readings, people, slow plugins and a disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use hill::compile::Compiled;
use hill::engine::{CallId, Effect, EffectKind, Engine, Holder, Input, Saved, Setup};
use hill::program::Part;
use hill::sim::DEFAULT_START;
use hill::trace::TracePrinter;
use hill::value::{Text, Value};

use super::expressions::{OUTPUTS, SENSES};
use super::oracle::Oracle;
use super::program::Sample;

/// How long inputs keep coming, and the most moves that any stop or reload may take.
const INPUT_DURATION: i64 = 30_000;
const MAX_MOVES: usize = 2000;

pub struct World {
    pub engine: Engine,
    rng: Rng,
    has_panel: bool,
    /// There is none once the program has been edited.
    oracle: Option<Oracle>,
    disk: Saved,
    next_input: i64,
    end: i64,
    answers: BTreeMap<(i64, CallId), Result<Value, Text>>,
    trace: Vec<String>,
}

fn setup(now: i64) -> Setup {
    Setup { wall: DEFAULT_START + now, seed: 7, ..Setup::default() }
}

impl World {
    pub fn new(sample: &Sample, compiled: Arc<Compiled>) -> Self {
        let mut world = Self {
            engine: Engine::new(compiled, setup(0)),
            rng: Rng::with_seed(!sample.seed),
            has_panel: sample.has_panel,
            oracle: Some(Oracle::new(&sample.limits)),
            disk: Saved::default(),
            next_input: 0,
            end: INPUT_DURATION,
            answers: BTreeMap::new(),
            trace: Vec::new(),
        };
        world.step();
        world
    }

    /// What a store would hold by now.
    pub fn disk(&mut self) -> Saved {
        self.disk.apply(self.engine.take_changes(true));
        self.disk.clone()
    }

    /// Takes the next step, unless the inputs are over.
    pub fn advance(&mut self) -> bool {
        let is_alive = self.next_input < self.end;
        if is_alive {
            self.take_move(true);
        }
        if self.engine.is_stopped() {
            self.oracle.iter().for_each(Oracle::stopped);
            let disk = self.disk();
            *self = self.crashed(&disk);
        }
        is_alive
    }

    pub fn end_after(&mut self, length: i64) {
        self.end = self.engine.now() + length;
    }

    /// Stops in order, and gives the trace.
    pub fn finish(mut self) -> Vec<String> {
        self.give(Input::Stop);
        self.step();
        self.move_until(|engine| engine.is_stopped());
        self.oracle.iter().for_each(Oracle::stopped);
        std::mem::take(&mut self.trace)
    }

    /// The world in which the program crashes now, and starts again from this state.
    pub fn crashed(&self, saved: &Saved) -> Self {
        self.restarted(self.engine.compiled(), saved, self.oracle.clone())
    }

    pub fn restart_as(&mut self, next: &Arc<Compiled>) {
        let disk = self.disk();
        *self = self.restarted(next, &disk, None);
    }

    /// A snapshot says nothing of a stop, so none is taken during one.
    pub fn resume(&mut self) {
        if !self.oracle.as_ref().is_some_and(|oracle| oracle.is_stopping) {
            self.resume_as(self.engine.compiled().clone());
        }
    }

    pub fn reload(&mut self, next: &Arc<Compiled>) {
        self.oracle = None;
        self.move_until(|engine| engine.is_stopped() || engine.prepare_reload(next));
        self.resume_as(next.clone());
    }

    pub fn ask_everything(&self) {
        let program = self.engine.program();
        let rules = program.rules.iter().map(|rule| &rule.item);
        for item in rules.chain(program.outputs.iter().map(|output| &output.item)) {
            assert!(self.engine.why(&item.name).unwrap().contains(item.name.as_str()));
        }
        serde_json::to_string(&self.engine.status()).unwrap();
    }

    fn resume_as(&mut self, compiled: Arc<Compiled>) {
        self.engine = Engine::resume(compiled, setup(0), &self.engine.snapshot()).unwrap();
        self.step();
    }

    fn restarted(
        &self,
        compiled: &Arc<Compiled>,
        saved: &Saved,
        mut oracle: Option<Oracle>,
    ) -> Self {
        let mut rng = self.rng.clone();
        let down = [0, 0, 1, 500, 1000, 4000][rng.usize(..6)];
        let now = self.engine.now() + down;
        if let Some(oracle) = &mut oracle {
            oracle.pass_time(now, false);
            (oracle.door, oracle.is_stopping) = (false, false);
        }
        let mut trace = self.trace.clone();
        trace.push(format!("CRASH at {}, down for {down}\n", self.engine.now()));
        let mut world = Self {
            engine: Engine::restore(compiled.clone(), setup(now), saved, down).unwrap(),
            rng,
            has_panel: self.has_panel,
            oracle,
            disk: saved.clone(),
            next_input: self.next_input.max(now),
            end: self.end,
            answers: BTreeMap::new(),
            trace,
        };
        world.step();
        world
    }

    fn move_until(&mut self, mut is_so: impl FnMut(&mut Engine) -> bool) {
        for _ in 0..MAX_MOVES {
            if is_so(&mut self.engine) {
                return;
            }
            self.step();
            if !is_so(&mut self.engine) {
                self.step();
                self.take_move(false);
            }
        }
        panic!("it never ends");
    }

    /// An answer, or else inputs, or else only a deadline.
    fn take_move(&mut self, has_inputs: bool) {
        let answer = self.answers.first_key_value().map(|((at, _), _)| *at);
        let input = has_inputs.then_some(self.next_input);
        let deadline = self.engine.next_deadline();
        let now = self.engine.now();
        assert!(deadline.is_none_or(|due| due > now), "a step left a deadline behind");
        let time = [answer, input, deadline].into_iter().flatten().min().unwrap_or(now).max(now);
        self.engine.advance(time);
        if answer == Some(time) {
            let ((_, call), answer) = self.answers.pop_first().unwrap();
            self.engine.answer(call, answer);
        } else if input.is_some_and(|at| at <= time) {
            let pause = if self.rng.u8(..30) == 0 { 11 } else { self.rng.i64(0..3) };
            self.next_input = (time / 500 + pause) * 500;
            self.next_input = self.next_input.max(time) + i64::from(self.rng.u8(..12) == 0);
            if self.rng.u8(..5) == 0 {
                self.scan();
            }
            (0..self.rng.u8(1..4)).for_each(|_| self.give_random_input());
        }
        self.step();
    }

    /// Readings of several senses at once.
    fn scan(&mut self) {
        let names = &SENSES[self.rng.usize(..2)..];
        let senses = Vec::from_iter(names.iter().map(|name| self.engine.sense(name).unwrap()));
        let reading = |_| [f64::NAN, 0.0, 1.0, 2.0, 2.0, 2.5, 3.0, 4.0][self.rng.usize(..8)];
        let readings = Vec::from_iter(senses.iter().map(reading));
        self.trace.push(format!("GIVEN at {}: {names:?} {readings:?}\n", self.engine.now()));
        if self.has_panel {
            self.engine.give_panel(&self.engine.panel(&senses).unwrap(), &readings);
        } else {
            senses.into_iter().zip(readings).for_each(|(sense, it)| self.engine.give(sense, it));
        }
    }

    fn give_random_input(&mut self) {
        let (engine, rng) = (&self.engine, &mut self.rng);
        let name = SENSES[rng.usize(..SENSES.len())];
        let (sense, event) =
            (|name| engine.sense(name).unwrap(), |name| engine.event(name).unwrap());
        let output = format!("o{}", rng.usize(..OUTPUTS));
        let near = f64::from(rng.u8(..9)) / 2.0;
        let number = [near, near, near.next_up(), near.next_down()][rng.usize(..4)];
        let (name, input) = match rng.u8(..120) {
            0..8 => (name, Input::Give(sense(name), Value::Unknown)),
            8..20 => ("door", Input::Give(sense("door"), Value::Bool(rng.u8(..4) > 0))),
            20..30 => ("press", Input::Emit(event("press"), Value::Unknown)),
            30..36 => ("knock", Input::Emit(event("knock"), Value::Int(rng.i64(0..3)))),
            36 | 37 => (name, Input::SetHealthy(Part::Sense(sense(name)), rng.bool())),
            38 | 39 => {
                let hold = (Value::Bool(rng.u8(..4) > 0), 2000);
                (&*output, Input::SetOverride(engine.output(&output).unwrap(), Some(hold)))
            }
            40..43 => ("", Input::SetPaused(rng.u8(..3) == 0)),
            43 if rng.bool() => ("", if rng.bool() { Input::Stop } else { Input::Halt }),
            _ => (name, Input::Give(sense(name), number.into())),
        };
        let detail = match &input {
            Input::Give(_, value) | Input::Emit(_, value) => format!("{value:?}"),
            Input::SetHealthy(_, is_healthy) => format!("healthy: {is_healthy}"),
            Input::SetOverride(_, hold) => format!("{hold:?}"),
            other => format!("{other:?}"),
        };
        self.trace.push(format!("GIVEN at {}: {name} {detail}\n", engine.now()));
        self.give(input);
    }

    fn give(&mut self, input: Input) {
        match (&input, &mut self.oracle) {
            (Input::Give(_, Value::Bool(door)), Some(oracle)) => oracle.door = *door,
            (Input::Stop | Input::Halt, Some(oracle)) => oracle.is_stopping = true,
            _ => {}
        }
        self.engine.apply(input);
    }

    fn step(&mut self) {
        self.engine.step();
        assert!(!self.engine.is_busy());
        for effect in Vec::from_iter(self.engine.effects()) {
            let mut line = Vec::new();
            TracePrinter::default().write(&mut line, self.engine.program(), &effect).unwrap();
            self.trace.extend(String::from_utf8(line).ok().filter(|line| !line.is_empty()));
            self.show_oracle(&effect);
            if let EffectKind::Call { call, request } = effect.kind {
                let took = [0, 1, 500, 1000, 2500][self.rng.usize(..5)];
                let fails = request.args[0].as_text() == Some("shaky") && self.rng.u8(..4) == 0;
                let answer = if fails { Err("it broke".into()) } else { Ok("fine".into()) };
                self.answers.insert((effect.at + took, call), answer);
            }
        }
        if let Some(oracle) = &mut self.oracle {
            oracle.pass_time(self.engine.now(), true);
            oracle.end_step();
        }
    }

    fn show_oracle(&mut self, effect: &Effect) {
        let (Some(oracle), program) = (&mut self.oracle, self.engine.program()) else { return };
        oracle.pass_time(effect.at, true);
        match &effect.kind {
            EffectKind::Write { output, value: Value::Bool(is_on), by, .. } => {
                let is_reflex =
                    matches!(by, Holder::Rule(rule) if program.rules[*rule].is_reflex());
                if let Some(index) = program.outputs[*output].item.name.strip_prefix('o') {
                    oracle.write(index.parse().unwrap(), *is_on, is_reflex);
                }
            }
            EffectKind::Call { request, .. }
                if !program.functions[request.target.function].repeatable =>
            {
                oracle.unrepeatable_call(request.args[1].to_string());
            }
            EffectKind::Log(text) => oracle.log(text),
            EffectKind::Endless(what) => panic!("{what}"),
            _ => {}
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let recent = &self.trace[self.trace.len().saturating_sub(60)..];
            eprintln!("a world's trace ends:\n{}", recent.concat());
        }
    }
}
