//! Makes up a story. Each has only some kinds of trouble, so that the rest has room to matter.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::menu::Menu;
use super::story::{Conduct, Readings, Step, Story};
use crate::program::{FaultKind, FaultScope, InjectedFault, Millis, SenseId};
use crate::sim::DEFAULT_START;
use crate::value::Value;

const MOST_STEPS: usize = 30;
/// How many senses change in one story.
const MOST_IN_FOCUS: usize = 4;
/// The most times that steady readings are repeated.
const MOST_REPEATS: i64 = 200;
/// Devices that are apart greet each other every second, so long waits cost dearly.
const LONGEST_APART: Millis = 20_000;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Reading,
    Event,
    Steady,
    Wait,
    Death,
    Restart,
    Mock,
    Fault,
}

pub fn story(menu: &Menu, random: &mut Rng) -> Story {
    let has_senses = !menu.senses.is_empty();
    let kinds = [
        (Kind::Reading, 8, has_senses),
        (Kind::Event, 3, !menu.events.is_empty()),
        (Kind::Steady, 3, has_senses),
        (Kind::Wait, 2, !has_senses || random.bool()),
        (Kind::Death, 2, has_senses && random.u8(..3) == 0),
        (Kind::Restart, 1, random.u8(..3) == 0),
        (Kind::Mock, 2, !menu.calls.is_empty() && random.u8(..3) > 0),
        (Kind::Fault, 3, !menu.devices.is_empty() && random.bool()),
    ];
    let kinds = kinds.into_iter().filter(|kind| kind.2);
    let kinds: Vec<_> = kinds.flat_map(|(kind, weight, _)| vec![kind; weight]).collect();
    let is_hurried = kinds.contains(&Kind::Fault) && random.u8(..10) > 0;
    let mut focus: Vec<_> = menu.senses.ids().collect();
    // Senses that belong together are mostly declared together.
    if random.bool() {
        random.shuffle(&mut focus);
    }
    let first = random.usize(..=focus.len().saturating_sub(MOST_IN_FOCUS));
    let focus = focus.into_iter().skip(first).take(MOST_IN_FOCUS).collect();

    let longest = if is_hurried { LONGEST_APART } else { Millis::MAX };
    let mut teller = Teller { menu, random, focus, longest, alive: BTreeMap::new() };
    let mut steps = Vec::new();
    if kinds.contains(&Kind::Mock) {
        steps.extend(teller.step(Kind::Mock));
    }
    if has_senses && teller.random.u8(..5) > 0 {
        steps.push(Step::Give(teller.readings(menu.senses.ids().collect())));
    }
    for _ in 0..teller.random.usize(3..=MOST_STEPS) {
        let kind = teller.random.choice(&kinds).copied().unwrap_or(Kind::Wait);
        steps.extend(teller.step(kind));
    }
    steps.extend(teller.step(if has_senses { Kind::Steady } else { Kind::Wait }));
    Story { from: teller.start(), seed: teller.random.u64(..1000), steps }
}

struct Teller<'a> {
    menu: &'a Menu,
    random: &'a mut Rng,
    focus: Vec<SenseId>,
    longest: Millis,
    /// The latest reading of each sensor that works.
    alive: BTreeMap<SenseId, Value>,
}

