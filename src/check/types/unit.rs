//! The algebra of units: their dimensions, products and conversions.

use std::fmt::Write;
use std::rc::Rc;

use super::differences::Store;
use super::literal::Choice;
use super::ratio::Ratio;
use crate::program::Conversion;
use crate::value::Text;

/// A base unit, from which dimensions are built.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    Second,
    Percent,
    // Each scale is a dimension of its own, which is why differences and rates never convert.
    Celsius,
    Fahrenheit,
    Kelvin,
    Declared(usize),
}

impl Base {
    /// The scales of temperature.
    pub const SCALES: [Self; 3] = [Self::Celsius, Self::Fahrenheit, Self::Kelvin];
}

/// A size and a dimension, in base units.
#[derive(Debug, Clone, PartialEq)]
pub struct Measure {
    pub size: Ratio,
    /// Sorted, with no power of zero.
    dimension: Vec<(Base, i32)>,
}

impl Measure {
    pub fn number(size: Ratio) -> Self {
        Self { size, dimension: Vec::new() }
    }

    pub fn base(base: Base) -> Self {
        Self { size: Ratio::ONE, dimension: vec![(base, 1)] }
    }

    pub fn dimension(&self) -> &[(Base, i32)] {
        &self.dimension
    }

    /// This, times `other` to the `power`.
    pub fn times(&self, other: &Self, power: i32) -> Option<Self> {
        let mut dimension = self.dimension.clone();
        for &(base, exponent) in &other.dimension {
            let exponent = exponent.checked_mul(power)?;
            match dimension.binary_search_by_key(&base, |entry| entry.0) {
                Ok(at) => dimension[at].1 = dimension[at].1.checked_add(exponent)?,
                Err(at) => dimension.insert(at, (base, exponent)),
            }
        }
        dimension.retain(|entry| entry.1 != 0);
        Some(Self { size: self.size.times(other.size.power(power)?)?, dimension })
    }
}

#[derive(Debug, Clone, PartialEq)]
struct Term {
    name: Text,
    measure: Measure,
    power: i32,
}

/// A product of named units, such as `degC/min`.
#[derive(Debug, Clone)]
pub struct Unit {
    parts: Rc<Parts>,
    /// Whether it may be a difference between temperatures, which cannot change scale.
    pub is_difference: bool,
    /// Where a temperature is kept.
    pub store: Option<Store>,
    /// The written number that it may be, and so a margin.
    pub choice: Option<Choice>,
    /// Whether it comes of arithmetic, and no one has asked for it by name.
    is_derived: bool,
}

#[derive(Debug, PartialEq)]
struct Parts {
    name: Text,
    terms: Vec<Term>,
    measure: Measure,
}

impl PartialEq for Unit {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.parts, &other.parts) || self.parts == other.parts
    }
}

/// `x * factor + offset`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Change {
    factor: Ratio,
    offset: Ratio,
}

impl Change {
    pub const NONE: Self = Self::by(Ratio::ONE);

    pub const fn by(factor: Ratio) -> Self {
        Self { factor, offset: Ratio::ZERO }
    }

    pub fn apply_exactly(self, number: f64) -> f64 {
        let exact = Ratio::of(number).and_then(|x| x.times(self.factor)?.plus(self.offset));
        exact.map_or_else(|| self.conversion().apply(number), Ratio::to_float)
    }

    pub fn conversion(self) -> Conversion {
        let Self { factor, offset } = self;
        let product = |a: i128, b: i128| a as f64 * b as f64;
        Conversion {
            times: product(factor.times, offset.over),
            plus: product(offset.times, factor.over),
            over: product(factor.over, offset.over),
        }
    }
}

impl Unit {
    fn of(parts: Parts) -> Self {
        Self::sharing(Rc::new(parts))
    }

    fn sharing(parts: Rc<Parts>) -> Self {
        Self { parts, is_difference: false, store: None, choice: None, is_derived: false }
    }

    /// The same unit, with nothing known of the value that has it.
    pub fn plain(&self) -> Self {
        Self::sharing(self.parts.clone())
    }

    pub fn named(name: &str, measure: Measure) -> Self {
        let name = Text::from(name);
        let terms = vec![Term { name: name.clone(), measure: measure.clone(), power: 1 }];
        Self::of(Parts { name, terms, measure })
    }

    /// The unit of a bare number.
    pub fn one() -> Self {
        Self::of(Parts {
            name: "1".into(),
            terms: Vec::new(),
            measure: Measure::number(Ratio::ONE),
        })
    }

    pub fn seconds() -> Self {
        thread_local!(static SECONDS: Unit = Unit::named("s", Measure::base(Base::Second)));
        SECONDS.with(Unit::clone)
    }

