//! Every integration test, in one binary so that it is linked once.

mod cases;
mod cli;
mod examples;
mod plugins;
mod servers;
mod sim;
mod support;
mod test_blocks;
mod syntax;
