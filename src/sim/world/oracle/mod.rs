//! Judges a history by the promises of `docs/safety.md`.
//!
//! It works out from the declarations what each actuator must be doing, and compares that with what
//! it does. hill is excused only while it cannot act: while it is down, while its writes fail, and
//! while a device has changed with nothing to tell hill so.

mod belief;
mod condition;
mod contract;
mod judge;
mod ledger;

pub use judge::{Violation, judge};
