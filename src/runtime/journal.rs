//! The live trace: printed on a thread that may block, and remembered for `hill logs`.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use tokio::sync::broadcast;
use tracing::Level;

use super::turn::Core;
use super::{logging, readings};
use crate::compile::Compiled;
use crate::engine::{Effect, EffectKind, PlanReport};
use crate::program::{Millis, Part};
use crate::recording::NoteKind;
use crate::redact::Redact;
use crate::trace::TracePrinter;
use crate::value::{Text, Value};

/// How many entries `hill logs` can show.
const REMEMBERED: usize = 1000;
/// How many entries may wait for the listener. More are dropped, and counted.
const BACKLOG: usize = 50_000;
/// At the end, how long to wait for a listener that is not getting on.
const STALL: Duration = Duration::from_secs(2);

/// Is called on a thread of its own, so it may block.
pub type Listener = Box<dyn FnMut(&Entry) + Send>;

/// One line of the trace.
#[derive(Clone)]
pub struct Entry {
    view: Arc<View>,
    what: What,
}

#[derive(Clone)]
enum What {
    Effect(Effect),
    Reading(Millis, Part, Value),
    Remark(Millis, Text),
    /// A fault that takes several lines.
    Report(Millis, Text),
}

/// What it takes to print an entry, as it was when the entry was made.
struct View {
    compiled: Arc<Compiled>,
    words: TracePrinter,
    json: TracePrinter,
}

impl Entry {
    /// Prints the line, without secrets.
    pub fn write(&self, out: &mut impl Write, json: bool) -> io::Result<()> {
        let trace = if json { &self.view.json } else { &self.view.words };
        let program = &self.view.compiled.program;
        match &self.what {
            What::Effect(effect) => trace.write(out, program, effect),
            What::Remark(at, text) => trace.note(out, *at, "note", text),
            What::Report(at, text) if json => trace.note(out, *at, "fault", text),
            What::Report(at, text) => {
                let kinds = std::iter::once("fault").chain(std::iter::repeat("     "));
                kinds
                    .zip(text.lines())
                    .try_for_each(|(kind, line)| trace.note(out, *at, kind, line))
            }
            What::Reading(at, part, value) => readings::describe(program, *part, value)
                .map_or(Ok(()), |(kind, text)| trace.note(out, *at, kind, &text)),
        }
    }

    /// The news of a plan that it carries, with the plan's name.
    pub fn plan(&self) -> Option<(&str, &PlanReport)> {
        let What::Effect(Effect { kind: EffectKind::Plan(report), .. }) = &self.what else {
            return None;
        };
        Some((&self.view.compiled.program.plans[report.plan].item.name, report))
    }

    pub(super) fn level(&self) -> Level {
        match &self.what {
            What::Effect(effect) => logging::level(&effect.kind),
            What::Report(..) => Level::WARN,
            What::Remark(..) => Level::INFO,
            What::Reading(..) => Level::DEBUG,
        }
    }

    /// Whether it is about hill or its surroundings, and not something that the program did.
    pub fn is_message(&self) -> bool {
        matches!(
            self.what,
            What::Remark(..)
                | What::Report(..)
                | What::Effect(Effect { kind: EffectKind::Fault(_), .. })
        )
    }
}

pub struct Journal {
    view: Arc<View>,
    news: Vec<Entry>,
    recent: VecDeque<Entry>,
    followers: Option<broadcast::Sender<Entry>>,
    listener: Option<mpsc::Sender<Entry>>,
    backlog: Arc<AtomicUsize>,
    dropped: u64,
}

