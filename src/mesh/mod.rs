//! The traffic between devices, as a state machine that does no I/O and is given the time.

mod backlog;
mod channel;
mod frame;
mod node;
mod outbox;
mod peer;
mod report;
mod requests;
mod served;
#[cfg(test)]
mod tests;

pub use frame::{Key, MIN_KEY_LENGTH, Refusal};
pub use node::Node;
pub use report::{Notice, NoticeKind, Report};
