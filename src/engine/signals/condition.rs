//! `for`, `within` and `until`.

use serde::{Deserialize, Serialize};

use crate::compile::slots::{FALSE, TRUE, UNKNOWN, length};
use crate::engine::timers::NEVER;
use crate::program::Millis;

/// The memory of one of these operators.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Condition {
    /// The time counted before the latest gap, and when counting began again.
    For {
        before: Millis,
        since: Option<Millis>,
    },
    /// Whether the condition is true, and when it last stopped being so.
    Within {
        holds: bool,
        ended: Option<Millis>,
    },
    Until {
        is_set: bool,
    },
}

/// The value of such an operator.
pub struct Verdict {
    pub truth: f64,
    /// When it changes if its operands do not.
    pub wake: Millis,
}

impl Condition {
    /// Takes the operands. `right` is a length in seconds, or for `until` a condition.
    #[inline]
    pub fn update(&mut self, now: Millis, left: f64, right: f64) -> Verdict {
        let settled = |truth| Verdict { truth, wake: NEVER };
        match self {
            Self::For { before, since } if left == TRUE => {
                let began = *since.get_or_insert(now) - *before;
                match length(right).map(|length| began + length) {
                    Some(wake) if now < wake => Verdict { truth: FALSE, wake },
                    Some(_) => settled(TRUE),
                    None => settled(UNKNOWN),
                }
            }
            Self::For { before, since } => {
                let counted = *before + since.take().map_or(0, |since| now - since);
                *before = if left == FALSE { 0 } else { counted };
                settled(left)
            }
            Self::Within { holds, ended } => {
                if std::mem::replace(holds, left == TRUE) && left != TRUE {
                    *ended = Some(now);
                }
                let Some(ended) = ended.filter(|_| !*holds) else { return settled(left) };
                match length(right).map(|length| ended + length) {
                    Some(wake) if now < wake => Verdict { truth: TRUE, wake },
                    Some(_) => settled(left),
                    None => settled(UNKNOWN),
                }
            }
            Self::Until { is_set } => {
                *is_set = left == TRUE || *is_set && right != TRUE;
                settled(match *is_set {
                    true if left != TRUE && right == UNKNOWN => UNKNOWN,
                    true => TRUE,
                    false => left,
                })
            }
        }
    }
}
