//! The traces of one pheromone. Those that have evaporated stay until somebody looks.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::curve::{self, Curve, epoch_at};
use super::index::{Entry, TraceIndex};
use super::trace::Trace;
use crate::program::{Decay, Millis, Pheromone};
use crate::value::Text;

/// Half-lives after which the sums are made afresh, before they can overflow.
const MAX_EPOCH: i64 = 256;

/// The traces of one pheromone, indexed as a whole and by place.
#[derive(Debug, Clone)]
pub struct Board {
    pub decay: Decay,
    floor: f64,
    pub(super) epoch: i64,
    /// A later trace has a higher id.
    pub traces: BTreeMap<u64, Trace>,
    /// The size of all their values and places.
    pub(super) size: usize,
    pub whole: TraceIndex,
    pub places: FxHashMap<Text, TraceIndex>,
    /// Places by slope, then by sum with the highest first, then by name.
    standings: BTreeSet<((i64, i64), Text)>,
}

impl Board {
    pub fn new(pheromone: &Pheromone) -> Self {
        Self {
            decay: pheromone.decay,
            floor: pheromone.floor,
            epoch: 0,
            traces: BTreeMap::new(),
            size: 0,
            whole: TraceIndex::default(),
            places: FxHashMap::default(),
            standings: BTreeSet::new(),
        }
    }

    pub fn end(&self, trace: &Trace) -> Millis {
        curve::end(self.decay, self.floor, trace.strength, trace.born, trace.since)
    }

    fn entry(&self, id: u64, trace: &Trace) -> Entry {
        let curve = trace.curve(self.decay, self.epoch);
        Entry { id, curve, repels: trace.strength < 0.0, end: self.end(trace) }
    }

    /// Adds a trace. What has evaporated by `now` must have been removed, and must not be put in.
    pub fn insert(&mut self, id: u64, trace: Trace, now: Millis) {
        let epoch = epoch_at(self.decay, now);
        if epoch - self.epoch > MAX_EPOCH {
            self.epoch = epoch;
            (self.whole, self.places, self.standings, self.size) = Default::default();
            for (id, trace) in std::mem::take(&mut self.traces) {
                self.insert(id, trace, now);
            }
        }
        let entry = self.entry(id, &trace);
        self.change(&trace.place, |index| index.add(&entry));
        self.size += trace.size();
        self.traces.insert(id, trace);
    }

    pub fn remove(&mut self, id: u64) -> Option<Trace> {
        let trace = self.traces.remove(&id)?;
        self.size -= trace.size();
        let entry = self.entry(id, &trace);
        self.change(&trace.place, |index| index.remove(&entry));
        Some(trace)
    }

    fn change(&mut self, place: &Text, change: impl Fn(&mut TraceIndex)) {
        change(&mut self.whole);
        let index = self.places.entry(place.clone()).or_default();
        let mut standing = (index.standing(), place.clone());
        self.standings.remove(&standing);
        change(index);
        if index.ids().len() == 0 {
            self.places.remove(place);
        } else {
            standing.0 = index.standing();
            self.standings.insert(standing);
        }
    }

    /// Removes one trace that is gone by now, and gives its id.
    pub fn evaporate(&mut self, now: Millis) -> Option<u64> {
        let (_, id) = self.whole.first_to_end().filter(|&(end, _)| end <= now)?;
        self.remove(id).map(|_| id)
    }

    /// The index of a place, or without one of the whole board.
    pub fn index(&self, place: Option<&str>) -> Option<&TraceIndex> {
        place.map_or(Some(&self.whole), |place| self.places.get(place))
    }

    /// The ids of the traces at a place or everywhere, strongest first.
    pub fn ids(&self, place: Option<&str>) -> impl Iterator<Item = u64> {
        self.index(place).into_iter().flat_map(TraceIndex::ids)
    }

    pub fn sum(&self, place: Option<&str>) -> Curve {
        self.index(place).unwrap_or(&TraceIndex::default()).curve(self.decay, self.epoch)
    }

    /// The place with the highest sum, or the first of them by name, and when to look again.
    pub fn strongest(&self, now: Millis) -> Option<(&Text, Millis)> {
        if !matches!(self.decay, Decay::Linear(_)) {
            let (_, place) = self.standings.first()?;
            // Elsewhere, only a repellent's end can make a sum rise.
            let index = if self.whole.has_repellents() { &self.whole } else { &self.places[place] };
            return Some((place, index.next_end()));
        }
        // There are few slopes: n traces can have no more than about √n between them.
        let next_slope = |((slope, _), _): &&((i64, i64), Text)| {
            self.standings.range(((slope + 1, i64::MIN), Text::new())..).next()
        };
        let leaders = || {
            std::iter::successors(self.standings.first(), next_slope)
                .map(|(_, place)| (place, self.sum(Some(place))))
        };
        let (place, best) = leaders()
            .min_by(|(a, of_a), (b, of_b)| of_b.at(now).total_cmp(&of_a.at(now)).then(a.cmp(b)))?;
        let caught = leaders().map(|(_, other)| best.is_caught_by(&other).max(now + 1));
        Some((place, caught.fold(self.whole.next_end(), Millis::min)))
    }
}
