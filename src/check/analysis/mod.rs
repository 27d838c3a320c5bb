//! What can be known of a typed program as a whole, before it runs.
//!
//! The program may be partial, with an unknown constant for each broken expression, and nothing
//! here may report a mere consequence of that.

mod calls;
mod checkpoints;
mod colocation;
mod cycles;
mod deadlines;
mod devices;
mod feedback;
mod graph;
mod holders;
mod idle_holds;
mod placement;
mod reads;
mod slow_calls;
mod store;
mod ties;
mod undos;
mod unfed_senses;
mod useless_rules;
mod uses;

pub use deadlines::{Blocker, ReflexWait, reflex_waits};
pub use holders::{Holder, holders_of};
pub use placement::Placement;
pub use slow_calls::{StoreWait, reflexes_on_store};
pub use uses::item;

use crate::diagnostic::Diagnostic;
use crate::program::{ActionId, ActionKind, Program};

pub fn analyse(program: &Program) -> Vec<Diagnostic> {
    let (calls, reads) = (calls::Calls::new(program), reads::Reads::new(program));
    let mut found = cycles::check(program, &calls, &reads);
    found.extend(ties::check(program, &calls));
    found.extend(feedback::check(program, &reads));
    found.extend(idle_holds::check(program));
    found.extend(checkpoints::check(program, &calls));
    found.extend(slow_calls::check(program, &calls));
    found.extend(deadlines::check(program, &calls));
    found.extend(store::check_server(program, &calls));
    found.extend(devices::check(program));
    found.extend(useless_rules::check(program));
    found.extend(unfed_senses::check(program, &calls));
    found
}

/// The name that a person knows an action by: a rule's `do` goes by its rule.
fn action_name(program: &Program, id: ActionId) -> &str {
    match program.actions[id].kind {
        ActionKind::Rule(rule) => &program.rules[rule].item.name,
        _ => owner_name(&program.actions[id].item.name),
    }
}

/// `drain` for `drain#until0`.
fn owner_name(name: &str) -> &str {
    name.split('#').next().unwrap_or(name)
}

/// `a -> b -> c`, without repeats and with the middle of a long one left out.
fn arrows(mut names: Vec<&str>) -> String {
    if names.iter().any(|name| *name != names[0]) {
        names.dedup();
    }
    if names.len() > 10 {
        names.splice(6..names.len() - 3, ["..."]);
    }
    names.join(" -> ")
}
