//! Starts an engine from saved state.
//!
//! The state keeps the source of the program that saved it. If a crash cut off runs whose code has
//! been edited since, that program starts first, only to run their undos.

use super::build::Build;
use super::config::Storage;
use super::delivery::OldPlace;
use super::left_on;
use super::saving::{Disk, PLACES_PART, SOURCE_PART};
use super::version::{Prepare, Version};
use crate::engine::{Engine, RunId, Saved, Setup};
use crate::program::Millis;
use crate::recording::{Begin, Source};
use crate::redact::Redactor;

/// What a host begins with.
pub struct Restored {
    pub engine: Engine,
    pub begin: Begin,
    pub disk: Disk,
    /// The program that saved the state, if `engine` is that one's and only undoes.
    pub previous: Option<Version>,
    pub left_on: Vec<OldPlace>,
    /// What of an earlier program's work cannot be finished, and why.
    pub problems: Vec<String>,
}

pub fn restore(
    current: &Version,
    storage: Storage,
    down: Millis,
    redactor: &mut Redactor,
    prepare: Prepare,
) -> Restored {
    // The secrets of every program that is prepared are hidden from here on.
    let mut prepared = Vec::new();
    let prepare: Prepare = &mut |build| {
        let setup = prepare(build)?;
        prepared.push((build.compiled.clone(), setup.variables.clone()));
        Ok(setup)
    };
    let afresh = |disk| Restored {
        engine: Engine::new(current.build.compiled.clone(), current.setup.clone()),
        begin: Begin::Fresh,
        disk,
        previous: None,
        left_on: Vec::new(),
        problems: Vec::new(),
    };
    let (mut saved, disk, name) = match storage {
        Storage::Volatile(saved) => (saved, Disk::None, "memory".into()),
        Storage::Durable { saved, name } => (saved, Disk::Open, name),
        Storage::Unreadable(why) => return afresh(Disk::Unreadable(why.into())),
    };
    let source = saved.parts.remove(SOURCE_PART);
    let places = saved.parts.remove(PLACES_PART);
    if saved.parts.is_empty() {
        return afresh(disk);
    }
    let (previous, undo, problem) = match find_previous(&saved, source.as_deref(), current, prepare)
    {
        Ok(Some((previous, runs))) => (Some(previous), runs, None),
        other => (None, Vec::new(), other.err()),
    };
    let Version { build, setup } = previous.as_ref().unwrap_or(current);
    redactor.add(&build.compiled.program, &setup.variables);
    redactor.unseal(&mut saved);
    let begin = Begin::Restored { saved, down, undo };
    match begin.engine(build.compiled.clone(), setup.clone()) {
        Ok(engine) => {
            let (places, source) = (places.as_deref(), source.as_deref());
            let (left_on, mut problems) =
                left_on::find(places, source, current, prepare, engine.now());
            problems.extend(problem.map(|why| {
                format!("the program as it was before the edit cannot run its undos: {why}")
            }));
            prepared.iter().for_each(|(it, variables)| redactor.add(&it.program, variables));
            Restored { engine, begin, disk, previous, left_on, problems }
        }
        Err(why) => {
            afresh(Disk::Unreadable(format!("the state in {name} is damaged: {why}").into()))
        }
    }
}

/// The program that saved the state, and the runs that only it can undo, if there are any.
fn find_previous(
    saved: &Saved,
    source: Option<&str>,
    current: &Version,
    prepare: Prepare,
) -> Result<Option<(Version, Vec<RunId>)>, String> {
    let Some(source) = source else { return Ok(None) };
    let mut runs = saved.stranded(&current.build.compiled);
    if runs.is_empty() {
        return Ok(None);
    }
    let source: Source = serde_json::from_str(source).map_err(|why| why.to_string())?;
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
