//! The bar that shows how far the plans of `hill run --call` have come.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::engine::PlanEvent;
use crate::runtime::Entry;

/// A progress bar that draws itself only on a terminal, and only while a plan is open.
#[derive(Default)]
pub struct Progress {
    bar: Option<ProgressBar>,
    /// For each open plan, how many tasks have ended and how many it has.
    plans: BTreeMap<u64, (u64, u64)>,
    /// Their sums.
    all: (u64, u64),
}

impl Progress {
    pub fn notice(&mut self, entry: &Entry) {
        let Some((name, report)) = entry.plan() else { return };
        let is_over = matches!(report.event, PlanEvent::Ended(_));
        let new = if is_over { (0, 0) } else { (report.ended as u64, report.tasks as u64) };
        let old =
            if is_over { self.plans.remove(&report.id) } else { self.plans.insert(report.id, new) };
        let old = old.unwrap_or_default();
        self.all = (self.all.0 + new.0 - old.0, self.all.1 + new.1 - old.1);
        if self.plans.is_empty() {
            // Dropping the bar clears it.
            self.bar = None;
            return;
        }
        let bar = self.bar.get_or_insert_with(|| bar(name));
        bar.set_length(self.all.1);
        bar.set_position(self.all.0);
    }

    /// Prints above the bar.
    pub fn around(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

fn bar(name: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos} of {len} tasks, {elapsed}");
    let bar = ProgressBar::new(0)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(name.to_owned())
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_secs(1));
    }
    bar
}
