//! Swaps the running program for an edited one, and leaves it running if anything is amiss.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::{spawn_blocking, spawn_local};

use super::links::Links;
use super::sinks::route;
use super::systemd::News;
use super::turn::{Core, Handle};
use super::{Build, Error, Loader, Rejected, environment, undoing};
use crate::engine::{Engine, Setup};
use crate::plugins::Registry;
use crate::program::{Output, OutputId};

/// How long the runs of changed actions have to finish undoing.
const UNDOING: Duration = Duration::from_secs(120);
/// How long an old route has to confirm its safe value.
pub const LEAVING: Duration = Duration::from_secs(5);
const STOPPING: &str = "the program is stopping";

pub struct Reloader {
    handle: Handle,
    plugins: Registry,
    loader: Option<Loader>,
    /// Reloads go one at a time.
    busy: Arc<Mutex<()>>,
}

/// A program that can take over.
pub struct Next {
    pub build: Build,
    pub setup: Setup,
    pub links: Links,
    /// The running program's outputs that it drops, or sends another way.
    moved: Vec<OutputId>,
}

impl Reloader {
    pub fn new(handle: Handle, plugins: Registry, loader: Option<Loader>) -> Self {
        Self { handle, plugins, loader, busy: Arc::default() }
    }

    /// Lets the program that saved the state undo, and then starts `next`. Reloads wait for that.
    pub fn start_after_undoing(&self, next: Next) {
        let (handle, busy) = (self.handle.clone(), self.busy.clone().try_lock_owned());
        handle.with(|core| {
            core.remark(
                "the program was edited after a crash; its old code runs its undos first".into(),
            );
            core.start_saving();
            core.step();
            core.life.tell_systemd(News::Ready);
        });
        spawn_local(async move {
            undoing::hand_over(&handle, next).await;
            drop(busy);
        });
    }

    pub async fn reload(&self) -> Result<(), String> {
        self.reload_if(|_| true).await
    }

    /// Builds the program again, and goes on if `is_wanted` says so. The trace is told the result.
    pub async fn reload_if(
        &self,
        is_wanted: impl FnOnce(&Result<Build, Rejected>) -> bool,
    ) -> Result<(), String> {
        let _busy = self.busy.lock().await;
        let loader = self.loader.clone().ok_or("this program cannot be reloaded")?;
        let loaded = spawn_blocking(move || loader()).await.map_err(|error| error.to_string())?;
        if !is_wanted(&loaded) {
            return Ok(());
        }
        self.handle.with(|core| core.life.tell_systemd(News::Reloading));
        let result = match loaded {
            Ok(build) => self.change_to(build).await,
            Err(rejected) => Err(rejected.why),
        };
        let told = self.handle.turn(|core| {
            core.life.tell_systemd(if core.life.is_stopping {
                News::Stopping
            } else {
                News::Ready
            });
            let Err(why) = result else {
                core.remark("reloaded".into());
                return Ok(());
            };
            let why = core.journal.hide(&format!("not reloaded; the old program runs on:\n{why}"));
            core.report(why.clone());
            Err(why)
        });
        told.unwrap_or(Err(STOPPING.into()))
    }

    async fn change_to(&self, build: Build) -> Result<(), String> {
        let handle = &self.handle;
        let mut next = handle.turn(|core| core.plan(build, &self.plugins)).ok_or(STOPPING)??;
        let compiled = next.build.compiled.clone();
        let is_ready =
            |core: &mut Core| core.life.is_stopping || core.engine.prepare_reload(&compiled);
        let mut result = Err("the runs of the changed actions did not end in time".into());
        if handle.until(UNDOING, is_ready).await {
            // Tied outputs go along, as `only_if` must hold while one changes its route.
            let parked = handle.with(|core| core.sinks.with_tied(&next.moved)).unwrap_or_default();
            handle.turn(|core| core.park(parked.clone()));
            let is_safe =
                |core: &mut Core| parked.iter().all(|id| core.sinks.all[*id].is_confirmed());
            handle.until(LEAVING, is_safe).await;
            let change = |core: &mut Core| {
                // The engine takes a step after it is asked, and may start a run in it.
                core.step();
                is_ready(core) && {
                    result = core.change(&mut next);
                    true
                }
            };
            handle.until(UNDOING, change).await;
        }
        handle.turn(|core| {
            // Whichever links lost out, the old or the new.
            spawn_local(next.links.close(&core.links));
            if result.is_err() && !core.engine.is_broken() {
                core.carry_on();
            }
        });
        result
    }
}

