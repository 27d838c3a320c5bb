//! A run from its start to its stop.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use tokio::sync::{Notify, oneshot};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::clock::Clock;
use super::control::{Server, answer_all};
use super::driver::Driver;
use super::journal::Journal;
use super::links::Links;
use super::readings::Readings;
use super::reload::Reloader;
use super::saving::{self, Disk, Outset, Saving};
use super::turn::{self, Core, Handle};
use super::{Build, Ending, Error, Runtime, environment, signals, systemd, watch};
use crate::engine::{Engine, Input, Setup};
use crate::program::{ActionId, Millis, Outcome, OutputId};
use crate::recording::Recorder;
use crate::store::Folder;
use crate::trace::TracePrinter;
use crate::value::Value;

/// How long a stop waits for the safe values to be confirmed, and for the disk.
const CONFIRMING: Duration = Duration::from_secs(5);
/// How long it waits for other devices to be told.
const GOODBYE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Life {
    pub is_dry_run: bool,
    owns_process: bool,
    /// The action of `--call`.
    call: Option<ActionId>,
    pub is_stopping: bool,
    is_halting: bool,
    /// How many runs have ended.
    runs: u64,
    /// Rings when the engine has nothing more to say.
    over: Rc<Notify>,
    ending: Ending,
}

impl Life {
    pub fn run_ended(&mut self, action: ActionId, outcome: Outcome, value: &Value) {
        self.runs += 1;
        let is_cut_off = self.is_stopping && outcome == Outcome::Interrupted;
        if self.call == Some(action) && !is_cut_off {
            self.ending.call = Some((outcome, value.clone()));
        }
    }

    pub fn tell_systemd(&self, news: systemd::News) {
        if self.owns_process {
            systemd::tell(news);
        }
    }
}

pub async fn live(mut runtime: Runtime) -> Result<Ending, Error> {
    if runtime.owns_process {
        super::panics::install_hook();
    }
    let compiled = runtime.build.compiled.clone();
    let setup = environment::setup(&compiled.program)?;
    let setup = Setup { shares: setup.shares.filter(|_| !runtime.dry_run), ..setup };
    let scratch = runtime.dry_run.then(|| tempfile::tempdir().ok()).flatten();
    let state = match runtime.dry_run {
        true => scratch.as_ref().map(|scratch| scratch.path().to_owned()),
        false => runtime.state.clone(),
    };
    let folder = match state.as_deref().map(Folder::lock) {
        Some(Err(error)) if error.is_mistake() => return Err(error.into()),
        folder => folder,
    };
    let signals = runtime.owns_process.then(signals::Signals::take).transpose()?;

    let (began, setup) = (Instant::now(), Setup { wall: super::clock::wall(), ..setup });
    let afresh = |disk| {
        let engine = Engine::new(compiled.clone(), setup.clone());
        Outset { engine, disk, begin: None, undoing: Ok(None) }
    };
    let Outset { engine, disk, begin, undoing } = match &folder {
        Some(Ok(folder)) if !runtime.dry_run => {
            saving::restore(folder.path(), &runtime.build, &setup, &runtime.plugins)
                .unwrap_or_else(|error| afresh(Disk::Lost(error.to_string())))
        }
        Some(Err(error)) => afresh(Disk::Lost(error.to_string())),
        _ => afresh(Disk::None),
    };
    let (edited, setup, open, failure) = match undoing {
        Ok(Some(old)) => {
            (Some(mem::replace(&mut runtime.build, old.build)), old.setup, old.links, None)
        }
        none => (None, setup, Links::default(), none.err()),
    };
    let core = assemble(&mut runtime, engine, disk, &setup, open, began)?;
    let edited =
        edited.map(|build| core.borrow_mut().prepare(build, &runtime.plugins)).transpose()?;
    if let (Some(Ok(folder)), Some(begin), size @ 1..) = (&folder, begin, runtime.recording_size) {
        let engine = &mut core.borrow_mut().engine;
        let recorder = Recorder::new(folder.path(), size, engine, setup.wall)?;
        engine.record(recorder, begin, &setup);
    }
    let (handle, over, alarm) = {
        let core = core.borrow();
        (core.handle.clone(), core.life.over.clone(), core.clock.alarm.clone())
    };

    let reloader = Rc::new(Reloader::new(handle.clone(), runtime.plugins, runtime.loader));
    let folder = folder.and_then(Result::ok);
    let server = folder.as_ref().and_then(|folder| {
        let server = Server::start(folder.path(), runtime.file, handle.clone(), reloader.clone());
        let failed = |why| handle.with(|core| core.fault(format!("no control socket: {why}")));
        server.map_err(failed).ok()
    });
    if runtime.watch {
        spawn_local(watch::watch(handle.clone(), reloader.clone()));
    }
    if let Some(why) = failure {
        let text = format!("the program as it was before the edit cannot run its undos: {why}");
        handle.with(|core| core.fault(text));
    }
    match edited {
        Some(next) => reloader.start_after_undoing(next),
        None => _ = handle.with(Core::start),
    }
    if let Some(questions) = runtime.questions {
        spawn_local(answer_all(handle.clone(), questions));
    }
    spawn_local(turn::keep_time(handle.clone(), alarm));
    if let Some(signals) = signals {
        spawn_local(signals.obey(handle.clone(), reloader));
        spawn_local(systemd::feed_watchdog(handle.clone()));
    }
    if let Some(duration) = runtime.duration {
        let handle = handle.clone();
        spawn_local(async move {
            sleep(duration.saturating_sub(began.elapsed())).await;
            handle.turn(Core::stop);
        });
    }

    if let Some(quiet) = runtime.until_idle {
        spawn_local(stop_when_idle(handle.clone(), quiet));
    }
    over.notified().await;
    let ending = finish(&core, &handle).await;
    core.borrow_mut().tell_of_stop(&ending.problems);
    if let Some(server) = server {
        server.finish(&ending, folder).await;
    }
    Ok(ending)
}

