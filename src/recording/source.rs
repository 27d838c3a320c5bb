//! A program's text, which outlasts any compiled form of it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::check::{self, CALL_FILE, Checked, Files, HOST_FOLDER};
use crate::compile::{Compiled, split};
use crate::program::Program;
use crate::stdlib;

/// The files of a program.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The main file.
    pub name: String,
    pub text: String,
    pub(crate) imports: BTreeMap<String, String>,
    /// The declarations of a host's own plugins.
    pub(crate) plugins: Vec<String>,
    /// The text of `--call`.
    pub call: Option<String>,
    /// The program is only this device's part.
    #[serde(default)]
    pub device: Option<String>,
}

impl Source {
    pub fn of(program: &Program) -> Self {
        let device = program.interface.device.map(|id| program.devices[id].item.name.to_string());
        let mut source = Self { device, ..Self::default() };
        for (index, file) in program.sources.files().iter().enumerate() {
            let text = || file.text.clone();
            match file.name.strip_prefix(stdlib::PREFIX) {
                _ if index == 0 => (source.name, source.text) = (file.name.clone(), text()),
                Some(path) => source.plugins.extend(path.starts_with(HOST_FOLDER).then(text)),
                None if file.name == CALL_FILE => source.call = Some(text()),
                None => drop(source.imports.insert(file.name.clone(), text())),
            }
        }
        source
    }

    /// The names of its files, the main one first.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(self.imports.keys())
    }

    /// Checks the program. The error is the checker's, as people read it.
    pub fn check(&self) -> Result<Checked, String> {
        let mut checked =
            check::check_with_call(&self.name, &self.text, self, self.call.as_deref());
        match (checked.diagnostics.iter().find(|finding| finding.is_error()), &self.device) {
            (Some(error), _) => {
                Err(error.render(&checked.program.sources, false).trim_end().into())
            }
            (None, Some(device)) => {
                split::keep_part(&mut checked.program, &mut checked.call, device).map(|()| checked)
            }
            (None, None) => Ok(checked),
        }
    }

    pub fn compile(&self) -> Result<Arc<Compiled>, String> {
        Ok(Arc::new(Compiled::new(self.check()?.program)))
    }
}

impl Files for Source {
    fn read(&self, path: &str) -> io::Result<String> {
        self.imports.get(path).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn plugins(&self) -> Vec<String> {
        self.plugins.clone()
    }
}
