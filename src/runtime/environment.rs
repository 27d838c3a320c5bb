//! What `env` and `secret` read.

use std::collections::BTreeSet;

use super::clock;
use super::error::Error;
use crate::engine::Setup;
use crate::mesh::{Key, MIN_KEY_LENGTH};
use crate::plugins::secrets;
use crate::program::{MESH_KEY, Program};

/// The world as it is now. It fails if variables are missing, and names them all.
pub fn setup(program: &Program) -> Result<Setup, Error> {
    // All of a program's devices in one process need no server.
    let is_alone = program.devices.is_empty() || program.interface.device.is_some();
    let mut setup = Setup {
        wall: clock::wall(),
        zone: Some(jiff::tz::TimeZone::system()),
        seed: fastrand::u64(..),
        shares: (program.store.is_some() && is_alone).then(random),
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
    secrets::add(program, &setup.variables);
    let key = setup.variables.get(MESH_KEY).filter(|_| !program.interface.peers.is_empty());
    if !missing.is_empty() {
        Err(Error::MissingVariables(Vec::from_iter(missing)))
    } else if key.is_some_and(|key| Key::new(key).is_none()) {
        Err(Error::ShortKey(MIN_KEY_LENGTH))
    } else {
        Ok(setup)
    }
}

/// A number that no other start has had, even on a machine whose clock always starts the same.
pub fn random() -> u64 {
    let bytes = ring::rand::generate(&ring::rand::SystemRandom::new());
    bytes.map_or_else(|_| fastrand::u64(..), |bytes| u64::from_le_bytes(bytes.expose()))
}