impl Core {
    fn plan(&mut self, build: Build, plugins: &Registry) -> Result<Next, String> {
        if self.life.is_stopping {
            return Err(STOPPING.into());
        }
        let next = self.prepare(build, plugins).map_err(|why| why.to_string())?;
        if !self.life.is_dry_run
            && !self.keeps_store(next.links.store(&next.build.compiled.program))
        {
            return Err("`store` or its link has changed, which needs a restart".into());
        }
        Ok(next)
    }

    /// Opens what a program needs to take over.
    pub fn prepare(&mut self, build: Build, plugins: &Registry) -> Result<Next, Error> {
        let setup = environment::setup(&build.compiled.program)?;
        self.journal.serve(self.engine.compiled().clone(), &build.compiled.program, &setup);
        self.saving.redactor.add(&build.compiled.program, &setup.variables);
        let new = Engine::new(build.compiled.clone(), setup.clone());
        let links = Links::open(&new, plugins, &self.links, self.life.is_dry_run);
        let links = links.map_err(|error| error.hidden(&self.journal))?;

        let has_moved = |(id, output): &(OutputId, &Output)| {
            let old_way = route(&self.engine, &self.links, *id, &output.safe);
            let successor = new.output(&output.item.name);
            let new_way =
                successor.and_then(|id| route(&new, &links, id, &new.program().outputs[id].safe));
            old_way.is_some() && old_way != new_way
        };
        let outputs = self.engine.program().outputs.entries();
        let moved = outputs.filter(has_moved).map(|(id, _)| id).collect();
        Ok(Next { build, setup, links, moved })
    }

    /// After a reload that was given up half way: frees the rules and outputs that it held back.
    fn carry_on(&mut self) {
        if self.life.is_stopping {
            return;
        }
        let (compiled, snapshot) = (self.engine.compiled().clone(), self.engine.snapshot());
        if let Ok(setup) = environment::setup(&compiled.program)
            && let Ok(engine) = Engine::resume(compiled, setup.clone(), &snapshot)
        {
            self.engine.replace(engine, &setup);
            self.step();
        }
        self.unpark();
    }

    /// Leaves the links that are no longer in use in `next`.
    fn change(&mut self, next: &mut Next) -> Result<(), String> {
        if self.life.is_stopping {
            return Err(STOPPING.into());
        }
        let snapshot = self.engine.snapshot();
        let engine = Engine::resume(next.build.compiled.clone(), next.setup.clone(), &snapshot);
        let engine = engine.map_err(|why| why.to_string())?;
        for id in &next.moved {
            if !self.sinks.all[*id].is_confirmed() {
                let name = &self.engine.program().outputs[*id].item.name;
                self.fault(format!("the old route of `{name}` did not confirm its safe value"));
            }
        }
        self.engine.replace(engine, &next.setup);
        let moved = next.moved.clone();
        self.take_up(next, &moved);
        self.step();
        self.unpark();
        self.once_saved(|_, _| {});
        Ok(())
    }

    /// Once the engine is that of `next`, which is left with the old links.
    pub fn take_up(&mut self, next: &mut Next, moved: &[OutputId]) {
        mem::swap(&mut self.links, &mut next.links);
        next.links.unwatch();
        self.serve(&next.build, &next.setup, moved);
    }
}
