//! Builds the dependency graph of a program.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::WaitId;
use super::formula::Formulas;
use super::graph::{
    Graph, Node, NodeId, Operand, Operator, OperatorId, Role, RuleSlots, Tree, TreeId, WindowId,
    WindowPlan, Work,
};
use super::lists::Lists;
use super::motion::Motion;
use super::order::{Draft, Inputs, in_order, sorted};
use super::slots::{self, Kind, Layout, Slot};
use crate::program::{
    BinaryOp, Builtin, End, Expr, ExprKind, Id, Live, Origin, Period, Program, Rule, RuleId,
    SenseId, SignalId, SignalKind, Table,
};
use crate::value::Value;

/// A moving `let` that would be larger than this when written out is sampled each second instead.
const LARGEST_INLINED: usize = 256;
const CALENDAR: [Live; 4] = [Live::Clock, Live::Now, Live::Today, Live::SunUp];

struct Builder<'a> {
    program: &'a Program,
    takes_shortcuts: bool,
    layout: Layout,
    formulas: Formulas,
    drafts: Vec<Draft>,
    trees: Table<TreeId, Tree>,
    operators: Table<OperatorId, Operator>,
    windows: Table<WindowId, WindowPlan>,
    fusion_confidences: FxHashMap<SignalId, Slot>,
}

pub fn build(program: &Program, waits: &Table<WaitId, Expr>, takes_shortcuts: bool) -> Graph {
    let mut builder = Builder {
        program,
        takes_shortcuts,
        layout: Layout::new(program),
        formulas: Formulas::default(),
        drafts: Vec::new(),
        trees: Table::default(),
        operators: Table::default(),
        windows: Table::default(),
        fusion_confidences: FxHashMap::default(),
    };
    builder.add_signals();
    let rules = program.rules.entries().map(|(id, rule)| builder.add_rule(id, rule)).collect();
    let gates = (program.outputs.entries())
        .map(|(id, output)| {
            Some(builder.add(output.only_if.as_ref()?, Kind::Truth, Role::Output(id)))
        })
        .collect();
    let invariants = (program.invariants.entries())
        .map(|(id, invariant)| builder.add(&invariant.condition, Kind::Truth, Role::Invariant(id)))
        .collect();
    for (id, event) in program.events.entries() {
        if let Origin::Edge(condition) = &event.origin {
            builder.add(condition, Kind::Truth, Role::Edge(id));
        }
    }
    for (id, condition) in waits.entries() {
        let node = Node { work: Work::Wake(id), role: Role::Memory, slot: Slot::default() };
        builder.drafts.push(Draft { node, writes: Vec::new(), inputs: builder.inputs(condition) });
    }
    builder.add_ports();
    builder.add_calendar();
    let waits = waits.map(|condition| builder.motion().wakes(condition));

    let Builder { layout, mut formulas, drafts, trees, mut operators, mut windows, .. } = builder;
    let drafts = in_order(drafts, layout.kinds.len(), &mut formulas.code, &mut windows);
    let inputs = || drafts.entries().map(|(id, draft)| (id, &draft.inputs));
    let readers = inputs().flat_map(|(id, of)| of.reads.iter().map(move |&slot| (slot, id)));
    let listeners = inputs().flat_map(|(id, of)| of.listens.iter().map(move |&sense| (sense, id)));
    let mut thresholds: Vec<_> = inputs()
        .flat_map(|(id, of)| of.thresholds.iter().map(move |&(slot, at)| (slot, (at, id))))
        .collect();
    thresholds.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
    let mut calendar = None;
    for (id, draft) in drafts.entries() {
        match draft.node.work {
            Work::Operator(operator) => operators[operator].node = id,
            Work::Window { window, .. } => operators[windows[window].operator].node = id,
            Work::Calendar => calendar = Some(id),
            _ => {}
        }
    }
    Graph {
        readers: Lists::new(layout.kinds.len(), readers),
        listeners: Lists::new(program.senses.len(), listeners),
        thresholds: Lists::new(layout.kinds.len(), thresholds),
        operator_of: operators.entries().map(|(id, operator)| (operator.signal, id)).collect(),
        nodes: drafts.map(|draft| draft.node),
        layout,
        formulas,
        trees,
        operators,
        windows,
        rules,
        gates,
        invariants,
        waits,
        calendar,
    }
}

