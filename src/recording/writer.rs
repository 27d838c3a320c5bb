//! The thread that puts a recording on the disk, and keeps it within its size.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use super::{EXTENSION, Header, format, list};
use crate::redact::{Mode, Redact, Redactor};

/// How many bytes may wait for the disk.
const MAX_BACKLOG: usize = 8 << 20;
/// The bytes of the disk that are left free, as the state matters more than its history.
const MIN_FREE_DISK: u64 = 16 << 20;
/// The most segments. Each start begins one, however short the run.
const MAX_SEGMENTS: usize = 1000;

enum Job {
    Begin(Box<Header>, Redactor),
    Append(Vec<u8>),
}

#[derive(Default)]
struct Progress {
    backlog: usize,
    /// Why the present segment can take no more.
    failure: Option<String>,
}

pub struct Writer {
    jobs: mpsc::Sender<(Job, usize)>,
    progress: Arc<Mutex<Progress>>,
    thread: JoinHandle<()>,
}

impl Writer {
    pub fn start(folder: PathBuf, size: u64) -> io::Result<Self> {
        let ((jobs, queue), progress) = (mpsc::channel(), Arc::<Mutex<Progress>>::default());
        let mut disk = Disk { folder, size, segments: VecDeque::new(), file: None };
        let shared = progress.clone();
        let thread = thread::Builder::new().name("recording".into()).spawn(move || {
            for (job, size) in queue {
                let result = match job {
                    Job::Begin(header, redactor) => disk.begin(*header, &redactor),
                    Job::Append(records) => disk.append(&records),
                };
                let mut progress = lock(&shared);
                progress.backlog -= size;
                if let Err(error) = result {
                    progress.failure = Some(error.to_string());
                }
            }
            disk.end_segment();
        })?;
        Ok(Self { jobs, progress, thread })
    }

    /// Queues a new segment, whose header has about `size` bytes. False if it is refused.
    pub fn begin(&self, header: Header, redactor: Redactor, size: usize) -> bool {
        lock(&self.progress).failure = None;
        self.send(Job::Begin(Box::new(header), redactor), size)
    }

    /// Queues records. False if they are refused, as all are from then until a new segment begins.
    pub fn append(&self, records: Vec<u8>) -> bool {
        let size = records.capacity();
        self.send(Job::Append(records), size)
    }

    pub fn failure(&self) -> Option<String> {
        lock(&self.progress).failure.clone()
    }

    pub fn close(self) -> JoinHandle<()> {
        self.thread
    }

    fn send(&self, job: Job, size: usize) -> bool {
        let mut progress = lock(&self.progress);
        if progress.backlog > MAX_BACKLOG {
            progress.failure = Some("the disk is too slow".into());
        }
        if progress.failure.is_some() {
            return false;
        }
        progress.backlog += size;
        self.jobs.send((job, size)).is_ok()
    }
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Disk {
    folder: PathBuf,
    size: u64,
    /// Oldest first, each with its length. The last is the present one.
    segments: VecDeque<(PathBuf, u64)>,
    /// It is closed by a failure, so that no record follows a gap.
    file: Option<File>,
}

impl Disk {
    fn begin(&mut self, mut header: Header, redactor: &Redactor) -> io::Result<()> {
        self.end_segment();
        if let Some(saved) = header.begin.saved_mut() {
            saved.redact(redactor, Mode::Hide);
        }
        let opening = format::opening(&header)?;

        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let found = list(&self.folder)?;
        let number = found.last().map_or(1, |(last, _)| last.saturating_add(1));
        let length = |path: &PathBuf| path.metadata().map_or(0, |found| found.len());
        self.segments = found.iter().map(|(_, path)| (path.clone(), length(path))).collect();
        let path = self.folder.join(format!("{number:08}.{EXTENSION}"));
        self.segments.push_back((path.clone(), 0));
        self.make_room(opening.len() as u64)?;
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(&opening)?;
        self.file = Some(file);
        Ok(())
    }

    /// Writes a block. It leaves the bytes with the kernel, which outlives a crash and gathers writes further.
    fn append(&mut self, records: &[u8]) -> io::Result<()> {
        let Some(mut file) = self.file.take() else { return Ok(()) };
        let block = format::block(records)?;
        self.make_room(block.len() as u64)?;
        file.write_all(&block)?;
        self.file = Some(file);
        Ok(())
    }

    fn end_segment(&mut self) {
        if let Some(file) = self.file.take() {
            let _ = file.sync_data();
        }
    }

    /// Deletes the oldest segments until the present one can grow by `more`, if that would do.
    fn make_room(&mut self, more: u64) -> io::Result<()> {
        let used: u64 = self.segments.iter().map(|(_, length)| length).sum();
        let present = self.segments.back().map_or(0, |(_, length)| *length);
        let disk = rustix::fs::statvfs(&self.folder)?;
        // Some file systems do not say how large they are.
        let free = if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail * disk.f_frsize };
        let available = free.saturating_add(used).saturating_sub(MIN_FREE_DISK);
        if present + more > self.size {
            return Err(io::Error::other("it needs more room than `--record` gives it"));
        } else if present + more > available {
            return Err(io::Error::other("the disk is nearly full"));
        }
        let mut excess = (used + more).saturating_sub(self.size.min(available));
        while (excess > 0 || self.segments.len() > MAX_SEGMENTS)
            && let Some((path, length)) = self.segments.pop_front()
        {
            fs::remove_file(&path)
                .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })?;
            excess = excess.saturating_sub(length);
        }
        if let Some((_, length)) = self.segments.back_mut() {
            *length += more;
        }
        Ok(())
    }
}
