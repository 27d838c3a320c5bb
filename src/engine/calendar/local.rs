//! Local dates, scheduled times and the sun. Times here are milliseconds since 1970.

use chrono::NaiveDate;
use croner::Cron;
use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use sunrise::{Coordinates, SolarDay, SolarEvent};

use crate::program::Schedule;
use crate::program::eval::DAY;
use crate::value::Value;

const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// Near a pole, the sun may not rise or set for half a year.
const SOLAR_SEARCH_DAYS: i64 = 370;

/// A time zone, and a latitude and longitude if the program gives them.
pub struct LocalTime {
    pub zone: TimeZone,
    pub position: Option<(f64, f64)>,
}

/// The calendar at one moment.
pub struct Moment {
    pub time_of_day: i64,
    pub today: Value,
    pub sun_is_up: Option<bool>,
    /// The next midnight, clock change, sunrise or sunset.
    pub ends: i64,
}

impl LocalTime {
    pub fn at(&self, wall: i64) -> Option<Moment> {
        let local = self.local(wall)?;
        let time_of_day = local.duration_since(local.date().into()).as_millis() as i64;
        let change = self.zone.following(Timestamp::from_millisecond(wall).ok()?).next();
        let change = change.map(|change| change.timestamp().as_millisecond());
        let rise = self.solar_after(SolarEvent::Sunrise, wall);
        let set = self.solar_after(SolarEvent::Sunset, wall);
        let weekday = WEEKDAYS[local.weekday().to_monday_zero_offset() as usize];
        Some(Moment {
            time_of_day,
            today: Value::record([
                ("weekday", weekday.into()),
                ("day", Value::Int(local.day().into())),
                ("month", Value::Int(local.month().into())),
                ("year", Value::Int(local.year().into())),
            ]),
            sun_is_up: rise.zip(set).map(|(rise, set)| set < rise),
            ends: [change, rise, set]
                .into_iter()
                .flatten()
                .fold(wall + DAY - time_of_day, i64::min),
        })
    }

    /// The first scheduled time that is later than `after`.
    pub fn next(&self, schedule: &Schedule, after: i64) -> Option<i64> {
        let local = self.local(after)?;
        let first = |times: &mut dyn Iterator<Item = DateTime>| {
            times.filter_map(|time| self.instant(time)).find(|&time| time > after)
        };
        match schedule {
            Schedule::Daily(time) => {
                let days = std::iter::successors(Some(local.date()), |day| day.tomorrow().ok());
                let at = |day: Date| {
                    DateTime::from(day).checked_add(SignedDuration::from_millis(*time)).ok()
                };
                first(&mut days.take(4).filter_map(at))
            }
            Schedule::Cron(pattern) => {
                let cron: Cron = pattern.parse().ok()?;
                let next = |time: &DateTime| cron.find_next_occurrence(time, false).ok();
                let second = local.with().subsec_nanosecond(0).build().ok()?;
                first(&mut std::iter::successors(next(&second), next))
            }
            Schedule::Sunrise => self.solar_after(SolarEvent::Sunrise, after),
            Schedule::Sunset => self.solar_after(SolarEvent::Sunset, after),
        }
    }

    fn local(&self, wall: i64) -> Option<DateTime> {
        Some(self.zone.to_datetime(Timestamp::from_millisecond(wall).ok()?))
    }

    /// A time that happens twice is its first; one that is skipped is the end of the gap.
    fn instant(&self, time: DateTime) -> Option<i64> {
        let ambiguous = self.zone.to_ambiguous_timestamp(time);
        let earlier = ambiguous.earlier().ok()?;
        let instant = match ambiguous.offset() {
            AmbiguousOffset::Gap { .. } => self.zone.following(earlier).next()?.timestamp(),
            _ => earlier,
        };
        Some(instant.as_millisecond())
    }

    fn solar_after(&self, event: SolarEvent, after: i64) -> Option<i64> {
        let (latitude, longitude) = self.position?;
        let place = Coordinates::new(latitude, longitude)?;
        let days = (-1..SOLAR_SEARCH_DAYS).filter_map(|ahead| {
            NaiveDate::from_epoch_days((after.div_euclid(DAY) + ahead).try_into().ok()?)
        });
        let times = days.filter_map(|day| SolarDay::new(place, day).event_time(event));
        times.map(|time| time.timestamp_millis()).find(|&time| time > after)
    }
}
