//! What the commands that read a recording share: finding it, and the times in it.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;

use super::failure::{Failure, say, warn};
use super::live::State;
use crate::payload::parse_duration;
use crate::recording::{self, Recording};
use crate::sim::input::MomentReader;
use crate::sim::replay::{Moment, Period, Player};
use crate::store;

impl From<recording::Error> for Failure {
    fn from(error: recording::Error) -> Self {
        Self::error(error)
    }
}

/// The recording in this state folder, or else of this program, or else the only one there is.
pub fn find(file: Option<&Path>, state: &State) -> Result<Recording, Failure> {
    if let Ok(running) = state.find(file) {
        return Ok(Recording::open(running.folder())?);
    }
    const ELSEWHERE: &str = "if it was run with a `--state` of its own, give that";
    if let Some(file) = file {
        let found = store::default_folder(file).map(|folder| Recording::open(&folder));
        return match found {
            None | Some(Err(recording::Error::Missing(_))) => {
                Err(Failure::Error(format!("{} has no recording; {ELSEWHERE}", file.display())))
            }
            Some(found) => Ok(found?),
        };
    }
    let folders = store::home().and_then(|home| fs::read_dir(home).ok()).into_iter().flatten();
    let mut found = folders.filter_map(|folder| Recording::open(&folder.ok()?.path()).ok());
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(Failure::Error(format!("no program has a recording; {ELSEWHERE}"))),
        _ => Err(Failure::error("several programs have recordings, so name one by its file")),
    }
}

/// A time on the wall clock. One without an offset is in the zone that the trace shows, and a
/// time of day is the latest such.
pub fn time(recording: &Recording, option: &str, text: &str) -> Result<i64, Failure> {
    let (text, now) = (text.trim(), Timestamp::now());
    let zone = recording
        .headers()
        .next()
        .and_then(|(_, header)| Some(header.zone_of(&*header.source.compile().ok()?)));
    let zone = zone.unwrap_or_else(TimeZone::system);
    let ago =
        || Some(now.as_millisecond() - parse_duration(text.strip_suffix("ago")?.trim()).ok()?);
    let latest = || {
        let mut times = ["%H:%M", "%H:%M:%S%.f"].into_iter().map(|form| Time::strptime(form, text));
        let today = now
            .to_zoned_datetime(zone.clone())
            .with()
            .time(times.find_map(Result::ok)?)
            .build()
            .ok()?;
        let latest = if today.timestamp() > now { today.yesterday().ok()? } else { today };
        Some(latest.timestamp().as_millisecond())
    };
    let dated = || MomentReader::new(zone.clone(), None).read(text).ok()?.timestamp();
    ago().or_else(latest).or_else(dated).ok_or_else(|| {
        let forms = "14:30, '2025-03-08 14:30' or '10min ago'";
        Failure::Usage(format!("`--{option} {text}` is not a time such as {forms}"))
    })
}

/// A player whose engine is as it was at `--at`. It says so if nothing was recorded then.
pub fn play_to(recording: &Recording, at: &str) -> Result<Player, Failure> {
    let wall = time(recording, "at", at)?;
    let mut player = Player::new(recording, Period { from: wall, to: wall })?;
    while let Some(moment) = player.next_moment()? {
        if let Moment::Warning(text) = moment {
            warn(text);
        }
    }
    if player.wall_now() < wall {
        let time = player.time_now();
        say(format_args!("Nothing was recorded at that moment. This is how it was at {time}."));
    }
    Ok(player)
}
