//! The messages that wait for one source. They are bounded, and the oldest give way.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use crate::plugins::{Error, Payload, Update};
use crate::value::Value;

/// How much may wait, besides the newest message.
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct SourceQueue {
    entries: VecDeque<Entry>,
    /// The payloads, end to end: one block goes back to the system, where many small ones may not.
    bytes: VecDeque<u8>,
    /// The memory that the entries' values and errors take.
    boxed: usize,
    /// How many messages have been dropped and not yet reported.
    dropped: u64,
}

struct Entry {
    serial: u64,
    at: Instant,
    kind: Kind,
}

enum Kind {
    Up,
    Down(Box<Error>),
    Raw { length: usize, retained: bool },
    Value(Box<(Value, bool)>),
    TooLarge(usize),
}

impl Kind {
    fn boxed(&self) -> usize {
        match self {
            Self::Value(it) => match &it.0 {
                Value::Bytes(bytes) => bytes.len(),
                value => value.size(),
            },
            Self::Down(why) => why.to_string().len(),
            Self::Up | Self::Raw { .. } | Self::TooLarge(_) => 0,
        }
    }
}

impl SourceQueue {
    pub fn first_serial(&self) -> Option<u64> {
        self.entries.front().map(|entry| entry.serial)
    }

    /// How long the oldest has waited.
    pub fn first_age(&self, now: Instant) -> Duration {
        self.entries.front().map_or(Duration::ZERO, |entry| now - entry.at)
    }

    pub fn has_overflowed(&self) -> bool {
        self.dropped > 0
    }

    pub fn push(&mut self, serial: u64, at: Instant, update: Update<'_>) {
        while self.bytes.len() + self.boxed + self.entries.len() * size_of::<Entry>() > MAX_BYTES {
            self.drop_first();
        }
        let kind = match update {
            Update::Up => Kind::Up,
            Update::Message { payload: Payload::TooLarge(limit), .. } => Kind::TooLarge(limit),
            Update::Down(why) => Kind::Down(Box::new(why.clone())),
            Update::Message { payload: Payload::Raw(bytes), retained } => {
                self.bytes.extend(bytes);
                Kind::Raw { length: bytes.len(), retained }
            }
            Update::Message { payload: Payload::Value(value), retained } => {
                Kind::Value(Box::new((value.clone(), retained)))
            }
        };
        self.boxed += kind.boxed();
        self.entries.push_back(Entry { serial, at, kind });
    }

    fn pop_front(&mut self) -> Option<Kind> {
        let kind = self.entries.pop_front()?.kind;
        self.boxed -= kind.boxed();
        Some(kind)
    }

    /// Drops old messages, but never the newest. Gives how many have been dropped, for their age or
    /// for room, since the last call.
    pub fn drop_older_than(&mut self, now: Instant, age: Duration) -> u64 {
        while self.entries.len() > 1 && now - self.entries[0].at > age {
            self.drop_first();
        }
        mem::take(&mut self.dropped)
    }

    /// An `Up` or a `Down` may go too, since whatever follows it says which is so.
    fn drop_first(&mut self) {
        match self.pop_front() {
            Some(Kind::Raw { length, .. }) => drop(self.bytes.drain(..length)),
            Some(Kind::Value(_) | Kind::TooLarge(_)) => {}
            _ => return,
        }
        self.dropped += 1;
    }

    /// Gives the oldest to `take`. `payload` is room to put it together in.
    pub fn pop(&mut self, payload: &mut Vec<u8>, take: impl FnOnce(Update<'_>)) {
        match self.pop_front() {
            Some(Kind::Up) => take(Update::Up),
            Some(Kind::Down(why)) => take(Update::Down(&why)),
            Some(Kind::Raw { length, retained }) => {
                let (front, back) = self.bytes.as_slices();
                let wrapped = length.saturating_sub(front.len());
                payload.clear();
                payload.extend_from_slice(&front[..length - wrapped]);
                payload.extend_from_slice(&back[..wrapped]);
                self.bytes.drain(..length);
                take(Update::Message { payload: Payload::Raw(payload), retained });
            }
            Some(Kind::TooLarge(limit)) => {
                take(Update::Message { payload: Payload::TooLarge(limit), retained: false });
            }
            Some(Kind::Value(it)) => {
                take(Update::Message { payload: Payload::Value(&it.0), retained: it.1 });
            }
            None => {}
        }
        if self.entries.is_empty() {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::SourceQueue;
    use crate::plugins::{Payload, Update};

    fn push(queue: &mut SourceQueue, at: Instant, payload: &[u8]) {
        queue.push(0, at, Update::Message { payload: Payload::Raw(payload), retained: false });
    }

    fn pop(queue: &mut SourceQueue) -> Vec<u8> {
        let mut payload = Vec::new();
        queue.pop(&mut payload, |_| {});
        payload
    }

    #[test]
    fn the_oldest_give_way_and_the_rest_stay_whole() {
        let (mut queue, now) = (SourceQueue::default(), Instant::now());
        (0..100).for_each(|number| push(&mut queue, now, &vec![number; 1_000_000]));
        assert_eq!(queue.drop_older_than(now, Duration::ZERO), 83);
        assert!((83..100).all(|number| pop(&mut queue) == vec![number; 1_000_000]));
        assert_eq!((queue.first_serial(), queue.bytes.capacity()), (None, 0));
    }

    #[test]
    fn values_count_by_their_size() {
        let (mut queue, now) = (SourceQueue::default(), Instant::now());
        let value = crate::value::Value::list(["x".repeat(1_000_000).as_str().into()]);
        for _ in 0..100 {
            queue.push(
                0,
                now,
                Update::Message { payload: Payload::Value(&value), retained: false },
            );
        }
        assert_eq!(queue.drop_older_than(now, Duration::ZERO), 83);
    }

    #[test]
    fn the_newest_is_kept_however_old_it_is() {
        let (mut queue, now, second) =
            (SourceQueue::default(), Instant::now(), Duration::from_secs(1));
        (0..5).for_each(|number| push(&mut queue, now + second * number.into(), &[number]));
        assert_eq!(queue.drop_older_than(now + second * 3, second), 2);
        assert_eq!(queue.drop_older_than(now + second * 60, second), 2);
        assert_eq!(queue.first_age(now + second * 60), second * 56);
        assert_eq!(pop(&mut queue), [4]);
    }
}
