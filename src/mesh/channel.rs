//! A connection to one other device, over a broker that may lose, repeat and hold back messages.
//!
//! Items arrive once and in order for as long as it is open. A frame counts only if it echoes one
//! that this side sent a moment ago, so no clock but its own is trusted, and nothing recorded
//! before a restart or a silence is of any use after it.
//!
//! A process that is new takes the connection over, since the last may have crashed. If the last
//! then proves to be alive, the two are copies of one device, and it is not heard until the
//! connection has closed.

use std::collections::VecDeque;

use super::backlog::{Backlog, Bound};
use super::frame::{Body, Epoch, Frame, Header, Item, Refusal, Signer};
use crate::program::Millis;

/// Heartbeats in the time that a device may be silent.
const HEARTBEATS: Millis = 6;
/// Past this much that is not acknowledged, values and events wait.
const WINDOW: Bound = Bound(4096, 4 << 20);
/// Past this much, the connection is given up.
const MAX_BACKLOG: Bound = Bound(100_000, 64 << 20);
/// What a frame is filled to. One item may be larger.
const FRAME_BYTES: usize = 256 << 10;
/// After this much, an acknowledgement does not wait for the heartbeat.
const ACKNOWLEDGE_ITEMS: usize = 256;
/// How many earlier processes of the other device are remembered.
pub const MAX_REPLACED: usize = 16;

pub struct Channel {
    outward: Signer,
    inward: Signer,
    /// How long the other device may be silent, and how long this one may.
    silence: Millis,
    own_silence: Millis,
    heartbeat: Millis,
    epoch: Epoch,
    /// The number of the last frame sent.
    number: u64,
    next_heartbeat: Millis,
    /// The latest fresh frame, and when it came.
    last_received: Option<(Header, Millis)>,
    /// A frame to reply to, and when it came.
    reply_to: Option<(Header, Millis)>,
    /// The other device's earlier processes, the latest first.
    replaced: VecDeque<u64>,
    /// Since when the other device has been talking only to another process in this one's name.
    displaced_since: Option<Millis>,
    open: Option<Stream>,
}

#[derive(Default)]
struct Stream {
    /// The number of the last frame sent before it opened.
    since: u64,
    queue: Backlog,
    /// How many items have been acknowledged, and so the number of the first in the queue.
    acknowledged: u64,
    /// How many of the queue have gone out in this try, and how many ever.
    sent: usize,
    ever_sent: usize,
    retry_at: Option<Millis>,
    received: u64,
    /// The items and the bytes received since the last frame sent.
    unconfirmed: (usize, usize),
}

/// What a frame brought.
#[derive(Default)]
pub struct Arrival {
    /// The connection that was open has ended.
    pub closed: Option<Unacknowledged>,
    /// A connection has begun, and whether the other device has started again since the last.
    pub opened: Option<bool>,
    pub items: Vec<Item>,
    /// What to add to a time on the sender's clock, to have it on ours.
    pub offset: Millis,
}

/// The items that were not acknowledged, each with whether it may have arrived.
pub type Unacknowledged = Vec<(Item, bool)>;

impl Channel {
    /// `silences` are this device's and the other's.
    pub fn new(signers: [Signer; 2], silences: [Millis; 2], boot: u64, now: Millis) -> Self {
        let ([outward, inward], [ours, silence]) = (signers, silences);
        Self {
            outward,
            inward,
            silence,
            own_silence: ours,
            heartbeat: (ours.min(silence) / HEARTBEATS).max(1),
            epoch: Epoch { boot, session: 0 },
            number: 0,
            next_heartbeat: now,
            last_received: None,
            reply_to: None,
            replaced: VecDeque::new(),
            displaced_since: None,
            open: None,
        }
    }

    /// The process of the other device that was last heard.
    pub fn peer_boot(&self) -> Option<u64> {
        self.last_received.map(|(header, _)| header.epoch.boot)
    }

    pub fn has_room(&self) -> bool {
        self.open.as_ref().is_some_and(|stream| !stream.queue.is_past(WINDOW))
    }

    /// Queues an item. It is lost unless the connection is open.
    pub fn push(&mut self, item: Item) {
        if let Some(stream) = &mut self.open {
            stream.queue.push(item);
        }
    }

