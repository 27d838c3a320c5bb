//! Who can hold an output.

use std::cmp::Reverse;

use super::Calls;
use crate::program::{
    Action, ActionId, Hold, Item, OutputId, PlanId, Program, RuleId, Stmt, StmtKind,
};

/// A rule, or a plan's task of this index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    Rule(RuleId),
    Task(PlanId, usize),
}

impl Holder {
    /// Every rule, and then every task.
    pub fn all(program: &Program) -> impl Iterator<Item = Self> {
        let plans = program.plans.entries();
        let tasks =
            plans.flat_map(|(id, plan)| (0..plan.tasks.len()).map(move |at| Self::Task(id, at)));
        program.rules.ids().map(Self::Rule).chain(tasks)
    }

    pub fn item(self, program: &Program) -> &Item {
        self.parts(program).0
    }

    pub fn priority(self, program: &Program) -> u32 {
        self.parts(program).1
    }

    pub fn name(self, program: &Program) -> String {
        match self {
            Self::Rule(_) => self.item(program).name.to_string(),
            Self::Task(plan, _) => {
                format!("{}.{}", program.plans[plan].item.name, self.item(program).name)
            }
        }
    }

    pub fn action(self, program: &Program) -> Option<ActionId> {
        self.parts(program).2
    }

    /// The holds that are clauses of its own.
    pub fn holds(self, program: &Program) -> &[Hold] {
        if let Self::Rule(id) = self { &program.rules[id].holds } else { &[] }
    }

    fn parts(self, program: &Program) -> (&Item, u32, Option<ActionId>) {
        match self {
            Self::Rule(id) => {
                let rule = &program.rules[id];
                (&rule.item, rule.priority, rule.action)
            }
            Self::Task(plan, at) => {
                let task = &program.plans[plan].tasks[at];
                (&task.item, task.priority, task.action)
            }
        }
    }
}

/// The `hold` statements of an action itself.
pub fn holds_in(action: &Action) -> Vec<&Hold> {
    let mut holds = Vec::new();
    Stmt::walk(&action.body, &mut |statement| {
        if let StmtKind::Hold(hold) = &statement.kind {
            holds.push(hold);
        }
    });
    holds
}

/// Each holder of an output, highest first, with the first of its holds.
pub fn holders_of(program: &Program, output: OutputId) -> Vec<(Holder, &Hold)> {
    let own = |id| holds_in(&program.actions[id]).into_iter().find(|hold| hold.output == output);
    let reached = Calls::new(program).first_reached(own);
    let hold = |holder: Holder| {
        let own = holder.holds(program).iter().find(|hold| hold.output == output);
        Some((holder, own.or_else(|| reached[holder.action(program)?])?))
    };
    let mut holders: Vec<_> = Holder::all(program).filter_map(hold).collect();
    holders.sort_by_key(|(it, _)| (Reverse(it.priority(program)), &it.item(program).name));
    holders
}
