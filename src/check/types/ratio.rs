//! Exact fractions, so that a constant changes unit with one rounding.

/// A fraction in lowest terms, with `over` above zero. Arithmetic gives `None` if it overflows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ratio {
    pub times: i128,
    pub over: i128,
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl Ratio {
    pub const ZERO: Self = Self::whole(0);
    pub const ONE: Self = Self::whole(1);

    pub const fn whole(times: i128) -> Self {
        Self { times, over: 1 }
    }

    pub fn new(times: i128, over: i128) -> Option<Self> {
        // Dividing 128 bits is slow, and most numbers are whole.
        if over == 1 || (times == 1 && over > 0) {
            return Some(Self { times, over });
        }
        let common = gcd(times.checked_abs()?, over.checked_abs()?) * over.signum();
        Some(Self { times: times.checked_div(common)?, over: over / common })
    }

    /// The shortest decimal that reads as `number`, which is the one that a person wrote.
    pub fn of(number: f64) -> Option<Self> {
        if number.fract() == 0.0 && number.abs() < 1e15 {
            return Some(Self::whole((number as i64).into()));
        }
        let text = format!("{number:e}");
        let (digits, exponent) = text.split_once('e')?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let digits = Self::whole(format!("{whole}{fraction}").parse().ok()?);
        digits.times(Self::whole(10).power(exponent.parse::<i32>().ok()? - fraction.len() as i32)?)
    }

    pub fn times(self, other: Self) -> Option<Self> {
        let (a, b) = (Self::new(self.times, other.over)?, Self::new(other.times, self.over)?);
        Some(Self { times: a.times.checked_mul(b.times)?, over: a.over.checked_mul(b.over)? })
    }

    pub fn over(self, other: Self) -> Option<Self> {
        self.times(Self::new(other.over, other.times)?)
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        let (a, b) = (self.times.checked_mul(other.over)?, other.times.checked_mul(self.over)?);
        Self::new(a.checked_add(b)?, self.over.checked_mul(other.over)?)
    }

    pub fn minus(self, other: Self) -> Option<Self> {
        self.plus(Self { times: other.times.checked_neg()?, ..other })
    }

    pub fn power(self, exponent: i32) -> Option<Self> {
        let raise = |base: i128| base.checked_pow(exponent.unsigned_abs());
        let (times, over) = (raise(self.times)?, raise(self.over)?);
        if exponent < 0 { Self::new(over, times) } else { Self::new(times, over) }
    }

    /// The nearest float.
    pub fn to_float(self) -> f64 {
        const EXACT: i128 = 1 << f64::MANTISSA_DIGITS;
        let divided = self.times as f64 / self.over as f64;
        if (self.times.abs() <= EXACT && self.over <= EXACT) || self.over > i128::MAX / 10 {
            return divided;
        }
        // Dividing would round three times; long division leaves the one rounding to `parse`.
        let mut text = format!("{}.", self.times.abs() / self.over);
        let mut rest = self.times.abs() % self.over;
        for _ in 0..120 {
            text.push(char::from(b'0' + (rest * 10 / self.over) as u8));
            rest = rest * 10 % self.over;
        }
        text.parse::<f64>().map_or(divided, |size| size.copysign(divided))
    }
}
