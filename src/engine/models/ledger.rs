//! What a model has spent. No stretch of time as long as a budget's period holds more than it.

use serde::{Deserialize, Serialize};

use crate::chat::Tokens;
use crate::program::{Budget, Millis, Model, Spending};
use crate::value::rounded_duration as span;

/// Past this many entries, neighbours are merged where that makes none count more than a
/// `1 / COARSENESS` part of its age too long.
const MAX_ENTRIES: usize = 256;
const COARSENESS: Millis = 32;

/// The requests that one model has been sent, and their cost.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// Oldest first, back to the longest period.
    entries: Vec<Entry>,
    /// Of all time, and for tokens as far as the provider reported them.
    pub calls: u64,
    pub tokens: Tokens,
}

/// Requests sent from one time to another. They all count as sent at the later.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Entry {
    from: Millis,
    to: Millis,
    calls: u64,
    tokens: u64,
}

/// The most that a request can cost. It stands unless a reply says what the cost was.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub at: Millis,
    pub tokens: u64,
    /// The part of `tokens` that is for the reply.
    pub reply: u64,
}

impl Ledger {
    pub fn spent(&self, budget: &Budget, now: Millis) -> u64 {
        let recent = self.entries.iter().rev().take_while(|entry| now - entry.to < budget.per);
        let amounts = recent.map(|entry| match budget.of {
            Spending::Calls => entry.calls,
            Spending::Tokens => entry.tokens,
        });
        amounts.fold(0, u64::saturating_add)
    }

    /// How many tokens one more request may take, if that is at least `least`.
    pub fn allowance(&self, model: &Model, now: Millis, least: u64) -> Result<u64, String> {
        let mut tokens = u64::MAX;
        for budget in &model.budgets {
            let left = budget.amount.saturating_sub(self.spent(budget, now));
            let why = match budget.of {
                Spending::Calls if left == 0 => "none is left".into(),
                Spending::Calls => continue,
                Spending::Tokens if left < least => {
                    format!("{left} are left, and this request needs room for {least}")
                }
                Spending::Tokens => {
                    tokens = tokens.min(left);
                    continue;
                }
            };
            let (name, amount, per) = (&model.item.name, budget.amount, span(budget.per));
            let of = budget.of.word();
            return Err(format!(
                "the budget of `{name}` is spent: of {amount} {of} in {per}, {why}"
            ));
        }
        Ok(tokens)
    }

    pub fn charge(&mut self, model: &Model, Charge { at, tokens, .. }: Charge) {
        let longest = model.budgets.iter().map(|budget| budget.per).max().unwrap_or(0);
        self.entries.retain(|entry| at - entry.to < longest);
        self.calls += 1;
        self.entries.push(Entry { from: at, to: at, calls: 1, tokens });
        let is_crowded = self.entries.len() > MAX_ENTRIES;
        self.entries.dedup_by(|later, earlier| {
            let is_close = (later.to - earlier.from) * COARSENESS <= at - later.to;
            let merges = later.to == earlier.to || is_crowded && is_close;
            if merges {
                (earlier.to, earlier.calls) = (later.to, earlier.calls + later.calls);
                earlier.tokens = earlier.tokens.saturating_add(later.tokens);
            }
            merges
        });
    }

    pub fn postpone(&mut self, delay: Millis) {
        for entry in &mut self.entries {
            (entry.from, entry.to) = (entry.from + delay, entry.to + delay);
        }
    }

    /// Replaces a charge with the real cost.
    pub fn settle(&mut self, charge: Charge, cost: Tokens) {
        self.tokens.input = self.tokens.input.saturating_add(cost.input);
        self.tokens.output = self.tokens.output.saturating_add(cost.output);
        let holds_it = |entry: &&mut Entry| (entry.from..=entry.to).contains(&charge.at);
        if let Some(entry) = self.entries.iter_mut().rfind(holds_it) {
            entry.tokens = entry.tokens.saturating_sub(charge.tokens).saturating_add(cost.total());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Charge, Ledger};
    use crate::program::{Budget, Item, Model, Spending};

    #[test]
    fn what_is_postponed_counts_for_so_much_longer() {
        let budget = Budget { of: Spending::Calls, amount: 1, per: 100 };
        let mut ledger = Ledger::default();
        ledger.entries.push(super::Entry { from: 0, to: 0, calls: 1, tokens: 0 });
        ledger.postpone(50);
        assert_eq!([149, 150].map(|now| ledger.spent(&budget, now)), [1, 0]);
    }

    #[test]
    fn no_period_holds_more_than_the_budget_and_little_of_it_is_lost() {
        let (amount, per) = (1000, 60_000);
        let budgets = vec![Budget { of: Spending::Calls, amount: amount as u64, per }];
        let model = Model { item: Item::default(), plugin: "".into(), args: Vec::new(), budgets };
        let (mut ledger, mut random) = (Ledger::default(), fastrand::Rng::with_seed(1));
        let (mut at, mut sent) = (0, Vec::new());
        while at < 5 * per {
            at += random.i64(0..60);
            if ledger.allowance(&model, at, 0).is_ok() {
                ledger.charge(&model, Charge { at, ..Charge::default() });
                sent.push(at);
            }
            assert!(ledger.entries.len() < 400);
        }
        assert!(sent.windows(amount + 1).all(|calls| calls[amount] - calls[0] >= per));
        assert!(sent.len() > amount * 5 * 95 / 100);
    }
}
