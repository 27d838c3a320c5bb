//! One version of a program.

use std::sync::Arc;

use super::build::Build;
use super::link::Link;
use crate::engine::{Engine, Saved, Setup};
use crate::program::Program;

/// A program, with the world that it runs in.
#[derive(Clone)]
pub struct Version {
    pub build: Build,
    pub setup: Setup,
}

/// Gets the world ready for a program that the driver has not seen: reads its variables, and opens
/// its links.
pub type Prepare<'a> = &'a mut dyn FnMut(&Build) -> Result<Setup, String>;

impl Version {
    pub fn program(&self) -> &Program {
        &self.build.compiled.program
    }

    /// An engine of it that carries on from a snapshot, to see what an edit would do.
    pub fn resume(&self, snapshot: &Saved) -> Result<Engine, String> {
        let engine = Engine::resume(self.build.compiled.clone(), self.setup.clone(), snapshot);
        engine.map_err(|why| why.to_string())
    }

    pub fn links(&self) -> Vec<Arc<Link>> {
        Link::all(&self.build, &self.setup)
    }
}
