//! One version of a program.

use std::sync::Arc;

use super::build::Build;
use super::link::Link;
use crate::engine::Setup;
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

    pub fn links(&self) -> Vec<Arc<Link>> {
        Link::all(&self.build, &self.setup)
    }
}
