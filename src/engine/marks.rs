//! A set of ids that gives them back in order, at a cost that does not grow with its capacity.

use std::marker::PhantomData;

use crate::program::Id;

#[derive(Debug)]
pub struct Marks<I> {
    words: Vec<u64>,
    /// One bit for each word that may have any.
    summary: Vec<u64>,
    id: PhantomData<fn(I)>,
}

/// How far a pass over a set has come.
#[derive(Default)]
pub struct Cursor(usize);

impl<I: Id> Marks<I> {
    pub fn new(capacity: usize) -> Self {
        let words = capacity / 64 + 1;
        Self { words: vec![0; words], summary: vec![0; words.div_ceil(64)], id: PhantomData }
    }

    #[inline(always)]
    pub fn insert(&mut self, id: I) {
        self.insert_word(id.index() / 64, 1 << (id.index() % 64));
    }

    /// Inserts some of the ids from `64 * word` on.
    #[inline(always)]
    pub fn insert_word(&mut self, word: usize, bits: u64) {
        self.words[word] |= bits;
        self.summary[word / 64] |= 1 << (word % 64);
    }

    /// Removes those of the `count` ids after `last`, which are among its 64. Gives them as bits,
    /// with `last` as the lowest.
    #[inline(always)]
    pub fn take_next(&mut self, last: I, count: u8) -> u64 {
        let (word, place) = (&mut self.words[last.index() / 64], last.index() % 64);
        let taken = *word & (u64::MAX >> (63 - count)) << place;
        *word ^= taken;
        taken >> place | 1
    }

    /// The same up to the first break. Counts them, and `last`.
    #[inline(always)]
    pub fn take_run(&mut self, last: I, most: u8) -> usize {
        let run = (self.words[last.index() / 64] >> (last.index() % 64) >> 1).trailing_ones();
        self.take_next(last, most.min(run as u8)).trailing_ones() as usize
    }

    #[inline(always)]
    pub fn extend(&mut self, ids: &[I]) {
        for &id in ids {
            self.insert(id);
        }
    }

    /// Only exact between passes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.summary.iter().all(|&word| word == 0)
    }

    /// Removes the lowest id. During a pass, only ids above the last one may be added.
    #[inline(always)]
    pub fn pop(&mut self, cursor: &mut Cursor) -> Option<I> {
        loop {
            let word = &mut self.words[cursor.0];
            if *word != 0 {
                let bit = word.trailing_zeros() as usize;
                *word &= *word - 1;
                return Some(I::new(cursor.0 * 64 + bit));
            }
            let first = cursor.0 / 64;
            self.summary[first] &= !(1 << (cursor.0 % 64));
            let next = first + self.summary[first..].iter().position(|&word| word != 0)?;
            cursor.0 = next * 64 + self.summary[next].trailing_zeros() as usize;
        }
    }

    /// Empties the set into `other`.
    pub fn move_into(&mut self, other: &mut Self) {
        self.drain().for_each(|id| other.insert(id));
    }

    /// Empties the set.
    pub fn drain(&mut self) -> impl Iterator<Item = I> {
        let mut cursor = Cursor::default();
        std::iter::from_fn(move || self.pop(&mut cursor))
    }
}

/// The places of a word's ones, lowest first.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(place)
    })
}
