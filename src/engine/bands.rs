//! For each sense or window, the numbers at which no comparison of it with a constant changes.

use super::timers::NEVER;
use crate::compile::senses::Edge;
use crate::program::{Id, Millis, SenseId, Table};

/// The ends of bands, in a column each, so that neighbours can be looked at together.
#[derive(Debug)]
pub struct Ends<I> {
    lows: Table<I, f64>,
    /// The first number above the band.
    highs: Table<I, f64>,
}

#[derive(Debug)]
pub struct Bands {
    ends: Ends<SenseId>,
    /// The time of the latest reading.
    seen: Table<SenseId, Millis>,
    /// Which of all the edges is at the top.
    edges: Table<SenseId, u32>,
}

/// The edge of an unknown sense's band, which no reading is in.
pub const EMPTY: u32 = 1;

impl Bands {
    pub fn new<T>(senses: &Table<SenseId, T>) -> Self {
        let (seen, edges) = (senses.map(|_| NEVER), senses.map(|_| EMPTY));
        Self { ends: Ends::empty(senses), seen, edges }
    }

    /// Notes the time of a reading, and says whether it is inside.
    #[inline(always)]
    pub fn take(&mut self, sense: SenseId, number: f64, now: Millis) -> bool {
        self.seen[sense] = now;
        is_inside(self.ends.lows[sense], number, self.ends.highs[sense])
    }

    /// The same for up to 64 senses from `first` on. Gives those that are outside, as bits.
    #[inline]
    pub fn take_many(&mut self, first: SenseId, numbers: &[f64], now: Millis) -> u64 {
        self.seen.rows_mut()[first.index()..first.index() + numbers.len()].fill(now);
        self.ends.outside(first, numbers)
    }

    #[inline(always)]
    pub fn edge(&self, sense: SenseId) -> u32 {
        self.edges[sense]
    }

    #[inline(always)]
    pub fn move_below(&mut self, sense: SenseId, edge: u32, edges: &[Edge]) {
        self.edges[sense] = edge;
        self.ends.set(sense, (edges[edge as usize - 1].at, edges[edge as usize].at));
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

impl<I: Id> Ends<I> {
    pub fn empty<T>(owners: &Table<I, T>) -> Self {
        Self { lows: owners.map(|_| 0.0), highs: owners.map(|_| 0.0) }
    }

    #[inline(always)]
    pub fn set(&mut self, owner: I, (low, high): (f64, f64)) {
        (self.lows[owner], self.highs[owner]) = (low, high);
    }

    /// Which of up to 64 numbers are not inside the bands from `first` on, as bits.
    #[inline(always)]
    pub fn outside(&self, first: I, numbers: &[f64]) -> u64 {
        // Shifting would keep the compiler from comparing several at once.
        const BITS: [u64; 64] = {
            let (mut bits, mut index) = ([1; 64], 1);
            while index < 64 {
                bits[index] <<= index;
                index += 1;
            }
            bits
        };
        let [lows, highs] = [&self.lows, &self.highs].map(|ends| &ends.rows()[first.index()..]);
        let each = lows.iter().zip(numbers).zip(highs).zip(&BITS);
        each.fold(0, |outside, (((&low, &number), &high), &bit)| {
            outside | if is_inside(low, number, high) { 0 } else { bit }
        })
    }
}
