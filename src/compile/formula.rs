//! Straight-line code over number slots, for expressions made only of floats and conditions.
//!
//! It gives the same answers as [`eval`](crate::program::eval), several times faster.

use rustc_hash::FxHashMap;

use super::slots::{FALSE, Kind, Layout, Slot, TRUE, UNKNOWN};
use crate::program::{BinaryOp, Builtin, Conversion, Expr, ExprKind, Id};
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    Copy,
    Add,
    Subtract,
    Multiply,
    Divide,
    Abs,
    Min,
    Max,
    Less,
    LessOrEqual,
    Equal,
    And,
    Or,
    Not,
    NumberOr,
    TruthOr,
}

#[derive(Debug, Clone, Copy)]
pub struct Instruction {
    operation: Operation,
    operands: [Slot; 2],
    into: Slot,
}

/// The most instructions in a formula.
const MAX_INSTRUCTIONS: usize = 255;

/// Gives the result of the last instruction.
#[inline(always)]
pub fn run(code: &[Instruction], numbers: &mut [f64]) -> f64 {
    let mut result = f64::NAN;
    for instruction in code {
        let [a, b] = instruction.operands.map(|slot| numbers[slot.index()]);
        result = match instruction.operation {
            Operation::Copy => a,
            Operation::Add => finite(a + b),
            Operation::Subtract => finite(a - b),
            Operation::Multiply => finite(a * b),
            Operation::Divide => finite(a / b),
            Operation::Abs => a.abs(),
            Operation::Min => select(a < b || a.is_nan(), a, b),
            Operation::Max => select(a > b || a.is_nan(), a, b),
            Operation::Less => test(a < b, a, b),
            Operation::LessOrEqual => test(a <= b, a, b),
            Operation::Equal => test(a == b, a, b),
            Operation::And => select(a < b, a, b),
            Operation::Or => select(a > b, a, b),
            Operation::Not => TRUE - a,
            Operation::NumberOr => select(a.is_nan(), b, a),
            Operation::TruthOr => select(a == UNKNOWN, b, a),
        };
        numbers[instruction.into.index()] = result;
    }
    result
}

#[inline]
fn test(holds: bool, a: f64, b: f64) -> f64 {
    select(a.is_nan() | b.is_nan(), UNKNOWN, select(holds, TRUE, FALSE))
}

#[inline]
fn select(first: bool, a: f64, b: f64) -> f64 {
    // On the bits, because a choice between floats can compile to a branch.
    f64::from_bits(std::hint::select_unpredictable(first, a.to_bits(), b.to_bits()))
}

/// Turns an infinity into NaN, without a branch.
#[inline]
fn finite(number: f64) -> f64 {
    number + number * 0.0
}

/// The code of all formulas, and the slots that they share.
#[derive(Debug, Default)]
pub struct Formulas {
    pub code: Vec<Instruction>,
    constants: FxHashMap<u64, Slot>,
    scratch: Vec<Slot>,
}

impl Formulas {
    /// Adds the code for an expression and gives its start and length, if it can be a formula.
    pub fn add(&mut self, expr: &Expr, kind: Kind, layout: &mut Layout) -> Option<(u32, u8)> {
        let start = self.code.len();
        let mut writer = Writer { start, formulas: self, layout };
        let result = writer.operand(expr, kind);
        let Some(result) =
            result.filter(|_| writer.formulas.code.len() - start <= MAX_INSTRUCTIONS)
        else {
            self.code.truncate(start);
            return None;
        };
        if writer.formulas.code.len() == start {
            writer.emit(Operation::Copy, result, result);
        }
        Some((start as u32, (self.code.len() - start) as u8))
    }

    pub fn constants(&self) -> impl Iterator<Item = (Slot, f64)> {
        self.constants.iter().map(|(&bits, &slot)| (slot, f64::from_bits(bits)))
    }

    pub fn constant(&mut self, number: f64, layout: &mut Layout) -> Slot {
        *self.constants.entry(number.to_bits()).or_insert_with(|| layout.kinds.push(Kind::Number))
    }
}

struct Writer<'a> {
    start: usize,
    formulas: &'a mut Formulas,
    layout: &'a mut Layout,
}

