//! The readings of the last so long, with their mean, extreme or rate at a constant cost each.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::engine::timers::NEVER;
use crate::program::{Conversion, Millis, Statistic};

/// Past this many, readings are merged into buckets that each span this share of the window.
pub const BUCKETS: usize = 1024;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Bucket {
    /// It is dropped when its newest reading is too old.
    newest: Millis,
    /// How much older its first reading is.
    width: u32,
    count: u32,
    /// Its readings, folded. In the older part, those of the later buckets there are folded in too.
    value: f64,
}

impl Bucket {
    /// The age of its first reading.
    fn age(&self, now: Millis) -> Millis {
        now - self.newest + Millis::from(self.width)
    }
}

/// The memory of a window or a count. Its buckets are in two parts, each folded on its own, so
/// nothing is ever subtracted and no rounding error outlives its reading.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Window {
    statistic: Statistic,
    buckets: VecDeque<Bucket>,
    /// How many buckets the older part has.
    older: u32,
    newer: Option<f64>,
    count: u64,
    latest: Option<f64>,
    /// The number of the latest reading of its senses that it has seen.
    serial: u64,
}

impl Window {
    pub fn new(statistic: Statistic) -> Self {
        Self {
            statistic,
            buckets: VecDeque::new(),
            older: 0,
            newer: None,
            count: 0,
            latest: None,
            serial: 0,
        }
    }

    /// Whether its counts agree with its buckets, which one that is read back may not.
    pub fn is_sound(&self) -> bool {
        let held: u64 = self.buckets.iter().map(|bucket| u64::from(bucket.count)).sum();
        self.older as usize <= self.buckets.len() && held <= self.count
    }

    pub fn statistic(&self) -> Statistic {
        self.statistic
    }

    pub fn count(&self) -> i64 {
        self.count as i64
    }

    /// Changes the unit of its readings, unless a number would be too large.
    pub fn convert(&mut self, conversion: Conversion) -> Option<()> {
        let is_sum = self.statistic == Statistic::Mean;
        let converted = |value: f64, count: u64| {
            let plus = conversion.plus * if is_sum { count as f64 / SCALE } else { 1.0 };
            Some(Conversion { plus, ..conversion }.apply(value)).filter(|it| it.is_finite())
        };
        let (mut in_older, mut in_newer) = (0, 0);
        for (at, bucket) in self.buckets.iter_mut().enumerate().rev() {
            let (is_older, count) = (at < self.older as usize, u64::from(bucket.count));
            *(if is_older { &mut in_older } else { &mut in_newer }) += count;
            bucket.value = converted(bucket.value, if is_older { in_older } else { count })?;
        }
        if let Some(newer) = &mut self.newer {
            *newer = converted(*newer, in_newer)?;
        }
        self.latest = self.latest.map(|latest| conversion.apply(latest));
        Some(())
    }

    /// Whether this is a reading that it has not seen. With no senses, each change is one.
    pub fn is_new(&mut self, reading: f64, serial: Option<u64>) -> bool {
        let is_new = match serial {
            Some(serial) => std::mem::replace(&mut self.serial, serial) < serial,
            None => self.latest != Some(reading),
        };
        is_new && !reading.is_nan()
    }

    /// Takes the reading if it is new. Gives the window's value, and when that next changes.
    pub fn follow(
        &mut self,
        now: Millis,
        reading: f64,
        is_new: bool,
        length: Millis,
    ) -> (f64, Millis) {
        let statistic = self.statistic;
        if is_new {
            // Scaled so that a sum of finite readings stays finite, and can be saved.
            let value = if statistic == Statistic::Mean { reading / SCALE } else { reading };
            self.push(now, value, 1, length);
            self.latest = Some(reading);
        }
        let wake = self.expire(now, length);
        (self.value(reading), wake)
    }

    pub fn count_in(&mut self, now: Millis, occurrences: u32, length: Millis) {
        if length == NEVER {
            self.count += u64::from(occurrences);
        } else if occurrences > 0 {
            self.push(now, 0.0, occurrences, length);
        }
    }

    fn push(&mut self, now: Millis, value: f64, count: u32, length: Millis) {
        let (statistic, held) = (self.statistic, self.buckets.len());
        self.count += u64::from(count);
        self.newer = Some(self.newer.map_or(value, |newer| fold(statistic, newer, value)));
        match (held >= BUCKETS && held > self.older as usize)
            .then(|| self.buckets.back_mut())
            .flatten()
        {
            Some(last) if last.age(now) <= (length / BUCKETS as Millis).min(u32::MAX.into()) => {
                last.value = fold(statistic, last.value, value);
                last.count = last.count.saturating_add(count);
                (last.width, last.newest) = (last.age(now) as u32, now);
            }
            _ => self.buckets.push_back(Bucket { newest: now, width: 0, count, value }),
        }
    }

    /// Drops what is too old, and gives the time at which the next will be.
    pub fn expire(&mut self, now: Millis, length: Millis) -> Millis {
        while let Some(&Bucket { newest, count, .. }) = self.buckets.front() {
            if now - newest < length {
                return newest.saturating_add(length);
            }
            if self.older == 0 {
                self.make_all_older();
            }
            self.buckets.pop_front();
            self.older -= 1;
            self.count -= u64::from(count);
        }
        NEVER
    }

    fn make_all_older(&mut self) {
        let mut buckets = self.buckets.iter_mut().rev();
        let mut rest = buckets.next().map_or(0.0, |last| last.value);
        for bucket in buckets {
            rest = fold(self.statistic, bucket.value, rest);
            bucket.value = rest;
        }
        (self.older, self.newer) = (self.buckets.len() as u32, None);
    }

    /// The statistic. NaN is unknown, here and in `current`.
    fn value(&self, current: f64) -> f64 {
        let statistic = self.statistic;
        let (Some(first), Some(last), false) =
            (self.buckets.front(), self.buckets.back(), current.is_nan())
        else {
            return if statistic == Statistic::Rate { f64::NAN } else { current };
        };
        let all = match self.newer {
            Some(newer) if self.older == 0 => newer,
            Some(newer) => fold(statistic, first.value, newer),
            None => first.value,
        };
        let value = match statistic {
            Statistic::Mean => all / self.count() as f64 * SCALE,
            Statistic::Min | Statistic::Max => all,
            Statistic::Rate => {
                (self.latest.unwrap_or(all) - all) / (first.age(last.newest) as f64 / 1000.0)
            }
        };
        if value.is_finite() { value } else { f64::NAN }
    }
}

/// A power of two, which changes no digits.
const SCALE: f64 = (1_u64 << 48) as f64;

#[inline]
fn fold(statistic: Statistic, older: f64, newer: f64) -> f64 {
    match statistic {
        Statistic::Mean => older + newer,
        Statistic::Min if newer < older => newer,
        Statistic::Max if newer > older => newer,
        Statistic::Min | Statistic::Max | Statistic::Rate => older,
    }
}
