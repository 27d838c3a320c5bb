//! Runs the undos of runs that a crash cut off, and whose code has been edited since.
//!
//! The store keeps the sources of the program that saved it. That program starts first, only to
//! undo, and the edited one then starts from what it leaves.

use std::time::Duration;

use super::links::Links;
use super::reload::{LEAVING, Next};
use super::turn::{Core, Handle};
use super::{Build, environment};
use crate::engine::{Engine, RunId, Saved, Setup};
use crate::plugins::Registry;
use crate::recording::{Begin, Source};
use crate::redact::Redactor;

/// The program that saved the state, and the runs that only it can undo.
pub struct Undoing {
    pub build: Build,
    pub setup: Setup,
    pub runs: Vec<RunId>,
    pub links: Links,
}

impl Undoing {
    /// `None` if there is nothing to undo. The error says why it cannot be done.
    pub fn find(
        saved: &Saved,
        source: Option<&str>,
        edited: (&Build, &Setup),
        plugins: &Registry,
    ) -> Result<Option<Self>, String> {
        let mut runs = saved.stranded(&edited.0.compiled);
        let Some(source) = source.filter(|_| !runs.is_empty()) else { return Ok(None) };
        let source: Source = serde_json::from_str(source).map_err(|why| why.to_string())?;
        let build = Build { call: None, ..Build::new(source.check()?) };
        // Another release of hill may make other code of the same text.
        let still_stranded = saved.stranded(&build.compiled);
        runs.retain(|run| still_stranded.binary_search(run).is_err());
        if runs.is_empty() {
            return Ok(None);
        }
        let setup = environment::setup(&build.compiled.program).map_err(|why| why.to_string())?;
        let setup = Setup { wall: edited.1.wall, ..setup };
        let mut redactor = Redactor::default();
        redactor.add(&build.compiled.program, &setup.variables);
        let engine = Engine::new(build.compiled.clone(), setup.clone());
        let links = Links::open(&engine, plugins, &Links::default(), false)
            .map_err(|why| redactor.hide(&why.to_string()).into_owned())?;
        Ok(Some(Self { build, setup, runs, links }))
    }
}

/// Starts the edited program once the old one has stopped, which takes a bounded time.
pub async fn hand_over(handle: &Handle, mut next: Next) {
    handle.until(Duration::MAX, |core| core.engine.is_stopped() || core.engine.is_broken()).await;
    handle.until(LEAVING, |core| core.sinks.all.iter().all(|sink| sink.is_confirmed())).await;
    let (tell, saved) = tokio::sync::oneshot::channel();
    handle.turn(|core| core.once_saved(|_, _| _ = tell.send(())));
    let _ = saved.await;
    handle.turn(|core| {
        if !core.life.is_stopping {
            core.start_edited(&mut next).unwrap_or_else(|why| core.give_up(why));
        }
        tokio::task::spawn_local(next.links.close(&core.links));
    });
}

impl Core {
    fn start_edited(&mut self, next: &mut Next) -> Result<(), String> {
        let saved = self.engine.save();
        next.setup.wall = saved.wall().unwrap_or(next.setup.wall);
        let begin = Begin::Restored { saved, down: 0, undo: Vec::new() };
        let engine = begin.engine(next.build.compiled.clone(), next.setup.clone());
        self.engine.restart(engine.map_err(|why| why.to_string())?, begin, &next.setup);
        (self.sharing, self.sources) = Default::default();
        let all = Vec::from_iter(self.sinks.all.ids());
        self.take_up(next, &all);
        self.start();
        Ok(())
    }
}