impl Writer<'_> {
    fn emit(&mut self, operation: Operation, left: Slot, right: Slot) -> Slot {
        let Formulas { code, scratch, .. } = self.formulas;
        let position = code.len() - self.start;
        if position == scratch.len() {
            scratch.push(self.layout.kinds.push(Kind::Number));
        }
        code.push(Instruction { operation, operands: [left, right], into: scratch[position] });
        scratch[position]
    }

    fn constant(&mut self, number: f64) -> Slot {
        self.formulas.constant(number, self.layout)
    }

    fn operand(&mut self, expr: &Expr, kind: Kind) -> Option<Slot> {
        use Kind::{Number, Truth};
        Some(match (&expr.kind, kind) {
            (ExprKind::Const(Value::Float(number)), Number) => self.constant(*number),
            (ExprKind::Const(Value::Bool(truth)), Truth) => {
                self.constant(if *truth { TRUE } else { FALSE })
            }
            (ExprKind::Live(live), Number | Truth) if self.layout.kind(*live) == kind => {
                self.layout.slot(*live)
            }
            (ExprKind::Live(live), Truth) if self.layout.kind(*live) == Kind::Flag => {
                let (flag, set) = (self.layout.slot(*live), self.constant(TRUE));
                self.emit(Operation::Equal, flag, set)
            }
            (ExprKind::Not(inner), Truth) => self.unary(Operation::Not, inner, Truth)?,
            (ExprKind::Negate(inner), Number) => {
                let (zero, inner) = (self.constant(0.0), self.operand(inner, Number)?);
                self.emit(Operation::Subtract, zero, inner)
            }
            (ExprKind::Convert(inner, conversion), Number) => self.convert(inner, *conversion)?,
            (ExprKind::Binary(op, sides), _) => self.binary(*op, &sides[0], &sides[1], kind)?,
            (ExprKind::Between(parts), Truth) => {
                let [value, low, high] = &**parts;
                let end = |end: &Expr| end.as_constant().and_then(Value::as_float);
                let (low, high) = (self.constant(end(low)?), self.constant(end(high)?));
                let value = self.operand(value, Number)?;
                let above = self.emit(Operation::LessOrEqual, low, value);
                let below = self.emit(Operation::LessOrEqual, value, high);
                self.emit(Operation::And, above, below)
            }
            (ExprKind::Builtin(builtin, args), Number) => match (builtin, &args[..]) {
                (Builtin::Abs, [inner]) => self.unary(Operation::Abs, inner, Number)?,
                (Builtin::Min, [a, b]) => self.pair(Operation::Min, a, b, Number)?,
                (Builtin::Max, [a, b]) => self.pair(Operation::Max, a, b, Number)?,
                _ => return None,
            },
            _ => return None,
        })
    }

    fn unary(&mut self, operation: Operation, inner: &Expr, kind: Kind) -> Option<Slot> {
        let inner = self.operand(inner, kind)?;
        Some(self.emit(operation, inner, inner))
    }

    fn pair(&mut self, operation: Operation, a: &Expr, b: &Expr, kind: Kind) -> Option<Slot> {
        let (a, b) = (self.operand(a, kind)?, self.operand(b, kind)?);
        Some(self.emit(operation, a, b))
    }

    fn binary(&mut self, op: BinaryOp, a: &Expr, b: &Expr, kind: Kind) -> Option<Slot> {
        use Kind::{Number, Truth};
        match (op, kind) {
            (BinaryOp::And, Truth) => self.pair(Operation::And, a, b, Truth),
            (BinaryOp::Or, Truth) => self.pair(Operation::Or, a, b, Truth),
            (BinaryOp::Otherwise, Truth) => self.pair(Operation::TruthOr, a, b, Truth),
            (BinaryOp::Less, Truth) => self.pair(Operation::Less, a, b, Number),
            (BinaryOp::LessOrEqual, Truth) => self.pair(Operation::LessOrEqual, a, b, Number),
            (BinaryOp::Greater, Truth) => self.pair(Operation::Less, b, a, Number),
            (BinaryOp::GreaterOrEqual, Truth) => self.pair(Operation::LessOrEqual, b, a, Number),
            (BinaryOp::Equal, Truth) => self.pair(Operation::Equal, a, b, Number),
            (BinaryOp::NotEqual, Truth) => {
                let equal = self.pair(Operation::Equal, a, b, Number)?;
                Some(self.emit(Operation::Not, equal, equal))
            }
            (BinaryOp::Otherwise, Number) => self.pair(Operation::NumberOr, a, b, Number),
            (BinaryOp::Add, Number) => self.pair(Operation::Add, a, b, Number),
            (BinaryOp::Subtract, Number) => self.pair(Operation::Subtract, a, b, Number),
            (BinaryOp::Multiply, Number) => self.pair(Operation::Multiply, a, b, Number),
            (BinaryOp::Divide, Number) => self.pair(Operation::Divide, a, b, Number),
            _ => None,
        }
    }

    fn convert(&mut self, inner: &Expr, conversion: Conversion) -> Option<Slot> {
        let mut value = self.operand(inner, Kind::Number)?;
        for (operation, by, neutral) in [
            (Operation::Multiply, conversion.times, 1.0),
            (Operation::Add, conversion.plus, 0.0),
            (Operation::Divide, conversion.over, 1.0),
        ] {
            if by != neutral {
                let by = self.constant(by);
                value = self.emit(operation, value, by);
            }
        }
        Some(value)
    }
}
