//! Keeps secrets out of what is printed, recorded and saved. A server may well send one back.
//!
//! A [`Redactor`] knows the secrets, and each type says through [`Redact`] where its outside text
//! is. Names and structure are never touched, because a short secret may be part of one.

mod redactor;
mod walk;

pub use redactor::{HIDDEN, Mode, Redactor};
pub use walk::Redact;
pub(crate) use walk::redact_fields;
