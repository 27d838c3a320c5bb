//! Runs real [hosts](crate::host) against modelled devices, brokers, disks and clocks, all of which
//! can fail, and judges them by what the devices did.
//!
//! A [`Site`] is a program, its edits, and all that they name. [`play`] runs a [`Story`] on it, and
//! gives a [`History`] of what could be seen from outside. [`judge`] reads only that history and the
//! program's declarations, so nothing that the engine believes can excuse it.

mod driver;
mod history;
mod machine;
mod oracle;
mod random;
mod shrink;
mod site;
mod story;

pub use driver::{play, tell};
pub use history::{Delivery, History, Observation};
pub use oracle::{Violation, judge};
pub use random::{FaultKind, random_fault};
pub use shrink::shrink;
pub use site::Site;
pub use story::{CallFault, DiskFault, Exit, Step, Story};
