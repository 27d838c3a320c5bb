//! A strength as a formula of the time. The curves of many traces add up to one of the same form,
//! so fading costs nothing.

use super::sum::two_sum;
use crate::engine::timers::NEVER;
use crate::program::{Decay, Millis};

/// The range of a strength's size. It leaves room to scale one by hundreds of half-lives.
pub const MAX_STRENGTH: f64 = 1e100;
const MIN_STRENGTH: f64 = 1e-100;

/// `(level - slope × time) / divisor`. Linear decay has a slope and divides by its period; a
/// half-life divides by a number that doubles in each, counted from the `epoch`th.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Curve {
    pub decay: Decay,
    pub epoch: i64,
    /// In two parts, so that a strength of 0.8 reads back as 0.8.
    pub level: (f64, f64),
    pub slope: i64,
}

/// How many half-lives have gone by at this time.
pub fn epoch_at(decay: Decay, time: Millis) -> i64 {
    if let Decay::HalfLife(period) = decay { time.div_euclid(period) } else { 0 }
}

/// The divisor of a half-life, as a fraction from 1 to 2 and a power of two. Only the power
/// depends on the epoch, so the choice of epoch changes no result.
fn doublings(period: Millis, epoch: i64, time: Millis) -> (f64, i32) {
    let fraction = (time.rem_euclid(period) as f64 / period as f64).exp2();
    (fraction, (time.div_euclid(period) - epoch).clamp(-1000, 2000) as i32)
}

fn two_product(a: f64, b: f64) -> (f64, f64) {
    (a * b, a.mul_add(b, -(a * b)))
}

fn divide((high, low): (f64, f64), by: f64) -> f64 {
    let guess = high / by;
    guess + (guess.mul_add(-by, high) + low) / by
}

impl Curve {
    /// The curve of one trace, which has this strength at `since`.
    pub fn new(decay: Decay, epoch: i64, strength: f64, since: Millis) -> Self {
        let (level, slope) = match decay {
            Decay::HalfLife(period) => {
                let (fraction, power) = doublings(period, epoch, since);
                (two_product(strength, fraction * 2_f64.powi(power)), 0)
            }
            Decay::Linear(period) => {
                let (life, error) = two_product(strength, period as f64);
                let slope = strength.signum() as i64;
                let (high, low) = two_sum(life, (slope * since) as f64);
                // A whole number of milliseconds is what was meant: 0.8 is not quite 0.8.
                ((high, if life.fract() == 0.0 { low } else { low + error }), slope)
            }
            Decay::Ttl(_) | Decay::Never => ((strength, 0.0), 0),
        };
        Self { decay, epoch, level, slope }
    }

    pub fn at(&self, time: Millis) -> f64 {
        match self.decay {
            Decay::HalfLife(period) => {
                let (fraction, power) = doublings(period, self.epoch, time);
                divide(self.level, fraction) * 0.5_f64.powi(power)
            }
            Decay::Linear(period) => {
                let (high, low) = two_sum(self.level.0, -(self.slope as f64 * time as f64));
                divide(two_sum(high, low + self.level.1), period as f64)
            }
            Decay::Ttl(_) | Decay::Never => self.level.0,
        }
    }

    pub fn is_moving(&self) -> bool {
        self.slope != 0 || matches!(self.decay, Decay::HalfLife(_)) && self.level.0 != 0.0
    }

    /// No later than when a curve that falls more slowly catches up with this one.
    pub fn is_caught_by(&self, other: &Self) -> Millis {
        match self.slope - other.slope {
            gain @ 1.. => ((self.level.0 - other.level.0) / gain as f64).floor() as Millis,
            _ => NEVER,
        }
    }
}

/// The first millisecond at which a trace is gone.
pub fn end(decay: Decay, floor: f64, strength: f64, born: Millis, since: Millis) -> Millis {
    // A strength that is just at the floor is not under it, whatever the rounding.
    const SLACK: f64 = 1e-6;
    let (size, floor) = (strength.abs(), floor.max(MIN_STRENGTH));
    let life = match decay {
        _ if size < floor => 0.0,
        Decay::HalfLife(period) => ((size / floor).log2() * period as f64 + SLACK).floor() + 1.0,
        Decay::Linear(period) => {
            let to_floor = ((size - floor) * period as f64 + SLACK).floor() + 1.0;
            to_floor.min((size * period as f64 - SLACK).ceil())
        }
        Decay::Ttl(period) => return born.saturating_add(period),
        Decay::Never => return NEVER,
    };
    if life < (1_u64 << 60) as f64 { since + life as Millis } else { NEVER }
}
