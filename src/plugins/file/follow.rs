//! The lines added to a file, like `tail -F`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::{Files, folder_of, is_special};
use crate::plugins::data::{Lines, MAX_LINE, lines_to};
use crate::plugins::{Error, Feed};

const CHUNK: u64 = 16 << 10;

/// How many of the last bytes read are kept, to notice a file that was cut and has grown again.
const TAIL: usize = 64;

struct FollowedFile {
    path: PathBuf,
    /// `None` until it exists.
    file: Option<File>,
    tail: Vec<u8>,
    _watcher: RecommendedWatcher,
}

enum Progress {
    Read(Vec<u8>),
    /// The file was replaced or cut, and is read from its start.
    Restarted,
    Idle,
}

pub async fn follow(files: &Files, path: &str, feed: &Feed) -> Result<(), Error> {
    let changed = Arc::new(Notify::new());
    let wake = changed.clone();
    let (mut followed, is_mid_line) =
        files.with("follow", path, |at| FollowedFile::open(at, wake)).await?;
    feed.up();
    let mut lines = Lines::new(MAX_LINE);
    if is_mid_line {
        lines.skip_line();
    }
    loop {
        let advance = move |_: &Path| Ok((followed.advance()?, followed));
        let progress;
        (progress, followed) = files.with("follow", path, advance).await?;
        match progress {
            Progress::Read(bytes) => lines.push(&bytes, lines_to(feed)),
            Progress::Restarted => lines = Lines::new(MAX_LINE),
            Progress::Idle => changed.notified().await,
        }
    }
}

impl FollowedFile {
    /// Opens the file, and says whether it ends in half a line, whose rest is then no reading.
    fn open(path: &Path, wake: Arc<Notify>) -> Result<(Self, bool), Error> {
        if is_special(path) {
            return Err(Error::new("it is not an ordinary file; poll it with `read`"));
        }
        let name = path.file_name().map(ToOwned::to_owned);
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                let is_ours = |event: notify::Event| {
                    let named = event.paths.iter().any(|path| path.file_name() == name.as_deref());
                    event.need_rescan() || named && !event.kind.is_access()
                };
                if event.map_or(true, is_ours) {
                    wake.notify_one();
                }
            })
            .map_err(Error::new)?;
        watcher.watch(folder_of(path), RecursiveMode::NonRecursive).map_err(Error::new)?;
        let (mut file, mut tail) = (open_if_there(path)?, Vec::new());
        if let Some(file) = &mut file {
            let end = file.seek(SeekFrom::End(0))?;
            tail.resize(end.min(TAIL as u64) as usize, 0);
            let start = end - tail.len() as u64;
            file.read_exact_at(&mut tail, start)?;
        }
        let is_mid_line = !matches!(tail.last(), None | Some(b'\n' | b'\r'));
        Ok((Self { path: path.into(), file, tail, _watcher: watcher }, is_mid_line))
    }

    fn advance(&mut self) -> io::Result<Progress> {
        // Looked at first, so that the old file is read to its true end.
        let newest = open_if_there(&self.path)?;
        if let Some(file) = &mut self.file {
            let mut seen = vec![0; self.tail.len()];
            let start = file.stream_position()? - seen.len() as u64;
            if file.read_exact_at(&mut seen, start).is_err() || seen != self.tail {
                file.rewind()?;
                self.tail.clear();
                return Ok(Progress::Restarted);
            }
            let mut bytes = Vec::new();
            if file.take(CHUNK).read_to_end(&mut bytes)? > 0 {
                self.tail.extend(&bytes);
                self.tail.drain(..self.tail.len().saturating_sub(TAIL));
                return Ok(Progress::Read(bytes));
            }
        }
        let inode = |file: &Option<File>| Some(file.as_ref()?.metadata().ok()?.ino());
        if newest.is_none() || inode(&newest) == inode(&self.file) {
            return Ok(Progress::Idle);
        }
        self.file = newest;
        self.tail.clear();
        Ok(Progress::Restarted)
    }
}

fn open_if_there(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}
