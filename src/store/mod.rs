//! Durable state: named parts in an SQLite file and its log, in a folder that one process owns at a time.

mod database;
mod folder;
mod sqlite;
mod wal;
mod writer;

use std::path::PathBuf;

pub use database::Database;
pub use folder::{Folder, default_folder, home, key};
pub use writer::Writer;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another hill is already running with the state in {0}")]
    InUse(PathBuf),
    #[error("cannot use {0} for state: {1}")]
    Folder(PathBuf, std::io::Error),
    #[error("the state in {0} is damaged: {1}")]
    Damaged(PathBuf, String),
    #[error("the state in {0} has format {1}, which is from a later release of hill")]
    TooNew(PathBuf, i32),
    #[error("cannot read or write the state in {0}: {1}")]
    Disk(PathBuf, String),
}

impl Error {
    /// Whether the person who started hill can put it right at once. Otherwise the disk is at
    /// fault, and a program should still protect what it controls.
    pub fn is_mistake(&self) -> bool {
        use std::io::ErrorKind::{AlreadyExists, NotADirectory, NotFound, PermissionDenied};
        match self {
            Self::InUse(_) => true,
            Self::Folder(_, error) => {
                matches!(error.kind(), PermissionDenied | NotFound | NotADirectory | AlreadyExists)
            }
            Self::Damaged(..) | Self::TooNew(..) | Self::Disk(..) => false,
        }
    }
}
