//! Adds floats without rounding, so that taking one away leaves no residue and the order in which
//! traces came and went never shows.

/// Parts that do not overlap, smallest first (Shewchuk's expansions).
#[derive(Debug, Clone, Default)]
pub struct ExactSum(Vec<f64>);

/// The rounded sum, and what the rounding lost.
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

impl ExactSum {
    pub fn add(&mut self, mut carry: f64) {
        if carry == 0.0 {
            return;
        }
        self.0.retain_mut(|part| {
            (carry, *part) = two_sum(carry, *part);
            *part != 0.0
        });
        self.0.push(carry);
    }

    /// The nearest float, and the nearest to what is left.
    pub fn split(&self) -> (f64, f64) {
        if let [only] = self.0[..] {
            return (only, 0.0);
        }
        let (high, mut rest) = (self.nearest(), self.clone());
        rest.add(-high);
        (high, rest.nearest())
    }

    pub fn nearest(&self) -> f64 {
        let mut parts = self.0.iter().rev().copied();
        let (mut sum, mut lost) = (0.0, 0.0);
        while lost == 0.0
            && let Some(part) = parts.next()
        {
            (sum, lost) = two_sum(sum, part);
        }
        // Half way between two floats, the smaller parts decide.
        let leans_on = parts.next().is_some_and(|next| (next < 0.0) == (lost < 0.0));
        let beyond = sum + lost * 2.0;
        if leans_on && beyond - sum == lost * 2.0 { beyond } else { sum }
    }
}

#[cfg(test)]
mod tests {
    use super::ExactSum;

    #[test]
    fn what_was_taken_away_leaves_no_residue_in_any_order() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut number = || (random.f64() - 0.5) * 10_f64.powi(random.i32(-20..20));
            let kept: Vec<f64> = (0..8).map(|_| number()).collect();
            let mut all: Vec<f64> = (0..8).map(|_| number()).flat_map(|x| [x, -x]).collect();
            all.extend(&kept);
            random.shuffle(&mut all);
            let [kept, all] = [kept, all].map(|numbers| {
                let mut sum = ExactSum::default();
                numbers.into_iter().for_each(|number| sum.add(number));
                sum.split()
            });
            assert_eq!(kept, all);
        }
    }
}
