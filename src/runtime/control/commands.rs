//! The commands that change a running program.

use tokio::sync::oneshot;

use super::Reply;
use crate::check::{NoFiles, check};
use crate::engine::Input;
use crate::payload::from_text;
use crate::program::eval::World;
use crate::program::{Live, Millis, Origin, Part, Program};
use crate::runtime::readings::with_unit;
use crate::runtime::turn::{Core, Handle};
use crate::value::{Type, Value};

/// How long an override lasts unless it says otherwise.
const OVERRIDE: Millis = 3_600_000;
const STOPPING: &str = "the program is stopping";

/// Looks at the program as it is at this instant.
pub fn after_step<T>(
    handle: &Handle,
    look: impl FnOnce(&mut Core) -> Result<T, String>,
) -> Result<T, String> {
    handle.turn(|_| {});
    handle.with(look).ok_or(STOPPING)?
}

pub async fn set(
    handle: &Handle,
    name: &str,
    text: Option<String>,
    duration: Option<Millis>,
) -> Result<Reply, String> {
    let (_, ty) = after_step(handle, |core| core.settable(name))?;
    let value = match text {
        Some(text) => Some(parse(name, text, ty.clone()).await?),
        None => None,
    };
    let shown = value.as_ref().map(|value| with_unit(value, &ty));
    let length = duration.unwrap_or(OVERRIDE);
    let (mut text, saved) = change(handle, |core| {
        // A reload may have come between.
        let (target, _) = core.settable(name).and_then(|found| same_type(found, &ty))?;
        let input = match target {
            Live::Output(_) if length <= 0 => return Err("`--for` must be longer than 0s".into()),
            Live::Output(id) => Input::SetOverride(id, value.clone().map(|value| (value, length))),
            _ if duration.is_some() => {
                return Err(format!("`--for` is for outputs, and `{name}` is not one"));
            }
            Live::State(id) => {
                let initial = &core.engine.program().states[id].initial;
                Input::SetState(id, value.clone().unwrap_or_else(|| initial.clone()))
            }
            Live::Sense(id) => Input::Give(id, value.clone().unwrap_or_default()),
            _ => return Err(format!("`{name}` cannot be set")),
        };
        core.engine.feed(input);
        Ok(match (shown, target) {
            (None, _) => format!("cleared `{name}`"),
            (Some(value), Live::Output(_)) => {
                format!(
                    "overrode `{name}` with {value} for {:#}",
                    jiff::SignedDuration::from_millis(length)
                )
            }
            (Some(value), _) => format!("set `{name}` to {value}"),
        })
    })
    .await?;
    saved.map_err(|why| format!("{text}, but a restart will forget it: {why}"))?;
    let refusal = handle.with(|core| {
        let actual = core.engine.live(Live::Output(core.engine.output(name)?));
        value.filter(|value| *value != actual).and_then(|_| core.engine.why(name).ok())
    });
    if let Some(why) = refusal.flatten() {
        text += &format!(", but it does not have that value now:\n{}", why.trim_end());
    }
    Ok(Reply::ok(text))
}

pub async fn emit(handle: &Handle, name: &str, text: Option<String>) -> Result<Reply, String> {
    let (_, ty) = after_step(handle, |core| core.emittable(name))?;
    let value = match (text, &ty) {
        (None, Type::Nothing) => Value::Unknown,
        (Some(_), Type::Nothing) => return Err(format!("`{name}` takes no value")),
        (None, _) => return Err(format!("`{name}` needs a value of type {ty}")),
        (Some(text), _) => parse(name, text, ty.clone()).await?,
    };
    let changed = change(handle, |core| {
        let (event, _) = core.emittable(name).and_then(|found| same_type(found, &ty))?;
        core.take_in(event, value);
        Ok(format!("emitted `{name}`"))
    });
    changed.await.map(saved_or_not)
}

pub async fn set_paused(handle: &Handle, paused: bool) -> Result<Reply, String> {
    let changed = change(handle, |core| {
        core.engine.feed(Input::SetPaused(paused));
        Ok(if paused { "paused: only reflexes and safety instincts act" } else { "resumed" }.into())
    });
    changed.await.map(saved_or_not)
}

/// What was done, and whether it reached the disk.
type Changed = (String, Result<(), String>);

