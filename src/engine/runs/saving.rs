//! Saves the runs, and reads them back.

use super::Runs;
use super::run::Run;
use crate::compile::Compiled;
use crate::engine::RunId;
use crate::engine::dirty::Selection;
use crate::engine::saved::parts::{Portable, RunPart, starter_named};
use crate::engine::saved::{Persist, RestoreError, Saved, Writer, damaged};
use crate::value::Text;

impl Persist for Runs {
    fn save(&self, out: &mut Writer) {
        let compiled = out.view.compiled;
        for id in self.unsaved.select(out.selection, self.keys.keys().copied()) {
            out.put_paged("run", id.0, |pages| {
                let run = &self[self.find(id)?];
                let starter = compiled.starters[run.starter].name.clone();
                Some(RunPart { starter, run: Portable::new(compiled, pages.split_run(run)) })
            });
        }
    }

    fn has_changes(&self) -> bool {
        self.unsaved.has_changes()
    }

    fn mark_saved(&mut self) {
        let is_first = !self.unsaved.is_tracking();
        let selection =
            if is_first { Selection::All } else { Selection::Changed { windows: false } };
        for id in self.unsaved.select(selection, self.keys.keys().copied()) {
            if let Some(key) = self.find(id) {
                (self.alive[key.0].is_unsaved, self.alive[key.0].is_on_disk) = (false, true);
            }
        }
        self.unsaved.mark_saved();
    }
}

/// A run that has been read back.
pub struct SavedRun {
    /// The name of its starter.
    pub name: Text,
    pub run: Run,
    /// Whether it can carry on under this program. Only then does it have its starter's id.
    pub fits: bool,
}

impl Saved {
    /// The runs that have undos to run and cannot carry on under this program, in order.
    #[doc(hidden)]
    pub fn stranded(&self, compiled: &Compiled) -> Vec<RunId> {
        let lost = self.runs(compiled).flatten().filter(|saved| !saved.fits).map(|saved| saved.run);
        let stranded = lost.filter(|run| !run.undos.is_empty() || run.is_undoing());
        let mut ids = Vec::from_iter(stranded.map(|run| run.id));
        ids.sort_unstable();
        ids
    }

    pub(in crate::engine) fn runs(
        &self,
        compiled: &Compiled,
    ) -> impl Iterator<Item = Result<SavedRun, RestoreError>> {
        self.parts_of("run").map(|part| {
            let RunPart { starter: name, run } = part.read()?;
            let (mut run, is_unchanged) = run.open(compiled);
            self.join_run(part.key, &mut run)?;
            if !run.progress.is_sound() {
                return Err(damaged(part.key, "its scopes do not match its frames"));
            }
            let starter = starter_named(compiled, &name)
                .filter(|&id| is_unchanged && compiled.starters[id].priority > 0);
            run.starter = starter.unwrap_or_default();
            Ok(SavedRun { name, run, fits: starter.is_some() })
        })
    }
}
