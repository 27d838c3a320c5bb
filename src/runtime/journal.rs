//! The live trace: printed on a thread that may block, and remembered for `hill logs`.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use jiff::tz::TimeZone;
use tokio::sync::broadcast;

use super::entry::{Content, Entry, Format, Listener};
use super::logging;
use crate::compile::Compiled;
use crate::engine::{Effect, EffectKind, Engine};
use crate::program::{Millis, Part, Program};
use crate::redact::Redactor;
use crate::trace::TracePrinter;
use crate::value::{Text, Value};

/// How many entries `hill logs` can show.
const MAX_RECENT: usize = 1000;
/// How many entries may wait for the listener. More are dropped, and counted.
const MAX_BACKLOG: usize = 50_000;
/// At the end, how long to wait for a listener that is not getting on.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Journal {
    format: Arc<Format>,
    news: Vec<Entry>,
    recent: VecDeque<Entry>,
    followers: Option<broadcast::Sender<Entry>>,
    listener: Option<mpsc::Sender<Entry>>,
    backlog: Arc<AtomicUsize>,
    dropped: u64,
}

impl Journal {
    /// A trace that starts at the engine's present, when the wall clock reads `wall`.
    pub fn new(engine: &Engine, wall: i64, listener: Option<Listener>) -> io::Result<Self> {
        let wall = Some((wall, TimeZone::UTC));
        let trace = TracePrinter { start: engine.now(), wall, ..TracePrinter::default() };
        let backlog = Arc::<AtomicUsize>::default();
        Ok(Self {
            format: Format::new(engine.compiled().clone(), trace),
            news: Vec::new(),
            recent: VecDeque::new(),
            followers: None,
            listener: logging::added_to(listener)
                .map(|listener| listen(listener, backlog.clone()))
                .transpose()?,
            backlog,
            dropped: 0,
        })
    }

    /// Prints later entries as those of this program.
    pub fn configure(&mut self, compiled: Arc<Compiled>, redactor: Redactor) {
        let mut trace = TracePrinter { redactor, ..self.trace().clone() };
        if let Some((_, zone)) = &mut trace.wall {
            *zone = compiled.program.site.time_zone().unwrap_or_else(TimeZone::system);
        }
        self.format = Format::new(compiled, trace);
    }

    pub fn set_wall(&mut self, wall_at_start: i64) {
        let mut trace = self.trace().clone();
        trace.wall = trace.wall.map(|(_, zone)| (wall_at_start, zone));
        self.format = Format::new(self.format.compiled().clone(), trace);
    }

    /// The program that the next entries are about.
    pub fn program(&self) -> &Program {
        &self.format.compiled().program
    }

    pub fn trace(&self) -> &TracePrinter {
        self.format.printer()
    }

    /// How many entries wait for the listener.
    pub fn backlog(&self) -> usize {
        self.backlog.load(Relaxed)
    }

    pub fn add_effect(&mut self, effect: Effect) {
        if !matches!(effect.kind, EffectKind::Cancel { .. }) {
            self.add(Content::Effect(effect));
        }
    }

    pub fn add_reading(&mut self, at: Millis, part: Part, value: Value) {
        self.add(Content::Reading(at, part, value));
    }

    pub fn add_note(&mut self, at: Millis, text: Text) {
        self.add(Content::Note(at, text));
    }

    pub fn add_long_fault(&mut self, at: Millis, text: Text) {
        self.add(Content::LongFault(at, text));
    }

    fn add(&mut self, content: Content) {
        self.news.push(Entry::new(&self.format, content));
    }

    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    /// Hands the news on. That wakes a thread, so it is not done on a reflex's way out.
    pub fn publish(&mut self) {
        for entry in std::mem::take(&mut self.news) {
            if !entry.is_reading() {
                if self.recent.len() == MAX_RECENT {
                    self.recent.pop_front();
                }
                self.recent.push_back(entry.clone());
            }
            self.followers.take_if(|followers| followers.send(entry.clone()).is_err());
            self.send_to_listener(entry);
        }
    }

    fn send_to_listener(&mut self, entry: Entry) {
        let Some(listener) = &self.listener else { return };
        let send = |entry| {
            self.backlog.fetch_add(1, Relaxed);
            let _ = listener.send(entry);
        };
        // After a gap, it waits for some room, so that there are few gaps and not many.
        if self.backlog.load(Relaxed)
            >= if self.dropped == 0 { MAX_BACKLOG } else { MAX_BACKLOG / 2 }
        {
            self.dropped += 1;
            return;
        }
        if self.dropped > 0 {
            let text = format!("{} lines of the trace were not read in time", self.dropped);
            send(Entry::new(&self.format, Content::Note(entry.at(), text.into())));
            self.dropped = 0;
        }
        send(entry);
    }

    /// What has happened lately, and a way to hear of what happens next.
    pub fn follow(&mut self) -> (Vec<Entry>, broadcast::Receiver<Entry>) {
        self.publish();
        let followers = self.followers.get_or_insert_with(|| broadcast::Sender::new(MAX_RECENT));
        (self.recent.iter().cloned().collect(), followers.subscribe())
    }

    /// Ends the trace. The future waits for the listener, as long as that gets on.
    pub fn close(&mut self) -> impl Future<Output = ()> + use<> {
        self.publish();
        (self.followers, self.listener) = (None, None);
        let backlog = self.backlog.clone();
        async move {
            let (mut left, mut since) = (usize::MAX, Instant::now());
            while left > 0 && since.elapsed() < STALL_TIMEOUT {
                tokio::time::sleep(Duration::from_millis(1)).await;
                if backlog.load(Relaxed) < left {
                    (left, since) = (backlog.load(Relaxed), Instant::now());
                }
            }
        }
    }
}

fn listen(mut listener: Listener, backlog: Arc<AtomicUsize>) -> io::Result<mpsc::Sender<Entry>> {
    let (sender, entries) = mpsc::channel();
    thread::Builder::new().name("trace".into()).spawn(move || {
        for entry in entries {
            listener(&entry);
            backlog.fetch_sub(1, Relaxed);
        }
    })?;
    Ok(sender)
}
