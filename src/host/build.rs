//! A compiled program as one process runs it.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::check::Checked;
use crate::compile::Compiled;
use crate::program::{ActionId, ActionKind, Callee, ExprKind, Origin, Program, Target, Walk};
use crate::value::Text;

/// The plugin of a link that is never opened.
pub const UNUSED: &str = "";

/// A program that is ready to run.
#[derive(Clone)]
pub struct Build {
    pub compiled: Arc<Compiled>,
    /// An action without parameters. The host runs or resumes it, and stops when it ends.
    pub call: Option<ActionId>,
}

impl Build {
    /// Compiles a program that was checked without errors.
    pub fn new(mut checked: Checked) -> Self {
        join_devices(&mut checked.program);
        Self { compiled: Arc::new(Compiled::new(checked.program)), call: checked.call }
    }

    /// Compiles a program only to write these outputs. It needs no other link, and no variable that
    /// only the rest of it reads.
    pub(super) fn for_writes(checked: Checked, is_wanted: impl Fn(&Text) -> bool) -> Self {
        let mut program = checked.program;
        let wanted = program.outputs.iter().filter(|output| is_wanted(&output.item.name));
        let sinks = Vec::from_iter(wanted.filter_map(|output| output.sink.clone()));
        let used = BTreeSet::from_iter(sinks.iter().filter_map(|sink| sink.target.link));
        for id in program.links.ids().filter(|id| !used.contains(id)) {
            (program.links[id].plugin, program.links[id].args) = (UNUSED.into(), Vec::new());
        }
        program.models.iter_mut().for_each(|it| (it.plugin, it.args) = (UNUSED.into(), Vec::new()));
        let mut read = BTreeSet::from_iter(sinks.iter().flat_map(variables_in));
        read.extend(program.links.iter().flat_map(variables_in));
        read.extend(program.fns.iter().flat_map(variables_in));
        program.variables.retain(|variable| read.contains(&variable.name));
        Arc::new(Compiled::new(program)).into()
    }
}

impl From<Arc<Compiled>> for Build {
    fn from(compiled: Arc<Compiled>) -> Self {
        Self { compiled, call: None }
    }
}

/// The plugin functions that the program can reach outside its tests.
pub fn targets(program: &Program) -> Vec<Target> {
    let senses = program.senses.iter().flat_map(|sense| &sense.source);
    let events = program.events.iter().filter_map(|event| match &event.origin {
        Origin::Declared { source, .. } => source.as_deref(),
        _ => None,
    });
    let sources = senses.chain(events).map(|source| &source.endpoint);
    let sinks = program.outputs.iter().flat_map(|output| &output.sink);
    let mut targets: Vec<_> = sources.chain(sinks).map(|endpoint| endpoint.target).collect();
    for action in program.actions.iter() {
        if !matches!(action.kind, ActionKind::Test | ActionKind::Mock) {
            action.visit_exprs(&mut |expr| {
                if let ExprKind::Call(call) = &expr.kind
                    && let Callee::Plugin(target, _) = call.callee
                {
                    targets.push(target);
                }
            });
        }
    }
    targets
}

/// Lets one engine run all of a program's devices. They then need no broker, so the links that only
/// join them are not opened, and the variables that only those links read are not required.
fn join_devices(program: &mut Program) {
    if program.devices.is_empty() || program.interface.device.is_some() {
        return;
    }
    let store = program.store.take().map(|(link, _)| link);
    let used: BTreeSet<_> = targets(program).into_iter().filter_map(|it| it.link).collect();
    let joining = program.devices.iter().flat_map(|device| device.via.clone()).chain(store);
    for id in joining.filter(|id| !used.contains(id)) {
        (program.links[id].plugin, program.links[id].args) = (UNUSED.into(), Vec::new());
    }
    let read = variables_in(program);
    program.variables.retain(|variable| read.contains(&variable.name));
}

/// The names of the variables that a part of a program reads.
fn variables_in(part: &impl Walk) -> BTreeSet<Text> {
    let mut names = BTreeSet::new();
    part.visit_exprs(&mut |expr| {
        if let ExprKind::Env(variable) = &expr.kind {
            names.insert(variable.name.clone());
        }
    });
    names
}
