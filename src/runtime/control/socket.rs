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
    let listener = match reach(folder, |path| UnixListener::bind(path)) {
        Ok(listener) => {
            fs::set_permissions(&path, Permissions::from_mode(0o600)).map(|()| listener)
        }
        Err(why) => fallback::bind(folder).map_err(|_| why),
    }?;
    let entry = is_listed.then(|| enlist(folder)).flatten();
    Ok((listener, Listing([path].into_iter().chain(entry).collect())))
}

pub fn connect(folder: &Path) -> io::Result<UnixStream> {
    let connected = reach(folder, |path| UnixStream::connect(path));
    connected.or_else(|why| fallback::connect(folder).map_err(|_| why))
}

/// For a folder that cannot hold a socket: one with an abstract name, which needs no disk. Anyone
/// can open or take such a name, so each side asks the kernel who the other is.
#[cfg(target_os = "linux")]
mod fallback {
    use std::io;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
    use std::path::Path;

    pub fn bind(folder: &Path) -> io::Result<UnixListener> {
        UnixListener::bind_addr(&address(folder)?)
    }

    pub fn connect(folder: &Path) -> io::Result<UnixStream> {
        let stream = UnixStream::connect_addr(&address(folder)?)?;
        let server = rustix::net::sockopt::socket_peercred(&stream)?.uid;
        let owns_folder = folder.metadata().is_ok_and(|it| it.uid() == server.as_raw());
        let is_trusted = owns_folder || server.is_root() || server == rustix::process::geteuid();
        if is_trusted { Ok(stream) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }

    /// The folder may not exist, as it could not be made. Its nearest ancestor that does stands for
    /// the start of its path, however that is spelled.
    fn address(folder: &Path) -> io::Result<SocketAddr> {
        let folder = std::path::absolute(folder)?;
        let found = folder.ancestors().find_map(|it| Some((it, it.metadata().ok()?)));
        let (ancestor, file) = found.ok_or(io::ErrorKind::NotFound)?;
        let rest = crate::store::key(folder.strip_prefix(ancestor).unwrap_or(&folder));
        SocketAddr::from_abstract_name(format!("hill-{}-{}-{rest}", file.dev(), file.ino()))
    }
}

#[cfg(not(target_os = "linux"))]
mod fallback {
    use std::io;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::path::Path;

    pub fn bind(_: &Path) -> io::Result<UnixListener> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn connect(_: &Path) -> io::Result<UnixStream> {
        Err(io::ErrorKind::Unsupported.into())
    }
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
