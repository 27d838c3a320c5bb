//! hill: a declarative language for reactive agents.
//!
//! To run a program inside your own: [`compile()`] it, look up handles, give readings, take effects.
//!
//! ```
//! use hill::{EffectKind, Engine, Setup, Value};
//!
//! let program = "
//!     sense temp: degC { stale 5min }
//!     output heater: bool { safe false }
//!     instinct warm { when temp < 18degC; hold heater = true }";
//! let mut engine = Engine::new(hill::compile("shed.hill", program)?, Setup::default());
//! let temp = engine.sense("temp").expect("the program declares it");
//! engine.step();
//!
//! engine.advance(10_000);
//! engine.give(temp, 12.5);
//! engine.step();
//!
//! // No reading comes, so the sense goes stale and the heater goes off.
//! engine.advance(600_000);
//! let writes = engine.effects().filter_map(|effect| match effect.kind {
//!     EffectKind::Write { value, .. } => Some((effect.at, value)),
//!     _ => None,
//! });
//! let (on, off) = (Value::Bool(true), Value::Bool(false));
//! assert_eq!(Vec::from_iter(writes), [(0, off.clone()), (10_000, on), (310_000, off)]);
//! # Ok::<(), hill::CompileError>(())
//! ```
//!
//! The [`Engine`] does no I/O. With the feature `runtime`, `runtime::Runtime` drives one live.

pub mod bundle;
pub mod chat;
pub mod check;
#[cfg(feature = "cli")]
pub mod cli;
pub mod compile;
#[cfg(feature = "dashboard")]
pub mod dashboard;
pub mod diagnostic;
mod embed;
pub mod engine;
pub mod explore;
pub mod format;
pub mod ide;
#[cfg(feature = "lsp")]
pub mod lsp;
pub mod mesh;
pub mod payload;
pub mod pictures;
#[cfg(feature = "runtime")]
pub mod plugins;
pub mod program;
pub mod recording;
#[cfg(feature = "runtime")]
pub mod runtime;
pub mod shared;
pub mod sim;
pub mod source;
pub mod stdlib;
#[cfg(feature = "runtime")]
pub mod store;
pub mod syntax;
pub mod trace;
pub mod value;

pub use embed::{CompileError, compile};
pub use engine::{Effect, EffectKind, Engine, Setup};
pub use value::Value;
