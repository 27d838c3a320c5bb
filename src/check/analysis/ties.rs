//! Rules of one priority that would fight over an output or a resource.

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::Calls;
use crate::diagnostic::Diagnostic;
use crate::program::{ActionId, Hold, Program, RuleId, Stmt, StmtKind, Table};
use crate::value::Value;

type Holder<'a> = (RuleId, &'a Hold);

pub fn check(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    let key = |&(rule, hold): &Holder| (hold.output, program.rules[rule].priority);
    let mut holders = holders(program, calls);
    holders.sort_by_key(key);
    // One change of priority settles all that two rules fight over.
    let mut pairs = FxHashSet::default();
    let mut is_new = |a: RuleId, b: RuleId| pairs.insert((a.min(b), a.max(b)));
    let fights = holders.chunk_by(|a, b| key(a) == key(b)).filter_map(fight);
    let mut found: Vec<_> =
        fights.filter(|(a, b)| is_new(a.0, b.0)).map(|(a, b)| over_output(program, a, b)).collect();

    let mut users = FxHashMap::default();
    for (id, rule) in program.rules.entries().filter(|(_, rule)| rule.is_reflex()) {
        for resource in rule.action.map(|action| calls.resources(action)).unwrap_or_default() {
            let first = *users.entry((resource, rule.priority)).or_insert(id);
            if first != id && is_new(first, id) {
                let what = format!("use `{}`", program.resources[resource].name);
                found.push(tie(program, first, id, &what));
            }
        }
    }
    found
}

fn holders<'a>(program: &'a Program, calls: &Calls) -> Vec<Holder<'a>> {
    let holds: Table<ActionId, Vec<&Hold>> = (program.actions.iter())
        .map(|action| {
            let mut holds = Vec::new();
            Stmt::walk(&action.body, &mut |statement| {
                if let StmtKind::Hold(hold) = &statement.kind {
                    holds.push(hold);
                }
            });
            holds
        })
        .collect();
    let reaches_hold = calls.first_reached(|id| holds[id].first());
    let (mut holders, mut visits) = (Vec::new(), FxHashMap::<_, usize>::default());
    for (id, rule) in program.rules.entries().filter(|(_, rule)| rule.priority > 0) {
        // Two rules of a priority show every tie that an action's holds can be part of.
        let enter = |action| {
            reaches_hold[action].is_some() && {
                let visits = visits.entry((action, rule.priority)).or_default();
                *visits += 1;
                *visits <= 2
            }
        };
        let reached = rule.action.map(|action| calls.reach(action, enter)).unwrap_or_default();
        let all =
            rule.holds.iter().chain(reached.iter().flat_map(|&action| &holds[action]).copied());
        let sound = all.filter(|hold| hold.value.as_constant().is_none_or(Value::is_known));
        holders.extend(sound.map(|hold| (id, hold)));
    }
    holders
}

/// Two holds of different rules that may differ.
fn fight<'a>(holders: &[Holder<'a>]) -> Option<(Holder<'a>, Holder<'a>)> {
    let first = holders[0];
    let other = *holders.iter().find(|holder| holder.0 != first.0)?;
    [first, other].into_iter().find_map(|(rule, hold)| {
        let constant = hold.value.as_constant();
        let differs = |rival: &Hold| constant.is_none() || rival.value.as_constant() != constant;
        let rival = holders.iter().find(|rival| rival.0 != rule && differs(rival.1))?;
        Some(((rule, hold), *rival))
    })
}

fn over_output(program: &Program, a: Holder, b: Holder) -> Diagnostic {
    let what = format!("hold `{}`", program.outputs[a.1.output].item.name);
    let error = tie(program, a.0.min(b.0), a.0.max(b.0), &what);
    if a.1.span == b.1.span {
        return error.label(a.1.span, "both hold it here");
    }
    [a, b].iter().fold(error, |error, (rule, hold)| {
        error.label(hold.span, format!("`{}` holds it here", program.rules[*rule].item.name))
    })
}

fn tie(program: &Program, first: RuleId, second: RuleId, what: &str) -> Diagnostic {
    let (a, b) = (&program.rules[first].item, &program.rules[second].item);
    let priority = program.rules[first].priority;
    let message = format!("`{}` and `{}` both {what} at priority {priority}", a.name, b.name);
    Diagnostic::error("priority-tie", b.span, message)
        .help("give the one that should win a higher priority")
}
