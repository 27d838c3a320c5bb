//! The checker does no I/O: its caller reads files for it.

use std::io;

/// Reads the files that a program imports. A closure from a path to its text will do.
pub trait Files {
    /// The text of a file that the program imports. The path is already joined to the importing
    /// file's folder, and becomes the file's name in the program's sources.
    fn read(&self, path: &str) -> io::Result<String>;

    /// More `plugin` declarations, in scope everywhere, such as those of a host's own plugins.
    fn plugins(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The [`Files`] of a program that is one file.
pub struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _path: &str) -> io::Result<String> {
        Err(io::ErrorKind::NotFound.into())
    }
}

impl<Read: Fn(&str) -> io::Result<String>> Files for Read {
    fn read(&self, path: &str) -> io::Result<String> {
        self(path)
    }
}
