//! Deadlines. Moving one later costs a store: the queue finds out when the old time comes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::program::Millis;

pub const NEVER: Millis = Millis::MAX;

/// What a timer belongs to, besides its index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Sense,
    Node,
    Schedule,
    Starter,
    Run,
    Output,
    Stop,
}

const OWNERS: usize = Owner::Stop as usize + 1;

#[derive(Debug, Clone, Copy)]
struct Timer {
    due: Millis,
    /// The time of its place in the queue; any other entry for it is left over.
    queued: Millis,
}

#[derive(Debug, Default)]
pub struct Timers {
    timers: [Vec<Timer>; OWNERS],
    queue: BinaryHeap<Reverse<(Millis, Owner, u32)>>,
    /// The length at which the queue is next cleared of left-over entries.
    tidy_at: usize,
}

impl Timers {
    #[inline]
    pub fn set(&mut self, owner: Owner, index: usize, due: Millis) {
        let timers = &mut self.timers[owner as usize];
        if index >= timers.len() {
            timers.resize(index + 1, Timer { due: NEVER, queued: NEVER });
        }
        let timer = &mut timers[index];
        timer.due = due;
        if due < timer.queued {
            timer.queued = due;
            self.queue.push(Reverse((due, owner, index as u32)));
            if self.queue.len() > self.tidy_at {
                self.tidy();
            }
        }
    }

    pub fn due(&self, owner: Owner, index: usize) -> Option<Millis> {
        Some(self.timers[owner as usize].get(index)?.due).filter(|&due| due != NEVER)
    }

    /// No timer is due before this.
    #[inline]
    pub fn earliest_possible(&self) -> Millis {
        self.queue.peek().map_or(NEVER, |entry| entry.0.0)
    }

    /// The time of the next timer, if that is no later than `limit`.
    pub fn next(&mut self, limit: Millis) -> Option<Millis> {
        while let Some(&Reverse((time, owner, index))) =
            self.queue.peek().filter(|at| at.0.0 <= limit)
        {
            let timer = &mut self.timers[owner as usize][index as usize];
            if timer.queued == time && timer.due == time {
                return Some(time);
            }
            self.queue.pop();
            if timer.queued == time {
                timer.queued = NEVER;
                let due = timer.due;
                self.set(owner, index as usize, due);
            }
        }
        None
    }

    /// Takes a timer that is due.
    pub fn pop(&mut self, now: Millis) -> Option<(Owner, usize)> {
        self.next(now)?;
        let Reverse((_, owner, index)) = self.queue.pop()?;
        self.timers[owner as usize][index as usize] = Timer { due: NEVER, queued: NEVER };
        Some((owner, index as usize))
    }

    #[cold]
    fn tidy(&mut self) {
        let mut entries = std::mem::take(&mut self.queue).into_vec();
        entries.retain(|Reverse((time, owner, index))| {
            self.timers[*owner as usize][*index as usize].queued == *time
        });
        entries.sort_unstable();
        entries.dedup();
        self.tidy_at = entries.len() * 2 + 1024;
        self.queue = entries.into();
    }
}
