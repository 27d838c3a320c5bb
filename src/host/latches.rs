//! Refuses an edit that would release a safety hold by losing the latch or the state behind it.

use super::version::Version;
use crate::engine::{Engine, Saved};

/// Why the running engine must not be swapped for `next`, if it must not.
pub fn check_reload(engine: &Engine, next: &Version) -> Result<(), String> {
    if !engine.is_latched() {
        return Ok(());
    }
    let mut trial = next.resume(&engine.snapshot())?;
    trial.step();
    engine
        .released_in(&trial)
        .map_or(Ok(()), |why| Err(format!("{why}\n`hill reload --force` goes ahead")))
}

/// Why `next` must not start from this state, with the program that saved it, if it must not.
/// Both are judged as at the moment of the last save.
pub fn check_start(
    saved: &Saved,
    next: &Version,
    saved_by: impl FnOnce() -> Option<Version>,
) -> Option<(String, Version)> {
    let restore =
        |it: &Version| Engine::restore(it.build.compiled.clone(), it.setup.clone(), saved, 0).ok();
    let edited = Some(next).filter(|_| saved.is_edited(&next.build.compiled));
    let mut trial = edited.and_then(restore).filter(|it| it.edit_report().has_losses())?;
    let previous = saved_by()?;
    let mut engine = restore(&previous)?;
    engine.step();
    trial.step();
    Some((engine.released_in(&trial)?, previous))
}
