//! Takes from a story all that its failure does not need, and makes the rest as plain as it can be.

use std::collections::BTreeMap;

use super::menu::Menu;
use super::story::{Conduct, Readings, Step, Story};
use crate::program::Millis;
use crate::sim::DEFAULT_START;
use crate::value::Value;

/// After this many tries, the story is left as it is.
const MOST_TRIES: u32 = 3_000;
/// In a story no longer than this, pairs of steps are looked at too.
const FEW_STEPS: usize = 8;
const HOUR: Millis = 3_600_000;

pub fn shrink(story: Story, menu: &Menu, fails: impl FnMut(&Story) -> bool) -> Story {
    let mut shrinker = Shrinker { story, fails, tries: 0, changes: 0 };
    loop {
        let before = shrinker.changes;
        shrinker.drop_steps();
        shrinker.join_steps();
        shrinker.simplify_setting();
        for at in 0..shrinker.story.steps.len() {
            while simpler(&shrinker.story.steps[at].clone(), menu)
                .any(|step| shrinker.attempt(|story| story.steps[at] = step))
            {}
        }
        if shrinker.changes == before && !shrinker.drop_awkward_steps() {
            return shrinker.story;
        }
    }
}

struct Shrinker<F> {
    story: Story,
    fails: F,
    tries: u32,
    changes: u32,
}

impl<F: FnMut(&Story) -> bool> Shrinker<F> {
    /// Keeps the edit if the story still fails.
    fn attempt(&mut self, edit: impl FnOnce(&mut Story)) -> bool {
        let mut story = self.story.clone();
        edit(&mut story);
        self.tries += 1;
        let is_kept = self.tries <= MOST_TRIES && (self.fails)(&story);
        if is_kept {
            (self.story, self.changes) = (story, self.changes + 1);
        }
        is_kept
    }

    fn drop_steps(&mut self) {
        for size in halves(self.story.steps.len()) {
            let mut end = self.story.steps.len();
            while end > 0 {
                let start = end.saturating_sub(size);
                self.attempt(|story| drop(story.steps.drain(start..end)));
                end = start;
            }
        }
    }

    /// A step may be needed only because of another, or of the order of two others.
    fn drop_awkward_steps(&mut self) -> bool {
        let count = self.story.steps.len();
        let mut pairs = (1..count).flat_map(|later| (0..count).map(move |other| (later, other)));
        count <= FEW_STEPS
            && pairs.any(|(later, other)| {
                let without_both = |story: &mut Story| {
                    story.steps.remove(later);
                    story.steps.remove(other);
                };
                other < later && self.attempt(without_both)
                    || self.attempt(|story| {
                        story.steps.swap(later - 1, later);
                        story.steps.remove(other);
                    })
            })
    }

    fn join_steps(&mut self) {
        for later in (1..self.story.steps.len()).rev() {
            for earlier in (later.saturating_sub(FEW_STEPS)..later).rev() {
                if let Some(both) = join(&self.story.steps[earlier], &self.story.steps[later])
                    && self.attempt(|story| {
                        story.steps[earlier] = both;
                        story.steps.remove(later);
                    })
                {
                    break;
                }
            }
        }
    }

    fn simplify_setting(&mut self) {
        if self.story.seed != 0 {
            self.attempt(|story| story.seed = 0);
        }
        let Some(from) = self.story.from else { return };
        let on_first_day = DEFAULT_START + from.rem_euclid(24 * HOUR);
        let earlier = [on_first_day / HOUR * HOUR, on_first_day, from / HOUR * HOUR];
        let mut starts =
            [None].into_iter().chain(earlier.into_iter().filter(|&it| it < from).map(Some));
        starts.any(|from| self.attempt(|story| story.from = from));
    }
}

/// Half of `count`, half of that, and so on down to 1.
fn halves(count: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(count.div_ceil(2).max(1)), |&size| {
        (size > 1).then(|| size.div_ceil(2))
    })
}

/// One step that may do the work of two.
fn join(earlier: &Step, later: &Step) -> Option<Step> {
    let merge = |a: &Readings, b: &Readings| -> Readings {
        BTreeMap::from_iter(a.iter().chain(b).cloned()).into_iter().collect()
    };
    Some(match (earlier, later) {
        (Step::Wait(a), Step::Wait(b)) => Step::Wait(a + b),
        (Step::Give(a), Step::Give(b)) => Step::Give(merge(a, b)),
        (Step::Give(a), Step::Steady { readings: b, times, pause }) => {
            Step::Steady { readings: merge(a, b), times: *times, pause: *pause }
        }
        (Step::Steady { readings: a, times, pause }, Step::Give(b)) => {
            Step::Steady { readings: merge(a, b), times: *times, pause: *pause }
        }
        (
            Step::Steady { readings: a, times: first, .. },
            Step::Steady { readings: b, times, pause },
        ) => Step::Steady { readings: merge(a, b), times: first + times, pause: *pause },
        (Step::Steady { readings, times, pause }, Step::Wait(length))
        | (Step::Wait(length), Step::Steady { readings, times, pause }) => Step::Steady {
            readings: readings.clone(),
            times: times + length / pause + 1,
            pause: *pause,
        },
        _ => return None,
    })
}

