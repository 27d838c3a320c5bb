//! What an editor asks of a program, as plain functions of text and byte offset.
//!
//! It knows nothing of any protocol, and does no I/O. A [`Workspace`] holds the unsaved text, and
//! gives a [`View`] of each file as a part of its program.

mod complete;
mod describe;
mod glossary;
mod hover;
mod navigate;
mod outline;
mod rename;
mod signature;
mod workspace;

pub use complete::{Completion, CompletionKind, complete};
pub use hover::hover;
pub use navigate::{definition, references};
pub use outline::{Symbol, outline};
pub use rename::{renamable, rename};
pub use signature::{Signature, signature};
pub use workspace::{Location, View, Workspace};
