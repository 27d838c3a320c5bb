//! The checker: from text to a typed [`Program`], with every mistake found on the way.

mod files;
mod index;

pub use files::{Files, NoFiles};
pub use index::{Mention, SymbolKind};

use crate::diagnostic::Diagnostic;
use crate::program::{ActionId, Program};

/// What checking gives. The program is fit to run only if there are no errors.
#[derive(Debug, Default)]
pub struct Checked {
    pub program: Program,
    /// Sorted by place.
    pub diagnostics: Vec<Diagnostic>,
    /// Every declaration and use of a name, sorted by place.
    pub index: Vec<Mention>,
    /// From [`check_with_call`]: an action without parameters that makes the call and returns
    /// its result.
    pub call: Option<ActionId>,
}

impl Checked {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Checks the program whose main file is called `name`.
pub fn check(name: &str, text: &str, files: &dyn Files) -> Checked {
    check_with_call(name, text, files, None)
}

/// Checks a program together with a call from the command line, such as `book("ants")`.
pub fn check_with_call(name: &str, text: &str, _files: &dyn Files, _call: Option<&str>) -> Checked {
    let mut checked = Checked::default();
    checked.program.sources.add(name, text);
    checked
}
