//! `hill probe`: each payload beside what its senses and events made of it.

use std::fmt::Write;
use std::ops::ControlFlow;

use super::turn::Core;
use crate::payload::Decoded;
use crate::plugins::Payload;
use crate::program::eval::{World, eval};
use crate::program::{Decoding, MESH_KEY, Origin, Part, Program, Source};
use crate::trace::target_name;
use crate::value::{Literal, Text, Type, Value, with_unit};

/// How many characters are shown of text, and how many bytes of anything else.
const MOST_TEXT: usize = 4000;
const MOST_BINARY: usize = 64;

/// Is shown each payload, on the runtime's thread. It can stop the run.
pub type Probe = Box<dyn FnMut(Sighting) -> ControlFlow<()>>;

/// One payload. It holds no secrets, but its text is not yet safe for a terminal.
pub struct Sighting {
    /// Such as `hub.topic("shed")`.
    pub source: String,
    pub payload: String,
    pub retained: bool,
    pub verdicts: Vec<(Text, Verdict)>,
}

pub enum Verdict {
    /// The value, also as a program would write it; unknown for an event without one.
    Reading(Value, String),
    /// `ignored`, `refused` or, by an `only_if`, `withheld`; and why.
    NoReading(&'static str, String),
}

/// Leaves a program nothing to do but read.
pub fn disarm(program: &mut Program) {
    program.rules.iter_mut().for_each(|rule| rule.priority = 0);
    program.outputs.iter_mut().for_each(|output| output.sink = None);
    program.store = None;
    // Nothing is said to other devices, so their key is not needed.
    program.variables.retain(|variable| variable.name != MESH_KEY);
}

/// The names of the senses and events that have a source.
pub fn sourced(program: &Program) -> Vec<Text> {
    let parts = program.senses.ids().map(Part::Sense).chain(program.events.ids().map(Part::Event));
    parts.filter_map(|part| Some(Intake::of(program, part)?.name.clone())).collect()
}

struct Intake<'a> {
    name: &'a Text,
    ty: &'a Type,
    source: &'a Source,
    decoding: &'a Decoding,
}

impl<'a> Intake<'a> {
    fn of(program: &'a Program, part: Part) -> Option<Self> {
        let (item, ty, source, decoding) = match part {
            Part::Sense(id) => {
                let sense = &program.senses[id];
                (&sense.item, &sense.ty, sense.source.as_ref()?, &sense.decoding)
            }
            Part::Event(id) => {
                let event = &program.events[id];
                let Origin::Declared { source, decoding } = &event.origin else { return None };
                (&event.item, &event.ty, source.as_deref()?, &**decoding)
            }
            Part::Output(_) | Part::Link(_) => return None,
        };
        Some(Self { name: &item.name, ty, source, decoding })
    }
}

impl Core {
    /// Shows a payload that has been given to the engine.
    #[cold]
    pub fn show_payload(
        &mut self,
        payload: Payload,
        retained: bool,
        decoded: Vec<(Part, Decoded)>,
    ) {
        // An `only_if` may depend on this very payload.
        self.step();
        let program = self.engine.program();
        let Some(first) = decoded.first().and_then(|(part, _)| Intake::of(program, *part)) else {
            return;
        };
        let verdicts = decoded.into_iter().filter_map(|(part, decoded)| {
            let intake = Intake::of(program, part)?;
            Some((intake.name.clone(), self.verdict(part, &intake, decoded)))
        });
        let sighting = Sighting {
            source: self.describe(first.source),
            payload: self.printable(payload),
            retained,
            verdicts: verdicts.collect(),
        };
        if self.probe.as_mut().is_some_and(|probe| probe(sighting).is_break()) {
            self.stop();
        }
    }

    fn verdict(&self, part: Part, intake: &Intake, decoded: Decoded) -> Verdict {
        let program = self.engine.program();
        let quote = |span| Vec::from_iter(program.sources.text(span).split_whitespace()).join(" ");
        match (decoded, &intake.decoding.filter) {
            (Decoded::Bad(why), _) => Verdict::NoReading("refused", self.journal.hide(&why)),
            (Decoded::Ignored(why), Some(filter)) if why == Decoded::FILTERED => {
                Verdict::NoReading("ignored", format!("{why}: {}", quote(filter.body.span)))
            }
            (Decoded::Ignored(why), _) => Verdict::NoReading("ignored", why.into()),
            (Decoded::Reading(value), _) => {
                let value = self.journal.hide_in(&value);
                let shown = self.journal.hide(&with_unit(&value, intake.ty));
                if let Part::Sense(id) = part
                    && let Some(gate) = program.senses[id].gate
                    && !self.engine.live(program.reading(id)).is_known()
                {
                    let condition = quote(program.signals[gate].item.span);
                    return Verdict::NoReading(
                        "withheld",
                        format!("it is {shown}, but `only_if {condition}` is not true"),
                    );
                }
                // A secret may be all digits.
                let is_hidden = shown != with_unit(&value, intake.ty);
                Verdict::Reading(if is_hidden { shown.as_str().into() } else { value }, shown)
            }
        }
    }

    fn describe(&self, Source { endpoint, .. }: &Source) -> String {
        let first = endpoint.args.first().map(|arg| eval(arg, &mut Vec::new(), &*self.engine));
        let first = first.map(|value| Literal(&self.journal.hide_in(&value)).to_string());
        format!(
            "{}({})",
            target_name(self.engine.program(), endpoint.target),
            first.unwrap_or_default()
        )
    }

    /// Secrets are hidden before it is cut, so that none is left in part.
    fn printable(&self, payload: Payload) -> String {
        let json;
        let bytes = match payload {
            Payload::TooLarge(_) => return "(too large to show)".into(),
            Payload::Raw(bytes) => bytes,
            Payload::Value(Value::Bytes(bytes)) => &bytes[..],
            Payload::Value(Value::Text(text)) => text.as_bytes(),
            Payload::Value(structured) => {
                json = structured.to_json_text();
                json.as_bytes()
            }
        };
        let mut text = String::new();
        for chunk in bytes.utf8_chunks().take(MOST_BINARY) {
            text += chunk.valid();
            let _ = write!(text, "{}", chunk.invalid().escape_ascii());
        }
        let is_text = str::from_utf8(bytes).is_ok();
        let mut text = self.journal.hide(&text);
        let cut = text.char_indices().nth(if is_text { MOST_TEXT } else { MOST_BINARY });
        if let Some((cut, _)) = cut {
            text.replace_range(cut.., &format!("... ({} bytes in all)", bytes.len()));
        }
        text
    }
}
