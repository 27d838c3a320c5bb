//! `hill run`, and the commands that talk to it.

mod control;
mod devices;
mod discovery;
mod edited;
mod mqtt;
mod outside;
mod probe;
pub mod process;
mod reload;
mod replay;
mod rig;
mod run;
mod secrets;
mod sinks;
mod sources;
mod survival;
mod topics;