    fn expiry(&self) -> Option<Millis> {
        self.open.as_ref().and(self.last_received).map(|(_, at)| at.saturating_add(self.silence))
    }

    pub fn next_deadline(&self) -> Millis {
        let retry = self.open.as_ref().and_then(|stream| stream.retry_at);
        self.expiry().into_iter().chain(retry).fold(self.next_heartbeat, Millis::min)
    }

    /// Closes it if the other device has been silent for too long, or takes nothing in.
    pub fn expire(&mut self, now: Millis) -> Option<Unacknowledged> {
        let is_over = self.expiry()? <= now || self.open.as_ref()?.queue.is_past(MAX_BACKLOG);
        is_over.then(|| self.give_up(now)).flatten()
    }

    pub fn give_up(&mut self, now: Millis) -> Option<Unacknowledged> {
        let unacknowledged = self.end()?;
        (self.epoch.session, self.next_heartbeat) = (self.epoch.session.wrapping_add(1), now);
        Some(unacknowledged)
    }

    fn end(&mut self) -> Option<Unacknowledged> {
        let mut stream = self.open.take()?;
        let items = stream.queue.drain().enumerate();
        Some(items.map(|(index, item)| (item, index < stream.ever_sent)).collect())
    }

    /// Sends at once what may have been lost.
    pub fn resend(&mut self, now: Millis) {
        self.next_heartbeat = now;
        if let Some(stream) = &mut self.open {
            stream.sent = 0;
        }
    }

    pub fn receive(&mut self, now: Millis, bytes: &[u8]) -> Result<Arrival, Refusal> {
        let Frame { header, echo, body } = self.inward.verify(bytes)?;
        let last = self.last_received.map(|(last, _)| last);
        let is_same_boot = last.is_some_and(|last| last.epoch.boot == header.epoch.boot);
        if is_same_boot && last.is_some_and(|last| header.number <= last.number) {
            return Err(Refusal::Replayed);
        }
        let Some(round_trip) = self.round_trip(now, echo, is_same_boot) else {
            if !matches!(body, Body::Reply | Body::Goodbye) {
                self.reply_to = Some((header, now));
            }
            let is_handshake = matches!(body, Body::Hello | Body::Reply);
            let is_for_other = echo.is_some_and(|(ours, _)| ours.epoch.boot != self.epoch.boot);
            if is_handshake {
                return Ok(Arrival::default());
            } else if is_same_boot && is_for_other {
                // A process that has ended is given up within a silence.
                let since = *self.displaced_since.get_or_insert(now);
                if now - since > self.own_silence.saturating_mul(2) {
                    return Err(Refusal::Displaced);
                }
            }
            return Err(Refusal::Stale);
        };
        if let Some(last) = last.filter(|_| !is_same_boot) {
            if self.open.is_some() && self.replaced.contains(&header.epoch.boot) {
                return Err(Refusal::Twin);
            }
            self.replaced.truncate(MAX_REPLACED - 1);
            self.replaced.push_front(last.epoch.boot);
        }
        if !is_same_boot || matches!(body, Body::Data { .. }) {
            self.displaced_since = None;
        }
        self.last_received = Some((header, now));
        let offset = now.saturating_sub(round_trip / 2).saturating_sub(header.stamp);
        let mut arrival = Arrival { offset, ..Arrival::default() };
        if let Body::Goodbye = body {
            return Ok(Arrival { closed: self.give_up(now), ..arrival });
        }
        if self.open.is_none() || last.is_some_and(|last| last.epoch != header.epoch) {
            arrival.closed = self.end();
            arrival.opened = Some(last.is_some() && !is_same_boot);
            self.open = Some(Stream { since: self.number, ..Stream::default() });
        }
        if let (Body::Data { received, first, mut items }, Some(stream)) = (body, &mut self.open) {
            if !stream.acknowledge(received, now + 2 * self.heartbeat) {
                // The two sides do not agree on what was sent, so both begin again.
                let closed = arrival.closed.or(self.give_up(now));
                self.open = None;
                return Ok(Arrival { closed, ..Arrival::default() });
            }
            // After a gap, nothing is taken until the missing items come again.
            if let Some(known) = stream.received.checked_sub(first) {
                items.drain(..items.len().min(known as usize));
                stream.received += items.len() as u64;
                stream.unconfirmed =
                    (stream.unconfirmed.0 + items.len(), stream.unconfirmed.1 + bytes.len());
                arrival.items = items;
            }
        }
        Ok(arrival)
    }

