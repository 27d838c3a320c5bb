//! When to save, who waits for it, and what to do when the disk fails.

use std::mem;
use std::path::Path;

use tokio::task::spawn_local;

use super::Build;
use super::trouble::Trouble;
use super::turn::Core;
use super::undoing::Undoing;
use crate::engine::{Engine, Holder, Input, Setup};
use crate::plugins::Registry;
use crate::program::eval::World;
use crate::program::{Live, Millis, Output, OutputId, Program};
use crate::recording::{Begin, Source};
use crate::redact::Redactor;
use crate::store::{self, Database, Writer};
use crate::value::Value;

/// How long changes are gathered. The disk has the rest of a second.
const BATCH: Millis = 500;
const WINDOWS: Millis = 180_000;
/// How often the time itself is saved while something is being timed.
const HEARTBEAT: Millis = 10_000;
/// The pause after a write that failed.
const RETRY: Millis = 5000;

/// The part that holds the [`Source`] of the program that saved the others.
const SOURCE: &str = "source";

type Waiter = Box<dyn FnOnce(&mut Core, Result<(), &str>)>;

pub enum Disk {
    /// Nothing is meant to outlast this run.
    None,
    Open(Writer),
    /// It cannot be read, and is left as it is.
    Lost(String),
}

pub struct Saving {
    disk: Disk,
    pub redactor: Redactor,
    /// The program is new, so its source goes with the next save.
    owes_source: bool,
    due: Option<Millis>,
    windows_due: Option<Millis>,
    /// One write goes at a time, and later changes gather in the engine meanwhile.
    is_writing: bool,
    waiters: Vec<Waiter>,
    has_written: bool,
    /// Why the latest write failed.
    failure: Option<String>,
    trouble: Trouble,
}

/// What a run begins with.
pub struct Outset {
    pub engine: Engine,
    pub disk: Disk,
    pub begin: Option<Begin>,
    /// If there is one, the engine is that of this earlier program.
    pub undoing: Result<Option<Undoing>, String>,
}

/// An engine that carries on from the state in `folder`.
pub fn restore(
    folder: &Path,
    build: &Build,
    setup: &Setup,
    plugins: &Registry,
) -> Result<Outset, store::Error> {
    let (database, mut saved) = Database::open(folder)?;
    let (path, source) = (database.path().to_owned(), saved.parts.remove(SOURCE));
    let undoing = Undoing::find(&saved, source.as_deref(), (build, setup), plugins);
    let mut redactor = Redactor::default();
    redactor.add(&build.compiled.program, &setup.variables);
    let (build, setup, undo) = match &undoing {
        Ok(Some(old)) => (&old.build, &old.setup, old.runs.clone()),
        _ => (build, setup, Vec::new()),
    };
    redactor.add(&build.compiled.program, &setup.variables);
    redactor.unseal(&mut saved);
    let begin = if saved.parts.is_empty() {
        Begin::Fresh
    } else {
        // A wall clock that has gone back says nothing of the gap, but the heartbeat bounds the
        // time for which the program ran on unsaved.
        let down = saved.wall().map(|then| setup.wall - then).filter(|down| *down >= 0);
        Begin::Restored { saved, down: down.unwrap_or(HEARTBEAT), undo }
    };
    let engine = begin.engine(build.compiled.clone(), setup.clone());
    let engine = engine.map_err(|error| store::Error::Damaged(path.clone(), error.to_string()))?;
    let writer =
        Writer::start(database).map_err(|why| store::Error::Disk(path, why.to_string()))?;
    Ok(Outset { engine, disk: Disk::Open(writer), begin: Some(begin), undoing })
}

impl Saving {
    pub fn new(disk: Disk) -> Self {
        Self {
            disk,
            redactor: Redactor::default(),
            owes_source: false,
            due: None,
            windows_due: None,
            is_writing: false,
            waiters: Vec::new(),
            has_written: false,
            failure: None,
            trouble: Trouble::default(),
        }
    }

    pub fn serve(&mut self, program: &Program, setup: &Setup) {
        self.redactor.add(program, &setup.variables);
        self.owes_source = true;
    }

    #[inline]
    pub fn due(&self) -> Option<Millis> {
        self.due.into_iter().chain(self.windows_due).min().filter(|_| !self.is_writing)
    }

    /// Why state is not being saved, if it is not.
    pub fn problem(&self) -> Option<&str> {
        if let Disk::Lost(why) = &self.disk { Some(why) } else { self.failure.as_deref() }
    }

    pub fn close(&mut self) -> Option<Writer> {
        (self.due, self.windows_due) = (None, None);
        match mem::replace(&mut self.disk, Disk::Lost("hill has stopped".into())) {
            Disk::Open(writer) => Some(writer),
            Disk::None | Disk::Lost(_) => None,
        }
    }

    fn save_by(&mut self, time: Millis) {
        if let Disk::Open(_) = self.disk {
            self.due = Some(self.due.map_or(time, |due| due.min(time)));
        }
    }
}