/// What an expression reads, through the signals that `enter` lets it look inside.
pub fn leaves(program: &Program, expr: &Expr, enter: impl Fn(&SignalKind) -> bool) -> Vec<Live> {
    let (mut pending, mut seen, mut leaves) = (expr.reads(), FxHashSet::default(), Vec::new());
    while let Some(live) = pending.pop() {
        match live {
            _ if !seen.insert(live) => {}
            Live::Signal(id) if enter(&program.signals[id].kind) => {
                pending
                    .extend(program.signals[id].kind.operands().into_iter().flat_map(Expr::reads));
            }
            _ => leaves.push(live),
        }
    }
    leaves
}

/// Like [`leaves`], but a sense's `only_if` gives no readings of its own.
fn readings(program: &Program, expr: &Expr, enter: impl Fn(&SignalKind) -> bool) -> Vec<Live> {
    let leaves = leaves(program, expr, |kind| enter(kind) && program.gated_by(kind).is_none());
    let ungated = |live| match live {
        Live::Signal(id) => program.gated_by(&program.signals[id].kind).map_or(live, Live::Sense),
        _ => live,
    };
    leaves.into_iter().map(ungated).collect()
}

/// The senses that an expression reads, however indirectly.
pub fn senses(program: &Program, expr: &Expr) -> Vec<SenseId> {
    let sense = |live| if let Live::Sense(sense) = live { Some(sense) } else { None };
    readings(program, expr, |_| true).into_iter().filter_map(sense).collect()
}

