//! A value over time, in a fixed amount of memory however long it goes on.

use crate::program::Millis;

/// The number of columns in a track. When time outgrows them, neighbours are merged.
const COLUMNS: usize = 2048;

/// What a value did in a stretch of time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Column {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    /// For how long it was known, and for how long unknown.
    pub known: Millis,
    pub unknown: Millis,
}

impl Column {
    const EMPTY: Self = Self { min: f64::MAX, max: f64::MIN, mean: 0.0, known: 0, unknown: 0 };

    fn of(value: Option<f64>, length: Millis) -> Self {
        match value {
            Some(it) => Self { min: it, max: it, mean: it, known: length, unknown: 0 },
            None => Self { unknown: length, ..Self::EMPTY },
        }
    }

    fn and(self, other: Self) -> Self {
        let known = self.known + other.known;
        let share = other.known as f64 / known.max(1) as f64;
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            mean: self.mean * (1.0 - share) + other.mean * share,
            known,
            unknown: self.unknown + other.unknown,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Track {
    width: Millis,
    columns: Vec<Column>,
}

impl Default for Track {
    fn default() -> Self {
        Self { width: 1, columns: Vec::new() }
    }
}

impl Track {
    /// The length of a column, once there is room up to `until`.
    pub fn reach(&mut self, until: Millis) -> Millis {
        while (until - 1) / self.width >= COLUMNS as Millis {
            self.columns = self.columns.chunks(2).map(merged).collect();
            self.width *= 2;
        }
        self.width
    }

    /// The value was this from `from` until just before `until`.
    pub fn add(&mut self, from: Millis, until: Millis, value: Option<f64>) {
        let (width, mut at) = (self.reach(until), from);
        while at < until {
            let index = (at / width) as usize;
            let end = until.min((at / width + 1).saturating_mul(width));
            if self.columns.len() <= index {
                self.columns.resize(index + 1, Column::EMPTY);
            }
            self.columns[index] = self.columns[index].and(Column::of(value, end - at));
            at = end;
        }
    }

    /// The time up to `end`, in `count` equal parts.
    pub fn resample(&self, end: Millis, count: usize) -> Vec<Column> {
        let edge = |part: usize| part as f64 / count as f64 * end as f64 / self.width as f64;
        let part = |part| {
            let first = edge(part) as usize;
            let last = if part + 1 == count {
                usize::MAX
            } else {
                (edge(part + 1) as usize).max(first + 1)
            };
            merged(self.columns.get(first..last.min(self.columns.len())).unwrap_or_default())
        };
        (0..count).map(part).collect()
    }
}

fn merged(columns: &[Column]) -> Column {
    columns.iter().copied().fold(Column::EMPTY, Column::and)
}

#[cfg(test)]
mod tests {
    use super::{COLUMNS, Track};

    #[test]
    fn a_million_readings_keep_their_spike_and_their_gap_in_bounded_memory() {
        let mut track = Track::default();
        for second in 0..1_000_000 {
            let value = match second {
                255_000 => Some(99.0),
                755_000 => None,
                _ => Some(1.0),
            };
            track.add(second * 1000, (second + 1) * 1000, value);
        }
        assert!(track.columns.len() <= COLUMNS);
        let parts = track.resample(1_000_000_000, 100);
        let find =
            |is: fn(&super::Column) -> bool| Vec::from_iter((0..100).filter(|&at| is(&parts[at])));
        assert_eq!(find(|it| it.max == 99.0), [25]);
        assert_eq!(find(|it| it.unknown > 0), [75]);
    }
}
