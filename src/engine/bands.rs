//! For each sense, the readings at which no comparison of it with a constant changes.

use super::timers::NEVER;
use crate::compile::senses::Edge;
use crate::program::{Id, Millis, SenseId, Table};

/// A column for each part, so that neighbouring senses can be looked at together.
#[derive(Debug)]
pub struct Bands {
    lows: Table<SenseId, f64>,
    /// The first number above the band.
    highs: Table<SenseId, f64>,
    /// The time of the latest reading.
    seen: Table<SenseId, Millis>,
    /// Which of all the edges is at the top.
    edges: Table<SenseId, u32>,
}

/// The edge of an unknown sense's band, which no reading is in.
pub const EMPTY: u32 = 1;

impl Bands {
    pub fn new<T>(senses: &Table<SenseId, T>) -> Self {
        let ends = senses.map(|_| 0.0);
        let (seen, edges) = (senses.map(|_| NEVER), senses.map(|_| EMPTY));
        Self { lows: ends.clone(), highs: ends, seen, edges }
    }

    /// Notes the time of a reading, and says whether it is inside.
    #[inline(always)]
    pub fn take(&mut self, sense: SenseId, number: f64, now: Millis) -> bool {
        self.seen[sense] = now;
        is_inside(self.lows[sense], number, self.highs[sense])
    }

    /// The same for up to 64 senses from `first` on. Gives those that are outside, as bits.
    #[inline]
    pub fn take_many(&mut self, first: SenseId, numbers: &[f64], now: Millis) -> u64 {
        let own = first.index()..first.index() + numbers.len();
        self.seen.rows_mut()[own.clone()].fill(now);
        outside(&self.lows.rows()[own.clone()], numbers, &self.highs.rows()[own])
    }

    #[inline(always)]
    pub fn edge(&self, sense: SenseId) -> u32 {
        self.edges[sense]
    }

    #[inline(always)]
    pub fn move_below(&mut self, sense: SenseId, edge: u32, edges: &[Edge]) {
        self.edges[sense] = edge;
        self.lows[sense] = edges[edge as usize - 1].at;
        self.highs[sense] = edges[edge as usize].at;
    }

    pub fn seen(&self, sense: SenseId) -> Option<Millis> {
        Some(self.seen[sense]).filter(|&seen| seen != NEVER)
    }

    pub fn set_seen(&mut self, sense: SenseId, seen: Millis) {
        self.seen[sense] = seen;
    }
}

#[inline(always)]
pub fn is_inside(low: f64, number: f64, high: f64) -> bool {
    (low <= number) & (number < high)
}

/// Which of up to 64 numbers are not inside their bands, as bits.
#[inline(always)]
pub fn outside(lows: &[f64], numbers: &[f64], highs: &[f64]) -> u64 {
    // Shifting would keep the compiler from comparing several at once.
    const BITS: [u64; 64] = {
        let (mut bits, mut index) = ([1; 64], 1);
        while index < 64 {
            bits[index] <<= index;
            index += 1;
        }
        bits
    };
    let each = lows.iter().zip(numbers).zip(highs).zip(&BITS);
    each.fold(0, |outside, (((&low, &number), &high), &bit)| {
        outside | if is_inside(low, number, high) { 0 } else { bit }
    })
}
