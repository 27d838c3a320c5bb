//! Which actions run as part of which.

use rustc_hash::FxHashSet;

use super::Graph;
use crate::program::{Action, ActionId, Callee, ExprKind, Program, ResourceId, Table, Walk};
use crate::source::Span;

/// The longest list of resources that is cached for an action, so that memory is not quadratic.
const MAX_KEPT_RESOURCES: usize = 32;

/// The call graph of a program's actions.
pub struct Calls<'a> {
    program: &'a Program,
    sites: Table<ActionId, Vec<(&'a Callee, Span)>>,
    /// Each action, after those that it calls.
    order: Vec<ActionId>,
    /// All the resources that each action needs, if they are few.
    resources: Table<ActionId, Option<Vec<ResourceId>>>,
}

fn sites_in(action: &Action) -> Vec<(&Callee, Span)> {
    let mut sites = Vec::new();
    action.visit_exprs(&mut |expr| {
        if let ExprKind::Call(call) = &expr.kind {
            sites.push((&call.callee, expr.span));
        }
    });
    sites
}

/// `root` and all that it calls, going only where `enter` allows. That is asked once for each.
pub fn reach(
    program: &Program,
    root: ActionId,
    mut enter: impl FnMut(ActionId) -> bool,
) -> Vec<ActionId> {
    let mut reached = Vec::from_iter(enter(root).then_some(root));
    let (mut seen, mut next) = (FxHashSet::default(), 0);
    while let Some(&id) = reached.get(next) {
        let callees = sites_in(&program.actions[id]).into_iter().flat_map(|(it, _)| it.actions());
        reached.extend(callees.filter(|&&callee| seen.insert(callee) && enter(callee)));
        next += 1;
    }
    reached
}

impl<'a> Calls<'a> {
    pub fn new(program: &'a Program) -> Self {
        let sites = program.actions.iter().map(sites_in).collect();
        let mut calls = Self { program, sites, order: Vec::new(), resources: Table::default() };
        let graph = Graph::new(calls.edges());
        let alone = program.actions.ids().filter(|&id| !graph.contains(id));
        calls.order = alone.chain(graph.leaves_first()).collect();
        calls.resources =
            calls.all_reached(MAX_KEPT_RESOURCES, |id| program.actions[id].uses.clone());
        calls
    }

    /// Every call of any kind, with the action that makes it.
    pub fn sites(&self) -> impl Iterator<Item = (ActionId, &'a Callee, Span)> {
        let sites = self.sites.entries();
        sites.flat_map(|(id, sites)| sites.iter().map(move |&(callee, span)| (id, callee, span)))
    }

    /// Each action, after those that it calls.
    pub fn callees_first(&self) -> &[ActionId] {
        &self.order
    }

    /// The actions that one calls directly, and where.
    pub fn callees(&self, id: ActionId) -> impl Iterator<Item = (ActionId, Span)> {
        let sites = self.sites[id].iter();
        sites.flat_map(|&(callee, span)| callee.actions().iter().map(move |&id| (id, span)))
    }

    /// Each caller, with an action that it calls and where.
    pub fn edges(&self) -> impl Iterator<Item = (ActionId, ActionId, Span)> {
        let callers = self.sites.ids();
        callers.flat_map(|id| self.callees(id).map(move |(callee, span)| (id, callee, span)))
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

    /// For each action, the first call that it reaches and that `pick` takes, and where that is.
    pub fn first_call<T: Copy>(
        &self,
        pick: impl Fn(&'a Callee) -> Option<T>,
    ) -> Table<ActionId, Option<(T, Span)>> {
        self.first_reached(|id| self.sites[id].iter().find_map(|&(it, at)| Some((pick(it)?, at))))
    }

    /// For each action, all that `own` finds in it and in those that it reaches, sorted and without
    /// repeats. It is `None` where that is more than `max`.
    pub fn all_reached<T: Copy + Ord>(
        &self,
        max: usize,
        own: impl Fn(ActionId) -> Vec<T>,
    ) -> Table<ActionId, Option<Vec<T>>> {
        let mut found = self.sites.map(|_| None::<Vec<T>>);
        for &id in &self.order {
            let all = self.callees(id).try_fold(own(id), |mut all, (callee, _)| {
                all.extend(found[callee].as_ref()?);
                Some(all)
            });
            found[id] = all.map(distinct).filter(|all| all.len() <= max);
        }
        found
    }

    /// Every resource that a run of `root` needs.
    pub fn resources(&self, root: ActionId) -> Vec<ResourceId> {
        let mut all = Vec::new();
        reach(self.program, root, |id| {
            let kept = self.resources[id].as_ref();
            all.extend(kept.unwrap_or(&self.program.actions[id].uses));
            kept.is_none()
        });
        distinct(all)
    }
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
