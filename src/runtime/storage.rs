//! The state folder of a run.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::error::Error;
use crate::engine::Saved;
use crate::host::Storage;
use crate::store::{self, Database, Folder, Writer};

/// A locked state folder, or the reason why there is none.
pub struct StateFolder {
    folder: Option<Result<Folder, store::Error>>,
    asked_for: Option<PathBuf>,
    /// A dry run has a folder of its own, only for the control socket.
    scratch: Option<TempDir>,
}

impl StateFolder {
    /// It fails only for a mistake that a person can put right at once.
    pub fn lock(path: Option<&Path>, is_dry_run: bool) -> Result<Self, Error> {
        let scratch = is_dry_run.then(|| tempfile::tempdir().ok()).flatten();
        let path = if is_dry_run { scratch.as_ref().map(TempDir::path) } else { path };
        let asked_for = path.map(PathBuf::from);
        match path.map(Folder::lock) {
            Some(Err(error)) if error.is_mistake() => Err(Error::State(error.into())),
            folder => Ok(Self { folder, asked_for, scratch }),
        }
    }

    /// Where it is, or would be if it could have been made.
    pub fn path(&self) -> Option<&Path> {
        self.folder.as_ref()?.as_ref().map(Folder::path).ok().or(self.asked_for.as_deref())
    }

    /// Reads the saved state, and starts the thread that saves more.
    pub fn open(&self) -> Result<(Storage, Option<Writer>), Error> {
        let opened = match self.folder.as_ref().filter(|_| self.scratch.is_none()) {
            None => return Ok((Storage::Volatile(Saved::default()), None)),
            Some(Ok(folder)) => Database::open(folder.path()).map_err(|why| why.to_string()),
            Some(Err(why)) => Err(why.to_string()),
        };
        Ok(match opened {
            Ok((database, saved)) => {
                let name = database.path().display().to_string();
                (Storage::Durable { saved, name }, Some(Writer::start(database)?))
            }
            Err(why) => (Storage::Unreadable(why), None),
        })
    }
}
