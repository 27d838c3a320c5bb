//! The short way from text to a program that an engine can run.

use std::fmt;
use std::sync::Arc;

use crate::check::{NoFiles, check};
use crate::compile::Compiled;
use crate::diagnostic::Diagnostic;
use crate::source::Sources;

/// Checks and compiles a program of one file. `name` is what messages call it.
///
/// For a program with files of its own, use [`check`] and then [`Compiled::new`].
pub fn compile(name: &str, text: &str) -> Result<Arc<Compiled>, CompileError> {
    let checked = check(name, text, &NoFiles);
    if checked.has_errors() {
        let (diagnostics, sources) = (checked.diagnostics, checked.program.sources);
        return Err(CompileError { diagnostics, sources });
    }
    Ok(Arc::new(Compiled::new(checked.program)))
}

/// Everything that is wrong with a program. It prints as `hill check` does.
pub struct CompileError {
    pub diagnostics: Vec<Diagnostic>,
    pub sources: Sources,
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostics
            .iter()
            .try_for_each(|found| f.write_str(&found.render(&self.sources, false)))
    }
}

/// The same as `Display`, so that `?` in `main` and `unwrap` are readable.
impl fmt::Debug for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for CompileError {}
