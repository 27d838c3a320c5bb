//! One line of the live trace.

use std::io::{self, Write};
use std::sync::Arc;

use tracing::Level;

use crate::compile::Compiled;
use crate::engine::{Effect, EffectKind, PlanReport};
use crate::program::{Millis, Outcome, Part, Program};
use crate::trace::TracePrinter;
use crate::value::{Text, Value, with_unit};

/// Takes each line of the trace. It is called on a thread of its own, so it may block.
pub type Listener = Box<dyn FnMut(&Entry) + Send>;

/// One line of the trace.
#[derive(Clone)]
pub struct Entry {
    format: Arc<Format>,
    content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Effect(Effect),
    Reading(Millis, Part, Value),
    Note(Millis, Text),
    /// A fault that takes several lines.
    LongFault(Millis, Text),
}

/// What it takes to print an entry, as it was when the entry was made.
pub(super) struct Format {
    compiled: Arc<Compiled>,
    words: TracePrinter,
    json: TracePrinter,
}

impl Entry {
    pub(super) fn new(format: &Arc<Format>, content: Content) -> Self {
        Self { format: format.clone(), content }
    }

    pub(super) fn at(&self) -> Millis {
        let (Content::Effect(Effect { at, .. })
        | Content::Reading(at, ..)
        | Content::Note(at, _)
        | Content::LongFault(at, _)) = self.content;
        at
    }

    pub(super) fn is_reading(&self) -> bool {
        matches!(self.content, Content::Reading(..))
    }

    /// Prints the line, without secrets.
    pub fn write(&self, out: &mut impl Write, json: bool) -> io::Result<()> {
        let trace = if json { &self.format.json } else { &self.format.words };
        let program = &self.format.compiled.program;
        match &self.content {
            Content::Effect(effect) => trace.write(out, program, effect),
            Content::Note(at, text) => trace.note(out, *at, "note", text),
            Content::LongFault(at, text) if json => trace.note(out, *at, "fault", text),
            Content::LongFault(at, text) => {
                let kinds = std::iter::once("fault").chain(std::iter::repeat("     "));
                kinds
                    .zip(text.lines())
                    .try_for_each(|(kind, line)| trace.note(out, *at, kind, line))
            }
            Content::Reading(at, part, value) => describe_reading(program, *part, value)
                .map_or(Ok(()), |(kind, text)| trace.note(out, *at, kind, &text)),
        }
    }

    /// The news of a plan that it carries, with the plan's name.
    #[doc(hidden)]
    pub fn plan(&self) -> Option<(&str, &PlanReport)> {
        let Content::Effect(Effect { kind: EffectKind::Plan(report), .. }) = &self.content else {
            return None;
        };
        Some((&self.format.compiled.program.plans[report.plan].item.name, report))
    }

    pub(super) fn level(&self) -> Level {
        match &self.content {
            Content::Effect(effect) => level(&effect.kind),
            Content::LongFault(..) => Level::WARN,
            Content::Note(..) => Level::INFO,
            Content::Reading(..) => Level::DEBUG,
        }
    }

    /// Whether it is about hill or its surroundings, and not something that the program did.
    pub fn is_message(&self) -> bool {
        matches!(
            self.content,
            Content::Note(..)
                | Content::LongFault(..)
                | Content::Effect(Effect { kind: EffectKind::Fault(_), .. })
        )
    }
}

impl Format {
    pub fn new(compiled: Arc<Compiled>, words: TracePrinter) -> Arc<Self> {
        Arc::new(Self { compiled, json: TracePrinter { json: true, ..words.clone() }, words })
    }

    pub fn compiled(&self) -> &Arc<Compiled> {
        &self.compiled
    }

    pub fn printer(&self) -> &TracePrinter {
        &self.words
    }
}

fn level(effect: &EffectKind) -> Level {
    match effect {
        EffectKind::Broken(_) | EffectKind::Endless(_) => Level::ERROR,
        EffectKind::Fault(_)
        | EffectKind::Stale(_)
        | EffectKind::Limited { .. }
        | EffectKind::Ended { outcome: Outcome::Failed, .. } => Level::WARN,
        EffectKind::Write { refresh: true, .. }
        | EffectKind::Call { .. }
        | EffectKind::Ask { .. }
        | EffectKind::Says { .. }
        | EffectKind::Board { .. } => Level::DEBUG,
        _ => Level::INFO,
    }
}

/// The kind and the text of a reading's line in the trace.
pub fn describe_reading(
    program: &Program,
    part: Part,
    value: &Value,
) -> Option<(&'static str, String)> {
    Some(match part {
        Part::Sense(id) => {
            let sense = &program.senses[id];
            ("read", format!("{} = {}", sense.item.name, with_unit(value, &sense.ty)))
        }
        Part::Event(id) => {
            let event = &program.events[id];
            let value = value.is_known().then(|| format!(": {}", with_unit(value, &event.ty)));
            ("event", format!("{}{}", event.item.name, value.unwrap_or_default()))
        }
        Part::Output(_) | Part::Link(_) => return None,
    })
}
