//! Starts an engine from saved state.
//!
//! The state keeps the source of the program that saved it. If a crash cut off runs whose code has
//! been edited since, that program starts first, only to run their undos. If the edit would release
//! a safety hold, that program runs in place of the edited one.

use super::build::Build;
use super::config::Storage;
use super::delivery::LeftOn;
use super::saving::{Disk, PLACES_PART, SOURCE_PART};
use super::version::{Prepare, Version};
use super::{latches, left_on};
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
    pub left_on: LeftOn,
    /// What of an earlier program's work cannot be finished, and why.
    pub problems: Vec<String>,
    /// The edit is not safe, and the program that saved the state cannot run either.
    pub must_pause: bool,
}

/// Unless it is forced, `current` may be replaced by the program that saved the state.
pub fn restore(
    current: &mut Version,
    storage: Storage,
    down: Millis,
    is_forced: bool,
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
    let afresh = |current: &Version, disk| Restored {
        engine: Engine::new(current.build.compiled.clone(), current.setup.clone()),
        begin: Begin::Fresh,
        disk,
        previous: None,
        left_on: LeftOn::default(),
        problems: Vec::new(),
        must_pause: false,
    };
    let (mut saved, disk, name) = match storage {
        Storage::Volatile(saved) => (saved, Disk::None, "memory".into()),
        Storage::Durable { saved, name } => (saved, Disk::Open, name),
        Storage::Unreadable(why) => return afresh(current, Disk::Unreadable(why.into())),
    };
    let source = saved.parts.remove(SOURCE_PART);
    let places = saved.parts.remove(PLACES_PART);
    if saved.parts.is_empty() {
        return afresh(current, disk);
    }
    let saved_by = source.as_deref().and_then(|it| serde_json::from_str::<Source>(it).ok());
    let saved_by = saved_by.filter(|it| *it != Source::of(current.program()));
    saved.ensure_outline(|| Some(Build::new(saved_by.as_ref()?.check().ok()?).compiled));
    let refusal =
        saved_by.filter(|_| !is_forced).and_then(|it| refuse_edit(&saved, &it, current, prepare));
    let must_pause = matches!(refusal, Some(Err(_)));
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
            problems.extend(refusal.map(|(Ok(why) | Err(why))| why));
            problems.extend(problem.map(|why| {
                format!("the program as it was before the edit cannot run its undos: {why}")
            }));
            prepared.iter().for_each(|(it, variables)| redactor.add(&it.program, variables));
            Restored { engine, begin, disk, previous, left_on, problems, must_pause }
        }
        Err(why) => afresh(
            current,
            Disk::Unreadable(format!("the state in {name} is damaged: {why}").into()),
        ),
    }
}

/// Puts the saved program in place of an edited one that would release a safety hold, and says so.
/// It is an error if the saved one cannot start.
fn refuse_edit(
    saved: &Saved,
    source: &Source,
    current: &mut Version,
    prepare: Prepare,
) -> Option<Result<String, String>> {
    let (why, Version { mut build, .. }) = latches::check_start(saved, current, || {
        Some(Version { build: Build::new(source.check().ok()?), setup: current.setup.clone() })
    })?;
    build.call.take_if(|_| source.call != Source::of(current.program()).call);
    Some(match prepare(&build) {
        Ok(setup) => {
            *current = Version { build, setup: Setup { wall: current.setup.wall, ..setup } };
            Ok(format!(
                "the edit is refused, and the program runs as it was before: {why}. `hill reload --force` \
                 takes the edit up, and so does `hill run --force`"
            ))
        }
        Err(problem) => Err(format!(
            "paused until `hill resume`: {why}. The program cannot run as it was before the edit: {problem}"
        )),
    })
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
