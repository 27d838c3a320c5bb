//! The longest that each reflex's action can be kept waiting for a resource.

use crate::diagnostic::Diagnostic;
use crate::program::facts::{Calls, Holder, UNBOUNDED, stop_times};
use crate::program::{ActionId, Millis, Program, ResourceId, RuleId};
use crate::source::Span;
use crate::value::Text;

#[derive(Debug, Clone, PartialEq)]
pub struct ReflexWait {
    pub reflex: RuleId,
    /// `None` if it has no bound.
    pub wait: Option<Millis>,
    /// The run that can keep it waiting longest, if any shares a resource with it.
    pub blocker: Option<Blocker>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Blocker {
    /// The rule or task.
    pub name: Text,
    pub resource: ResourceId,
    /// Its longest `atomic` block.
    pub atomic: Option<(Millis, Span)>,
    /// The most that its undos take, or the loop in which they pile up without bound.
    pub undos: Result<Millis, Span>,
}

impl ReflexWait {
    /// The reason in words, such as "`grasp` has `arm`: 3s in `atomic`, then 1s of undos".
    pub fn cause(&self, program: &Program) -> String {
        if program.rules[self.reflex].action.is_none() {
            return "it only holds outputs".to_owned();
        }
        let Some(blocker) = &self.blocker else {
            return "no lower run shares a resource with it".to_owned();
        };
        let atomic = blocker.atomic.map(|(limit, _)| format!("{} in `atomic`", duration(limit)));
        let undos = match blocker.undos {
            Ok(0) => None,
            Ok(total) => Some(format!("{} of undos", duration(total))),
            Err(_) => Some("undos that pile up in a loop".to_owned()),
        };
        let parts: Vec<_> = atomic.into_iter().chain(undos).collect();
        let how =
            if parts.is_empty() { "it lets go at once".into() } else { parts.join(", then ") };
        format!("`{}` may have `{}`: {how}", blocker.name, program.resources[blocker.resource].name)
    }
}

/// The longest wait of each reflex.
pub fn reflex_waits(program: &Program) -> Vec<ReflexWait> {
    waits(program, &Calls::new(program))
}

fn waits(program: &Program, calls: &Calls) -> Vec<ReflexWait> {
    let times = stop_times(program, calls);
    let wait = |run: ActionId| times[run].total();
    let runs =
        Holder::all(program).filter_map(|it| Some((it.priority(program), it.action(program)?)));
    let mut runs: Vec<_> = runs.filter(|&(priority, _)| priority > 0).collect();
    runs.sort_unstable();
    // For each resource, by rising priority, each run that is slower than all before it.
    let mut slowest = program.resources.map(|_| Vec::<(u32, ActionId)>::new());
    for (priority, run) in runs {
        for resource in calls.resources(run) {
            if slowest[resource].last().is_none_or(|&(_, other)| wait(other) < wait(run)) {
                slowest[resource].push((priority, run));
            }
        }
    }
    let reflexes = program.rules.entries().filter(|(_, rule)| rule.is_reflex());
    let waits = reflexes.map(|(reflex, rule)| {
        let wanted = rule.action.into_iter().flat_map(|action| calls.resources(action));
        let rivals = wanted.filter_map(|resource| {
            let lower =
                slowest[resource].partition_point(|&(priority, _)| priority < rule.priority);
            Some((slowest[resource][..lower].last()?.1, resource))
        });
        let worst = rivals.max_by_key(|&(run, _)| wait(run));
        let blocker = worst.map(|(run, resource)| Blocker {
            name: program.action_name(run).into(),
            resource,
            atomic: times[run].atomic,
            undos: times[run].endless.map_or(Ok(times[run].undos()), Err),
        });
        let wait = worst.map_or(0, |(run, _)| wait(run));
        ReflexWait { reflex, wait: Some(wait).filter(|&wait| wait < UNBOUNDED), blocker }
    });
    waits.collect()
}

pub fn check(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    if program.rules.iter().all(|rule| rule.deadline.is_none()) {
        return Vec::new();
    }
    waits(program, calls).iter().filter_map(|wait| missed(program, wait)).collect()
}

fn missed(program: &Program, worst: &ReflexWait) -> Option<Diagnostic> {
    let (rule, blocker) = (&program.rules[worst.reflex], worst.blocker.as_ref()?);
    let (deadline, span) = rule.deadline?;
    let length = match worst.wait {
        Some(wait) if wait <= deadline => return None,
        Some(wait) => format!("for {}", duration(wait)),
        None => "without bound".to_owned(),
    };
    let (name, deadline) = (&rule.item.name, duration(deadline));
    let message = format!("`{name}` can be kept waiting {length}, past its deadline of {deadline}");
    let mut error =
        Diagnostic::error("deadline-missed", span, message).label(span, worst.cause(program));
    let first_word = |span: Span| {
        let length = program.sources.text(span).find([' ', '(']).unwrap_or(0);
        Span { end: span.start + length as u32, ..span }
    };
    if let Some((_, atomic)) = blocker.atomic {
        error = error.label(first_word(atomic), "this cannot be interrupted");
    }
    Some(match blocker.undos {
        Ok(_) => error.help("shorten the `atomic` or the undos; an `undo` with no limit counts 5s"),
        Err(endless) => error
            .label(first_word(endless), "each round adds an undo")
            .help("end each round with a `checkpoint`, or `repeat` a constant number of times"),
    })
}

fn duration(millis: Millis) -> String {
    format!("{}s", millis as f64 / 1000.0)
}
