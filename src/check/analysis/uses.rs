//! What each part of a program touches, for working out what a device needs.

use super::calls::actions_of;
use super::{action_name, owner_name};
use crate::program::{
    ActionId, ActionKind, Callee, DeviceId, Endpoint, EventId, Expr, ExprKind, FunctionId, Item,
    Live, ModelId, Origin, Part, Period, PheromoneId, Placed, PlanId, Program, RuleId, SignalId,
    SignalKind, Stmt, StmtKind,
};
use crate::source::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// All that the device which runs a thing does for it.
    Work(Placed),
    /// A thing that is read, held or assigned, wherever it is.
    Thing(Placed),
    /// An action being run.
    Action(ActionId),
    /// A rule's `.active`.
    When(RuleId),
    /// Signals, and events made of conditions, are computed by each device that reads them.
    Signal(SignalId),
    Condition(EventId),
    Pheromone(PheromoneId),
    Plan(PlanId),
    Function(FunctionId),
    Model(ModelId),
    Device(DeviceId),
}

impl Node {
    /// The thing that ties it to a device.
    pub fn thing(self, program: &Program) -> Option<Placed> {
        match self {
            Self::Work(thing) | Self::Thing(thing) => Some(thing),
            Self::When(rule) => Some(Placed::Rule(rule)),
            Self::Action(id) if program.actions[id].kind == ActionKind::Declared => {
                Some(Placed::Action(id))
            }
            _ => None,
        }
    }

    pub fn name(self, program: &Program) -> &str {
        match self {
            Self::Work(thing) | Self::Thing(thing) => &item(program, thing).name,
            Self::Action(id) => action_name(program, id),
            Self::When(id) => &program.rules[id].item.name,
            Self::Signal(id) => owner_name(&program.signals[id].item.name),
            Self::Condition(id) => owner_name(&program.events[id].item.name),
            Self::Pheromone(id) => &program.pheromones[id].item.name,
            Self::Plan(id) => &program.plans[id].item.name,
            Self::Function(id) => &program.functions[id].plugin,
            Self::Model(id) => &program.models[id].item.name,
            Self::Device(id) => &program.devices[id].item.name,
        }
    }

    /// What it touches directly, and where.
    pub fn uses(self, program: &Program) -> Vec<(Node, Span)> {
        let mut uses = Uses { program, found: Vec::new() };
        match self {
            Self::Work(thing) => uses.work(thing),
            Self::Action(id) => uses.action(id),
            Self::When(id) => uses.exprs(&program.rules[id].when),
            Self::Signal(id) => uses.signal(id),
            Self::Condition(id) => match &program.events[id].origin {
                Origin::Edge(condition) => uses.exprs([condition]),
                Origin::Broken(id) => uses.exprs([&program.invariants[*id].condition]),
                _ => {}
            },
            _ => {}
        }
        uses.found
    }
}

pub fn item(program: &Program, thing: Placed) -> &Item {
    match thing {
        Placed::Sense(id) => &program.senses[id].item,
        Placed::Event(id) => &program.events[id].item,
        Placed::Output(id) => &program.outputs[id].item,
        Placed::State(id) => &program.states[id].item,
        Placed::Resource(id) => &program.resources[id],
        Placed::Rule(id) => &program.rules[id].item,
        Placed::Action(id) => &program.actions[id].item,
        Placed::Worker(id) => &program.workers[id].item,
    }
}

struct Uses<'a> {
    program: &'a Program,
    found: Vec<(Node, Span)>,
}

