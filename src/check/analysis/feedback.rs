//! A rule's hold that depends at once on its own output would chase itself for ever.

use rustc_hash::FxHashSet;

use crate::diagnostic::Diagnostic;
use crate::program::facts::{Graph, Read, Reads, computed_in};
use crate::program::{Hold, Live, Program, Rule, RuleId, SignalKind};
use crate::source::Span;

pub fn check(program: &Program, reads: &Reads) -> Vec<Diagnostic> {
    let rules = || program.rules.entries().filter(|(_, rule)| rule.priority > 0);
    let inputs =
        |id: RuleId, hold: &Hold| [reads.of(Live::Active(id)), &computed_in(hold)].concat();
    let held = rules().flat_map(|(id, rule)| rule.holds.iter().map(move |hold| (id, hold)));
    let held = held.flat_map(|(id, hold)| {
        inputs(id, hold).into_iter().map(|(read, span)| (Live::Output(hold.output), read, span))
    });
    let graph =
        Graph::new(reads.edges().filter(|&(reader, ..)| is_instant(program, reader)).chain(held));
    let error = |(id, rule): (RuleId, &Rule)| {
        rule.holds.iter().find_map(|hold| {
            let read = own_read(reads, &graph, Live::Output(hold.output), inputs(id, hold))?;
            let (name, output) = (&rule.item.name, &program.outputs[hold.output].item.name);
            let message = format!("`{name}` decides `{output}` by looking at `{output}` itself");
            let error = Diagnostic::error("feedback-loop", hold.span, message)
                .label(hold.span, "this hold changes it")
                .label(read, "and this reads it")
                .help("to stay on until something happens, write `when a until b`")
                .help("a hold may see its own output only through `within`, `until` or a window");
            Some(error)
        })
    };
    rules().filter_map(error).collect()
}

/// Whether a change of what it reads can change it there and then, with no memory in between.
fn is_instant(program: &Program, live: Live) -> bool {
    use SignalKind::{Count, Total, Until, Window, Within};
    let Live::Signal(id) = live else { return true };
    !matches!(
        program.signals[id].kind,
        Within { .. } | Until { .. } | Window { .. } | Total { .. } | Count { .. }
    )
}

/// Where `output` is read, by `pending` or on the way from there. Only its component is searched.
fn own_read(
    reads: &Reads,
    graph: &Graph<Live>,
    output: Live,
    mut pending: Vec<Read>,
) -> Option<Span> {
    let mut seen = FxHashSet::default();
    while let Some((live, span)) = pending.pop() {
        if live == output {
            return Some(span);
        }
        if graph.reach_each_other(live, output) && seen.insert(live) {
            pending.extend(reads.of(live));
        }
    }
    None
}
