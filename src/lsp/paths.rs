//! Between URIs and paths, and the files that are on disk.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::source::SourceFile;
use crate::stdlib;

/// The most folder entries that are searched. An editor may be opened on a whole home folder.
const MAX_ENTRIES: usize = 50_000;
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The path of a URI. A buffer that is not a file goes by its URI.
pub fn path(uri: &str) -> String {
    let local = uri.strip_prefix("file://").map(|it| it.trim_start_matches("localhost"));
    match local.or_else(|| uri.strip_prefix("file:")) {
        Some(path) => percent_decode_str(path).decode_utf8_lossy().into(),
        None => uri.into(),
    }
}

pub fn uri(path: &str) -> String {
    format!("file://{}", utf8_percent_encode(path, ESCAPED))
}

/// The hill files in these folders, nearest first. Hidden folders and build products are left out.
pub fn hill_files(folders: &[String]) -> Vec<String> {
    let mut pending: VecDeque<_> = folders.iter().map(PathBuf::from).collect();
    let (mut found, mut seen) = (Vec::new(), 0);
    while let Some(folder) = pending.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES - seen) {
            seen += 1;
            let name = entry.file_name();
            let is_skipped = name.as_encoded_bytes().starts_with(b".")
                || name == "target"
                || name == "node_modules";
            if !is_skipped && entry.file_type().is_ok_and(|it| it.is_dir()) {
                pending.push_back(entry.path());
            }
            found.extend(hill_file(entry.path()));
        }
    }
    found
}

/// The hill files in the folder of `path`.
pub fn neighbours(path: &str) -> impl Iterator<Item = String> + use<> {
    let entries = Path::new(path).parent().and_then(|folder| fs::read_dir(folder).ok());
    entries.into_iter().flatten().flatten().take(MAX_ENTRIES).filter_map(|it| hill_file(it.path()))
}

fn hill_file(path: PathBuf) -> Option<String> {
    let is_hill = path.extension().is_some_and(|it| it == "hill") && path.is_file();
    path.into_os_string().into_string().ok().filter(|_| is_hill)
}

/// Copies a built-in file to where an editor can open it.
pub fn copy_of(file: &SourceFile, cache: &Path) -> Option<String> {
    let folder = cache.join(concat!("stdlib-", env!("CARGO_PKG_VERSION")));
    let path = folder.join(file.name.strip_prefix(stdlib::PREFIX)?);
    if !fs::read(&path).is_ok_and(|bytes| bytes == file.text.as_bytes()) {
        fs::create_dir_all(path.parent()?).and_then(|()| fs::write(&path, &file.text)).ok()?;
    }
    hill_file(path)
}
