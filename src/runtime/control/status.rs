//! `status` and `why`: the engine's account, and what only the runtime knows of the connections.

use std::fmt::{self, Display};
use std::path::Path;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::Reply;
use crate::redact::{Mode, Redact};
use crate::runtime::trouble::Trouble;
use crate::runtime::turn::Core;
use crate::value::Text;

/// How a source, sink or link has fared since the start.
#[derive(Default, Serialize)]
pub struct Connection {
    pub name: Text,
    pub kind: &'static str,
    pub failures: u64,
    last_error: Option<String>,
    #[serde(flatten)]
    payloads: Option<Payloads>,
    /// Of a sink: whether its newest value has been confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<bool>,
}

#[derive(Serialize)]
struct Payloads {
    readings: u64,
    bad_readings: u64,
    last_bad_reading: Option<String>,
    ignored: u64,
    last_ignored: Option<&'static str>,
    dropped: u64,
}

impl Connection {
    fn new(name: &Text, kind: &'static str, trouble: &Trouble) -> Self {
        let (failures, last_error) = (trouble.count, trouble.last.clone());
        Self { name: name.clone(), kind, failures, last_error, ..Self::default() }
    }

    /// What is or has been wrong with it.
    pub fn remarks(&self) -> Vec<String> {
        let mut counts = vec![(self.failures, "failure", self.last_error.as_deref())];
        if let Some(payloads) = &self.payloads {
            let bad = payloads.last_bad_reading.as_deref();
            counts.push((payloads.bad_readings, "bad reading", bad));
            counts.push((payloads.ignored, "ignored message", payloads.last_ignored));
            counts.push((payloads.dropped, "dropped message", Some("it came in a flood")));
        }
        let counted = counts.into_iter().filter_map(|(count, what, last)| match count {
            0 => None,
            1 => Some(format!("1 {what} ({})", last?)),
            _ => Some(format!("{count} {what}s (the last: {})", last?)),
        });
        let unconfirmed = self.confirmed == Some(false);
        unconfirmed
            .then(|| "its newest value is not confirmed".into())
            .into_iter()
            .chain(counted)
            .collect()
    }
}

impl Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let of = if self.kind == "link" { "" } else { "of " };
        let remarks = self.remarks().join("; ").replace(char::is_control, " ");
        write!(f, "The {} {of}`{}`: {remarks}.", self.kind, self.name)
    }
}

impl Core {
    pub(super) fn status(&self, file: &str, folder: &Path) -> Reply {
        let (status, connections) = (self.engine.status(), self.connections());
        let uptime = (self.now() - self.clock.start) / 1000;
        let doing = match () {
            () if self.life.is_stopping => "stopping",
            () if self.life.is_dry_run => "in a dry run",
            () => "running",
        };
        let mut lines = vec![
            format!(
                "{file} is {doing}, up {:#} (process {}, state in {})",
                jiff::SignedDuration::from_secs(uptime),
                std::process::id(),
                folder.display()
            ),
            status.to_string().trim_end().into(),
        ];
        lines.extend(self.saving.problem().map(|why| format!("Nothing is being saved: {why}.")));
        lines.extend(troubled(&connections).map(Connection::to_string));
        let devices = self.mesh.reports();
        lines.extend(devices.iter().map(ToString::to_string));

        let mut data = json!({
            "file": file,
            "pid": std::process::id(),
            "uptime": uptime,
            "state_folder": folder.to_string_lossy(),
            "state_error": self.saving.problem(),
            "dry_run": self.life.is_dry_run,
            "stopping": self.life.is_stopping,
            "connections": connections,
            "devices": devices,
        });
        if let (Json::Object(data), Json::Object(engine)) = (&mut data, json!(status)) {
            data.extend(engine);
        }
        Reply { data, ..Reply::ok(lines.join("\n")) }
    }

    pub(super) fn why(&self, name: &str) -> Result<Reply, String> {
        let mut text = self.engine.why(name)?.trim_end().to_owned();
        let connections = self.connections();
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).collect();
        let is_mentioned =
            |it: &&Connection| words.iter().any(|word| it.name == word.trim_end_matches('.'));
        let more: String =
            troubled(&connections).filter(is_mentioned).map(|it| format!("\n{it}")).collect();
        text += &more;
        Ok(Reply::ok(text))
    }

    pub fn connections(&self) -> Vec<Connection> {
        let program = self.engine.program();
        let links = program.links.iter().zip(self.links.links.iter());
        let mut all: Vec<_> =
            links.map(|(link, it)| Connection::new(&link.item.name, "link", &it.trouble)).collect();
        self.sources.each_reader(|reader| {
            let history = &reader.history;
            let payloads = Some(Payloads {
                readings: history.readings,
                bad_readings: history.bad.count,
                last_bad_reading: history.bad.last.clone(),
                ignored: history.ignored,
                last_ignored: history.why_ignored,
                dropped: history.dropped,
            });
            all.push(Connection {
                payloads,
                ..Connection::new(&reader.name, "source", &history.failures)
            });
        });
        for (output, sink) in program.outputs.iter().zip(self.sinks.all.iter()) {
            let connection = Connection::new(&output.item.name, "sink", &sink.trouble);
            let confirmed = Some(sink.is_confirmed());
            all.extend(output.sink.as_ref().map(|_| Connection { confirmed, ..connection }));
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    pub(super) fn hide_in_reply(&self, reply: &mut Reply) {
        reply.text = self.journal.hide(&reply.text);
        reply.data.redact(&self.journal.trace().redactor, Mode::Hide);
    }
}

fn troubled(connections: &[Connection]) -> impl Iterator<Item = &Connection> {
    connections.iter().filter(|connection| !connection.remarks().is_empty())
}
