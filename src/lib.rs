//! hill: a declarative language for reactive agents.

pub mod diagnostic;
pub mod program;
pub mod source;
pub mod value;
