//! A view as the page takes it. `page/types.js` describes the same JSON.

use serde_json::{Map, Value as Json, json};

use super::health;
use crate::engine::OutsideTask;
use crate::program::{Millis, Origin, Program};
use crate::runtime::{History, View};
use crate::trace::Trace;
use crate::value::{Literal, Type, Value};

const VERSION: u32 = 1;
/// In characters. It leaves room for what a person is asked to approve.
const LONGEST_TEXT: usize = 20_000;

/// With the senses' history from `since` on.
pub fn of(view: &View, since: Millis) -> Json {
    let (program, vitals) = (&view.compiled.program, view.vitals.as_ref());
    let events = program.events.iter().filter(|it| matches!(it.origin, Origin::Declared { .. }));
    let events = events.map(|it| json!({ "name": it.item.name, "form": form(&it.ty) }));
    // A clock that has gone back is another run's.
    let since = if since > view.now { 0 } else { since };
    let mut picture = json!({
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
        "task_count": view.task_count,
        "connections": connections(view),
    });
    if let (Json::Object(picture), Json::Object(status)) = (&mut picture, json!(view.status)) {
        picture.extend(status);
    }
    add_forms(&mut picture, program);
    for (id, sense) in program.senses.ids().zip(rows(&mut picture, "senses")) {
        sense.insert("points".into(), json!(view.history.since(id, since)));
    }
    make_safe(&mut picture, &view.trace);
    picture
}

/// Says how each thing that a person can set is entered.
fn add_forms(picture: &mut Json, program: &Program) {
    let mut add = |key, forms: Vec<Option<Json>>| {
        for (row, form) in rows(picture, key).zip(forms) {
            row.insert("form".into(), form.into());
            // The page needs no more of a long value than `shown`.
            row.retain(|key, value| key != "value" || !(value.is_array() || value.is_object()));
        }
    };
    add(
        "senses",
        program.senses.iter().map(|it| it.source.is_none().then(|| form(&it.ty))).collect(),
    );
    add("states", program.states.iter().map(|it| Some(form(&it.ty))).collect());
    add("outputs", program.outputs.iter().map(|it| Some(form(&it.ty))).collect());
}

fn rows<'a>(
    picture: &'a mut Json,
    key: &str,
) -> impl Iterator<Item = &'a mut Map<String, Json>> + use<'a> {
    picture[key].as_array_mut().into_iter().flatten().filter_map(Json::as_object_mut)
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
fn make_safe(picture: &mut Json, trace: &Trace) {
    match picture {
        Json::String(text) => *text = clip(&trace.hide(text.as_str().into()), LONGEST_TEXT),
        Json::Array(items) => items.iter_mut().for_each(|item| make_safe(item, trace)),
        Json::Object(fields) => fields.values_mut().for_each(|field| make_safe(field, trace)),
        _ => {}
    }
}

pub fn clip(text: &str, most: usize) -> String {
    text.char_indices()
        .nth(most)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
