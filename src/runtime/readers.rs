//! From what a source says to readings, occurrences and health.

use super::flood;
use super::trouble::Trouble;
use super::turn::Core;
use crate::engine::Input;
use crate::payload::{Decoded, Decoder};
use crate::plugins::{Error, Payload};
use crate::program::path::Seen;
use crate::program::{Decoding, Event, Millis, Part, Sense};
use crate::value::{Text, Value};

/// A sense or an event that has a source.
pub struct Reader {
    pub name: Text,
    part: Part,
    decoder: Decoder,
    stale: Option<Millis>,
    pub history: History,
}

/// What a reload keeps of a reader.
#[derive(Default)]
pub struct History {
    pub readings: u64,
    pub bad: Trouble,
    pub ignored: u64,
    pub why_ignored: Option<&'static str>,
    /// Messages that came faster than they could be taken, and the times that it happened.
    pub dropped: u64,
    floods: Trouble,
    pub failures: Trouble,
    /// As the engine was last told.
    pub is_healthy: Option<bool>,
}

/// All who read one source.
#[derive(Default)]
pub struct Readers {
    pub all: Vec<Reader>,
    pub messages: u64,
}

impl Readers {
    #[inline]
    pub fn receive(&mut self, core: &mut Core, payload: Payload, retained: bool) {
        self.messages += 1;
        flood::count_message();
        self.work(core);
        let (mut shown, mut seen) = (Vec::new(), Seen::default());
        for reader in &mut self.all {
            let decoded = reader.decode(core, payload, retained, &mut seen);
            if core.probe.is_some() {
                shown.push((reader.part, decoded.clone()));
            }
            reader.receive(core, decoded);
        }
        if !shown.is_empty() {
            core.show_payload(payload, retained, shown);
        }
    }

    #[inline]
    pub fn work(&mut self, core: &mut Core) {
        for reader in &mut self.all {
            if reader.set_healthy(core, true) && reader.history.failures.mend() {
                core.remark(format!("the source of `{}` works again", reader.name));
            }
        }
    }

    pub fn fail(&mut self, core: &mut Core, why: &Error, should_log: bool) {
        for reader in &mut self.all {
            let failures = &mut reader.history.failures;
            if !should_log {
                failures.record(why.to_string());
            } else if let Some(text) = failures.report(core.now(), why.to_string()) {
                core.fault(format!("the source of `{}` failed: {text}", reader.name));
            }
            reader.set_healthy(core, false);
        }
    }

    pub fn poll_failed(&mut self, core: &mut Core, why: &Error) {
        self.fail(core, why, true);
        for reader in &mut self.all {
            reader.history.bad.record(why.to_string());
            reader.make_unknown(core);
        }
    }

    pub fn give_up(&mut self, core: &mut Core, why: &Error) {
        for reader in &mut self.all {
            let text = format!("{why}; its `retry` is spent, so only a reload starts it again");
            core.fault(format!("gave up on the source of `{}`: {text}", reader.name));
            reader.history.failures.last = Some(text);
            reader.set_healthy(core, false);
        }
    }

    pub fn miss(&mut self, core: &mut Core, count: u64) {
        for Reader { name, history, .. } in &mut self.all {
            history.dropped += count;
            if history.floods.report(core.now(), String::new()).is_some() {
                core.fault(format!(
                    "messages for `{name}` come faster than hill can take them, so the oldest are dropped ({} so far)",
                    history.dropped
                ));
            }
        }
    }

    pub fn has_event(&self) -> bool {
        self.all.iter().any(|reader| matches!(reader.part, Part::Event(_)))
    }

    /// `None` if any of them expects long silences.
    pub fn longest_stale(&self) -> Option<Millis> {
        self.all.iter().try_fold(0, |longest, reader| Some(longest.max(reader.stale?)))
    }
}

impl Reader {
    pub fn of_sense(part: Part, sense: &Sense) -> Self {
        let (name, decoder) = (sense.item.name.clone(), Decoder::new(&sense.ty, &sense.decoding));
        Self { name, part, decoder, stale: sense.stale, history: History::default() }
    }

    pub fn of_event(part: Part, event: &Event, decoding: &Decoding) -> Self {
        let (name, decoder) = (event.item.name.clone(), Decoder::for_event(&event.ty, decoding));
        Self { name, part, decoder, stale: None, history: History::default() }
    }

    #[inline]
    fn decode<'a>(
        &self,
        core: &Core,
        payload: Payload<'a>,
        retained: bool,
        seen: &mut Seen<'a>,
    ) -> Decoded {
        match payload {
            _ if retained && !self.takes_retained() => {
                Decoded::Ignored("it is an old, retained one")
            }
            Payload::TooLarge(limit) => {
                Decoded::Bad(format!("it is larger than {} MiB", limit >> 20))
            }
            Payload::Raw(bytes) => self.decoder.decode_bytes(bytes, seen, &*core.engine),
            Payload::Value(value) => self.decoder.decode_shared(value, seen, &*core.engine),
        }
    }

    #[inline]
    fn receive(&mut self, core: &mut Core, decoded: Decoded) {
        // A probe shows all of this anyway.
        let should_log = core.probe.is_none();
        match decoded {
            Decoded::Reading(value) => {
                self.history.readings += 1;
                core.take_in(self.part, value);
            }
            Decoded::Ignored(why) => {
                // Most likely a `path` is misspelt, and nothing else would say so.
                if self.history.readings + self.history.ignored + self.history.bad.count == 0
                    && self.stale.is_some()
                    && should_log
                {
                    core.remark(format!(
                        "the first message is no reading of `{}`: {why}",
                        self.name
                    ));
                }
                self.history.ignored += 1;
                self.history.why_ignored = Some(why);
            }
            Decoded::Bad(why) => {
                if let Some(text) = self.history.bad.report(core.now(), why).filter(|_| should_log)
                {
                    core.fault(format!("bad reading of `{}`: {text}", self.name));
                }
                self.make_unknown(core);
            }
        }
    }

    /// Nobody knows how old a retained message is, so it must not keep a dead sensor alive.
    fn takes_retained(&self) -> bool {
        let is_first = self.history.readings == 0 && self.history.bad.count == 0;
        matches!(self.part, Part::Sense(_)) && (is_first || self.stale.is_none())
    }

    fn make_unknown(&self, core: &mut Core) {
        if let Part::Sense(_) = self.part {
            core.take_in(self.part, Value::Unknown);
        }
    }

    /// True if that is news.
    #[inline]
    fn set_healthy(&mut self, core: &mut Core, is_healthy: bool) -> bool {
        let is_news = self.history.is_healthy.replace(is_healthy) != Some(is_healthy);
        if is_news {
            core.engine.feed(Input::SetHealthy(self.part, is_healthy));
        }
        is_news
    }
}

impl Core {
    /// A reading of a sense, or an occurrence of an event.
    #[inline]
    pub fn take_in(&mut self, part: Part, value: Value) {
        self.note_reading(part, &value);
        self.monitor.iter_mut().for_each(|monitor| monitor.read(part));
        match part {
            Part::Sense(sense) => self.engine.feed(Input::Give(sense, value)),
            Part::Event(event) => self.engine.feed(Input::Emit(event, value)),
            Part::Output(_) | Part::Link(_) => {}
        }
    }
}
