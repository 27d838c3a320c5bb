//! The sizes of units, with which a value that was saved in one is read in another.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Conversion;
use crate::value::Text;

/// The scales of temperature: a degree's size, and the scale's zero, in 1/900 of a kelvin.
const SCALES: [(&str, f64, f64); 3] =
    [("K", 900.0, 0.0), ("degC", 900.0, 245_835.0), ("degF", 500.0, 229_835.0)];

/// A unit as `times / over` of a product of base units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnitSize {
    pub times: f64,
    pub over: f64,
    /// Each base unit with its power.
    pub bases: Vec<(Text, i32)>,
}

pub type UnitSizes = BTreeMap<Text, UnitSize>;

/// The standard units, and those that a program declares.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Units {
    standard: Arc<UnitSizes>,
    declared: UnitSizes,
}

/// A unit as it is written, worked out. A number `x` in it is `(x * times + zero) / over`.
struct Product<'a> {
    times: f64,
    zero: f64,
    over: f64,
    powers: BTreeMap<&'a str, i32>,
}

impl Units {
    pub fn new(standard: Arc<UnitSizes>, declared: UnitSizes) -> Self {
        Self { standard, declared }
    }

    pub fn declared(&self) -> &UnitSizes {
        &self.declared
    }

    /// These, and those of an earlier program that are declared no more.
    pub fn with_earlier(&self, earlier: &UnitSizes) -> Self {
        let declared = earlier.clone().into_iter().chain(self.declared.clone()).collect();
        Self { standard: self.standard.clone(), declared }
    }

    /// How a number in one unit, such as `L/min`, becomes one in another of the same dimension.
    pub fn conversion(&self, from: &str, to: &str) -> Option<Conversion> {
        let (from, to) = (self.product(from)?, self.product(to)?);
        (from.powers == to.powers).then_some(Conversion {
            times: from.times * to.over,
            plus: from.zero * to.over - to.zero * from.over,
            over: from.over * to.times,
        })
    }

    fn product(&self, unit: &str) -> Option<Product<'_>> {
        let mut product = Product { times: 1.0, zero: 0.0, over: 1.0, powers: BTreeMap::new() };
        for (index, factors) in unit.split('/').enumerate() {
            for factor in factors.split('*').filter(|factor| *factor != "1") {
                let (name, power) = factor.split_once('^').unwrap_or((factor, "1"));
                let power = i32::from(power.parse::<u8>().ok()?) * if index == 0 { 1 } else { -1 };
                let size = self.declared.get(name).or(self.standard.get(name))?;
                product.scale(size.times, size.over, power);
                for (base, exponent) in &size.bases {
                    product.multiply(base, exponent.checked_mul(power)?)?;
                }
            }
        }
        product.powers.retain(|_, power| *power != 0);
        let is_temperature = product.powers.iter().eq([(&"K", &1)]);
        product.zero = if is_temperature { product.zero * product.over } else { 0.0 };
        Some(product)
    }
}

impl<'a> Product<'a> {
    fn scale(&mut self, times: f64, over: f64, power: i32) {
        let (times, over) = if power < 0 { (over, times) } else { (times, over) };
        self.times *= times.powi(power.saturating_abs());
        self.over *= over.powi(power.saturating_abs());
    }

    fn multiply(&mut self, mut base: &'a str, power: i32) -> Option<()> {
        if let Some(&(_, degree, zero)) = SCALES.iter().find(|scale| scale.0 == base) {
            self.scale(degree, 1.0, power);
            (base, self.zero) = ("K", zero);
        }
        let sum = self.powers.entry(base).or_default();
        *sum = sum.checked_add(power)?;
        Some(())
    }
}
