//! hill: a declarative language for reactive agents.

pub mod check;
#[cfg(feature = "cli")]
pub mod cli;
pub mod compile;
pub mod diagnostic;
pub mod engine;
pub mod payload;
#[cfg(feature = "runtime")]
pub mod plugins;
pub mod program;
#[cfg(feature = "runtime")]
pub mod runtime;
pub mod sim;
pub mod source;
pub mod stdlib;
#[cfg(feature = "runtime")]
pub mod store;
pub mod syntax;
pub mod trace;
pub mod value;
