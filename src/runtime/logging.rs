//! The trace as `tracing` events. They are made on the listener's thread, so a subscriber may block.

use serde_json::{Map, Value as Json};
use tracing::Level;
use tracing::level_filters::LevelFilter;

use super::entry::{Entry, Listener};

/// Adds logging to a listener, if there is a subscriber.
pub fn added_to(mut listener: Option<Listener>) -> Option<Listener> {
    if !tracing::enabled!(target: "hill", Level::ERROR) {
        return listener;
    }
    Some(Box::new(move |entry| {
        if entry.level() <= LevelFilter::current() {
            log(entry);
        }
        if let Some(listener) = &mut listener {
            listener(entry);
        }
    }))
}

/// Logs an entry. It goes by the line of the JSON trace, which has no secrets: the time, then
/// `KIND: SUBJECT`.
fn log(entry: &Entry) -> Option<()> {
    let mut line = Vec::new();
    entry.write(&mut line, true).ok()?;
    let mut fields = serde_json::from_slice::<Map<String, Json>>(&line).ok()?.into_iter();
    let (t, (kind, subject)) = (fields.next()?.1.as_f64(), fields.next()?);
    let (subject, mut details) = (subject.as_str(), Map::from_iter(fields));
    let by = details.shift_remove("by");
    let by = by.as_ref().and_then(Json::as_str);
    let details = (!details.is_empty()).then(|| Json::Object(details).to_string());
    macro_rules! at {
        ($($level:ident),*) => {$(
            if entry.level() == Level::$level {
                tracing::event!(target: "hill", Level::$level, t, kind, subject, by, details);
            }
        )*};
    }
    at!(ERROR, WARN, INFO, DEBUG);
    Some(())
}
