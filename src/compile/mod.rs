//! Turns a checked program into the form that the engine runs.

use crate::program::{OutputId, Program};

/// A program that is ready to run. Any number of engines can share one.
#[derive(Debug)]
pub struct Compiled {
    pub program: Program,
}

impl Compiled {
    /// The program must have been checked without errors.
    pub fn new(program: Program) -> Self {
        Self { program }
    }

    /// Outputs that `only_if` or `exclusive` tie together, however loosely, share a number.
    pub fn tie_group(&self, _output: OutputId) -> Option<usize> {
        todo!()
    }
}