impl Teller<'_> {
    fn step(&mut self, kind: Kind) -> Option<Step> {
        Some(match kind {
            Kind::Reading => {
                self.random.shuffle(&mut self.focus);
                let count = if self.random.u8(..4) > 0 { 1 } else { self.focus.len() };
                let mut senses = self.focus[..count].to_vec();
                senses.sort();
                Step::Give(self.readings(senses))
            }
            Kind::Event => {
                let (event, values) = self.random.choice(&self.menu.events)?;
                Step::Emit(*event, self.random.choice(values).cloned().unwrap_or_default())
            }
            Kind::Steady => self.steady(),
            Kind::Wait => Step::Wait(self.length()),
            // It says that it has failed, or it is left out of the steady readings from now on.
            Kind::Death => {
                let sense = *self.random.choice(&self.focus)?;
                self.alive.remove(&sense);
                self.random.bool().then(|| Step::Give(vec![(sense, Value::Unknown)]))?
            }
            Kind::Restart => Step::Restart(if self.random.bool() { 0 } else { self.length() }),
            Kind::Mock => self.mock()?,
            Kind::Fault => self.fault()?,
        })
    }

    fn readings(&mut self, senses: Vec<SenseId>) -> Readings {
        let read = |sense: SenseId| {
            let menu = &self.menu.senses[sense];
            let is_near = !menu.near.is_empty() && self.random.u8(..4) > 0;
            let value = self.random.choice(if is_near { &menu.near } else { &menu.all });
            (sense, value.cloned().unwrap_or_default())
        };
        let readings: Readings = senses.into_iter().map(read).collect();
        self.alive.extend(readings.iter().cloned());
        readings
    }

    /// Time passes, and the sensors that work go on reporting.
    fn steady(&mut self) -> Step {
        let length = self.length();
        let readings = Readings::from_iter(self.alive.clone());
        let stale = readings.iter().filter_map(|(sense, _)| self.menu.senses[*sense].stale).min();
        match stale.filter(|&stale| stale <= length) {
            Some(stale) => {
                let pause = (stale / 2).max(1);
                Step::Steady { readings, times: (length / pause + 1).min(MOST_REPEATS), pause }
            }
            None => Step::Wait(length),
        }
    }

    /// At, beside or well off the length of a timer.
    fn length(&mut self) -> Millis {
        let lengths = &self.menu.lengths;
        let within = lengths.partition_point(|&length| length <= self.longest);
        let length = self.random.choice(&lengths[..within]).copied().unwrap_or(1000);
        let near = [length, length, length, length - 1, length + 1, length / 2, length * 2, 1000];
        near[self.random.usize(..near.len())].max(1)
    }

    fn mock(&mut self) -> Option<Step> {
        let call = self.random.choice(&self.menu.calls)?;
        let conduct = match self.random.u8(..5) {
            0 => Conduct::Fail,
            1 => Conduct::Hang,
            slow => Conduct::Answer {
                after: if slow == 2 { self.length() } else { 0 },
                value: self.random.choice(&call.answers).cloned().unwrap_or_default(),
                ty: call.ty.clone(),
            },
        };
        Some(Step::Mock(call.mocked, conduct))
    }

    fn fault(&mut self) -> Option<Step> {
        let devices = &self.menu.devices;
        let [one, other] = [*self.random.choice(devices)?, *self.random.choice(devices)?];
        let kind = self.random.choice(FaultKind::ALL)?;
        let scope = match kind {
            FaultKind::Heal => FaultScope::All,
            FaultKind::Cut | FaultKind::Delay if one < other => FaultScope::Pair(one, other),
            _ => FaultScope::Device(one),
        };
        let has_length = matches!(kind, FaultKind::Delay | FaultKind::Crash);
        Some(Step::Inject(
            InjectedFault { kind, scope },
            if has_length { self.length() } else { 0 },
        ))
    }

    /// On any day of the year, and often a little before a time that the program names.
    fn start(&mut self) -> Option<i64> {
        let named = self.random.choice(self.menu.times.as_ref()?).filter(|_| self.random.bool());
        let time = match named {
            Some(time) => time - self.length() / 1000 * 1000 * self.random.i64(0..=2),
            None => self.random.i64(0..24) * 3_600_000,
        };
        let noon = DEFAULT_START + self.random.i64(0..365) * 86_400_000 + 43_200_000;
        let noon = self.menu.zone.to_datetime(jiff::Timestamp::from_millisecond(noon).ok()?);
        Some(self.menu.zone.to_timestamp(noon.start_of_day()).ok()?.as_millisecond() + time)
    }
}
