//! Expressions that people read in two ways.

use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{BinaryOp as Op, Expr, ExprKind, UnaryOp};

/// Refuses `a and b for 5s`, `not a within 5s` and `not a ?? false`, and offers both readings.
pub fn needs_brackets(text: &str, expr: &Expr) -> Option<Diagnostic> {
    // The operand in the middle belongs either to what is before it or to what is after it.
    let (middle, before, after) = match &expr.kind {
        ExprKind::Binary { op: before @ (Op::And | Op::Or), right, .. } => match &right.kind {
            ExprKind::Binary { op: after @ (Op::For | Op::Within), left, .. } => {
                (left.span, before.symbol(), after.symbol())
            }
            _ => return None,
        },
        ExprKind::Binary { op: Op::Within, left, .. } => match &left.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => (operand.span, "not", "within"),
            _ => return None,
        },
        ExprKind::Unary(UnaryOp::Not, operand) => match &operand.kind {
            ExprKind::Binary { op: Op::OrElse, left, .. } => (left.span, "not", "??"),
            _ => return None,
        },
        _ => return None,
    };
    let whole = expr.span;
    let bracket = |part: Span| {
        let head = &text[whole.start as usize..part.start as usize];
        format!("{head}({}){}", &text[part.range()], &text[part.end as usize..whole.end as usize])
    };
    let message =
        format!("`{before}` with `{after}` can be read in two ways, so it needs brackets");
    let error = Diagnostic::error("needs-brackets", whole, message);
    Some(error.suggest(whole, bracket(whole.to(middle))).suggest(whole, bracket(middle.to(whole))))
}

/// Refuses `a < b < c`.
pub fn chained_comparison(text: &str, expr: &Expr) -> Option<Diagnostic> {
    let ExprKind::Binary { left, .. } = &expr.kind else { return None };
    let ExprKind::Binary { right: middle, .. } = &left.kind else { return None };
    let both =
        format!("{} and {}", &text[left.span.range()], &text[middle.span.to(expr.span).range()]);
    Some(
        Diagnostic::error("syntax", expr.span, "comparisons do not chain").suggest(expr.span, both),
    )
}
