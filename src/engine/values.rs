//! The current value of everything, and which nodes have yet to catch up.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::bands::{Bands, Ends};
use super::marks::Marks;
use super::pheromones::{Curve, Trace};
use crate::compile::Compiled;
use crate::compile::formula::BATCH;
use crate::compile::graph::{NodeId, WindowId};
use crate::compile::slots::{FALSE, Kind, Slot, TRUE, UNKNOWN};
use crate::program::eval::{World, eval};
use crate::program::{Decay, Expr, FnId, Live, Millis, SignalId, SignalKind, Table, Variable};
use crate::value::{Text, Value};

/// A value that changes on its own, as a formula that holds until its owner's next timer.
#[derive(Debug, Clone, PartialEq)]
pub enum Drift {
    /// A duration that is `length` at `since`, and grows by `slope` each millisecond.
    Duration {
        since: Millis,
        length: Millis,
        slope: i64,
    },
    /// The sum of some traces.
    Strength(Curve),
    Trace(Decay, Trace),
    Traces(Decay, Vec<Trace>),
}

impl Drift {
    pub fn at(&self, time: Millis) -> Value {
        match self {
            Self::Duration { since, length, slope } => seconds(length + slope * (time - since)),
            Self::Strength(curve) => curve.at(time).into(),
            Self::Trace(decay, trace) => trace.record(*decay, time),
            Self::Traces(decay, traces) => {
                Value::list(traces.iter().map(|it| it.record(*decay, time)))
            }
        }
    }

    fn is_moving(&self) -> bool {
        match self {
            Self::Duration { slope, .. } => *slope != 0,
            Self::Strength(curve) => curve.is_moving(),
            Self::Trace(..) => true,
            Self::Traces(_, traces) => !traces.is_empty(),
        }
    }
}

/// What to add to the engine's time to get the calendar's, while that can be trusted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Offsets {
    pub wall: i64,
    pub time_of_day: i64,
}

#[derive(Debug)]
pub struct Values {
    pub numbers: Table<Slot, f64>,
    others: Table<Slot, Value>,
    pub bands: Bands,
    /// A window's is empty if it is unknown, or is not only compared.
    pub window_bands: Ends<WindowId>,
    drifts: FxHashMap<SignalId, Drift>,
    pub offsets: Option<Offsets>,
    variables: BTreeMap<Text, Text>,
    pub dirty: Marks<NodeId>,
    /// Room for working out many formulas at once.
    pub rows: Vec<[f64; BATCH]>,
}

pub fn seconds(length: Millis) -> Value {
    Value::Float(length as f64 / 1000.0)
}

pub fn truth(number: f64) -> Option<bool> {
    (number == TRUE || number == FALSE).then_some(number == TRUE)
}

pub fn truth_number(truth: Option<bool>) -> f64 {
    truth.map_or(UNKNOWN, f64::from)
}

impl Values {
    pub fn new(compiled: &Compiled, variables: BTreeMap<Text, Text>) -> Self {
        let (graph, layout) = (&compiled.graph, &compiled.graph.layout);
        let mut numbers =
            layout.kinds.map(|&kind| if kind == Kind::Truth { UNKNOWN } else { f64::NAN });
        graph.formulas.constants().for_each(|(slot, number)| numbers[slot] = number);
        layout.health().for_each(|slot| numbers[slot] = TRUE);
        layout.activity().for_each(|slot| numbers[slot] = FALSE);
        Self {
            numbers,
            others: layout.kinds.map(|_| Value::Unknown),
            bands: Bands::new(&compiled.program.senses),
            window_bands: Ends::empty(&graph.windows),
            drifts: FxHashMap::default(),
            offsets: None,
            variables,
            dirty: Marks::new(graph.nodes.len()),
            rows: Vec::new(),
        }
    }

    #[inline]
    pub fn get(&self, slot: Slot, kind: Kind) -> Value {
        match kind {
            Kind::Number => self.numbers[slot].into(),
            Kind::Truth => self.truth(slot).into(),
            Kind::Flag => Value::Bool(self.numbers[slot] == TRUE),
            Kind::Other | Kind::Moving => self.others[slot].clone(),
        }
    }

    #[inline]
    pub fn truth(&self, slot: Slot) -> Option<bool> {
        truth(self.numbers[slot])
    }

    /// Stores a value. If it is a change, marks its readers and says so.
    #[inline]
    pub fn set(&mut self, compiled: &Compiled, slot: Slot, value: &Value) -> bool {
        match compiled.graph.layout.kinds[slot] {
            Kind::Number => self.set_number(compiled, slot, value.as_float().unwrap_or(f64::NAN)),
            Kind::Truth | Kind::Flag => {
                self.set_number(compiled, slot, truth_number(value.as_bool()))
            }
            Kind::Other | Kind::Moving => self.set_other(compiled, slot, value),
        }
    }

