//! The bulk of a long queue, and a run's large locals, are saved beside the part that owns them.
//! A save comes before each call that is not repeatable, and so writes only what has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::parts::{Portable, Refers, read};
use super::{RestoreError, Saved};
use crate::compile::Compiled;
use crate::engine::rules::{Start, StarterState};
use crate::engine::runs::Run;
use crate::value::Value;

/// Waiting starts in one annex.
const PAGE: usize = 16;
/// From about this many bytes, a local has an annex.
const LARGE: usize = 2048;

pub enum Annex {
    Starts(Vec<Start>),
    Local(Value),
}

/// By number.
pub type Annexes = BTreeMap<u64, Annex>;

pub fn annex_name(owner: &str, number: u64) -> String {
    format!("annex/{owner}/{number}")
}

impl Annex {
    pub fn json(&self, compiled: &Compiled) -> Option<String> {
        match self {
            Self::Local(value) => serde_json::to_string(value).ok(),
            Self::Starts(starts) => {
                let page = StarterState { queue: starts.clone().into(), ..Default::default() };
                serde_json::to_string(&Portable::new(compiled, page)).ok()
            }
        }
    }
}

/// Brings an owner's annexes up to date, and says which have changed or gone.
pub struct Revision<'a> {
    annexes: &'a mut Annexes,
    kept: Vec<u64>,
    changed: Vec<u64>,
}

impl<'a> Revision<'a> {
    pub fn of(annexes: &'a mut Annexes) -> Self {
        Self { annexes, kept: Vec::new(), changed: Vec::new() }
    }

    /// Gives the starter with only the first few of its starts. A start stays on its page as
    /// those before it are taken.
    pub fn split_starter(&mut self, state: &StarterState) -> StarterState {
        let (queue, taken) = (&state.queue, state.taken);
        let own = queue.len().min(PAGE - taken as usize % PAGE);
        for (number, from) in (taken / PAGE as u64..).zip((own..queue.len()).step_by(PAGE)) {
            let starts = || queue.range(from..queue.len().min(from + PAGE));
            let is_same = |old: &_| matches!(old, Annex::Starts(old) if starts().eq(old));
            self.keep(number, is_same, || Annex::Starts(starts().cloned().collect()));
        }
        StarterState {
            queue: queue.range(..own).cloned().collect(),
            runs: Vec::new(),
            last_end: None,
            ..*state
        }
    }

    /// Gives the run without its large locals.
    pub fn split_run(&mut self, run: &Run) -> Run {
        let mut run = run.clone();
        for (number, local) in locals(&mut run).filter(|(_, it)| size(it, LARGE) >= LARGE) {
            let value = std::mem::take(local);
            let is_same = |old: &_| matches!(old, Annex::Local(old) if is_same(old, &value));
            self.keep(number, is_same, || Annex::Local(value.clone()));
        }
        run
    }

    /// In order of number.
    fn keep(&mut self, number: u64, is_same: impl Fn(&Annex) -> bool, new: impl Fn() -> Annex) {
        self.kept.push(number);
        if !self.annexes.get(&number).is_some_and(is_same) {
            self.annexes.insert(number, new());
            self.changed.push(number);
        }
    }

    pub fn end(mut self) -> Vec<u64> {
        let gone =
            self.annexes.extract_if(.., |number, _| self.kept.binary_search(number).is_err());
        self.changed.extend(gone.map(|(number, _)| number));
        self.changed
    }
}

/// Each with a number that is made of its frame's and its own.
fn locals(run: &mut Run) -> impl Iterator<Item = (u64, &mut Value)> {
    let frames = (0_u64..).zip(run.ids().0);
    frames.flat_map(|(at, frame)| (at << 32..).zip(&mut frame.locals))
}

/// Roughly its bytes as JSON, counted no further than `most`.
fn size(value: &Value, most: usize) -> usize {
    16 + match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => 4 * bytes.len(),
        Value::List(items) => sum(items.iter(), most),
        Value::Record(fields) => sum(fields.iter().map(|(_, field)| field), most),
        _ => 0,
    }
}

fn sum<'a>(mut parts: impl Iterator<Item = &'a Value>, most: usize) -> usize {
    parts.try_fold(0, |sum, it| (sum < most).then(|| sum + size(it, most - sum))).unwrap_or(most)
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::List(a), Value::List(b)) => Arc::ptr_eq(a, b),
        (Value::Record(a), Value::Record(b)) => Arc::ptr_eq(a, b),
        _ => a == b,
    }
}

impl Saved {
    /// The part that a part is an annex of, or else the part itself.
    pub fn owner(name: &str) -> &str {
        name.strip_prefix("annex/").and_then(|it| it.rsplit_once('/')).map_or(name, |it| it.0)
    }

    fn annexes<T: serde::de::DeserializeOwned>(
        &self,
        owner: &str,
    ) -> Result<BTreeMap<u64, T>, RestoreError> {
        let start = format!("annex/{owner}/");
        let parts = self.parts.range(start.clone()..);
        parts
            .map_while(|(name, json)| Some((name, name.strip_prefix(&start)?, json)))
            .map(|(name, number, json)| Ok((read(name, number)?, read(name, json)?)))
            .collect()
    }

    /// A starter with all its starts, and whether all that they refer to is unchanged.
    pub(super) fn join_starter(
        &self,
        compiled: &Compiled,
        name: &str,
        part: Portable<StarterState>,
    ) -> Result<(StarterState, bool), RestoreError> {
        let (mut state, mut is_unchanged) = part.open(compiled);
        for page in self.annexes::<Portable<StarterState>>(name)?.into_values() {
            let (page, fits) = page.open(compiled);
            state.queue.extend(page.queue);
            is_unchanged &= fits;
        }
        Ok((state, is_unchanged))
    }

    pub(super) fn join_run(&self, name: &str, run: &mut Run) -> Result<(), RestoreError> {
        let mut annexes = self.annexes(name)?;
        for (number, local) in locals(run) {
            annexes.remove(&number).into_iter().for_each(|value| *local = value);
        }
        Ok(())
    }
}