    /// The units that the language itself knows about.
    pub fn built_in() -> [(&'static str, Self); 7] {
        let base = |name, base| Self::named(name, Measure::base(base));
        [
            ("s", Self::seconds()),
            ("%", base("%", Base::Percent)),
            ("degC", base("degC", Base::Celsius)),
            ("°C", base("degC", Base::Celsius)),
            ("degF", base("degF", Base::Fahrenheit)),
            ("°F", base("degF", Base::Fahrenheit)),
            ("K", base("K", Base::Kelvin)),
        ]
    }

    pub fn name(&self) -> &Text {
        &self.parts.name
    }

    pub fn measure(&self) -> &Measure {
        &self.parts.measure
    }

    pub fn as_difference(&self, is_difference: bool) -> Self {
        Self { is_difference: is_difference && self.is_temperature(), ..self.clone() }
    }

    pub fn is_of(&self, base: Base) -> bool {
        self.measure().dimension == [(base, 1)]
    }

    pub fn has_no_dimension(&self) -> bool {
        self.measure().dimension.is_empty()
    }

    pub fn power_of(&self, base: Base) -> i32 {
        self.measure().dimension.iter().find(|entry| entry.0 == base).map_or(0, |entry| entry.1)
    }

    pub fn is_temperature(&self) -> bool {
        matches!(&self.measure().dimension[..], [(base, 1)] if Base::SCALES.contains(base))
    }

    /// Whether arithmetic made it of several units, as `W*s`.
    pub fn is_product(&self) -> bool {
        self.is_derived && self.parts.terms.len() > 1
    }

    /// The power of the part that is this base itself: for seconds, 1 in `W*s` and 0 in `W`.
    pub fn written_power_of(&self, base: Base) -> i32 {
        let base = Measure::base(base);
        self.parts.terms.iter().find(|term| term.measure == base).map_or(0, |term| term.power)
    }

    pub fn involves_temperature(&self) -> bool {
        Base::SCALES.into_iter().any(|scale| self.power_of(scale) != 0)
    }

    pub fn has_dimension_of(&self, other: &Self) -> bool {
        self.measure().dimension == other.measure().dimension
    }

    fn in_kelvin(&self) -> Option<Change> {
        let (factor, offset) = match self.measure().dimension[..] {
            [(Base::Kelvin, 1)] => (Ratio::ONE, Ratio::ZERO),
            [(Base::Celsius, 1)] => (Ratio::ONE, Ratio::new(27315, 100)?),
            [(Base::Fahrenheit, 1)] => (Ratio::new(5, 9)?, Ratio::new(45967, 180)?),
            _ => return None,
        };
        Some(Change { factor: factor.times(self.measure().size)?, offset })
    }

    /// How a number in this unit becomes one in `target`, if it can.
    pub fn change_to(&self, target: &Self) -> Option<Change> {
        if self == target {
            return Some(Change::NONE);
        }
        if self.has_dimension_of(target) {
            return self.measure().size.over(target.measure().size).map(Change::by);
        }
        if self.is_difference || target.is_difference {
            return None;
        }
        let (from, to) = (self.in_kelvin()?, target.in_kelvin()?);
        let offset = from.offset.minus(to.offset)?.over(to.factor)?;
        Some(Change { factor: from.factor.over(to.factor)?, offset })
    }

    /// This unit times `other` to the `power`, and the factor that the number then needs. Like
    /// units merge, so `L/min` times `s` is `L`, with a factor of 1/60.
    pub fn times(&self, other: &Self, power: i32) -> Option<(Self, Ratio)> {
        let mut terms = self.parts.terms.clone();
        for term in &other.parts.terms {
            let power = term.power.checked_mul(power)?;
            match terms.iter_mut().find(|own| own.measure.dimension == term.measure.dimension) {
                Some(own) => own.power = own.power.checked_add(power)?,
                None => terms.push(Term { power, ..term.clone() }),
            }
        }
        let unit = Self::from_terms(terms)?;
        let factor =
            self.measure().times(other.measure(), power)?.size.over(unit.measure().size)?;
        Some((Self { is_derived: true, ..unit }, factor))
    }

    /// A unit as it is written, with nothing merged: `mg/kg` is not a bare number.
    pub fn written_with(&self, other: &Self, power: i32) -> Option<Self> {
        let more = other.parts.terms.iter().map(|t| Term { power: t.power * power, ..t.clone() });
        Self::from_terms(self.parts.terms.iter().cloned().chain(more).collect())
    }

    /// The unit whose square this is.
    pub fn root(&self) -> Option<Self> {
        let halve = |t: &Term| (t.power % 2 == 0).then(|| Term { power: t.power / 2, ..t.clone() });
        Self::from_terms(self.parts.terms.iter().map(halve).collect::<Option<_>>()?)
    }

    fn from_terms(mut terms: Vec<Term>) -> Option<Self> {
        terms.retain(|term| term.power != 0);
        terms.sort_by_key(|term| term.power < 0);
        let mut measure = Measure::number(Ratio::ONE);
        let mut name = String::new();
        for term in &terms {
            measure = measure.times(&term.measure, term.power)?;
            name += match (name.is_empty(), term.power < 0) {
                (true, false) => "",
                (true, true) => "1/",
                (false, false) => "*",
                (false, true) => "/",
            };
            name += &term.name;
            if term.power.unsigned_abs() > 1 {
                write!(name, "^{}", term.power.unsigned_abs()).ok()?;
            }
        }
        Some(Self::of(Parts { name: name.into(), terms, measure }))
    }
}
