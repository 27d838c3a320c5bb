//! The host on a virtual clock, judged by what its devices hear.

mod interlocks;
mod places;
mod readback;
pub mod rig;
mod runs;
mod stopping;
