//! Pictures of a program: a diagram of its parts, and a plot of a simulation.

mod graph;
mod notation;
#[cfg(feature = "plot")]
mod plot;

pub use graph::Graph;
#[cfg(feature = "plot")]
pub use plot::Plot;
