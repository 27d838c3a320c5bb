//! Which actions run as part of which.

use rustc_hash::FxHashSet;

use super::graph::Graph;
use crate::program::{ActionId, Call, Callee, Expr, ExprKind, Program, ResourceId, Table};
use crate::source::Span;

/// Longer lists of resources are not kept for each action, which could take quadratic memory.
const FEW: usize = 32;

pub struct Calls<'a> {
    program: &'a Program,
    /// Every call in each action, of any kind.
    pub sites: Table<ActionId, Vec<(&'a Callee, Span)>>,
    /// Each action, after those that it calls.
    pub order: Vec<ActionId>,
    /// One of the resources that each action needs, for itself or for an action that it calls.
    pub a_resource: Table<ActionId, Option<ResourceId>>,
    /// All that it needs, if they are few.
    few_resources: Table<ActionId, Option<Vec<ResourceId>>>,
}

/// The actions that a call runs as part of the caller's run.
pub fn actions_of(callee: &Callee) -> &[ActionId] {
    match callee {
        Callee::Action(action) => std::slice::from_ref(action),
        Callee::Ask(ask) => &ask.tools,
        _ => &[],
    }
}

/// The calls in an expression.
pub fn calls_in(expr: &Expr) -> Vec<(&Call, Span)> {
    let mut calls = Vec::new();
    expr.walk(&mut |part| {
        if let ExprKind::Call(call) = &part.kind {
            calls.push((&**call, part.span));
        }
    });
    calls
}

impl<'a> Calls<'a> {
    pub fn new(program: &'a Program) -> Self {
        let sites = program.actions.iter().map(|action| {
            let mut sites = Vec::new();
            action.walk_exprs(&mut |expr| {
                if let ExprKind::Call(call) = &expr.kind {
                    sites.push((&call.callee, expr.span));
                }
            });
            sites
        });
        let (order, a_resource) = Default::default();
        let few_resources = program.actions.map(|_| None);
        let mut calls = Self { program, sites: sites.collect(), order, a_resource, few_resources };
        let graph = Graph::new(calls.edges());
        let alone = program.actions.ids().filter(|&id| !graph.contains(id));
        calls.order = alone.chain(graph.leaves_first()).collect();
        calls.a_resource = calls.first_reached(|id| program.actions[id].uses.first().copied());
        for &id in &calls.order {
            let callees =
                calls.callees(id).map(|(callee, _)| calls.few_resources[callee].as_deref());
            let parts: Option<Vec<_>> = callees.chain([Some(&*program.actions[id].uses)]).collect();
            calls.few_resources[id] =
                parts.map(|parts| distinct(parts.concat())).filter(|all| all.len() <= FEW);
        }
        calls
    }

    pub fn callees(&self, id: ActionId) -> impl Iterator<Item = (ActionId, Span)> {
        let sites = self.sites[id].iter();
        sites.flat_map(|&(callee, span)| actions_of(callee).iter().map(move |&id| (id, span)))
    }

    pub fn edges(&self) -> impl Iterator<Item = (ActionId, ActionId, Span)> {
        self.sites
            .ids()
            .flat_map(|id| self.callees(id).map(move |(callee, span)| (id, callee, span)))
    }

    /// For each action, what `own` finds in it, or else in an action that it reaches.
    pub fn first_reached<T: Copy>(
        &self,
        own: impl Fn(ActionId) -> Option<T>,
    ) -> Table<ActionId, Option<T>> {
        let mut found = self.sites.map(|_| None);
        for &id in &self.order {
            found[id] = own(id).or_else(|| self.callees(id).find_map(|(callee, _)| found[callee]));
        }
        found
    }

    /// `root` and all that it calls, going only where `enter` allows. It is asked once for each.
    pub fn reach(&self, root: ActionId, mut enter: impl FnMut(ActionId) -> bool) -> Vec<ActionId> {
        if !enter(root) {
            return Vec::new();
        }
        let (mut reached, mut seen, mut next) = (vec![root], FxHashSet::default(), 0);
        while let Some(&id) = reached.get(next) {
            let callees = self.callees(id).map(|(callee, _)| callee);
            reached.extend(callees.filter(|&callee| seen.insert(callee) && enter(callee)));
            next += 1;
        }
        reached
    }

    /// Every resource that a run of `root` needs.
    pub fn resources(&self, root: ActionId) -> Vec<ResourceId> {
        let mut all = Vec::new();
        self.reach(root, |id| {
            let few = self.few_resources[id].as_ref();
            all.extend(few.unwrap_or(&self.program.actions[id].uses));
            few.is_none()
        });
        distinct(all)
    }
}

fn distinct(mut resources: Vec<ResourceId>) -> Vec<ResourceId> {
    resources.sort_unstable();
    resources.dedup();
    resources
}