/// Stops at the end of the first stretch of this length in which nothing was under way.
async fn stop_when_idle(handle: Handle, quiet: Millis) {
    let is_idle = |core: &Core| core.engine.is_idle() && !core.engine.is_stopped();
    let look = || handle.with(|core| is_idle(core).then_some(core.life.runs)).flatten();
    loop {
        let before = look();
        sleep(super::clock::duration(quiet.max(10))).await;
        if before.is_some() && before == look() {
            handle.turn(Core::stop);
            return;
        }
    }
}

fn assemble(
    runtime: &mut Runtime,
    engine: Engine,
    disk: Disk,
    setup: &Setup,
    open: Links,
    began: Instant,
) -> Result<Rc<RefCell<Core>>, Error> {
    let wall = Some((setup.wall, TimeZone::UTC));
    let mut trace = TracePrinter { start: engine.now(), wall, ..TracePrinter::default() };
    trace.redactor.add(engine.program(), &setup.variables);
    let journal = Journal::new(engine.compiled().clone(), trace, runtime.listener.take())?;
    let links = Links::open(&engine, &runtime.plugins, &open, runtime.dry_run);
    let links = links.map_err(|error| error.hidden(&journal))?;
    let life =
        Life { is_dry_run: runtime.dry_run, owns_process: runtime.owns_process, ..Life::default() };
    let core = Rc::new_cyclic(|core| {
        RefCell::new(Core {
            handle: Handle(core.clone()),
            clock: Clock::new(began, engine.now(), setup.wall),
            readings: runtime.show_readings.then(|| Readings::new(engine.program())),
            engine: Driver::new(engine),
            monitor: runtime.questions.as_ref().map(|_| Box::default()),
            saving: Saving::new(disk),
            sharing: None,
            links,
            journal,
            life,
            probe: runtime.probe.take(),
            #[cfg(feature = "mqtt")]
            discovery: Default::default(),
            sources: Default::default(),
            sinks: Default::default(),
            mesh: Default::default(),
            calls: Default::default(),
            jobs: Default::default(),
            effects: Vec::new(),
        })
    });
    core.borrow_mut().serve(&runtime.build, setup, &[]);
    Ok(core)
}

