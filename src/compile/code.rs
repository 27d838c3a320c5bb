//! An action as a flat list of operations, so that a run is only a position and some locals.

use std::slice;
use std::sync::Arc;

use crate::chat::Form;
use crate::program::{Callee, EventId, Expr, Local, Millis, ModelId, OutputId, StateId, ids};
use crate::source::Span;
use crate::value::Text;

ids!(WaitId);

/// A position in [`Code::ops`]. Saved runs hold these, with the code's fingerprint.
pub type Pc = u32;

#[derive(Debug)]
pub struct Code {
    pub ops: Vec<Op>,
    /// What each operation came from.
    pub spans: Vec<Span>,
    pub locals: usize,
    /// A hash that is the same for all code that a saved run can carry on in.
    pub fingerprint: String,
}

impl Code {
    /// The outermost expressions of its operations.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.ops.iter().flat_map(|op| match op {
            Op::Set(_, x) | Op::Append(_, x) | Op::Assign { value: x, .. } => slice::from_ref(x),
            Op::Branch { condition: x, .. } | Op::WaitUntil(x, _) | Op::Expect(x) => {
                slice::from_ref(x)
            }
            Op::Log(x) | Op::Wait(x) | Op::Hold(_, x) | Op::Fail(x) => slice::from_ref(x),
            Op::Return(x) | Op::Emit(_, x) | Op::Step { timeout: x, .. } => x.as_slice(),
            Op::Call { args, .. } | Op::Ask(args) => args,
            _ => &[],
        })
    }

    pub fn has(&self, pc: Pc) -> bool {
        (pc as usize) < self.ops.len()
    }
}

/// An operation. No expression in one holds a call.
#[derive(Debug)]
pub enum Op {
    Set(Local, Expr),
    /// Adds to the list in a local.
    Append(Local, Expr),
    Assign {
        state: StateId,
        value: Expr,
        allow_unknown: bool,
    },
    Jump(Pc),
    /// Goes on if the condition is true, and fails if it is unknown.
    Branch {
        condition: Expr,
        otherwise: Pc,
    },
    /// Takes the next item of a list, or with no `item` counts up to a number.
    Next {
        over: Local,
        index: Local,
        item: Option<Local>,
        done: Pc,
    },
    Call {
        callee: Callee,
        args: Vec<Expr>,
        into: Local,
    },
    /// Begins a conversation, from a question and a system prompt.
    Ask(Vec<Expr>),
    /// Takes that conversation one request or one tool further.
    Converse(Box<Asking>),
    /// Ends the action, or the `undo` block.
    Return(Option<Expr>),
    Log(Expr),
    Emit(EventId, Option<Expr>),
    Wait(Expr),
    WaitUntil(Expr, WaitId),
    WaitFor(EventId),
    Hold(OutputId, Expr),
    Release(OutputId),
    Step {
        name: Text,
        timeout: Option<Expr>,
        retry: u32,
    },
    Atomic(Millis),
    Try {
        why: Local,
        catch: Pc,
    },
    /// Ends the innermost `Step`, `Atomic` or `Try`.
    Leave,
    /// Registers the block that follows, and goes on `after` it.
    Undo {
        limit: Millis,
        after: Pc,
    },
    Checkpoint,
    Fail(Expr),
    Expect(Expr),
}

#[derive(Debug)]
pub struct Asking {
    pub model: ModelId,
    pub form: Arc<Form>,
    /// For each tool, the code that calls it with the fields of `args`, and comes back.
    pub tools: Vec<Pc>,
    pub args: Local,
    /// Takes each tool's result, and at last the answer.
    pub into: Local,
    /// Takes the reason why a tool failed.
    pub why: Local,
    pub done: Pc,
}
