//! Overflow pages: the bulk of a long queue, and a run's large locals, saved beside their owner.
//! A save comes before each call that is not repeatable, and so writes only what has changed.

use std::collections::BTreeMap;

use super::parts::{Portable, Refers};
use super::{RestoreError, Saved, SavedPart};
use crate::compile::Compiled;
use crate::engine::runs::Run;
use crate::engine::scheduler::{Start, StarterState};
use crate::value::Value;

/// Waiting starts in one page.
const STARTS_PER_PAGE: usize = 16;
/// From about this many bytes, a local has an overflow page.
const LARGE: usize = 2048;

/// What is saved beside a starter or a run, under the name `annex/OWNER/NUMBER`.
pub enum OverflowPage {
    Starts(Vec<Start>),
    Local(Value),
}

/// The pages of one part, by number.
pub type Pages = BTreeMap<u64, OverflowPage>;

pub fn page_name(owner: &str, number: u64) -> String {
    format!("annex/{owner}/{number}")
}

impl OverflowPage {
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

/// Brings an owner's pages up to date, and says which have changed or gone.
pub struct Revision<'a> {
    pages: &'a mut Pages,
    kept: Vec<u64>,
    changed: Vec<u64>,
}

impl<'a> Revision<'a> {
    pub fn of(pages: &'a mut Pages) -> Self {
        Self { pages, kept: Vec::new(), changed: Vec::new() }
    }

    /// Gives the starter with only the first few of its starts. A start stays on its page as
    /// those before it are taken.
    pub fn split_starter(&mut self, state: &StarterState) -> StarterState {
        let (queue, taken) = (&state.queue, state.taken);
        let own = queue.len().min(STARTS_PER_PAGE - taken as usize % STARTS_PER_PAGE);
        for (number, from) in
            (taken / STARTS_PER_PAGE as u64..).zip((own..queue.len()).step_by(STARTS_PER_PAGE))
        {
            let starts = || queue.range(from..queue.len().min(from + STARTS_PER_PAGE));
            let is_same = |old: &_| matches!(old, OverflowPage::Starts(old) if starts().eq(old));
            self.keep(number, is_same, || OverflowPage::Starts(starts().cloned().collect()));
        }
        StarterState { queue: queue.range(..own).cloned().collect(), ..*state }
    }

    /// Gives the run without its large locals.
    pub fn split_run(&mut self, run: &Run) -> Run {
        let mut run = run.clone();
        for (number, local) in locals(&mut run).filter(|(_, it)| it.size() >= LARGE) {
            let value = std::mem::take(local);
            let is_same = |old: &_| matches!(old, OverflowPage::Local(old) if *old == value);
            self.keep(number, is_same, || OverflowPage::Local(value.clone()));
        }
        run
    }

    /// Keeps or replaces a page. Pages must come in order of number.
    fn keep(
        &mut self,
        number: u64,
        is_same: impl Fn(&OverflowPage) -> bool,
        new: impl Fn() -> OverflowPage,
    ) {
        self.kept.push(number);
        if !self.pages.get(&number).is_some_and(is_same) {
            self.pages.insert(number, new());
            self.changed.push(number);
        }
    }

    pub fn end(mut self) -> Vec<u64> {
        let gone = self.pages.extract_if(.., |number, _| self.kept.binary_search(number).is_err());
        self.changed.extend(gone.map(|(number, _)| number));
        self.changed
    }
}

/// A run's locals, each with a number that is made of its frame's and its own.
fn locals(run: &mut Run) -> impl Iterator<Item = (u64, &mut Value)> {
    let frames = (0_u64..).zip(run.ids().0);
    frames.flat_map(|(at, frame)| (at << 32..).zip(&mut frame.locals))
}

impl Saved {
    /// The part that a part is an overflow page of, or else the part itself.
    #[doc(hidden)]
    pub fn owner(name: &str) -> &str {
        name.strip_prefix("annex/").and_then(|it| it.rsplit_once('/')).map_or(name, |it| it.0)
    }

    fn pages<T: serde::de::DeserializeOwned>(
        &self,
        owner: &str,
    ) -> Result<BTreeMap<u64, T>, RestoreError> {
        let parts = self.parts_of(&format!("annex/{owner}"));
        parts.map(|part| Ok((part.numbered()?.1, part.read()?))).collect()
    }

    /// A starter with all its starts, and whether all that they refer to is unchanged.
    pub(in crate::engine) fn join_starter(
        &self,
        compiled: &Compiled,
        part: &SavedPart,
    ) -> Result<(StarterState, bool), RestoreError> {
        let (mut state, mut is_unchanged) = part.read::<Portable<StarterState>>()?.open(compiled);
        for page in self.pages::<Portable<StarterState>>(part.key)?.into_values() {
            let (page, fits) = page.open(compiled);
            state.queue.extend(page.queue);
            is_unchanged &= fits;
        }
        Ok((state, is_unchanged))
    }

    /// Puts a run's large locals back.
    pub(in crate::engine) fn join_run(
        &self,
        name: &str,
        run: &mut Run,
    ) -> Result<(), RestoreError> {
        let mut pages = self.pages(name)?;
        for (number, local) in locals(run) {
            if let Some(value) = pages.remove(&number) {
                *local = value;
            }
        }
        Ok(())
    }
}