/// Sees the safe values confirmed and the state saved, and takes leave of everything.
async fn finish(core: &RefCell<Core>, handle: &Handle) -> Ending {
    let (tell, saved) = oneshot::channel();
    handle.turn(|core| {
        core.sources = Default::default();
        core.sinks.hurry(core.engine.program().outputs.ids());
        core.save_windows();
        core.sharing.iter_mut().for_each(|sharing| sharing.replica.leave());
        core.once_saved(|_, saved| drop(tell.send(saved.map_err(String::from))));
    });
    let confirmed = handle.until(CONFIRMING, |core| core.unconfirmed().is_empty());
    let goodbyes = handle.with(|core| core.mesh.leave(core.clock.turn));
    let said = timeout(GOODBYE, futures_util::future::OptionFuture::from(goodbyes));
    let (_, saved, _) = tokio::join!(confirmed, timeout(CONFIRMING, saved), said);

    handle
        .until(CONFIRMING, |core| core.sharing.as_ref().is_none_or(|it| it.replica.is_done()))
        .await;
    let (closing, writer, printing, ending) = {
        let core = &mut *core.borrow_mut();
        let mut ending = mem::take(&mut core.life.ending);
        ending.problems.extend(core.unconfirmed());
        let saved = saved.ok().and_then(Result::ok).unwrap_or(Err("the disk is too slow".into()));
        ending.problems.extend(saved.err().map(|why| format!("the state was not saved: {why}")));
        ending.problems.iter_mut().for_each(|problem| *problem = core.journal.hide(problem));
        ending.call = ending.call.map(|(outcome, value)| (outcome, core.journal.hide_in(&value)));
        core.engine.abandon();
        core.life.is_dry_run = true;
        core.sinks = Default::default();
        core.calls = Default::default();
        core.sharing = None;
        let closing = mem::take(&mut core.links).close(&Links::default());
        (closing, core.saving.close(), core.journal.close(), ending)
    };
    let closed = async { timeout(CONFIRMING, writer?.close()).await.ok() };
    let recorded = timeout(CONFIRMING, core.borrow_mut().engine.close());
    let _ = tokio::join!(closing, closed, printing, recorded);
    ending
}

impl Error {
    pub(super) fn hidden(self, journal: &Journal) -> Self {
        match self {
            Self::Plugin { name, why } => Self::Plugin { name, why: journal.hide(&why) },
            other => other,
        }
    }
}

impl Core {
    /// Fits every part to the program that the engine now runs.
    pub fn serve(&mut self, build: &Build, setup: &Setup, moved: &[OutputId]) {
        let program = &build.compiled.program;
        self.life.call = build.call;
        self.clock.serve(program);
        self.saving.serve(program, setup);
        self.journal.serve(build.compiled.clone(), program, setup);
        self.sinks.serve(&build.compiled, moved);
        self.readings = self.readings.as_ref().map(|_| Readings::new(program));
        self.links.watch(&self.handle);
        self.serve_mesh(setup);
        self.serve_store(setup);
        self.start_sources();
        #[cfg(feature = "mqtt")]
        self.start_discovery();
    }

    pub fn start(&mut self) {
        if self.life.is_dry_run && self.probe.is_none() {
            self.remark("this is a dry run: nothing is sent or saved".into());
        }
        self.start_saving();
        self.step();
        // A call that a crash cut off may have failed in that step, and is not made twice.
        if let Some(action) = self.life.call.filter(|_| !self.life.is_stopping) {
            self.engine.feed(Input::Call(action, Vec::new()));
            self.step();
        }
        self.life.tell_systemd(systemd::News::Ready);
    }

    pub fn stop(&mut self) {
        if !mem::replace(&mut self.life.is_stopping, true) {
            self.life.tell_systemd(systemd::News::Stopping);
            self.engine.feed(Input::Stop);
        }
    }

    /// Stops in order, and ends with this error.
    pub fn give_up(&mut self, why: String) {
        if !self.life.is_stopping {
            self.life.ending.problems.push(why);
            self.stop();
        }
    }

    pub fn halt(&mut self) {
        if !mem::replace(&mut self.life.is_halting, true) {
            self.life.is_stopping = true;
            self.life.tell_systemd(systemd::News::Stopping);
            self.remark("emergency stop".into());
            self.engine.feed(Input::Halt);
        }
    }

    #[inline]
    pub fn notice_stop(&mut self) {
        if self.life.ending.call.is_some() && !self.life.is_stopping {
            self.stop();
            self.step();
        }
        if self.life.is_stopping && self.engine.is_stopped() {
            self.life.over.notify_one();
        }
    }

    /// After a panic in a turn: the engine cannot be trusted, but the outputs can still be made safe.
    pub fn break_down(&mut self, why: &str) {
        if !self.engine.is_broken() {
            self.engine.abandon();
            self.life.is_stopping = true;
            self.life.ending.problems.push(format!("hill has a bug, and had to stop: {why}"));
            self.life.over.notify_one();
            self.calls = Default::default();
            self.park(self.engine.program().outputs.ids().collect());
        }
    }

    fn unconfirmed(&self) -> Vec<String> {
        let sinks = self.engine.program().outputs.iter().zip(self.sinks.all.iter());
        let unconfirmed = sinks.filter(|(_, sink)| !sink.is_confirmed()).map(|(output, sink)| {
            let why = sink.trouble.last.as_ref().filter(|_| sink.is_healthy == Some(false));
            let why = why.map_or("there was no answer", String::as_str);
            format!("the safe value of `{}` was not confirmed: {why}", output.item.name)
        });
        unconfirmed.collect()
    }
}