type Steps<'a> = Box<dyn Iterator<Item = Step> + 'a>;

/// Steps to try in this one's place, the boldest first.
fn simpler<'a>(step: &'a Step, menu: &'a Menu) -> Steps<'a> {
    match step {
        Step::Give(readings) => Box::new(simpler_readings(readings, menu).map(Step::Give)),
        &Step::Steady { ref readings, times, pause } => {
            let plain = [Step::Give(readings.clone()), Step::Wait(times * pause)];
            let fewer =
                halves(times as usize).map(move |less| times - less as i64).filter(|&it| it > 0);
            let fewer =
                fewer.map(move |times| Step::Steady { readings: readings.clone(), times, pause });
            let others = simpler_readings(readings, menu);
            let others = others.map(move |readings| Step::Steady { readings, times, pause });
            Box::new(plain.into_iter().chain(fewer).chain(others))
        }
        Step::Emit(event, value) => {
            let menus = menu.events.iter().filter(move |(id, _)| id == event);
            Box::new(
                menus.flat_map(|(id, values)| before(values, value).map(|it| Step::Emit(*id, it))),
            )
        }
        Step::Wait(length) => Box::new(shorter(*length, menu).map(Step::Wait)),
        Step::Restart(0) | Step::Mock(_, Conduct::Fail) => Box::new([].into_iter()),
        Step::Restart(down) => {
            let downs = [0].into_iter().chain(shorter(*down, menu));
            Box::new([Step::Wait(*down)].into_iter().chain(downs.map(Step::Restart)))
        }
        Step::Inject(fault, length) => {
            Box::new(shorter(*length, menu).map(|length| Step::Inject(fault.clone(), length)))
        }
        Step::Mock(mocked, conduct) => {
            let mut conducts = vec![Conduct::Fail];
            if let Conduct::Answer { after, value, ty } = conduct {
                let answer = |after, value| Conduct::Answer { after, value, ty: ty.clone() };
                let sooner = (*after > 0).then_some(0).into_iter().chain(shorter(*after, menu));
                conducts.push(Conduct::Hang);
                conducts.extend(sooner.map(|after| answer(after, value.clone())));
                let calls = menu.calls.iter().filter(|it| it.mocked == *mocked && it.ty == *ty);
                let values = calls.flat_map(|call| before(&call.answers, value));
                conducts.extend(values.map(|value| answer(*after, value)));
            }
            Box::new(conducts.into_iter().map(|conduct| Step::Mock(*mocked, conduct)))
        }
    }
}

fn simpler_readings<'a>(readings: &'a Readings, menu: &'a Menu) -> impl Iterator<Item = Readings> {
    let count = readings.len();
    let parts = halves(count).filter(move |&size| size < count);
    let parts = parts
        .flat_map(move |size| (0..count).step_by(size).map(move |at| (at, count.min(at + size))));
    let fewer = parts.map(|(start, end)| [&readings[..start], &readings[end..]].concat());
    let plainer = readings.iter().enumerate().flat_map(move |(at, (sense, value))| {
        before(&menu.senses[*sense].all, value).map(move |value| {
            let mut readings = readings.clone();
            readings[at].1 = value;
            readings
        })
    });
    fewer.chain(plainer)
}

/// The values that are simpler than this one.
fn before<'a>(values: &'a [Value], value: &'a Value) -> impl Iterator<Item = Value> {
    values.iter().take_while(move |it| *it != value && value.is_known()).cloned()
}

/// Lengths that are rounder than this one, or as round and shorter.
fn shorter(length: Millis, menu: &Menu) -> impl Iterator<Item = Millis> {
    let rank = |length: Millis| (length % 1000 != 0, length);
    let rounded = [1000, 60_000, HOUR]
        .into_iter()
        .flat_map(|unit| [length / unit * unit, (length / unit + 1) * unit]);
    let timers = menu.lengths.iter().copied();
    let mut lengths: Vec<_> = timers.chain(rounded).chain([1000, length / 2000 * 1000]).collect();
    lengths.retain(|&other| {
        length > 0 && other > 0 && other < length + 1000 && rank(other) < rank(length)
    });
    lengths.sort_by_key(|&other| rank(other));
    lengths.dedup();
    lengths.into_iter()
}
