//! Every integration test, in one binary.

mod plugins;
mod servers;
