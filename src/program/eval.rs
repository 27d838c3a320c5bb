//! Evaluates expressions. The checker folds constants with it, and the engine runs on it.

use super::{Expr, FnId, Live, Variable};
use crate::value::Value;

/// What an expression can read, besides its locals.
pub trait World {
    fn live(&self, live: Live) -> Value;
    fn fn_body(&self, id: FnId) -> &Expr;
    fn variable(&self, variable: &Variable) -> Value;
}

/// `locals` grows as lambdas need; one past its end reads as unknown. A call gives unknown.
pub fn eval(_expr: &Expr, _locals: &mut Vec<Value>, _world: &impl World) -> Value {
    todo!()
}
