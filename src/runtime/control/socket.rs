//! Where control sockets are, and the list of those that are open.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use crate::store;

const NAME: &str = "control.sock";

/// A socket's files, which go when this is dropped.
pub struct Listing(Vec<PathBuf>);

impl Drop for Listing {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// The folder must be locked, so that a socket which is there already is a dead one.
pub fn bind(folder: &Path, is_listed: bool) -> io::Result<(UnixListener, Listing)> {
    let path = folder.join(NAME);
    let _ = fs::remove_file(&path);
    let listener = reach(folder, |path| UnixListener::bind(path))?;
    fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    let entry = is_listed.then(|| enlist(folder)).flatten();
    Ok((listener, Listing([path].into_iter().chain(entry).collect())))
}

pub fn connect(folder: &Path) -> io::Result<UnixStream> {
    reach(folder, |path| UnixStream::connect(path))
}

/// A socket's path may have only about a hundred bytes. A longer one goes through a short link.
fn reach<T>(folder: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = folder.join(NAME);
    if SocketAddr::from_pathname(&path).is_ok() {
        return open(&path);
    }
    let private = Permissions::from_mode(0o700);
    let short = tempfile::Builder::new().permissions(private).tempdir_in("/tmp")?;
    let link = short.path().join("state");
    symlink(folder.canonicalize()?, &link)?;
    open(&link.join(NAME))
}

fn list() -> Option<PathBuf> {
    Some(store::home()?.join("running"))
}

/// A process that is not on the list can still be found by its state folder.
fn enlist(folder: &Path) -> Option<PathBuf> {
    let list = list()?;
    DirBuilder::new().recursive(true).mode(0o700).create(&list).ok()?;
    let entry = list.join(store::key(folder));
    let _ = symlink(folder, &entry);
    Some(entry)
}

/// The state folders of this user's running programs, and of some that have crashed.
pub fn listed() -> Vec<PathBuf> {
    let entries = list().and_then(|list| fs::read_dir(list).ok()).into_iter().flatten().flatten();
    let mut folders = Vec::new();
    for entry in entries.map(|entry| entry.path()) {
        match entry.canonicalize() {
            Ok(folder) => folders.push(folder),
            Err(_) => drop(fs::remove_file(entry)),
        }
    }
    folders.sort();
    folders
}
