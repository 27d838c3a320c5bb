//! What `env` and `secret` read.

use std::collections::BTreeSet;

use super::{Error, clock};
use crate::engine::Setup;
use crate::program::Program;

/// The world as it is now. It fails if variables are missing, and names them all.
pub fn setup(program: &Program) -> Result<Setup, Error> {
    let mut setup = Setup {
        wall: clock::wall(),
        zone: Some(jiff::tz::TimeZone::system()),
        seed: fastrand::u64(..),
        shares: shares(program).then(|| fastrand::u64(..)),
        ..Setup::default()
    };
    let mut missing = BTreeSet::new();
    for variable in &program.variables {
        match std::env::var(variable.name.as_str()) {
            Ok(text) => drop(setup.variables.insert(variable.name.clone(), text.into())),
            Err(std::env::VarError::NotPresent) if variable.default.is_some() => {}
            Err(_) => drop(missing.insert(variable.name.to_string())),
        }
    }
    super::panics::hide_secrets(program, &setup);
    if missing.is_empty() {
        super::mesh::key(program, &setup)?;
        Ok(setup)
    } else {
        Err(Error::MissingVariables(Vec::from_iter(missing)))
    }
}

/// All of a program's devices in one process need no server.
pub fn shares(program: &Program) -> bool {
    program.store.is_some() && (program.devices.is_empty() || program.interface.device.is_some())
}
