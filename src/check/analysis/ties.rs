//! Rules and tasks of one priority that would fight over an output or a resource.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::Diagnostic;
use crate::program::facts::{Calls, Holder, holds_in, reach};
use crate::program::{ActionId, Hold, Placed, PlanId, Program, Table, WorkerId};
use crate::value::Value;

type Claim<'a> = (Holder, &'a Hold);

pub fn check(program: &Program, calls: &Calls) -> Vec<Diagnostic> {
    let key = |&(holder, hold): &Claim| (hold.output, holder.priority(program));
    let mut claims = claims(program, calls);
    claims.sort_by_key(key);
    // One change of priority settles all that two holders fight over.
    let mut pairs = FxHashSet::default();
    let mut is_new = |a: Holder, b: Holder| pairs.insert((a.min(b), a.max(b)));
    let fights = claims.chunk_by(|a, b| key(a) == key(b)).filter_map(|it| fight(program, it));
    let mut found: Vec<_> =
        fights.filter(|(a, b)| is_new(a.0, b.0)).map(|(a, b)| over_output(program, a, b)).collect();

    let mut users = FxHashMap::default();
    for (id, rule) in program.rules.entries().filter(|(_, rule)| rule.is_reflex()) {
        let user = Holder::Rule(id);
        for resource in rule.action.map(|action| calls.resources(action)).unwrap_or_default() {
            let first = *users.entry((resource, rule.priority)).or_insert(user);
            if first != user && is_new(first, user) {
                let what = format!("use `{}`", program.resources[resource].name);
                found.push(tie(program, first, user, &what));
            }
        }
    }
    found
}

/// Every hold, with its holder. Rules come before tasks.
fn claims<'a>(program: &'a Program, calls: &Calls) -> Vec<Claim<'a>> {
    let holds: Table<ActionId, _> = program.actions.iter().map(holds_in).collect();
    let reaches_hold = calls.first_reached(|id| holds[id].first());
    let (mut claims, mut visits) = (Vec::new(), FxHashMap::<_, usize>::default());
    for holder in Holder::all(program).filter(|it| it.priority(program) > 0) {
        // Two rules of a priority show every tie that an action's holds can be part of.
        let enter = |action| {
            reaches_hold[action].is_some() && {
                let visits = visits.entry((action, holder.priority(program))).or_default();
                *visits += usize::from(matches!(holder, Holder::Rule(_)));
                *visits <= 2
            }
        };
        let reached =
            holder.action(program).map(|it| reach(program, it, enter)).unwrap_or_default();
        let called = reached.iter().flat_map(|&action| &holds[action]).copied();
        let all = holder.holds(program).iter().chain(called);
        let sound = all.filter(|hold| hold.value.as_constant().is_none_or(Value::is_known));
        claims.extend(sound.map(|hold| (holder, hold)));
    }
    claims
}

/// Two holds that may differ, of holders that may run at once.
fn fight<'a>(program: &Program, claims: &[Claim<'a>]) -> Option<(Claim<'a>, Claim<'a>)> {
    let rival = |(holder, hold): Claim<'a>, may_meet: &dyn Fn(Holder) -> bool| {
        let constant = hold.value.as_constant();
        let differs = |rival: &Hold| constant.is_none() || rival.value.as_constant() != constant;
        let rival = claims.iter().find(|it| it.0 != holder && differs(it.1) && may_meet(it.0))?;
        Some(((holder, hold), *rival))
    };
    // If any two holders differ, one of these two differs from another.
    let first = claims[0];
    let other = *claims.iter().find(|claim| claim.0 != first.0)?;
    let any = [first, other].into_iter().find_map(|claim| rival(claim, &|_| true))?;
    if matches!(any, ((Holder::Rule(_), _), _) | (_, (Holder::Rule(_), _))) {
        return Some(any);
    }
    let mut order = TaskOrder { program, before: FxHashMap::default() };
    claims.iter().for_each(|claim| order.add(claim.0));
    claims.iter().find_map(|&claim| rival(claim, &|other| order.may_meet(claim.0, other)))
}

struct TaskOrder<'a> {
    program: &'a Program,
    /// For a task, which of its plan's tasks it waits for, directly or not.
    before: FxHashMap<(PlanId, usize), Vec<bool>>,
}

impl TaskOrder<'_> {
    fn add(&mut self, holder: Holder) {
        let Holder::Task(plan, at) = holder else { return };
        let tasks = &self.program.plans[plan].tasks;
        self.before.entry((plan, at)).or_insert_with(|| {
            let (mut before, mut pending) = (vec![false; tasks.len()], vec![at]);
            while let Some(task) = pending.pop() {
                let needs = tasks[task].needs.iter();
                pending.extend(needs.filter(|&&need| !std::mem::replace(&mut before[need], true)));
            }
            before
        });
    }

    fn may_meet(&self, a: Holder, b: Holder) -> bool {
        let (Holder::Task(p, a), Holder::Task(q, b)) = (a, b) else { return true };
        let is_ordered = p == q && (self.before[&(p, a)][b] || self.before[&(p, b)][a]);
        let worker = self.program.plans[p].tasks[a].worker;
        !(is_ordered || worker == self.program.plans[q].tasks[b].worker && self.is_alone(worker))
    }

    /// Whether it does one task at a time.
    fn is_alone(&self, worker: WorkerId) -> bool {
        let devices = self.program.devices.iter();
        let homes = devices.filter(|it| it.runs.iter().any(|it| it.0 == Placed::Worker(worker)));
        self.program.workers[worker].slots == 1 && homes.count() <= 1
    }
}

fn over_output(program: &Program, a: Claim, b: Claim) -> Diagnostic {
    let what = format!("hold `{}`", program.outputs[a.1.output].item.name);
    let error = tie(program, a.0.min(b.0), a.0.max(b.0), &what);
    let place = |(holder, hold): Claim| holder.item(program).made_at.unwrap_or(hold.span);
    if place(a) == place(b) {
        return error.label(place(a), "both hold it here");
    }
    [a, b].iter().fold(error, |error, &claim| {
        error.label(place(claim), format!("`{}` holds it here", claim.0.name(program)))
    })
}

fn tie(program: &Program, first: Holder, second: Holder, what: &str) -> Diagnostic {
    let (a, b, priority) = (first.name(program), second.name(program), first.priority(program));
    let message = format!("`{a}` and `{b}` both {what} at priority {priority}");
    Diagnostic::error("priority-tie", second.item(program).place(), message)
        .help("give the one that should win a higher priority")
}
