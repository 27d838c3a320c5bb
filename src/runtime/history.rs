//! The latest changes of each sense that is a number or a condition.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::compile::Compiled;
use crate::engine::Engine;
use crate::program::eval::World;
use crate::program::{Millis, SenseId, Table};

/// A time on the engine's clock, and the value from then on, unless it was unknown.
type Point = (Millis, Option<f64>);

/// The recent values of senses. Cloning it copies no points.
#[derive(Clone, Default)]
pub struct History {
    compiled: Option<Arc<Compiled>>,
    senses: Table<SenseId, Past>,
}

#[derive(Clone, Default)]
struct Past {
    points: Arc<VecDeque<Point>>,
    bad_readings: u64,
}

impl History {
    /// How many changes of a sense are kept.
    pub const POINTS: usize = 120;
    /// Of the changes within one such stretch, only the last is kept.
    pub const GRAIN: Millis = 1000;

    pub fn note(&mut self, engine: &Engine, id: SenseId) {
        self.follow(engine);
        let value = engine.live(engine.program().reading(id));
        let value = value.as_float().or(value.as_bool().map(f64::from));
        let (now, points) = (engine.now(), &mut self.senses[id].points);
        if points.back().and_then(|(_, last)| *last) == value {
            return;
        }
        let points = Arc::make_mut(points);
        while points.pop_back_if(|(at, _)| *at / Self::GRAIN >= now / Self::GRAIN).is_some() {}
        if points.len() == Self::POINTS {
            points.pop_front();
        }
        points.push_back((now, value));
    }

    pub fn note_all(&mut self, engine: &Engine) {
        self.follow(engine);
        engine.program().senses.ids().for_each(|id| self.note(engine, id));
    }

    pub(super) fn count_bad_reading(&mut self, id: SenseId) {
        self.senses[id].bad_readings += 1;
    }

    pub fn bad_readings(&self, id: SenseId) -> u64 {
        self.senses[id].bad_readings
    }

    /// The points that may have been added or replaced since then.
    pub fn since(&self, id: SenseId, time: Millis) -> Vec<Point> {
        let points = &self.senses[id].points;
        let first = points.partition_point(|(at, _)| at / Self::GRAIN < time / Self::GRAIN);
        points.range(first..).copied().collect()
    }

    /// After a reload, a sense of the same name and type keeps its past.
    fn follow(&mut self, engine: &Engine) {
        if self.compiled.as_ref().is_some_and(|it| Arc::ptr_eq(it, engine.compiled())) {
            return;
        }
        let old = self.compiled.replace(engine.compiled().clone());
        let senses = old.iter().flat_map(|old| old.program.senses.iter()).zip(self.senses.iter());
        let pasts: FxHashMap<_, _> = senses.map(|(it, past)| (&it.item.name, (it, past))).collect();
        self.senses = engine.program().senses.map(|sense| {
            let found = pasts.get(&sense.item.name).filter(|(old, _)| old.ty == sense.ty);
            found.map(|(_, past)| (*past).clone()).unwrap_or_default()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::History;
    use crate::{Engine, Setup};

    #[test]
    fn it_keeps_the_last_change_of_each_second_and_only_so_many() {
        let compiled = crate::compile("a.hill", "sense level: float { stale 5s }").unwrap();
        let (mut engine, mut history) =
            (Engine::new(compiled, Setup::default()), History::default());
        let level = engine.sense("level").unwrap();
        for half_second in 0..400 {
            engine.advance(half_second * 500);
            engine.give(level, half_second as f64);
            engine.step();
            history.note(&engine, level);
        }
        engine.advance(300_000);
        history.note_all(&engine);
        assert_eq!(history.since(level, 0).len(), History::POINTS);
        assert_eq!(history.since(level, 199_900), [(199_500, Some(399.0)), (300_000, None)]);
    }
}
