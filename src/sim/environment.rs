//! The start time, time zone and variables of a simulation, which are the same on every machine.

use std::collections::BTreeMap;

use crate::engine::Setup;
use crate::program::{ExprKind, Program, Walk};
use crate::value::Text;

/// The default start of a simulation: 2025-01-01T00:00:00Z.
pub const DEFAULT_START: i64 = 1_735_689_600_000;

/// A setup on a virtual clock. An `env` is its default. One without a default, like every `secret`,
/// is a placeholder such as `<API_KEY>`.
pub fn setup(program: &Program, wall: i64, seed: u64) -> Setup {
    Setup { wall, seed, is_virtual: true, variables: placeholders(program), ..Setup::default() }
}

/// A value for each variable that has no default.
pub fn placeholders(program: &Program) -> BTreeMap<Text, Text> {
    let mut variables: Vec<_> = program.variables.iter().collect();
    for action in program.actions.iter() {
        action.visit_exprs(&mut |expr| {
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
    program.site.time_zone().unwrap_or(jiff::tz::TimeZone::UTC)
}