impl Journal {
    pub fn new(
        compiled: Arc<Compiled>,
        trace: TracePrinter,
        listener: Option<Listener>,
    ) -> io::Result<Self> {
        let backlog = Arc::<AtomicUsize>::default();
        Ok(Self {
            view: View::new(compiled, trace),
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

    /// The secrets of earlier programs stay secret.
    pub fn serve(
        &mut self,
        compiled: Arc<Compiled>,
        program: &crate::program::Program,
        setup: &crate::engine::Setup,
    ) {
        let mut trace = self.view.words.clone();
        trace.redactor.add(program, &setup.variables);
        if let Some((_, zone)) = &mut trace.wall {
            let site = compiled.program.site.zone.as_deref();
            *zone = site.and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system);
        }
        self.view = View::new(compiled, trace);
    }

    pub fn set_wall(&mut self, wall_at_start: i64) {
        let mut trace = self.view.words.clone();
        trace.wall = trace.wall.map(|(_, zone)| (wall_at_start, zone));
        self.view = View::new(self.view.compiled.clone(), trace);
    }

    pub fn trace(&self) -> &TracePrinter {
        &self.view.words
    }

    /// How many entries wait for the listener.
    pub fn backlog(&self) -> usize {
        self.backlog.load(Relaxed)
    }

    pub fn hide(&self, text: &str) -> String {
        self.view.words.redactor.hide(text).into_owned()
    }

    /// How much of an unfinished text cannot be the start of a secret.
    pub fn before_any_secret(&self, text: &str) -> usize {
        self.view.words.redactor.safe_length(text)
    }

    pub fn hide_in(&self, value: &Value) -> Value {
        value.hidden(&self.view.words.redactor)
    }

    pub fn effect(&mut self, effect: Effect) {
        if !matches!(effect.kind, EffectKind::Cancel { .. } | EffectKind::Share(_)) {
            self.add(What::Effect(effect));
        }
    }

    pub fn reading(&mut self, at: Millis, part: Part, value: Value) {
        self.add(What::Reading(at, part, value));
    }

    fn add(&mut self, what: What) {
        self.news.push(Entry { view: self.view.clone(), what });
    }

    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    /// Hands the news on. That wakes a thread, so it is not done on a reflex's way out.
    pub fn publish(&mut self) {
        for entry in std::mem::take(&mut self.news) {
            if !matches!(entry.what, What::Reading(..)) {
                if self.recent.len() == REMEMBERED {
                    self.recent.pop_front();
                }
                self.recent.push_back(entry.clone());
            }
            self.followers.take_if(|followers| followers.send(entry.clone()).is_err());
            self.tell_listener(entry);
        }
    }

    fn tell_listener(&mut self, entry: Entry) {
        let Some(listener) = &self.listener else { return };
        let send = |entry| {
            self.backlog.fetch_add(1, Relaxed);
            let _ = listener.send(entry);
        };
        // After a gap, it waits for some room, so that there are few gaps and not many.
        if self.backlog.load(Relaxed) >= if self.dropped == 0 { BACKLOG } else { BACKLOG / 2 } {
            self.dropped += 1;
            return;
        }
        if self.dropped > 0 {
            let (What::Effect(Effect { at, .. })
            | What::Reading(at, ..)
            | What::Remark(at, _)
            | What::Report(at, _)) = entry.what;
            let text = format!("{} lines of the trace were not read in time", self.dropped);
            send(Entry { view: self.view.clone(), what: What::Remark(at, text.into()) });
            self.dropped = 0;
        }
        send(entry);
    }

    /// What has happened lately, and a way to hear of what happens next.
    pub fn follow(&mut self) -> (Vec<Entry>, broadcast::Receiver<Entry>) {
        self.publish();
        let followers = self.followers.get_or_insert_with(|| broadcast::Sender::new(REMEMBERED));
        (self.recent.iter().cloned().collect(), followers.subscribe())
    }

    /// Ends the trace. The future waits for the listener, as long as that gets on.
    pub fn close(&mut self) -> impl Future<Output = ()> + use<> {
        self.publish();
        (self.followers, self.listener) = (None, None);
        let backlog = self.backlog.clone();
        async move {
            let (mut left, mut since) = (usize::MAX, Instant::now());
            while left > 0 && since.elapsed() < STALL {
                tokio::time::sleep(Duration::from_millis(1)).await;
                if backlog.load(Relaxed) < left {
                    (left, since) = (backlog.load(Relaxed), Instant::now());
                }
            }
        }
    }
}

impl View {
    fn new(compiled: Arc<Compiled>, words: TracePrinter) -> Arc<Self> {
        Arc::new(Self { compiled, json: TracePrinter { json: true, ..words.clone() }, words })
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

impl Core {
    /// Something is wrong, and a person should know.
    pub fn fault(&mut self, text: String) {
        self.engine.note(NoteKind::Fault, &self.journal.hide(&text));
        self.journal.effect(Effect { at: self.now(), kind: EffectKind::Fault(text.into()) });
    }

    /// A fault in several lines, which hill itself has laid out.
    pub fn report(&mut self, text: String) {
        self.engine.note(NoteKind::Fault, &self.journal.hide(&text));
        self.journal.add(What::Report(self.now(), text.into()));
    }

    pub fn remark(&mut self, text: String) {
        self.engine.note(NoteKind::Remark, &self.journal.hide(&text));
        self.journal.add(What::Remark(self.now(), text.into()));
    }
}
