//! Starts an engine from saved state.
//!
//! The state keeps the source of the program that saved it. If a crash cut off runs whose code has
//! been edited since, that program starts first, only to run their undos.

use std::sync::Arc;

use super::build::Build;
use super::config::Storage;
use super::link::Link;
use super::saving::{Disk, HEARTBEAT, SOURCE_PART};
use crate::engine::{Engine, RunId, Saved, Setup};
use crate::program::Program;
use crate::recording::{Begin, Source};
use crate::redact::Redactor;

/// A program, with the world that it runs in.
#[derive(Clone)]
pub struct Version {
    pub build: Build,
    pub setup: Setup,
}

/// Gets the world ready for a program that the driver has not seen: reads its variables, and opens
/// its links.
pub type Prepare<'a> = &'a mut dyn FnMut(&Build) -> Result<Setup, String>;

/// What a host begins with.
pub struct Restored {
    pub engine: Engine,
    pub begin: Begin,
    pub disk: Disk,
    /// The program that saved the state, if `engine` is that one's and only undoes. The error says
    /// why it cannot.
    pub previous: Result<Option<Version>, String>,
}

pub fn restore(
    current: &Version,
    storage: Storage,
    redactor: &mut Redactor,
    prepare: Prepare,
) -> Restored {
    let afresh = |disk| Restored {
        engine: Engine::new(current.build.compiled.clone(), current.setup.clone()),
        begin: Begin::Fresh,
        disk,
        previous: Ok(None),
    };
    let (mut saved, disk, name) = match storage {
        Storage::Volatile(saved) => (saved, Disk::None, "memory".into()),
        Storage::Durable { saved, name } => (saved, Disk::Open, name),
        Storage::Unreadable(why) => return afresh(Disk::Unreadable(why.into())),
    };
    let source = saved.parts.remove(SOURCE_PART);
    if saved.parts.is_empty() {
        return afresh(disk);
    }
    let (previous, undo) = match find_previous(&saved, source, current, prepare) {
        Ok(Some((previous, runs))) => (Ok(Some(previous)), runs),
        other => (other.map(|_| None), Vec::new()),
    };
    let Version { build, setup } = previous.iter().flatten().next().unwrap_or(current);
    redactor.add(&build.compiled.program, &setup.variables);
    redactor.unseal(&mut saved);
    // A wall clock that has gone back says nothing of the gap, but the heartbeat bounds the time
    // for which the program ran on unsaved.
    let down = saved.wall().map(|then| setup.wall - then).filter(|down| *down >= 0);
    let begin = Begin::Restored { saved, down: down.unwrap_or(HEARTBEAT), undo };
    match begin.engine(build.compiled.clone(), setup.clone()) {
        Ok(engine) => Restored { engine, begin, disk, previous },
        Err(why) => {
            afresh(Disk::Unreadable(format!("the state in {name} is damaged: {why}").into()))
        }
    }
}

/// The program that saved the state, and the runs that only it can undo, if there are any.
fn find_previous(
    saved: &Saved,
    source: Option<String>,
    current: &Version,
    prepare: Prepare,
) -> Result<Option<(Version, Vec<RunId>)>, String> {
    let Some(source) = source else { return Ok(None) };
    let mut runs = saved.stranded(&current.build.compiled);
    if runs.is_empty() {
        return Ok(None);
    }
    let source: Source = serde_json::from_str(&source).map_err(|why| why.to_string())?;
    let build = Build { call: None, ..Build::new(source.check()?) };
    // Another release of hill may make other code of the same text.
    let still_stranded = saved.stranded(&build.compiled);
    runs.retain(|run| still_stranded.binary_search(run).is_err());
    if runs.is_empty() {
        return Ok(None);
    }
    let setup = Setup { wall: current.setup.wall, ..prepare(&build)? };
    Ok(Some((Version { build, setup }, runs)))
}

impl Version {
    pub fn program(&self) -> &Program {
        &self.build.compiled.program
    }

    pub fn links(&self) -> Vec<Arc<Link>> {
        Link::all(&self.build, &self.setup)
    }
}
