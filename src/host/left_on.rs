//! Finds the devices that an earlier process may have left on, from the places that it saved.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::build::Build;
use super::delivery::{LeftOn, OldPlace, SavedPlaces, TIED_TIMEOUT};
use super::link::Links;
use super::version::{Prepare, Version};
use crate::engine::Engine;
use crate::program::{Millis, OutputId};
use crate::recording::Source;
use crate::value::Text;

/// The places, and a line for each program whose places cannot be reached. `source` is that of the
/// program that saved `places`.
pub fn find(
    places: Option<&str>,
    source: Option<&str>,
    current: &Version,
    prepare: Prepare,
    now: Millis,
) -> (LeftOn, Vec<String>) {
    let Some(source) = source.and_then(|it| serde_json::from_str::<Arc<Source>>(it).ok()) else {
        return Default::default();
    };
    let own = Source::of(current.program());
    let (mut found, mut at_rest) = (LeftOn::default(), Vec::new());
    let programs = match places.and_then(|it| serde_json::from_str::<SavedPlaces>(it).ok()) {
        Some(SavedPlaces { outputs, kept, earlier, rests }) => {
            (found.rests, at_rest) = (rests, kept);
            let programs = earlier.into_iter().chain([(source, outputs)]);
            programs
                .filter(|(_, names)| !names.is_empty())
                .map(|(it, names)| (it, Some(names)))
                .collect()
        }
        // State of format 1 does not say, so any output of an edited program may be on.
        None => Vec::from_iter((*source != own).then_some((source, None))),
    };
    let mut problems = Vec::new();
    for (source, names) in programs {
        let names = names.map(FxHashSet::<Text>::from_iter);
        let is_wanted = |name: &Text| names.as_ref().is_none_or(|names| names.contains(name));
        let version = match *source == own {
            true => Ok(current.clone()),
            false => source.check().and_then(|checked| {
                let build = Build::for_writes(checked, is_wanted);
                Ok(Version { setup: prepare(&build)?, build })
            }),
        };
        match version {
            Ok(version) => found.places.extend(places_of(version, &source, is_wanted, &at_rest, now)),
            Err(why) => problems.push(format!(
                "the outputs of the program as it was before the edit may be on, and cannot be made safe: {why}"
            )),
        }
    }
    (found, problems)
}

fn places_of(
    version: Version,
    source: &Arc<Source>,
    is_wanted: impl Fn(&Text) -> bool,
    at_rest: &[Text],
    now: Millis,
) -> Vec<OldPlace> {
    let engine = Engine::new(version.build.compiled, version.setup);
    let (links, program) = (Links::new(&engine), engine.program());
    let gates = FxHashSet::<&OutputId>::from_iter(
        program.outputs.ids().flat_map(|id| engine.compiled().gates(id)),
    );
    let wanted = program.outputs.entries().filter(|(_, output)| is_wanted(&output.item.name));
    let places = wanted.filter_map(|(id, output)| {
        let timeout = program.functions[output.sink.as_ref()?.target.function].timeout;
        // A valve shuts after the pump that needs it.
        let due = if gates.contains(&id) { now + TIED_TIMEOUT } else { now };
        Some(OldPlace::new(
            output.item.name.clone(),
            source.clone(),
            links.place(&engine, id)?,
            timeout,
            due,
            !at_rest.contains(&output.item.name),
        ))
    });
    places.collect()
}