    /// The time that our frame and its echo spent on their ways, if that is short enough.
    fn round_trip(
        &self,
        now: Millis,
        echo: Option<(Header, Millis)>,
        is_same_boot: bool,
    ) -> Option<Millis> {
        let (ours, held) = echo.filter(|(ours, _)| ours.epoch == self.epoch)?;
        // What a process sent before it was replaced echoes only frames from before then.
        let is_current = is_same_boot || self.open.as_ref().is_none_or(|it| ours.number > it.since);
        let round_trip = now.saturating_sub(ours.stamp).saturating_sub(held).max(0);
        (is_current && round_trip <= self.silence.saturating_mul(2)).then_some(round_trip)
    }

    /// The next message that is due. Call it until there is none.
    pub fn transmit(&mut self, now: Millis) -> Option<Vec<u8>> {
        if let Some(reply_to) = self.reply_to.take() {
            return Some(self.control_frame(now, Some(reply_to), Body::Reply));
        }
        let is_due = self.next_heartbeat <= now;
        let Some(stream) = &mut self.open else {
            self.next_heartbeat = if is_due { now + self.heartbeat } else { return None };
            return Some(self.control_frame(now, None, Body::Hello));
        };
        if stream.retry_at.take_if(|at| *at <= now).is_some() {
            (stream.sent, stream.retry_at) = (0, Some(now + self.heartbeat));
        }
        let needs_ack =
            stream.unconfirmed.0 >= ACKNOWLEDGE_ITEMS || stream.unconfirmed.1 >= FRAME_BYTES;
        if !is_due && !needs_ack && stream.sent == stream.queue.len() {
            return None;
        }
        let (first, items) = (
            stream.acknowledged + stream.sent as u64,
            stream.queue.batch(stream.sent, FRAME_BYTES),
        );
        if !items.is_empty() {
            stream.retry_at.get_or_insert(now + 2 * self.heartbeat);
        }
        stream.sent += items.len();
        (stream.ever_sent, stream.unconfirmed) = (stream.ever_sent.max(stream.sent), (0, 0));
        (self.number, self.next_heartbeat) = (self.number + 1, now + self.heartbeat);
        Some(self.outward.sign(&Frame {
            header: Header { epoch: self.epoch, number: self.number, stamp: now },
            echo: self.last_received.map(|(header, at)| (header, now - at)),
            body: Body::Data { received: stream.received, first, items },
        }))
    }

    /// Tells the other device not to wait for this one.
    pub fn goodbye(&mut self, now: Millis) -> Option<Vec<u8>> {
        self.open.as_ref()?;
        Some(self.control_frame(now, self.last_received, Body::Goodbye))
    }

    fn control_frame(
        &mut self,
        now: Millis,
        echo: Option<(Header, Millis)>,
        body: Body<()>,
    ) -> Vec<u8> {
        self.number += 1;
        let header = Header { epoch: self.epoch, number: self.number, stamp: now };
        self.outward.sign(&Frame {
            header,
            echo: echo.map(|(header, at)| (header, now - at)),
            body,
        })
    }
}

impl Stream {
    /// Drops the items that have arrived. False if the other side cannot have received so many.
    fn acknowledge(&mut self, received: u64, retry_at: Millis) -> bool {
        let news = received.checked_sub(self.acknowledged);
        let Some(news) = news.filter(|&news| news <= self.ever_sent as u64) else { return false };
        if news > 0 {
            (0..news).for_each(|_| _ = self.queue.pop());
            self.acknowledged = received;
            self.sent = self.sent.saturating_sub(news as usize);
            self.ever_sent -= news as usize;
            self.retry_at = (self.ever_sent > 0).then_some(retry_at);
        }
        true
    }
}
