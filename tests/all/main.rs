//! Every integration test, in one binary so that it is linked once.

mod cli;
mod plugins;
mod servers;
mod support;
