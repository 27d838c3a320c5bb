//! What a deposit leaves.

use arcstr::literal;
use serde::{Deserialize, Serialize};

use super::curve::{Curve, MAX_STRENGTH, epoch_at};
use crate::engine::signals::seconds;
use crate::program::{Decay, Millis};
use crate::value::{Text, Value};

/// One mark on a pheromone's board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub value: Value,
    pub place: Text,
    /// As it was at `since`: the deposit, or the last reinforcement.
    pub strength: f64,
    pub since: Millis,
    pub born: Millis,
    pub by: Text,
    pub trail: u64,
}

impl Trace {
    /// The units of work in reading or changing one.
    pub const COST: usize = 16;

    pub fn size(&self) -> usize {
        self.value.size() + self.place.len()
    }

    pub fn curve(&self, decay: Decay, epoch: i64) -> Curve {
        Curve::new(decay, epoch, self.strength, self.since)
    }

    pub fn strength_at(&self, decay: Decay, time: Millis) -> f64 {
        match time == self.since {
            true => self.strength,
            false => self.curve(decay, epoch_at(decay, self.since)).at(time),
        }
    }

    pub fn reinforce(&mut self, decay: Decay, now: Millis, by: f64) {
        self.strength = (self.strength_at(decay, now) * by).clamp(-MAX_STRENGTH, MAX_STRENGTH);
        self.since = now;
    }

    /// The record that a program sees.
    pub fn record(&self, decay: Decay, time: Millis) -> Value {
        Value::record([
            (Text::literal(literal!("value")), self.value.clone()),
            (Text::literal(literal!("place")), Value::Text(self.place.clone())),
            (Text::literal(literal!("strength")), self.strength_at(decay, time).into()),
            (Text::literal(literal!("age")), seconds(time - self.born)),
            (Text::literal(literal!("by")), Value::Text(self.by.clone())),
            (Text::literal(literal!("trail")), Value::Int(self.trail as i64)),
        ])
    }
}
