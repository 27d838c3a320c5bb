//! Checks a trace against the rules of the language, with nothing of the engine's own bookkeeping.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gate {
    Door,
    /// Another output, and the value that it must have.
    Output(usize, bool),
}

#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub max_on: Option<i64>,
    pub min_off: Option<i64>,
    pub min_on: Option<i64>,
    pub quota: Option<(i64, i64)>,
    pub gate: Option<Gate>,
    pub exclusive_with: Vec<usize>,
    /// A rule always holds it on, so nothing ever clears the count of `max_on`.
    pub is_always_wanted: bool,
}

impl Limits {
    pub fn clauses(&self) -> String {
        let lengths = [("max_on", self.max_on), ("min_off", self.min_off), ("min_on", self.min_on)];
        let lengths = lengths.map(|(clause, length)| Some(format!("; {clause} {}ms", length?)));
        let quota = self.quota.map(|(allowed, per)| format!("; quota {allowed}ms per {per}ms"));
        let gate = self.gate.map(|gate| match gate {
            Gate::Door => "; only_if door".into(),
            Gate::Output(other, on) => {
                format!("; only_if {}o{other}", if on { "" } else { "not " })
            }
        });
        lengths.into_iter().chain([quota, gate]).flatten().collect()
    }
}

/// The device behind an output, which keeps its state while the program is down.
#[derive(Debug, Clone, Default)]
struct Device {
    limits: Limits,
    is_on: bool,
    switched: Option<i64>,
    on_for: i64,
    /// When the quota's period ends, and how long it has been on in it.
    period: (i64, i64),
}

#[derive(Clone)]
pub struct Oracle {
    now: i64,
    devices: Vec<Device>,
    pub door: bool,
    pub is_stopping: bool,
    sent: BTreeSet<String>,
    /// For each run, the undos that it has yet to run.
    undos: BTreeMap<String, Vec<String>>,
}

impl Oracle {
    pub fn new(limits: &[Limits]) -> Self {
        let device = |limits: &Limits| Device { limits: limits.clone(), ..Device::default() };
        Self {
            now: 0,
            devices: limits.iter().map(device).collect(),
            door: false,
            is_stopping: false,
            sent: BTreeSet::new(),
            undos: BTreeMap::new(),
        }
    }

    /// Time spent down counts, but the program is not to blame for it.
    pub fn pass_time(&mut self, to: i64, is_up: bool) {
        assert!(to >= self.now, "time went back");
        for (index, device) in self.devices.iter_mut().enumerate().filter(|(_, it)| it.is_on) {
            let mut time = self.now;
            while time < to {
                let (allowed, per) = device.limits.quota.unwrap_or((1 << 40, 1 << 40));
                if time >= device.period.0 {
                    device.period = (time + per, 0);
                }
                let length = to.min(device.period.0) - time;
                time += length;
                device.period.1 += length;
                device.on_for += length;
                assert!(
                    !is_up || device.period.1 <= allowed,
                    "o{index} is past its quota at {time}"
                );
                let most = device.limits.max_on.unwrap_or(i64::MAX);
                assert!(!is_up || device.on_for <= most, "o{index} is past its max_on at {time}");
            }
        }
        self.now = to;
    }

    pub fn write(&mut self, index: usize, is_on: bool, is_by_reflex: bool) {
        let device = &mut self.devices[index];
        if std::mem::replace(&mut device.is_on, is_on) == is_on {
            return;
        }
        let (limits, lasted) =
            (&device.limits, device.switched.replace(self.now).map(|at| self.now - at));
        let is_early = |least: Option<i64>| lasted.zip(least).is_some_and(|(it, least)| it < least);
        let may_be_cut = limits.gate.is_some()
            || limits.max_on.or(limits.quota.map(|it| it.0)).is_some()
            || !limits.exclusive_with.is_empty();
        if is_on {
            assert!(!is_early(limits.min_off), "o{index} broke its min_off");
        } else if !(may_be_cut || is_by_reflex || self.is_stopping) {
            assert!(!is_early(limits.min_on), "o{index} broke its min_on");
        }
        if !limits.is_always_wanted {
            device.on_for = 0;
        }
        for (index, device) in self.devices.iter().enumerate().filter(|(_, it)| it.is_on) {
            let is_on = |other: &usize| self.devices[*other].is_on;
            assert!(!device.limits.exclusive_with.iter().any(is_on), "o{index} is on with a rival");
            if let Some(Gate::Output(other, wanted)) = device.limits.gate {
                assert!(is_on(&other) == wanted, "the only_if of o{index} is broken");
            }
        }
    }

    pub fn end_step(&self) {
        let needs_door = |device: &Device| device.is_on && device.limits.gate == Some(Gate::Door);
        assert!(
            self.door || !self.devices.iter().any(needs_door),
            "an output is on without `door`"
        );
    }

    pub fn unrepeatable_call(&mut self, number: String) {
        assert!(self.sent.insert(number.clone()), "the call {number} was sent twice");
    }

    pub fn log(&mut self, text: &str) {
        match text.split(' ').collect::<Vec<_>>()[..] {
            ["arm", run, undo] => self.undos.entry(run.into()).or_default().push(undo.into()),
            ["kept", run] => drop(self.undos.remove(run)),
            ["undo", run, undo] => {
                let last = self.undos.get_mut(run).and_then(Vec::pop);
                assert_eq!(last.as_deref(), Some(undo), "an undo ran twice, or out of turn");
            }
            _ => {}
        }
    }

    pub fn stopped(&self) {
        assert!(self.devices.iter().all(|device| !device.is_on), "a stop left an output on");
        let owed: Vec<_> = self.undos.iter().filter(|(_, undos)| !undos.is_empty()).collect();
        assert!(owed.is_empty(), "undos never ran: {owed:?}");
    }
}