    pub fn set_live(&mut self, compiled: &Compiled, live: Live, value: impl Into<Value>) -> bool {
        self.set(compiled, compiled.graph.layout.slot(live), &value.into())
    }

    #[inline(always)]
    pub fn set_number(&mut self, compiled: &Compiled, slot: Slot, number: f64) -> bool {
        let changed = self.store(slot, number);
        if changed {
            self.touch(compiled, slot);
        }
        changed
    }

    /// Says whether that is a change, which must then be [touched](Self::touch).
    #[inline(always)]
    pub fn store(&mut self, slot: Slot, number: f64) -> bool {
        let old = std::mem::replace(&mut self.numbers[slot], number);
        (old != number) & !(old.is_nan() & number.is_nan())
    }

    /// Marks the comparisons whose answers differ between two values of a slot. NaN is unknown.
    pub fn pass_thresholds(&mut self, compiled: &Compiled, slot: Slot, old: f64, new: f64) {
        let mut thresholds = &compiled.graph.thresholds[slot];
        if !old.is_nan() && !new.is_nan() {
            let passed = |number| thresholds.partition_point(|&(at, _)| at <= number);
            thresholds = &thresholds[passed(old.min(new))..passed(old.max(new))];
        }
        thresholds.iter().for_each(|&(_, node)| self.dirty.insert(node));
    }

    /// A value that is no number or truth, to change in place. Then [`Self::touch`] it.
    pub fn other(&mut self, slot: Slot) -> &mut Value {
        &mut self.others[slot]
    }

    fn set_other(&mut self, compiled: &Compiled, slot: Slot, value: &Value) -> bool {
        let changed = self.others[slot] != *value;
        if changed {
            self.others[slot] = value.clone();
            self.touch(compiled, slot);
        }
        changed
    }

    pub fn set_drift(&mut self, compiled: &Compiled, signal: SignalId, drift: Option<Drift>) {
        if self.drifts.get(&signal) == drift.as_ref() {
            return;
        }
        match drift {
            Some(drift) => self.drifts.insert(signal, drift),
            None => self.drifts.remove(&signal),
        };
        self.touch(compiled, compiled.graph.layout.slot(Live::Signal(signal)));
    }

    #[inline(always)]
    pub fn touch(&mut self, compiled: &Compiled, slot: Slot) {
        self.dirty.extend(&compiled.graph.readers[slot]);
    }

    /// Whether a value that can change on its own is doing so now.
    pub fn is_moving(&self, live: Live) -> bool {
        match live {
            Live::Age(sense) => self.bands.seen(sense).is_some(),
            Live::Signal(signal) => self.drifts.get(&signal).is_some_and(|drift| drift.is_moving()),
            _ => self.offsets.is_some(),
        }
    }

    pub fn at<'a>(&'a self, compiled: &'a Compiled, time: Millis) -> View<'a> {
        View { compiled, values: self, time }
    }
}

/// The values as they are at one time, or as they will be if nothing happens until then.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub compiled: &'a Compiled,
    pub values: &'a Values,
    pub time: Millis,
}

impl View<'_> {
    fn moving(&self, live: Live) -> Value {
        let Self { compiled, values, time } = *self;
        let value = match live {
            Live::Age(sense) => values.bands.seen(sense).map(|seen| seconds(time - seen)),
            Live::Clock => values.offsets.map(|offsets| Value::Time(time + offsets.time_of_day)),
            Live::Now => values.offsets.map(|offsets| Value::Timestamp(time + offsets.wall)),
            Live::Signal(signal) => match &compiled.program.signals[signal].kind {
                SignalKind::Let(value) => Some(eval(value, &mut Vec::new(), self)),
                _ => values.drifts.get(&signal).map(|drift| drift.at(time)),
            },
            _ => None,
        };
        value.into()
    }
}

impl World for View<'_> {
    #[inline]
    fn live(&self, live: Live) -> Value {
        let layout = &self.compiled.graph.layout;
        let slot = layout.slot(live);
        match layout.kinds[slot] {
            Kind::Moving => self.moving(live),
            kind => self.values.get(slot, kind),
        }
    }

    fn fn_body(&self, id: FnId) -> &Expr {
        &self.compiled.program.fns[id].body
    }

    fn variable(&self, variable: &Variable) -> Value {
        let text = self.values.variables.get(&variable.name).or(variable.default.as_ref());
        text.cloned().map(Value::Text).into()
    }
}