impl Core {
    /// Before the starting step.
    pub fn start_saving(&mut self) {
        self.saving.save_by(self.clock.turn);
        if let Disk::Lost(why) = &self.saving.disk {
            self.fault(format!(
                "{why}. It is left as it is, and nothing is saved. To start afresh, stop hill and \
                 move the folder away"
            ));
            self.hold_back();
        }
    }

    #[inline]
    pub fn notice_changes(&mut self) {
        if !matches!(self.saving.disk, Disk::Open(_)) || self.engine.is_broken() {
            return;
        }
        if self.saving.failure.is_none() && self.engine.has_changes() {
            self.saving.save_by(self.clock.turn + BATCH);
        }
        if self.saving.windows_due.is_none() && self.engine.has_window_changes() {
            self.saving.windows_due = Some(self.clock.turn + WINDOWS);
        }
    }

    /// That a limit or a run has begun to count is saved at once, or each crash would buy time.
    pub fn save_if_timed(&mut self, output: OutputId, value: &Value, by: Holder) {
        let program = self.engine.program();
        let may_be_a_run = match by {
            Holder::Rule(rule) => program.rules[rule].action.is_some(),
            Holder::Action(_) => true,
            Holder::Nobody | Holder::Override => false,
        };
        let output = &program.outputs[output];
        if *value != output.safe && (may_be_a_run || is_limited(output)) {
            self.saving.save_by(self.clock.turn);
        }
    }

    /// Calls `then` when all that has happened so far is on the disk, or cannot be put there.
    pub fn once_saved(&mut self, then: impl FnOnce(&mut Core, Result<(), &str>) + 'static) {
        match &self.saving.disk {
            Disk::None => then(self, Ok(())),
            Disk::Lost(why) => {
                let why = why.clone();
                then(self, Err(&why));
            }
            Disk::Open(_) => {
                self.saving.waiters.push(Box::new(then));
                self.saving.save_by(self.clock.turn);
            }
        }
    }

    /// The next save takes the windows too.
    pub fn save_windows(&mut self) {
        self.saving.windows_due = Some(self.clock.turn);
    }

    pub fn save_if_due(&mut self) {
        let (now, saving) = (self.clock.turn, &mut self.saving);
        if saving.due().is_none_or(|due| due > now) {
            return;
        }
        saving.due = None;
        let windows = saving.windows_due.take_if(|due| *due <= now).is_some();
        let Disk::Open(writer) = &saving.disk else { return };
        let mut changes = self.engine.take_changes(windows);
        changes.iter_mut().for_each(|change| saving.redactor.seal(change));
        if !self.engine.is_broken() && mem::take(&mut saving.owes_source) {
            let source = serde_json::to_string(&Source::of(self.engine.program()));
            changes.push((SOURCE.into(), source.ok()));
        }
        let written = writer.write(changes);
        let (handle, waiters) = (self.handle.clone(), mem::take(&mut saving.waiters));
        saving.is_writing = true;
        spawn_local(async move {
            let result = match written.await {
                Ok(result) => result.map_err(|error| error.to_string()),
                Err(_) => Err("the thread that saves the state has ended".into()),
            };
            handle.turn(|core| core.saved(result, waiters));
        });
    }

    fn saved(&mut self, result: Result<(), String>, waiters: Vec<Waiter>) {
        let now = self.now();
        self.saving.is_writing = false;
        let is_first = !mem::replace(&mut self.saving.has_written, true);
        self.saving.failure = result.clone().err();
        if let Err(why) = &result {
            self.saving.save_by(now + RETRY);
            if let Some(text) = self.saving.trouble.report(now, why.clone()) {
                self.fault(format!("{text}. Calls that are not repeatable fail until it is saved"));
            }
            if is_first {
                self.hold_back();
            }
        } else {
            if self.saving.trouble.mend() {
                self.remark("the state is being saved again".into());
            }
            if is_timing(&self.engine) {
                self.saving.save_by(now + HEARTBEAT);
            }
        }
        for waiter in waiters {
            waiter(self, result.as_ref().map_err(String::as_str).copied());
        }
    }

    /// A program that starts without a memory could repeat a dose, or outlast a limit, at each
    /// start. So it protects, and does no more until a person has looked.
    fn hold_back(&mut self) {
        if needs_memory(self.engine.program()) {
            self.engine.feed(Input::SetPaused(true));
            self.fault(
                "paused, as limits and runs cannot be remembered: only reflexes and safety \
                 instincts act until `hill resume`"
                    .into(),
            );
        }
    }
}

fn is_limited(output: &Output) -> bool {
    output.max_on.is_some() || output.quota.is_some() || output.min_off.is_some()
}

fn needs_memory(program: &Program) -> bool {
    !program.states.is_empty()
        || program.outputs.iter().any(is_limited)
        || program.rules.iter().any(|rule| !rule.is_reflex() && rule.action.is_some())
}

fn is_timing(engine: &Engine) -> bool {
    let program = engine.program();
    let is_on = |(id, output): (OutputId, &Output)| {
        is_limited(output) && engine.live(Live::Output(id)) != output.safe
    };
    program.outputs.entries().any(is_on)
        || program.actions.ids().any(|id| engine.live(Live::Running(id)) == Value::Bool(true))
}
