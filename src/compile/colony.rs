//! Who watches each pheromone, and how the tasks of each plan hang together.

use super::graph::{Graph, NodeId};
use super::lists::Lists;
use crate::program::{ExprKind, Id, PheromoneId, Plan, PlanId, Program, SignalKind, Table};

#[derive(Debug)]
pub struct Colony {
    /// The nodes that put a question to each pheromone.
    pub watchers: Lists<PheromoneId, NodeId>,
    pub tasks: Table<PlanId, Vec<TaskPlan>>,
}

#[derive(Debug, Default)]
pub struct TaskPlan {
    /// The tasks that wait for it.
    pub leads_to: Vec<usize>,
    /// The place of its name among those of all tasks.
    pub name_order: u32,
    /// Whether its body reads each of its parameters. A run is saved with its locals, so it is
    /// not given a long list that it has no use for.
    pub reads: Vec<bool>,
}

impl Colony {
    pub fn new(program: &Program, graph: &Graph) -> Self {
        let watchers = graph.operators.iter().filter_map(|operator| {
            match program.signals[operator.signal].kind {
                SignalKind::Board { pheromone, .. } => Some((pheromone, operator.node)),
                _ => None,
            }
        });
        let tasks = program.plans.iter().flat_map(|plan| &plan.tasks);
        let mut names: Vec<&str> = tasks.map(|task| task.item.name.as_str()).collect();
        names.sort_unstable();
        Self {
            watchers: Lists::new(program.pheromones.len(), watchers),
            tasks: program.plans.map(|plan| task_plans(program, plan, &names)),
        }
    }
}

fn task_plans(program: &Program, plan: &Plan, names: &[&str]) -> Vec<TaskPlan> {
    let mut plans: Vec<_> = plan.tasks.iter().map(|_| TaskPlan::default()).collect();
    for (index, task) in plan.tasks.iter().enumerate() {
        task.needs.iter().for_each(|&need| plans[need].leads_to.push(index));
        plans[index].name_order = names.partition_point(|&name| name < &*task.item.name) as u32;
        let Some(action) = task.action.map(|action| &program.actions[action]) else { continue };
        let reads = &mut plans[index].reads;
        reads.resize(action.params.len(), false);
        action.walk_exprs(&mut |expr| {
            if let ExprKind::Local(local) = expr.kind
                && let Some(is_read) = reads.get_mut(local.index())
            {
                *is_read = true;
            }
        });
    }
    plans
}
