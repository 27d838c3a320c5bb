//! What reaches what in a program. `let`s, time operators and actions are folded into the rules
//! that use them.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::check::analysis::{Placement, item};
use crate::program::{
    ActionId, BoardOp, Callee, DeviceId, EventId, Expr, ExprKind, Live, ModelId, Origin, Part,
    Period, PheromoneId, Placed, PlanId, Program, SignalId, SignalKind, Stmt, StmtKind,
};

pub struct Graph<'a> {
    pub(super) program: &'a Program,
    /// By device. What is on none comes first.
    pub(super) groups: BTreeMap<Option<DeviceId>, Vec<Node>>,
    pub(super) edges: BTreeMap<(Node, Node), Edge>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Node {
    Thing(Placed),
    Pheromone(PheromoneId),
    Plan(PlanId),
    Model(ModelId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    Plain,
    /// Into a reflex, or out of one.
    Reflex,
    OnlyIf,
}

impl<'a> Graph<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut edges = BTreeMap::new();
        let mut trace = |node, edge, follow: &dyn Fn(&mut Tracer)| {
            let mut tracer = Tracer { program, node, edge, edges: &mut edges, pending: Vec::new() };
            follow(&mut tracer);
            tracer.finish();
        };
        for (id, rule) in program.rules.entries() {
            let edge = if rule.is_reflex() { Edge::Reflex } else { Edge::Plain };
            trace(Node::Thing(Placed::Rule(id)), edge, &|tracer| {
                let values = rule.holds.iter().map(|hold| &hold.value);
                tracer.exprs(values.chain(&rule.when).chain(&rule.urgency));
                rule.on.iter().for_each(|&event| tracer.event(event));
                rule.holds
                    .iter()
                    .for_each(|hold| tracer.writes(Node::Thing(Placed::Output(hold.output))));
                tracer.pending.extend(rule.action.map(Folded::Action));
            });
        }
        for (id, output) in program.outputs.entries() {
            trace(Node::Thing(Placed::Output(id)), Edge::OnlyIf, &|tracer| {
                tracer.exprs(&output.only_if)
            });
        }
        for (id, plan) in program.plans.entries() {
            let bodies = || plan.tasks.iter().flat_map(|task| task.action).map(Folded::Action);
            trace(Node::Plan(id), Edge::Plain, &|tracer| tracer.pending.extend(bodies()));
        }

        let always = (program.senses.ids().map(Placed::Sense))
            .chain(program.rules.ids().map(Placed::Rule))
            .chain(program.outputs.ids().map(Placed::Output));
        let mut nodes: Vec<_> =
            always.map(Node::Thing).chain(program.plans.ids().map(Node::Plan)).collect();
        nodes.extend(edges.keys().flat_map(|&(from, to)| [from, to]));
        nodes.sort();
        nodes.dedup();
        let (placement, mut groups) = (Placement::new(program), BTreeMap::<_, Vec<_>>::new());
        for node in nodes {
            let homes = if let Node::Thing(thing) = node { placement.homes(thing) } else { &[] };
            groups.entry(homes.first().copied()).or_default().push(node);
        }
        Self { program, groups, edges }
    }
}

impl Node {
    pub(super) fn name(self, program: &Program) -> &str {
        match self {
            Self::Thing(thing) => &item(program, thing).name,
            Self::Pheromone(id) => &program.pheromones[id].item.name,
            Self::Plan(id) => &program.plans[id].item.name,
            Self::Model(id) => &program.models[id].item.name,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Folded {
    Signal(SignalId),
    Action(ActionId),
}

/// Finds the edges of one node.
struct Tracer<'a> {
    program: &'a Program,
    node: Node,
    edge: Edge,
    edges: &'a mut BTreeMap<(Node, Node), Edge>,
    pending: Vec<Folded>,
}

impl Tracer<'_> {
    fn finish(mut self) {
        let mut seen = FxHashSet::default();
        while let Some(folded) = self.pending.pop() {
            match folded {
                _ if !seen.insert(folded) => {}
                Folded::Signal(id) => self.signal(id),
                Folded::Action(id) => self.action(id),
            }
        }
    }

    fn reads(&mut self, from: Node) {
        self.edges.insert((from, self.node), self.edge);
    }

    fn writes(&mut self, to: Node) {
        self.edges.insert((self.node, to), self.edge);
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs.into_iter().for_each(|expr| expr.walk(&mut |part| self.part(part)));
    }

    fn part(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Live(live) => self.live(*live),
            ExprKind::Call(call) => match &call.callee {
                Callee::Board(id, BoardOp::Read(_) | BoardOp::Take) => {
                    self.reads(Node::Pheromone(*id))
                }
                Callee::Board(id, _) => self.writes(Node::Pheromone(*id)),
                Callee::Plan(id) => self.writes(Node::Plan(*id)),
                Callee::Ask(ask) => self.writes(Node::Model(ask.model)),
                _ => {}
            },
            _ => {}
        }
    }

    fn live(&mut self, live: Live) {
        let thing = match live {
            Live::Sense(id) | Live::Age(id) | Live::Confidence(id) => Placed::Sense(id),
            Live::Healthy(Part::Sense(id)) => Placed::Sense(id),
            Live::Output(id) | Live::Healthy(Part::Output(id)) => Placed::Output(id),
            Live::State(id) => Placed::State(id),
            Live::Active(id) => Placed::Rule(id),
            Live::Occurring(id) | Live::Healthy(Part::Event(id)) => return self.event(id),
            Live::Signal(id) => return self.pending.push(Folded::Signal(id)),
            _ => return,
        };
        self.reads(Node::Thing(thing));
    }

    fn event(&mut self, id: EventId) {
        match &self.program.events[id].origin {
            Origin::Edge(condition) => self.exprs([condition]),
            Origin::Limited(output) => self.reads(Node::Thing(Placed::Output(*output))),
            Origin::Deposit(pheromone) => self.reads(Node::Pheromone(*pheromone)),
            _ => self.reads(Node::Thing(Placed::Event(id))),
        }
    }

    fn signal(&mut self, id: SignalId) {
        let kind = &self.program.signals[id].kind;
        self.exprs(kind.operands());
        if let SignalKind::Count { event, .. } = kind {
            self.event(*event);
        }
        match kind {
            SignalKind::Count { period: Period::Since(event), .. }
            | SignalKind::Total { period: Period::Since(event), .. } => self.event(*event),
            SignalKind::Board { pheromone, .. } => self.reads(Node::Pheromone(*pheromone)),
            _ => {}
        }
    }

    fn action(&mut self, id: ActionId) {
        let action = &self.program.actions[id];
        self.pending.extend(action.callees().into_iter().map(Folded::Action));
        action.walk_exprs(&mut |expr| self.part(expr));
        Stmt::walk(&action.body, &mut |statement| match &statement.kind {
            StmtKind::Assign { state, .. } => self.writes(Node::Thing(Placed::State(*state))),
            StmtKind::Hold(hold) => self.writes(Node::Thing(Placed::Output(hold.output))),
            StmtKind::Emit(event, _) => self.writes(Node::Thing(Placed::Event(*event))),
            StmtKind::WaitFor(event) => self.event(*event),
            _ => {}
        });
    }
}