impl Uses<'_> {
    fn thing(&mut self, thing: Placed, span: Span) {
        self.found.push((Node::Thing(thing), span));
    }

    fn work(&mut self, thing: Placed) {
        let (program, span) = (self.program, item(self.program, thing).span);
        match thing {
            Placed::Sense(id) => {
                let sense = &program.senses[id];
                sense.source.iter().for_each(|source| self.endpoint(&source.endpoint));
                self.exprs(sense.decoding.filter.iter().map(|filter| &filter.body));
            }
            Placed::Event(id) => {
                if let Origin::Declared { source: Some(source), decoding } =
                    &program.events[id].origin
                {
                    self.endpoint(&source.endpoint);
                    self.exprs(decoding.filter.iter().map(|filter| &filter.body));
                }
            }
            Placed::Output(id) => {
                program.outputs[id].sink.iter().for_each(|sink| self.endpoint(sink));
                self.exprs(&program.outputs[id].only_if);
            }
            Placed::Rule(id) => {
                let rule = &program.rules[id];
                self.exprs(rule.when.iter().chain(&rule.urgency));
                rule.on.iter().for_each(|&event| self.event(event, span));
                for hold in &rule.holds {
                    self.thing(Placed::Output(hold.output), hold.span);
                    self.exprs([&hold.value]);
                }
                self.found.extend(rule.action.map(|action| (Node::Action(action), span)));
            }
            Placed::Action(id) => self.found.push((Node::Action(id), span)),
            Placed::State(_) | Placed::Resource(_) | Placed::Worker(_) => {}
        }
    }

    fn endpoint(&mut self, endpoint: &Endpoint) {
        self.found.push((Node::Function(endpoint.target.function), endpoint.span));
        self.exprs(&endpoint.args);
    }

    fn action(&mut self, id: ActionId) {
        let action = &self.program.actions[id];
        action.uses.iter().for_each(|&id| self.thing(Placed::Resource(id), action.item.span));
        action.walk_exprs(&mut |expr| self.part(expr));
        Stmt::walk(&action.body, &mut |Stmt { kind, span }| match *kind {
            StmtKind::Assign { state, .. } => self.thing(Placed::State(state), *span),
            StmtKind::Hold(ref hold) => self.thing(Placed::Output(hold.output), *span),
            StmtKind::Release(output) => self.thing(Placed::Output(output), *span),
            StmtKind::Emit(event, _) | StmtKind::WaitFor(event) => self.event(event, *span),
            _ => {}
        });
    }

    fn signal(&mut self, id: SignalId) {
        let (kind, span) = (&self.program.signals[id].kind, self.program.signals[id].item.span);
        self.exprs(kind.operands());
        if let SignalKind::Count { event, .. } = kind {
            self.event(*event, span);
        }
        match kind {
            SignalKind::Count { period: Period::Since(event), .. }
            | SignalKind::Total { period: Period::Since(event), .. } => self.event(*event, span),
            SignalKind::Board { pheromone, .. } => {
                self.found.push((Node::Pheromone(*pheromone), span))
            }
            _ => {}
        }
    }

    fn event(&mut self, id: EventId, span: Span) {
        let node = match self.program.events[id].origin {
            Origin::Declared { .. } => Node::Thing(Placed::Event(id)),
            Origin::Limited(output) => Node::Thing(Placed::Output(output)),
            Origin::Ended(action, _) => Node::Thing(Placed::Action(action)),
            Origin::Deposit(pheromone) => Node::Pheromone(pheromone),
            Origin::Edge(_) | Origin::Broken(_) => Node::Condition(id),
            Origin::Start | Origin::Stop | Origin::Schedule(_) => return,
        };
        self.found.push((node, span));
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs.into_iter().for_each(|expr| expr.walk(&mut |part| self.part(part)));
    }

    fn part(&mut self, Expr { kind, span }: &Expr) {
        match kind {
            ExprKind::Live(live) => self.live(*live, *span),
            ExprKind::Call(call) => {
                let other = match &call.callee {
                    Callee::Plugin(target, _) => Some(Node::Function(target.function)),
                    Callee::Board(pheromone, _) => Some(Node::Pheromone(*pheromone)),
                    Callee::Plan(plan) => Some(Node::Plan(*plan)),
                    Callee::Ask(ask) => Some(Node::Model(ask.model)),
                    Callee::Action(_) | Callee::Random | Callee::Test(_) | Callee::Remote(_) => {
                        None
                    }
                };
                let actions = actions_of(&call.callee).iter().map(|&id| Node::Action(id));
                self.found.extend(actions.chain(other).map(|node| (node, *span)));
            }
            _ => {}
        }
    }

    fn live(&mut self, live: Live, span: Span) {
        let node = match live {
            Live::Sense(id)
            | Live::Age(id)
            | Live::Confidence(id)
            | Live::Healthy(Part::Sense(id)) => Node::Thing(Placed::Sense(id)),
            Live::Output(id) | Live::Healthy(Part::Output(id)) => Node::Thing(Placed::Output(id)),
            Live::Occurring(id) | Live::Healthy(Part::Event(id)) => return self.event(id, span),
            Live::State(id) => Node::Thing(Placed::State(id)),
            Live::Running(id) | Live::Runs(id) => Node::Thing(Placed::Action(id)),
            Live::Signal(id) => Node::Signal(id),
            Live::Active(id) => Node::When(id),
            Live::Online(id) => Node::Device(id),
            Live::Healthy(Part::Link(_)) | Live::Clock | Live::Today | Live::Now | Live::SunUp => {
                return;
            }
        };
        self.found.push((node, span));
    }
}
