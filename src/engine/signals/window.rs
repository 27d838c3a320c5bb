//! The readings of the last so long, with their mean, extreme or rate at a constant cost each.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::engine::timers::NEVER;
use crate::program::{Millis, Statistic};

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
    /// That of its first reading.
    fn age(&self, now: Millis) -> Millis {
        now - self.newest + Millis::from(self.width)
    }
}

/// The buckets are in two parts, each folded on its own, so nothing is ever subtracted and no
/// rounding error outlives its reading.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Window {
    statistic: Statistic,
    buckets: VecDeque<Bucket>,
    older: usize,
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

    pub fn statistic(&self) -> Statistic {
        self.statistic
    }

    pub fn count(&self) -> i64 {
        self.count as i64
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.statistic);
    }

    /// Adds the reading if it is a new one, and says so. With no senses, each change is one.
    #[inline]
    pub fn take(
        &mut self,
        now: Millis,
        reading: f64,
        serial: Option<u64>,
        length: Option<Millis>,
    ) -> bool {
        let is_new = match serial {
            Some(serial) => std::mem::replace(&mut self.serial, serial) < serial,
            None => self.latest != Some(reading),
        };
        let is_taken = is_new && !reading.is_nan();
        if is_taken {
            // Scaled so that a sum of finite readings stays finite, and can be saved.
            let value = if self.statistic == Statistic::Mean { reading / SCALE } else { reading };
            self.push(now, value, 1, length.unwrap_or(NEVER));
            self.latest = Some(reading);
        }
        is_taken
    }

    pub fn count_in(&mut self, now: Millis, occurrences: u32, length: Millis) {
        if length == NEVER {
            self.count += u64::from(occurrences);
        } else if occurrences > 0 {
            self.push(now, 0.0, occurrences, length);
        }
    }

    #[inline]
    fn push(&mut self, now: Millis, value: f64, count: u32, length: Millis) {
        let (statistic, held) = (self.statistic, self.buckets.len());
        self.count += u64::from(count);
        self.newer = Some(self.newer.map_or(value, |newer| fold(statistic, newer, value)));
        match self.buckets.back_mut() {
            Some(last)
                if held >= BUCKETS
                    && held > self.older
                    && last.age(now) <= (length / BUCKETS as Millis).min(u32::MAX.into()) =>
            {
                last.value = fold(statistic, last.value, value);
                last.count = last.count.saturating_add(count);
                (last.width, last.newest) = (last.age(now) as u32, now);
            }
            _ => self.buckets.push_back(Bucket { newest: now, width: 0, count, value }),
        }
    }

    /// Drops what is too old, and gives the time at which the next will be.
    #[inline]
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

    #[inline(never)]
    fn make_all_older(&mut self) {
        let mut rest = None;
        for bucket in self.buckets.iter_mut().rev() {
            bucket.value =
                rest.map_or(bucket.value, |rest| fold(self.statistic, bucket.value, rest));
            rest = Some(bucket.value);
        }
        (self.older, self.newer) = (self.buckets.len(), None);
    }

    /// NaN is unknown, here and in `current`.
    #[inline]
    pub fn value(&self, current: f64) -> f64 {
        let (Some(first), Some(last), false) =
            (self.buckets.front(), self.buckets.back(), current.is_nan())
        else {
            return if self.statistic == Statistic::Rate { f64::NAN } else { current };
        };
        let all = match self.newer {
            Some(newer) if self.older == 0 => newer,
            Some(newer) => fold(self.statistic, first.value, newer),
            None => first.value,
        };
        let value = match self.statistic {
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
        Statistic::Min => {
            if newer < older {
                newer
            } else {
                older
            }
        }
        Statistic::Max => {
            if newer > older {
                newer
            } else {
                older
            }
        }
        Statistic::Rate => older,
    }
}
