//! A compiled program as one process runs it.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::check::Checked;
use crate::compile::Compiled;
use crate::program::{ActionId, ActionKind, Callee, Expr, ExprKind, Origin, Program, Target, Walk};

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
