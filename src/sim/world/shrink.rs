//! Takes from a story all that its failure does not need.

use super::story::Story;
use crate::program::Millis;

/// Times and lengths are rounded down to the coarsest of these that will do.
const GRAINS: [Millis; 4] = [600_000, 60_000, 10_000, 1000];

/// A simpler story that still `fails`. No one step of it can be left out.
pub fn shrink(mut story: Story, mut fails: impl FnMut(&Story) -> bool) -> Story {
    let mut attempt = |story: &mut Story, edit: &dyn Fn(&mut Story)| {
        let mut simpler = story.clone();
        edit(&mut simpler);
        simpler.steps.sort_by_key(|(at, _)| *at);
        let is_kept = fails(&simpler);
        if is_kept {
            *story = simpler;
        }
        is_kept
    };
    let mut size = story.steps.len();
    loop {
        let before = story.steps.len();
        size = size.div_ceil(2).max(1);
        for start in (0..before).step_by(size).rev() {
            attempt(&mut story, &|it| {
                drop(it.steps.drain(start..it.steps.len().min(start + size)))
            });
        }
        if size == 1 && story.steps.len() == before {
            break;
        }
    }
    for index in 0..story.steps.len() {
        // The pause before a step is shortened, and all that follows moves up with it.
        let earlier = index.checked_sub(1).map_or(0, |it| story.steps[it].0);
        let pause = story.steps[index].0 - earlier;
        shorter(pause).any(|short| {
            attempt(&mut story, &|it| {
                it.steps[index..].iter_mut().for_each(|(at, _)| *at -= pause - short);
            })
        });
        let length = story.steps[index].1.length_mut().map_or(0, |length| *length);
        shorter(length).any(|short| {
            attempt(&mut story, &|it| {
                it.steps[index].1.length_mut().into_iter().for_each(|it| *it = short)
            })
        });
    }
    story
}

/// Round lengths below this one, the shortest first.
fn shorter(length: Millis) -> impl Iterator<Item = Millis> {
    let rounded = GRAINS.map(|grain| length / grain * grain);
    let mut all =
        Vec::from_iter(GRAINS.into_iter().chain(rounded).filter(|it| (1..length).contains(it)));
    all.sort_unstable();
    all.dedup();
    all.into_iter()
}
