//! What discovery needs of a running program.

use crate::program::{Live, Millis, OutputId};
use crate::value::Value;

/// One version of a program. Once it has stopped or been reloaded, it has no values and takes no
/// commands.
pub trait Controller {
    fn is_running(&self) -> bool;

    /// A value, with its secrets hidden.
    fn value(&self, live: Live) -> Option<Value>;

    fn is_overridden(&self, output: OutputId) -> Option<bool>;

    /// Overrides an output with a value, or else with the one that it has.
    fn set_override(&self, output: OutputId, value: Option<Value>, length: Millis);

    fn end_override(&self, output: OutputId);

    /// Logs a failure.
    fn report(&self, why: &str);
}
