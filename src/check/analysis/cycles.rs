//! Things that depend on themselves: values, `only_if`s, actions and tasks.

use super::arrows;
use crate::diagnostic::Diagnostic;
use crate::program::facts::{Calls, Cycle, Graph, Reads, computed_in};
use crate::program::{ActionId, Callee, Live, PlanId, Program};

const MAX_LABELS: usize = 8;

pub fn check(program: &Program, calls: &Calls, reads: &Reads) -> Vec<Diagnostic> {
    let mut found = values(program, reads);
    found.extend(gates(program, reads));
    found.extend(recursion(program, calls));
    found.extend(tasks(program));
    found
}

/// The error for a cycle. `problem` follows the first name in the message, and `link` stands between two names.
fn report<'a, N: Copy>(
    code: &'static str,
    cycle: &Cycle<N>,
    name: impl Fn(N) -> &'a str,
    (problem, link): (&str, &str),
) -> Diagnostic {
    let mut names: Vec<_> = cycle.iter().map(|&(node, _)| name(node)).collect();
    names.push(names[0]);
    let message = format!("`{}` {problem}: {}", names[0], arrows(names.clone()));
    let steps = cycle.iter().zip(names.windows(2)).filter(|(_, pair)| pair[0] != pair[1]);
    steps
        .take(MAX_LABELS)
        .fold(Diagnostic::error(code, cycle[0].1, message), |error, (step, pair)| {
            error.label(step.1, format!("`{}` {link} `{}`", pair[0], pair[1]))
        })
}

/// The declaration that a value in a cycle belongs to.
fn name_of(program: &Program, live: Live) -> &str {
    match live {
        Live::Signal(id) => program.signals[id].item.owner(),
        Live::Active(id) => &program.rules[id].item.name,
        Live::Output(id) => &program.outputs[id].item.name,
        _ => "",
    }
}

fn values(program: &Program, reads: &Reads) -> Vec<Diagnostic> {
    let error = |cycle| {
        report("cycle", &cycle, |live| name_of(program, live), ("depends on itself", "reads"))
            .help("to remember something, use `until` or a `state`")
    };
    Graph::new(reads.edges()).cycles(|_| true).map(error).collect()
}

fn gates(program: &Program, reads: &Reads) -> Vec<Diagnostic> {
    if program.outputs.iter().all(|output| output.only_if.is_none()) {
        return Vec::new();
    }
    let gates = program.outputs.entries().flat_map(|(id, output)| {
        let reads = computed_in(&output.only_if).into_iter();
        reads.map(move |(read, span)| (Live::Output(id), read, span))
    });
    let signals = reads.edges().filter(|(reader, ..)| matches!(reader, Live::Signal(_)));
    let error = |cycle| {
        let words = ("waits for itself through `only_if`", "needs");
        report("cycle", &cycle, |live| name_of(program, live), words)
            .help("to keep outputs from being on together, use `exclusive`")
            .help("to limit how long one is on, use `max_on`, `min_off` or `quota`")
    };
    let graph = Graph::new(gates.chain(signals));
    graph.cycles(|live| matches!(live, Live::Output(_))).map(error).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Routine {
    Action(ActionId),
    Plan(PlanId),
}

fn recursion(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    use Routine::{Action, Plan};
    let mut edges: Vec<_> =
        calls.edges().map(|(a, b, span)| (Action(a), Action(b), span)).collect();
    edges.extend(calls.sites().filter_map(|(id, callee, span)| match callee {
        Callee::Plan(plan) => Some((Action(id), Plan(*plan), span)),
        _ => None,
    }));
    for (id, plan) in program.plans.entries() {
        let tasks = plan.tasks.iter();
        edges.extend(
            tasks.filter_map(|task| Some((Plan(id), Action(task.action?), task.item.span))),
        );
    }
    let name = |routine| match routine {
        Action(id) => program.action_name(id),
        Plan(id) => &program.plans[id].item.name,
    };
    let error = |cycle| {
        report("cycle", &cycle, name, ("calls itself", "runs"))
            .help("hill has no recursion; use `while`, `repeat` or `for`")
    };
    Graph::new(edges).cycles(|_| true).map(error).collect()
}

fn tasks(program: &Program) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for plan in program.plans.iter() {
        let edges = plan.tasks.iter().enumerate().flat_map(|(index, task)| {
            task.needs.iter().map(move |&needed| (index, needed, task.item.span))
        });
        let name = |index: usize| plan.tasks[index].item.name.as_str();
        found.extend(Graph::new(edges).cycles(|_| true).map(|cycle| {
            report("task-cycle", &cycle, name, ("can never start", "waits for"))
                .help("a task waits for those in its `after`, and those whose results it reads")
        }));
    }
    found
}
