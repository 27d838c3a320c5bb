//! All of a program's devices in one process. One engine runs them, so they need no broker.

use std::collections::BTreeSet;

use super::links::targets;
use crate::plugins::Plugin;
use crate::program::{Expr, ExprKind, Program};

/// The plugin of a link that is not opened.
pub const IDLE: &str = "";

pub struct Idle;

impl Plugin for Idle {}

/// Idles the links that only join devices, and forgets the variables that only they read.
pub fn join_devices(program: &mut Program) {
    if program.devices.is_empty() || program.interface.device.is_some() {
        return;
    }
    let store = program.store.take().map(|(link, _)| link);
    let used: BTreeSet<_> = targets(program).into_iter().filter_map(|it| it.link).collect();
    let joining = program.devices.iter().flat_map(|device| device.via.clone()).chain(store);
    for id in joining.filter(|id| !used.contains(id)) {
        (program.links[id].plugin, program.links[id].args) = (IDLE.into(), Vec::new());
    }
    let mut read = BTreeSet::new();
    let mut note = |expr: &Expr| {
        if let ExprKind::Env(variable) = &expr.kind {
            read.insert(variable.name.clone());
        }
    };
    let links = program.links.iter().flat_map(|link| &link.args);
    let args = links.chain(program.models.iter().flat_map(|model| &model.args)).map(|(_, arg)| arg);
    args.chain(program.fns.iter().map(|it| &it.body)).for_each(|expr| expr.walk(&mut note));
    program.walk_exprs(&mut note);
    program.variables.retain(|variable| read.contains(&variable.name));
}
