//! Ids are good only for the program that they came from, so a recording keeps their names.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::engine::{Incoming, Input};
use crate::payload::refit;
use crate::program::{Id, Item, Part, Program, Units};
use crate::value::{Text, Type, Value};

/// What an input can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Kind {
    Sense,
    Event,
    Output,
    State,
    Action,
    Link,
    Device,
}

/// Each name with its type as it is written, in the order of the ids.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Names(BTreeMap<Kind, Vec<(Text, String)>>);

/// Turns the inputs of one program into those of another.
pub struct Renumbering(FxHashMap<(Kind, usize), Successor>, Units);

struct Successor {
    index: usize,
    /// The old type and the new, if they differ.
    change: Option<(String, Type)>,
}

fn items(program: &Program) -> [(Kind, Vec<(&Item, &Type)>); 7] {
    [
        (Kind::Sense, program.senses.iter().map(|it| (&it.item, &it.ty)).collect()),
        (Kind::Event, program.events.iter().map(|it| (&it.item, &it.ty)).collect()),
        (Kind::Output, program.outputs.iter().map(|it| (&it.item, &it.ty)).collect()),
        (Kind::State, program.states.iter().map(|it| (&it.item, &it.ty)).collect()),
        (Kind::Action, program.actions.iter().map(|it| (&it.item, &it.returns)).collect()),
        (Kind::Link, program.links.iter().map(|it| (&it.item, &Type::Nothing)).collect()),
        (Kind::Device, program.devices.iter().map(|it| (&it.item, &Type::Nothing)).collect()),
    ]
}

impl Names {
    pub fn of(program: &Program) -> Self {
        let entry = |(item, ty): (&Item, &Type)| (item.name.clone(), ty.to_string());
        Self(items(program).map(|(kind, all)| (kind, all.into_iter().map(entry).collect())).into())
    }
}

impl Renumbering {
    pub fn new(old: &Names, new: &Program) -> Self {
        let mut successors = FxHashMap::default();
        for (kind, items) in items(new) {
            let by_name: FxHashMap<_, _> =
                items.iter().enumerate().map(|(at, (item, ty))| (&item.name, (at, *ty))).collect();
            for (id, (name, was)) in old.0.get(&kind).into_iter().flatten().enumerate() {
                let Some(&(index, ty)) = by_name.get(name) else { continue };
                let change = (*was != ty.to_string()).then(|| (was.clone(), ty.clone()));
                successors.insert((kind, id), Successor { index, change });
            }
        }
        Self(successors, new.units.clone())
    }

    /// The input for the new program. `None` if what it names is gone, or its value fits no more.
    pub fn input(&self, input: Input) -> Option<Input> {
        Some(match input {
            Input::Give(id, value) => {
                Input::Give(self.id(Kind::Sense, id)?, self.value(Kind::Sense, id, value)?)
            }
            Input::Emit(id, value) => {
                Input::Emit(self.id(Kind::Event, id)?, self.value(Kind::Event, id, value)?)
            }
            Input::Recall(id, value, age) => {
                Input::Recall(self.id(Kind::Sense, id)?, self.value(Kind::Sense, id, value)?, age)
            }
            Input::Backdate(part, age) => Input::Backdate(self.part(part)?, age),
            Input::SetState(id, value) => {
                Input::SetState(self.id(Kind::State, id)?, self.value(Kind::State, id, value)?)
            }
            Input::SetOverride(id, None) => Input::SetOverride(self.id(Kind::Output, id)?, None),
            Input::SetOverride(id, Some((value, length))) => {
                let hold = (self.value(Kind::Output, id, value)?, length);
                Input::SetOverride(self.id(Kind::Output, id)?, Some(hold))
            }
            Input::Written(id, value, outcome) => {
                let value = self.value(Kind::Output, id, value)?;
                Input::Written(self.id(Kind::Output, id)?, value, outcome)
            }
            Input::SetHealthy(part, is_healthy) => Input::SetHealthy(self.part(part)?, is_healthy),
            Input::Call(id, args) => Input::Call(self.id(Kind::Action, id)?, args),
            Input::Remote(incoming) => Input::Remote(self.incoming(incoming)?),
            names_nothing => names_nothing,
        })
    }

    fn incoming(&self, incoming: Incoming) -> Option<Incoming> {
        Some(match incoming {
            Incoming::Online(id, online) => Incoming::Online(self.id(Kind::Device, id)?, online),
            Incoming::Reading(id, value, at) => Incoming::Reading(
                self.id(Kind::Sense, id)?,
                self.value(Kind::Sense, id, value)?,
                at,
            ),
            Incoming::Run(mut request) => {
                request.action = self.id(Kind::Action, request.action)?;
                Incoming::Run(request)
            }
            Incoming::Granted(call, id) => Incoming::Granted(call, self.id(Kind::Device, id)?),
            names_nothing => names_nothing,
        })
    }

    fn part(&self, part: Part) -> Option<Part> {
        Some(match part {
            Part::Sense(id) => Part::Sense(self.id(Kind::Sense, id)?),
            Part::Event(id) => Part::Event(self.id(Kind::Event, id)?),
            Part::Output(id) => Part::Output(self.id(Kind::Output, id)?),
            Part::Link(id) => Part::Link(self.id(Kind::Link, id)?),
        })
    }

    fn id<I: Id>(&self, kind: Kind, id: I) -> Option<I> {
        Some(I::new(self.0.get(&(kind, id.index()))?.index))
    }

    fn value(&self, kind: Kind, id: impl Id, value: Value) -> Option<Value> {
        match &self.0.get(&(kind, id.index()))?.change {
            Some((was, ty)) => refit(value, was, ty, &self.1).ok(),
            None => Some(value),
        }
    }
}
