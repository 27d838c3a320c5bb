//! What a program's declarations promise of one output.

use super::condition::Condition;
use crate::program::facts::{Holder, holders_of, holds_in};
use crate::program::{
    BinaryOp, Expr, ExprKind, Hold, Live, Millis, Output, OutputId, Program, Refresh, Rule,
    SAFETY_PRIORITY, SignalKind, Stmt, StmtKind,
};
use crate::sim::world::site::Part;
use crate::value::Value;

pub struct Contract<'a> {
    pub output: &'a Output,
    /// It is written only when its value changes, whatever the device is doing.
    pub is_left_alone: bool,
    /// The rules that hold it at something other than the safe value.
    pub holders: Vec<RuleHold<'a>>,
    /// Whether a run may hold it.
    pub is_held_by_runs: bool,
    /// The guards that outrank all those.
    pub guards: Vec<RuleHold<'a>>,
    /// The latches that keep such a guard active.
    pub latches: Vec<Latch<'a>>,
    /// The `when` of its only holder, if that never lets go while it is active.
    pub wanted: Option<Condition<'a>>,
    /// The value that it has while `wanted` is true and no guard is, if nothing else has a say.
    pub held: Option<&'a Value>,
    pub only_if: Condition<'a>,
    /// The actuators that it is `exclusive` with.
    pub rivals: Vec<usize>,
}

pub struct RuleHold<'a> {
    pub rule: &'a Rule,
    pub when: Condition<'a>,
}

/// `set until clear`.
#[derive(Clone)]
pub struct Latch<'a> {
    pub rule: &'a Rule,
    pub set: Condition<'a>,
    pub clear: Condition<'a>,
}

impl<'a> Contract<'a> {
    pub fn new(part: &'a Part, id: OutputId) -> Self {
        let program = part.program();
        let output = &program.outputs[id];
        let when =
            |rule: &'a Rule| RuleHold { rule, when: Condition::of_rule(part, rule.when.as_ref()) };
        let (mut holders, mut guards, mut runs) = (Vec::new(), Vec::new(), Vec::new());
        let (mut top, mut value, mut is_contested) = (None, None, false);
        // They come highest first.
        for (holder, hold) in holders_of(program, id) {
            let priority = holder.priority(program);
            match holder {
                Holder::Rule(rule) if holder.holds(program).iter().any(|it| it.output == id) => {
                    let rule = &program.rules[rule];
                    if hold.value.as_constant() != Some(&output.safe) {
                        value = hold.value.as_constant();
                        top = top.max(Some(priority));
                        holders.push(when(rule));
                    } else if priority >= SAFETY_PRIORITY {
                        guards.push(when(rule));
                    } else {
                        is_contested = true;
                    }
                    // `holders_of` gives only its first hold, and its run may have another.
                    if rule.action.is_some() {
                        top = top.max(Some(priority.saturating_sub(1)));
                        runs.push(None);
                    }
                }
                _ => {
                    top = top.max(Some(priority));
                    runs.push(if let Holder::Rule(rule) = holder { Some(rule) } else { None });
                }
            }
        }
        // A run that another device starts has no rule here.
        let mut holds = program.actions.iter().flat_map(holds_in);
        if runs.is_empty() && holds.any(|hold| hold.output == id) {
            (top, runs) = (Some(u32::MAX), vec![None]);
        }
        let guard_count = guards.len();
        guards.retain(|guard| Some(guard.rule.priority) > top);
        let wanted = match (&holders[..], &runs[..]) {
            ([only], []) if value.is_some() => Some(only.when.clone()),
            ([], &[Some(rule)]) => {
                let rule = &program.rules[rule];
                outlasts(program, rule, id).then(|| when(rule).when)
            }
            _ => None,
        };
        let has_others = is_contested || guards.len() < guard_count || !runs.is_empty();
        let is_bound = output.is_bound() || part.compiled().tie_group(id).is_some();
        let groups = program.exclusives.iter().filter(|group| group.outputs.contains(&id));
        let rivals = groups.flat_map(|group| &group.outputs).filter(|rival| **rival != id);
        let mut latches = Vec::new();
        for guard in &guards {
            add_latches(part, guard.rule, guard.rule.when.as_ref(), &mut latches);
        }
        Self {
            output,
            is_left_alone: output.refresh == Refresh::Never && !is_bound,
            holders,
            is_held_by_runs: !runs.is_empty(),
            guards,
            latches,
            held: value.filter(|_| !has_others && !is_bound && wanted.is_some()),
            wanted,
            only_if: Condition::new(part, output.only_if.as_ref()),
            rivals: rivals.filter_map(|rival| part.actuator(*rival)).collect(),
        }
    }

    /// How long its device may say something else before hill takes a write to have failed.
    pub fn settle(&self) -> Millis {
        self.output.readback.as_ref().map_or(0, |readback| readback.settle)
    }
}

/// Whether a rule keeps trying to hold an output for longer than its `max_on`, and does no more.
fn outlasts(program: &Program, rule: &Rule, id: OutputId) -> bool {
    let body = rule.action.filter(|_| rule.insists()).map(|it| &program.actions[it].body[..]);
    let Some([Stmt { kind: StmtKind::Hold(Hold { output, .. }), .. }, wait]) = body else {
        return false;
    };
    let StmtKind::Wait(length) = &wait.kind else { return false };
    *output == id && length.as_constant().and_then(Value::as_millis) > program.outputs[id].max_on
}

/// The latches of which any one makes a condition true.
fn add_latches<'a>(
    part: &'a Part,
    rule: &'a Rule,
    expr: Option<&'a Expr>,
    to: &mut Vec<Latch<'a>>,
) {
    match expr.map(|expr| &expr.kind) {
        Some(ExprKind::Binary(BinaryOp::Or, operands)) => {
            operands.iter().for_each(|operand| add_latches(part, rule, Some(operand), to));
        }
        Some(ExprKind::Live(Live::Signal(signal))) => match &part.program().signals[*signal].kind {
            SignalKind::Let(value) => add_latches(part, rule, Some(value), to),
            SignalKind::Until { set, clear } => {
                let [set, clear] = [set, clear].map(|it| Condition::of_rule(part, Some(it)));
                to.push(Latch { rule, set, clear });
            }
            _ => {}
        },
        _ => {}
    }
}
