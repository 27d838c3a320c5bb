//! Drives the engine on a virtual clock, for `hill sim`, `hill test` and whatever else wants to
//! take a program to some moment and look at it. Nothing real is touched.

mod actor;
mod fleet;
pub mod input;
mod mocks;
pub mod replay;
mod simulator;
mod store;
mod test;
mod watcher;
mod wires;

use std::collections::BTreeMap;
use std::io;

pub use simulator::Simulator;
pub use test::{TestFailure, run_test, watch_test};
pub use watcher::{Printer, Watcher};

use crate::engine::{RestoreError, Setup};
use crate::program::{ExprKind, Program};
use crate::value::Text;

/// When a simulation starts unless it is told: 2025-01-01T00:00:00Z.
pub const DEFAULT_START: i64 = 1_735_689_600_000;

/// Why a simulation could not go on.
#[derive(Debug, thiserror::Error)]
pub enum SimError {
    #[error("the invariant `{0}` is broken")]
    Broken(Text),
    #[error("{0}")]
    Endless(Text),
    #[error("this command cannot cut, delay, heal or crash devices")]
    NotApart,
    #[error("the restart failed: {0}")]
    Restore(#[from] RestoreError),
    #[error(transparent)]
    Input(#[from] input::InputError),
    /// From the [`Watcher`].
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A setup that is the same on every machine: an `env` is its default, and one without a default,
/// like every `secret`, is a stand-in such as `<API_KEY>`.
pub fn setup(program: &Program, wall: i64, seed: u64) -> Setup {
    setup_with(stand_ins(program), wall, seed)
}

fn setup_with(variables: BTreeMap<Text, Text>, wall: i64, seed: u64) -> Setup {
    Setup { wall, seed, is_virtual: true, variables, ..Setup::default() }
}

fn stand_ins(program: &Program) -> BTreeMap<Text, Text> {
    let mut variables: Vec<_> = program.variables.iter().collect();
    for action in program.actions.iter() {
        action.walk_exprs(&mut |expr| {
            if let ExprKind::Env(variable) = &expr.kind {
                variables.push(variable);
            }
        });
    }
    let without_default = variables.into_iter().filter(|variable| variable.default.is_none());
    without_default.map(|v| (v.name.clone(), format!("<{}>", v.name).into())).collect()
}

/// The zone of the program's `site`, or UTC.
pub fn zone(program: &Program) -> jiff::tz::TimeZone {
    let named = program.site.zone.as_deref().and_then(|name| jiff::tz::TimeZone::get(name).ok());
    named.unwrap_or(jiff::tz::TimeZone::UTC)
}