impl Builder<'_> {
    fn motion(&self) -> Motion<'_> {
        Motion { program: self.program, layout: &self.layout }
    }

    fn add_signals(&mut self) {
        let signals = &self.program.signals;
        let pairs = signals.entries().flat_map(|(id, signal)| {
            let reads = signal.kind.operands().into_iter().flat_map(Expr::reads);
            reads.filter_map(move |live| match live {
                Live::Signal(read) => Some((read.index(), id.index())),
                _ => None,
            })
        });
        let mut inlined_sizes = signals.map(|_| 0);
        for id in sorted(signals.len(), pairs).into_iter().map(SignalId::new) {
            let slot = self.layout.slot(Live::Signal(id));
            let SignalKind::Let(value) = &signals[id].kind else {
                self.add_operator(id, slot);
                continue;
            };
            let mut size = 0;
            value.walk(&mut |part| match part.kind {
                ExprKind::Live(Live::Signal(read)) => size += 1 + inlined_sizes[read],
                _ => size += 1,
            });
            if size <= LARGEST_INLINED && !self.motion().wakes(value).ticks.is_empty() {
                self.layout.kinds[slot] = Kind::Moving;
                inlined_sizes[id] = size;
            } else {
                self.add_at(slot, value, Role::Value);
            }
        }
    }

    fn add_operator(&mut self, signal: SignalId, slot: Slot) {
        use Kind::{Number, Other, Truth};
        let program = self.program;
        let (kind, own) = (&program.signals[signal].kind, Kind::of(&program.signals[signal].ty));
        let (first, rest) = match kind {
            SignalKind::Until { .. } => (Truth, Truth),
            SignalKind::For { .. } | SignalKind::Within { .. } => (Truth, Number),
            SignalKind::Total { .. } => (Truth, Number),
            SignalKind::Window { .. } | SignalKind::Count { .. } => (Number, Number),
            SignalKind::Last { .. } => (own, Number),
            SignalKind::Fuse { .. } => (own, own),
            _ => (Other, Other),
        };
        let fuses = matches!(kind, SignalKind::Fuse { .. });
        let mut inputs = Inputs::default();
        let mut operands = Vec::new();
        for (index, expr) in kind.operands().into_iter().enumerate() {
            let listens = fuses || index == 0 && matches!(kind, SignalKind::Window { .. });
            let weighs = fuses || matches!(kind, SignalKind::Confidence(_));
            let kind = if index == 0 { first } else { rest };
            let operand = Operand {
                slot: self.operand(expr, kind),
                kind,
                senses: if listens { senses(program, expr) } else { Vec::new() },
                confidences: if weighs { self.confidences(expr) } else { Vec::new() },
            };
            inputs.reads.extend(operand.confidences.iter().chain([&operand.slot]));
            inputs.listens.extend(&operand.senses);
            operands.push(operand);
        }
        let mut occurring = |event| inputs.reads.push(self.layout.slot(Live::Occurring(event)));
        if let SignalKind::Count { event, .. } = kind {
            occurring(*event);
        }
        if let SignalKind::Count { period, .. } | SignalKind::Total { period, .. } = kind
            && let Period::Since(event) = period
        {
            occurring(*event);
        }
        let confidence = fuses.then(|| self.layout.kinds.push(Number));
        self.fusion_confidences.extend(confidence.map(|slot| (signal, slot)));
        let operand = |index| operands.get(index).map_or(slot, |operand: &Operand| operand.slot);
        let (node, slots) = (NodeId::default(), [slot, operand(0), operand(1)]);
        let operator = Operator { signal, node, slots, operands, confidence };
        let role =
            if matches!(kind, SignalKind::Board { .. }) { Role::Value } else { Role::Memory };
        let operator = self.operators.push(operator);
        let work = match kind {
            SignalKind::Window { .. } => {
                Work::Window { window: self.add_window(operator), alike: 0 }
            }
            _ => Work::Operator(operator),
        };
        let node = Node { work, role, slot };
        self.drafts.push(Draft {
            node,
            writes: confidence.into_iter().chain([slot]).collect(),
            inputs,
        });
    }

    fn add_window(&mut self, operator: OperatorId) -> WindowId {
        let Operator { signal, slots: [slot, reading, _], ref operands, .. } =
            self.operators[operator];
        let only_sense = if let [sense] = operands[0].senses[..] { Some(sense) } else { None };
        let length = self.program.signals[signal].kind.operands()[1].as_constant();
        let length = length
            .and_then(Value::as_float)
            .and_then(slots::length)
            .filter(|_| self.takes_shortcuts);
        self.windows.push(WindowPlan { operator, slot, reading, only_sense, length })
    }

    fn confidences(&self, expr: &Expr) -> Vec<Slot> {
        let leaves = readings(self.program, expr, |kind| !matches!(kind, SignalKind::Fuse { .. }));
        let confidence = |live| match live {
            Live::Sense(sense) => Some(self.layout.slot(Live::Confidence(sense))),
            Live::Signal(fusion) => self.fusion_confidences.get(&fusion).copied(),
            _ => None,
        };
        leaves.into_iter().filter_map(confidence).collect()
    }

    fn operand(&mut self, expr: &Expr, kind: Kind) -> Slot {
        match expr.kind {
            ExprKind::Live(live) if self.layout.kind(live) == kind => self.layout.slot(live),
            ExprKind::Const(Value::Float(number)) if kind == Kind::Number => {
                self.formulas.constant(number, &mut self.layout)
            }
            _ => self.add(expr, kind, Role::Value),
        }
    }

    fn add_rule(&mut self, id: RuleId, rule: &Rule) -> RuleSlots {
        if rule.priority == 0 || !rule.on.is_empty() {
            return RuleSlots::default();
        }
        let always = Expr::constant(true, rule.item.span);
        let (condition, active) =
            (rule.when.as_ref().unwrap_or(&always), self.layout.slot(Live::Active(id)));
        let when = if rule.is_reflex() { self.layout.kinds.push(Kind::Truth) } else { active };
        self.add_at(
            when,
            condition,
            if rule.only_holds() { Role::Holds(id) } else { Role::When(id) },
        );
        self.drafts.last_mut().into_iter().for_each(|draft| draft.writes.push(active));
        let holds = rule.holds.iter().map(|hold| match hold.value.as_constant() {
            Some(&Value::Float(number)) => self.formulas.constant(number, &mut self.layout),
            Some(&Value::Bool(truth)) => self.formulas.constant(truth.into(), &mut self.layout),
            _ => self.add(
                &hold.value,
                Kind::of(&self.program.outputs[hold.output].ty),
                Role::Output(hold.output),
            ),
        });
        RuleSlots { when: Some(when), holds: holds.collect() }
    }

    fn add_ports(&mut self) {
        for (id, port) in self.program.interface.ports.entries() {
            let End::Tell(told) = &port.end else { continue };
            let reads = vec![self.operand(&told.value, Kind::of(&told.ty))];
            let inputs =
                Inputs { reads, listens: Vec::from_iter(told.each_reading), ..Inputs::default() };
            let node = Node { work: Work::Tell(id), role: Role::Memory, slot: Slot::default() };
            self.drafts.push(Draft { node, writes: Vec::new(), inputs });
        }
    }

    /// The calendar wakes the engine each midnight, so only programs that read it have one.
    fn add_calendar(&mut self) {
        let writes = CALENDAR.map(|live| self.layout.slot(live)).to_vec();
        let mut used = (self.drafts.iter().flat_map(|draft| &draft.inputs.reads))
            .any(|slot| writes.contains(slot));
        self.program.walk_exprs(&mut |expr| {
            used |= matches!(expr.kind, ExprKind::Live(live) if CALENDAR.contains(&live));
        });
        if used {
            let node = Node { work: Work::Calendar, role: Role::Memory, slot: writes[0] };
            self.drafts.push(Draft { node, writes, inputs: Inputs::default() });
        }
    }

    fn add(&mut self, expr: &Expr, kind: Kind, role: Role) -> Slot {
        let slot = self.layout.kinds.push(kind);
        self.add_at(slot, expr, role);
        slot
    }

    fn add_at(&mut self, slot: Slot, expr: &Expr, role: Role) {
        let kind = match self.layout.kinds[slot] {
            Kind::Flag => Kind::Truth,
            kind => kind,
        };
        let formula = self.takes_shortcuts.then(|| self.formulas.add(expr, kind, &mut self.layout));
        let work = match formula.flatten() {
            Some((start, length)) => Work::Formula { start, length, alike: 0 },
            None => {
                let tree = Tree { expr: expr.clone(), wakes: self.motion().wakes(expr) };
                Work::Tree(self.trees.push(tree))
            }
        };
        let inputs = self.inputs(expr);
        self.drafts.push(Draft { node: Node { work, role, slot }, writes: vec![slot], inputs });
    }

    fn inputs(&self, expr: &Expr) -> Inputs {
        let mut inputs = Inputs::default();
        self.gather(expr, &mut inputs);
        inputs
    }

    fn gather(&self, expr: &Expr, inputs: &mut Inputs) {
        if let Some((slot, thresholds)) = self.thresholds(expr).filter(|_| self.takes_shortcuts) {
            inputs.thresholds.extend(thresholds.map(|at| (slot, at)));
        } else if let ExprKind::Live(live) = expr.kind {
            match (live, self.motion().inlined(live)) {
                (_, Some(value)) => self.gather(value, inputs),
                (Live::Age(sense), _) => inputs.listens.push(sense),
                _ => inputs.reads.push(self.layout.slot(live)),
            }
        } else {
            expr.children().for_each(|child| self.gather(child, inputs));
        }
    }

    /// The sense or window that an expression tests, and the only numbers from which the answer can differ.
    fn thresholds(&self, expr: &Expr) -> Option<(Slot, [f64; 2])> {
        let tested = |expr: &Expr| {
            let ExprKind::Live(live) = expr.kind else { return None };
            let fits = match live {
                Live::Sense(_) => self.layout.kind(live) == Kind::Number,
                Live::Signal(id) => {
                    matches!(self.program.signals[id].kind, SignalKind::Window { .. })
                }
                _ => false,
            };
            fits.then(|| self.layout.slot(live))
        };
        let number = |expr: &Expr| expr.as_constant()?.as_float();
        let test = |x, limit, op| {
            let (at, above) = (number(limit)?, number(limit)?.next_up());
            let edges = match op {
                BinaryOp::Less | BinaryOp::GreaterOrEqual => [at, at],
                BinaryOp::Greater | BinaryOp::LessOrEqual => [above, above],
                _ => [at, above],
            };
            Some((tested(x)?, edges))
        };
        match &expr.kind {
            ExprKind::Binary(op, sides) if op.is_comparison() => {
                let [a, b] = &**sides;
                test(a, b, *op).or_else(|| test(b, a, BinaryOp::Equal))
            }
            ExprKind::Between(parts) => {
                Some((tested(&parts[0])?, [number(&parts[1])?, number(&parts[2])?.next_up()]))
            }
            ExprKind::Builtin(Builtin::Known, args) => {
                Some((tested(args.first()?)?, [f64::INFINITY; 2]))
            }
            _ => None,
        }
    }
}
