//! A warning about senses that would stay unknown.

use rustc_hash::FxHashSet;

use crate::diagnostic::Diagnostic;
use crate::program::facts::Calls;
use crate::program::{Callee, Program, Sense, TestCall};
use crate::stdlib;

/// Warns of a sense with no source. Hosts and simulations feed those, so one is suspect only among
/// senses that have sources, and only if no test feeds it.
pub fn check(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    if program.senses.iter().all(|sense| sense.source.is_none()) {
        return Vec::new();
    }
    let fed = calls.sites().flat_map(|(_, callee, _)| match callee {
        Callee::Test(TestCall::Give(senses)) => &senses[..],
        Callee::Test(TestCall::FeedSense(sense)) => std::slice::from_ref(sense),
        _ => &[],
    });
    // A test of one instance speaks for every instance of its agent.
    let fed: FxHashSet<_> = fed.map(|&id| program.senses[id].item.span).collect();
    let unfed = program.senses.iter().filter(|sense| {
        let span = sense.item.span;
        let is_built_in = program.sources.file(span.file).name.starts_with(stdlib::PREFIX);
        sense.source.is_none() && !fed.contains(&span) && !is_built_in
    });
    let warning = |sense: &Sense| {
        let message = format!("nothing feeds `{}`, so it stays unknown", sense.item.name);
        Diagnostic::warning("never-fed", sense.item.span, message)
            .help("give it a source with `from`")
            .help("if a host program or a simulation feeds it, give it a reading in a test")
    };
    unfed.map(warning).collect()
}