/// Makes a change, puts it in the trace, and waits for the disk.
pub async fn change(
    handle: &Handle,
    act: impl FnOnce(&mut Core) -> Result<String, String>,
) -> Result<Changed, String> {
    let (tell, saved) = oneshot::channel();
    let done = handle.turn(|core| {
        let done = if core.life.is_stopping { Err(STOPPING.into()) } else { act(core) }?;
        core.remark(done.clone());
        core.once_saved(|_, saved| drop(tell.send(saved.map_err(String::from))));
        Ok::<_, String>(done)
    });
    let done = done.ok_or(STOPPING)??;
    Ok((done, saved.await.unwrap_or(Err(STOPPING.into()))))
}

pub fn saved_or_not((done, saved): Changed) -> Reply {
    match saved {
        Ok(()) => Reply::ok(done),
        Err(why) => Reply::ok(format!("{done} (not saved: {why})")),
    }
}

fn same_type<T>(found: (T, Type), ty: &Type) -> Result<(T, Type), String> {
    if found.1 == *ty { Ok(found) } else { Err("the program has just changed; try again".into()) }
}

/// Reads a value as a payload would give it, or as a constant in a program, such as `70degF`.
pub async fn parse(name: &str, text: String, ty: Type) -> Result<Value, String> {
    let why = match from_text(&text, &ty) {
        Ok(value) if value.is_known() => return Ok(value),
        Ok(_) => "that is no value".into(),
        Err(why) => why,
    };
    let program = format!("state typed: {ty} = {text}");
    let constant = tokio::task::spawn_blocking(move || {
        let checked = check("value", &program, &NoFiles);
        let state = checked.program.states.first().filter(|_| !checked.has_errors());
        state.map(|state| state.initial.clone()).filter(Value::is_known)
    });
    constant.await.ok().flatten().ok_or_else(|| format!("`{name}` has type {ty}: {why}"))
}

impl Core {
    fn settable(&self, name: &str) -> Result<(Live, Type), String> {
        let (engine, program) = (&self.engine, self.engine.program());
        if let Some(id) = engine.output(name) {
            Ok((Live::Output(id), program.outputs[id].ty.clone()))
        } else if let Some(id) = engine.state(name) {
            Ok((Live::State(id), program.states[id].ty.clone()))
        } else if let Some(id) = engine.sense(name) {
            let sense = &program.senses[id];
            if let Some(home) = program.interface.home_of(id) {
                return Err(format!(
                    "`{name}` is on `{}`; set it there",
                    program.devices[home].item.name
                ));
            }
            match sense.source {
                None => Ok((Live::Sense(id), sense.ty.clone())),
                Some(_) => Err(format!("`{name}` is a sense, and only its source can set it")),
            }
        } else {
            let outputs = program.outputs.iter().map(|output| output.item.name.as_str());
            let states = program.states.iter().map(|state| state.item.name.as_str());
            Err(no_such("output or state", name, outputs.chain(states)))
        }
    }

    fn emittable(&self, name: &str) -> Result<(Part, Type), String> {
        let program = self.engine.program();
        let event = self.engine.event(name);
        if let Some(&(_, home)) = program.interface.far_events.iter().find(|it| Some(it.0) == event)
        {
            let home = &program.devices[home].item.name;
            return Err(format!("`{name}` is on `{home}`; emit it there"));
        }
        match event.map(|id| (id, &program.events[id])) {
            Some((id, event)) if matches!(event.origin, Origin::Declared { .. }) => {
                Ok((Part::Event(id), event.ty.clone()))
            }
            Some(_) => Err(format!("only hill itself raises `{name}`")),
            None => Err(no_such("event", name, declared_events(program))),
        }
    }
}

fn declared_events(program: &Program) -> impl Iterator<Item = &str> {
    let events = program.events.iter();
    let declared = events.filter(|event| matches!(event.origin, Origin::Declared { .. }));
    declared.map(|event| event.item.name.as_str())
}

pub fn no_such<'a>(kind: &str, name: &str, names: impl Iterator<Item = &'a str>) -> String {
    let nearest = names.map(|other| (strsim::damerau_levenshtein(name, other), other)).min();
    match nearest.filter(|(distance, _)| *distance <= name.len().div_ceil(3)) {
        Some((_, other)) => format!("there is no {kind} `{name}`; did you mean `{other}`?"),
        None => format!("there is no {kind} `{name}`"),
    }
}
