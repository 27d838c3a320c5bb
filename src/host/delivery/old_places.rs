//! Sends the safe value to the places that outputs had before an edit, until each confirms it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::sink::{BACKOFF, REPEAT_DURATION, REPEAT_INTERVAL, Rest};
use crate::host::context::Context;
use crate::host::errors::RateLimitedErrors;
use crate::host::link::{Call, Link};
use crate::host::protocol::{Action, RequestId, Requester};
use crate::host::status::Connection;
use crate::program::Millis;
use crate::recording::Source;
use crate::value::Text;

/// The devices that may be on. Each is named by its program's source, which holds no secret.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedPlaces {
    /// The outputs of the program that saved the state.
    pub outputs: Vec<Text>,
    /// Those of them that an orderly stop left on, with no write under way.
    #[serde(default)]
    pub kept: Vec<Text>,
    /// Earlier programs, each with its outputs.
    pub earlier: Vec<(Arc<Source>, Vec<Text>)>,
    /// The outputs whose devices may not have had their `min_off`.
    #[serde(default)]
    pub rests: Vec<(Text, Rest)>,
}

/// What an earlier process has left of its devices.
#[derive(Default)]
pub struct LeftOn {
    pub places: Vec<OldPlace>,
    pub rests: Vec<(Text, Rest)>,
}

/// A device that a program may have left on.
pub struct OldPlace {
    name: Text,
    source: Arc<Source>,
    /// The call that makes it safe.
    call: Call,
    timeout: Millis,
    /// When it is next tried or, with a request, when that times out.
    due: Millis,
    request: Option<u64>,
    failures: u32,
    errors: RateLimitedErrors,
    /// A write that was given up may yet land there, so the safe value is repeated for a while.
    has_stray: bool,
    /// Once it has confirmed the safe value: when the repeats end.
    repeats_until: Option<Millis>,
}

impl OldPlace {
    /// The place of the output of this name, to be tried first at `due`.
    pub fn new(
        name: Text,
        source: Arc<Source>,
        call: Call,
        timeout: Millis,
        due: Millis,
        has_stray: bool,
    ) -> Self {
        let (request, failures, errors, repeats_until) = Default::default();
        Self {
            name,
            source,
            call,
            timeout,
            due,
            request,
            failures,
            errors,
            has_stray,
            repeats_until,
        }
    }

    fn on_failure(&mut self, cx: &mut Context, why: &str) {
        (self.request, self.due) = (None, cx.now() + BACKOFF.after(self.failures));
        self.failures = self.failures.saturating_add(1);
        if let Some(text) = self.errors.report(cx.now(), why) {
            cx.fault(format!(
                "cannot make the old place of `{}` safe, and will try again: {text}",
                self.name
            ));
        }
    }

    fn cancel(&mut self, cx: &mut Context) -> bool {
        let request = self.request.take().map(|it| RequestId(Requester::Write(it)));
        request.map(|request| cx.push(Action::Cancel(request))).is_some()
    }
}

#[derive(Default)]
pub struct OldPlaces(Vec<OldPlace>);

impl OldPlaces {
    pub fn add(&mut self, places: impl IntoIterator<Item = OldPlace>) {
        self.0.extend(places);
    }

    /// Drops those that an output now has, as `is_taken` says, given the call and whether a write may
    /// yet land there. The others use the program's links where they can.
    pub fn configure(&mut self, cx: &mut Context, mut is_taken: impl FnMut(&Call, bool) -> bool) {
        self.0.retain_mut(|place| {
            place.cancel(cx);
            let link =
                cx.links().in_use().iter().find(|it| it.address() == place.call.link.address());
            place.call.link = link.unwrap_or(&place.call.link).clone();
            !is_taken(&place.call, place.has_stray)
        });
    }

    pub fn links(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.0.iter().map(|place| &place.call.link)
    }

    /// Cuts the pauses after failures short, on one link or on all.
    pub fn retry_now(&mut self, now: Millis, link: Option<&Link>) {
        let waiting =
            self.0.iter_mut().filter(|place| place.request.is_none() && place.failures > 0);
        for place in waiting.filter(|place| link.is_none_or(|link| *link == *place.call.link)) {
            (place.due, place.failures) = (now, 0);
        }
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Millis> {
        self.0.iter().map(|place| place.due).min()
    }

    /// Sends the writes that are due, numbering them from `serial`, and fails the overdue.
    #[inline]
    pub fn flush(&mut self, cx: &mut Context, serial: &mut u64) {
        let now = cx.now();
        for place in self.0.iter_mut().filter(|place| place.due <= now) {
            if place.cancel(cx) {
                place.on_failure(cx, &format!("no answer in {} s", place.timeout as f64 / 1000.0));
            } else {
                *serial += 1;
                (place.request, place.due) =
                    (Some(*serial), now.saturating_add(place.timeout.max(1)));
                cx.push(Action::Call(RequestId(Requester::Write(*serial)), place.call.clone()));
            }
        }
    }

    /// Takes an answer, and gives the call if it has made a place safe.
    pub fn on_answer(
        &mut self,
        cx: &mut Context,
        request: u64,
        error: Option<&str>,
    ) -> Option<Call> {
        let index = self.0.iter().position(|place| place.request == Some(request))?;
        if let Some(why) = error {
            self.0[index].on_failure(cx, why);
            return None;
        }
        let (place, now) = (&mut self.0[index], cx.now());
        if place.repeats_until.is_none() {
            cx.note(format!("the old place of `{}` has been made safe", place.name));
        }
        let until = *place.repeats_until.get_or_insert(now + REPEAT_DURATION);
        if place.has_stray && now < until {
            (place.request, place.due, place.failures) = (None, now + REPEAT_INTERVAL, 0);
            return Some(place.call.clone());
        }
        cx.push(Action::LinksChanged);
        Some(self.0.remove(index).call)
    }

    fn unconfirmed(&self) -> impl Iterator<Item = &OldPlace> {
        self.0.iter().filter(|place| place.repeats_until.is_none())
    }

    /// The name of each, and why it is not safe yet.
    pub fn problems(&self) -> impl Iterator<Item = (&Text, &str)> {
        self.unconfirmed()
            .map(|place| (&place.name, place.errors.last().unwrap_or("there was no answer")))
    }

    pub fn connections(&self) -> impl Iterator<Item = Connection> {
        self.unconfirmed().map(|place| Connection {
            confirmed: Some(false),
            ..Connection::new(&place.name, "old place", &place.errors)
        })
    }

    pub fn save(&self) -> Vec<(Arc<Source>, Vec<Text>)> {
        let unconfirmed = Vec::from_iter(self.unconfirmed());
        let programs = unconfirmed.chunk_by(|a, b| Arc::ptr_eq(&a.source, &b.source));
        let names = |places: &[&OldPlace]| places.iter().map(|it| it.name.clone()).collect();
        programs.map(|places| (places[0].source.clone(), names(places))).collect()
    }
}
