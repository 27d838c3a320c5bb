//! Works out when an expression over values that change on their own must be looked at again.

use super::slots::{Kind, Layout};
use crate::program::{BinaryOp, Expr, ExprKind, Live, Program, SignalKind};

#[derive(Debug, Default)]
pub struct Wakes {
    /// A value that only rises or only falls, and the steady one that it is compared with.
    pub crossings: Vec<(Expr, Expr)>,
    /// Moving values that are used in any other way, and so are sampled each second.
    pub ticks: Vec<Live>,
}

impl Wakes {
    pub fn is_empty(&self) -> bool {
        self.crossings.is_empty() && self.ticks.is_empty()
    }
}

pub struct Motion<'a> {
    pub program: &'a Program,
    pub layout: &'a Layout,
}

impl<'a> Motion<'a> {
    pub fn wakes(&self, expr: &Expr) -> Wakes {
        let mut wakes = Wakes::default();
        if !self.is_steady(expr) {
            self.scan(expr, true, &mut wakes);
        }
        wakes
    }

    /// The expression of a moving `let`, which stands in for it wherever it is read.
    pub fn inlined(&self, live: Live) -> Option<&'a Expr> {
        let Live::Signal(signal) = live else { return None };
        let SignalKind::Let(value) = &self.program.signals[signal].kind else { return None };
        (self.layout.kind(live) == Kind::Moving).then_some(value)
    }

    fn scan(&self, expr: &Expr, can_cross: bool, wakes: &mut Wakes) {
        let mut cross = |moving: &Expr, steady: &[&Expr]| {
            let fits = self.is_monotone(moving) && steady.iter().all(|end| self.is_steady(end));
            if fits {
                wakes.crossings.extend(steady.iter().map(|&end| (moving.clone(), end.clone())));
            }
            fits
        };
        let crosses = can_cross
            && match &expr.kind {
                ExprKind::Binary(op, sides) if op.is_comparison() => {
                    cross(&sides[0], &[&sides[1]]) || cross(&sides[1], &[&sides[0]])
                }
                ExprKind::Between(parts) => cross(&parts[0], &[&parts[1], &parts[2]]),
                _ => false,
            };
        match expr.kind {
            _ if crosses => {}
            ExprKind::Live(live) => match self.inlined(live) {
                Some(value) => self.scan(value, can_cross, wakes),
                None if self.layout.kind(live) == Kind::Moving => wakes.ticks.push(live),
                None => {}
            },
            _ => {
                // A comparison with a list's item has no one steady side.
                let can_cross = can_cross && !matches!(expr.kind, ExprKind::Each(..));
                expr.children().into_iter().for_each(|child| self.scan(child, can_cross, wakes));
            }
        }
    }

    fn is_steady(&self, expr: &Expr) -> bool {
        expr.reads().into_iter().all(|live| self.layout.kind(live) != Kind::Moving)
    }

    fn is_monotone(&self, expr: &Expr) -> bool {
        // Sums with the time of day wrap at midnight.
        let carries = |moving: &Expr, steady: &Expr| {
            self.is_monotone(moving) && !self.is_clock(moving) && self.is_steady(steady)
        };
        match &expr.kind {
            ExprKind::Live(live) => match self.inlined(*live) {
                Some(value) => self.is_monotone(value),
                None => self.layout.kind(*live) == Kind::Moving,
            },
            ExprKind::Negate(inner) | ExprKind::Convert(inner, _) => self.is_monotone(inner),
            ExprKind::Binary(op, sides) => {
                let [a, b] = &**sides;
                match op {
                    BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply => {
                        carries(a, b) || carries(b, a)
                    }
                    BinaryOp::Divide | BinaryOp::Otherwise => carries(a, b),
                    _ => false,
                }
            }
            _ => false,
        }
    }

    fn is_clock(&self, expr: &Expr) -> bool {
        let ExprKind::Live(live) = expr.kind else { return false };
        live == Live::Clock || self.inlined(live).is_some_and(|value| self.is_clock(value))
    }
}
