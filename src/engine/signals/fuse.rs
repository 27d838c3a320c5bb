//! Combines senses, and works out confidences.

use super::values::Values;
use crate::compile::graph::{Operand, Operator};
use crate::engine::context::Context;
use crate::program::{Fusion, Live, SenseId, SignalKind, Table};
use crate::value::Value;

/// Keeps the weight of a fully trusted sense finite.
const MAX_BAYES_CONFIDENCE: f64 = 0.999;

/// What one operand says.
struct Opinion {
    value: Value,
    confidence: f64,
    /// Higher for a later reading.
    serial: u64,
}

/// Works out a fusion or a confidence. `serials` orders the senses' latest readings.
pub fn update(cx: &mut Context, operator: &Operator, serials: &Table<SenseId, u64>) {
    let opinion = |operand: &Operand| {
        Some(Opinion {
            value: Some(cx.values.get(operand.slot, operand.kind)).filter(Value::is_known)?,
            confidence: confidence(cx.values, operand).unwrap_or(1.0),
            serial: operand.senses.iter().map(|&sense| serials[sense]).max().unwrap_or(0),
        })
    };
    let value = match cx.compiled.program.signals[operator.signal].kind {
        SignalKind::Fuse { method, .. } => {
            let opinions = operator.operands.iter().filter_map(opinion).collect();
            let (value, confidence) = fuse(method, opinions).unzip();
            if let Some(slot) = operator.confidence {
                cx.values.set(cx.compiled, slot, &confidence.into());
            }
            value.into()
        }
        SignalKind::Confidence(_) => confidence(cx.values, &operator.operands[0]).into(),
        _ => Value::Unknown,
    };
    cx.set(Live::Signal(operator.signal), value);
}

/// The confidence of a value, which is the least of those that it rests on.
fn confidence(values: &Values, operand: &Operand) -> Option<f64> {
    let all = operand.confidences.iter().map(|&slot| values.number(slot));
    Some(all.reduce(f64::min).unwrap_or(1.0)).filter(|least| !least.is_nan())
}

/// The combined value and its confidence.
fn fuse(method: Fusion, opinions: Vec<Opinion>) -> Option<(Value, f64)> {
    opinions.first()?;
    let number = |opinion: &Opinion| opinion.value.as_float().unwrap_or(f64::NAN);
    let mean =
        |of: &dyn Fn(&Opinion) -> f64| opinions.iter().map(of).sum::<f64>() / opinions.len() as f64;
    let weighted = |weight: &dyn Fn(&Opinion) -> f64| match mean(weight) {
        0.0 => mean(&number),
        total => mean(&|opinion| number(opinion) * weight(opinion)) / total,
    };
    let chosen = |opinion: &Opinion| (opinion.value.clone(), opinion.confidence);
    let confidence = mean(&|opinion| opinion.confidence);
    Some(match method {
        Fusion::Mean => (mean(&number).into(), confidence),
        Fusion::Median => {
            let mut numbers: Vec<_> = opinions.iter().map(number).collect();
            numbers.sort_by(f64::total_cmp);
            (
                numbers[(numbers.len() - 1) / 2].midpoint(numbers[numbers.len() / 2]).into(),
                confidence,
            )
        }
        Fusion::Latest => chosen(opinions.iter().rev().max_by_key(|opinion| opinion.serial)?),
        Fusion::Best => {
            chosen(opinions.iter().rev().max_by(|a, b| a.confidence.total_cmp(&b.confidence))?)
        }
        Fusion::Bayes => {
            let capped = |opinion: &Opinion| opinion.confidence.min(MAX_BAYES_CONFIDENCE);
            let value = weighted(&|opinion| capped(opinion) / (1.0 - capped(opinion)));
            (
                value.into(),
                1.0 - opinions.iter().map(|opinion| 1.0 - capped(opinion)).product::<f64>(),
            )
        }
        Fusion::Ensemble => {
            let value = weighted(&|opinion| opinion.confidence);
            let spread = mean(&|opinion| (number(opinion) - value).powi(2)).sqrt();
            let size = mean(&|opinion| number(opinion).abs());
            let agreement = if spread == 0.0 { 1.0 } else { size / (size + spread) };
            (value.into(), confidence * agreement)
        }
    })
}
