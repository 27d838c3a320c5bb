//! A view as the page takes it. `page/types.js` describes the same JSON.

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::health;
use crate::engine::OutsideTask;
use crate::program::{Millis, Origin};
use crate::redact::Redactor;
use crate::runtime::{History, View};
use crate::value::{Literal, Type, Value};

const VERSION: u32 = 1;
const MAX_TIMERS: usize = 4;
/// The most characters of a text. It leaves room for what a person is asked to approve.
const MAX_TEXT: usize = 20_000;

/// The view as JSON, with the senses' history from `since` on.
pub fn of(view: &View, since: Millis) -> Json {
    let (program, status, vitals) = (&view.compiled.program, &view.status, view.vitals.as_ref());
    let is_here = |id| program.interface.remote_events.iter().all(|&(far, _)| far != id);
    let events = program
        .events
        .entries()
        .filter(|&(id, it)| matches!(it.origin, Origin::Declared { .. }) && is_here(id));
    let events = events.map(|(_, it)| json!({ "name": it.item.name, "form": form(&it.ty) }));
    // A clock that has gone back is another run's.
    let since = if since > view.now { 0 } else { since };
    let mut page = json!({
        "version": VERSION,
        "now": view.now,
        "clock": view.trace.time(view.now),
        "live": vitals.is_some(),
        "changeable": view.is_changeable,
        "dry_run": vitals.is_some_and(|it| it.is_dry_run),
        "stopping": view.is_stopping,
        "speed": view.speed,
        "problem": view.problem,
        "problems": health::problems(view),
        "history": { "since": since / History::GRAIN * History::GRAIN, "most": History::POINTS },
        "events": Json::from_iter(events),
        "tasks": Json::from_iter(view.tasks.iter().map(task)),
        "paused": status.paused,
        "runs": status.runs,
        "waiting": status.waiting,
        "timers": &status.timers[..status.timers.len().min(MAX_TIMERS)],
        "models": status.models,
        "boards": status.boards,
        "workers": status.workers,
        "plans": status.plans,
        "task_count": view.task_count,
        "connections": connections(view),
    });
    page["senses"] = Json::from_iter(view.senses().map(|(id, reading)| {
        let (sense, is_far) = (&program.senses[id], program.interface.home_of(id).is_some());
        let is_settable = vitals.is_none() || (sense.source.is_none() && !is_far);
        let mut row = row(reading, is_settable.then_some(&sense.ty));
        row["points"] = json!(view.history.since(id, since));
        row
    }));
    let states = status.states.iter().zip(program.states.iter());
    page["states"] = states.map(|(reading, state)| row(reading, Some(&state.ty))).collect();
    let outputs = status.outputs.iter().zip(program.outputs.iter());
    page["outputs"] = outputs.map(|(reading, output)| row(reading, Some(&output.ty))).collect();
    hide_and_clip(&mut page, &view.trace.redactor);
    page
}

/// A named value, with how a person enters another if it has a type.
fn row(reading: &impl Serialize, ty: Option<&Type>) -> Json {
    let mut row = json!(reading);
    row["form"] = ty.map(form).into();
    // `shown` is enough, and the names of fields could hold secrets.
    if row["value"].is_array() || row["value"].is_object() {
        row["value"] = json!({});
    }
    if let Some(fields) = row.as_object_mut() {
        fields.remove("holders");
    }
    row
}

fn form(ty: &Type) -> Json {
    let choices = match ty {
        Type::Bool => json!(["true", "false"]),
        Type::Enum(it) => json!(it.members),
        _ => json!([]),
    };
    json!({ "type": (*ty != Type::Nothing).then(|| ty.to_string()), "choices": choices })
}

fn task(task: &OutsideTask) -> Json {
    let fields = if let Value::Record(fields) = &task.inputs { &fields[..] } else { &[] };
    let fields = fields.iter().map(|(name, value)| (name.as_str(), value));
    let inputs = task.item.iter().map(|item| ("item", item)).chain(fields);
    let inputs = inputs.filter(|(_, value)| value.is_known()).map(|(name, value)| {
        json!([name, value.as_text().map_or_else(|| Literal(value).to_string(), String::from)])
    });
    json!({
        "id": task.id,
        "name": task.name,
        "doc": task.doc,
        "worker": task.worker,
        "form": form(&task.ty),
        "inputs": Json::from_iter(inputs),
        "claimed": task.claimed.is_some(),
    })
}

/// Every device and link, and the sources and sinks that have had trouble.
fn connections(view: &View) -> Vec<Json> {
    let row = |name: &str, kind, up: Option<bool>, notes: Vec<String>| json!({ "name": name, "kind": kind, "up": up, "notes": notes });
    let Some(vitals) = &view.vitals else {
        let devices = view.compiled.program.devices.iter();
        let devices = devices.map(|it| row(&it.item.name, "device", None, Vec::new()));
        let links = view.links.iter().map(|(name, up)| row(name, "link", Some(*up), Vec::new()));
        return devices.chain(links).collect();
    };
    let devices = vitals.devices.iter().map(|it| {
        let outages = (it.outages > 0).then(|| format!("outages: {}", it.outages));
        row(
            &it.name,
            "device",
            Some(it.online),
            outages.into_iter().chain(it.mismatches.clone()).collect(),
        )
    });
    let others = vitals.connections.iter().filter_map(|it| {
        let link = view.links.iter().find(|(name, _)| it.kind == "link" && *name == it.name);
        let notes = it.remarks();
        (link.is_some() || !notes.is_empty())
            .then(|| row(&it.name, it.kind, link.map(|it| it.1), notes))
    });
    devices.chain(others).collect()
}

/// Hides secrets before it cuts text short, which could leave half of one.
fn hide_and_clip(page: &mut Json, redactor: &Redactor) {
    match page {
        Json::String(text) => *text = clip(&redactor.hide(text), MAX_TEXT),
        Json::Array(items) => items.iter_mut().for_each(|item| hide_and_clip(item, redactor)),
        Json::Object(fields) => {
            fields.values_mut().for_each(|field| hide_and_clip(field, redactor))
        }
        _ => {}
    }
}

pub fn clip(text: &str, max: usize) -> String {
    text.char_indices()
        .nth(max)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
