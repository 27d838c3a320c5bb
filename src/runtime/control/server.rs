//! The answering side of the control socket.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

use super::host::{after_step, obey};
use super::socket::{self, Listing};
use super::{Command, MAX_REQUEST, Reply, colony, decode, encode};
use crate::runtime::reload::Reloader;
use crate::runtime::turn::{Core, Handle};
use crate::runtime::{Ending, Entry};
use crate::store::Folder;

/// How long a client has to send its request.
const ASKING: Duration = Duration::from_secs(10);
/// How long clients have to take their last lines.
const LEAVING: Duration = Duration::from_secs(1);

pub struct Server {
    listing: Listing,
    accepting: JoinHandle<()>,
    /// What went wrong in stopping, once that is known. Each connection holds a receiver.
    verdict: watch::Sender<Option<Vec<String>>>,
}

#[derive(Clone)]
struct Desk {
    file: Rc<str>,
    folder: Rc<Path>,
    handle: Handle,
    reloader: Rc<Reloader>,
    verdict: watch::Receiver<Option<Vec<String>>>,
}

impl Server {
    pub fn start(
        folder: &Path,
        file: Option<PathBuf>,
        handle: Handle,
        reloader: Rc<Reloader>,
    ) -> io::Result<Self> {
        let (listener, listing) = socket::bind(folder, file.is_some())?;
        listener.set_nonblocking(true)?;
        let file = file.map(|file| file.canonicalize().unwrap_or(file)).unwrap_or_default();
        let (verdict, receiver) = watch::channel(None);
        let (file, folder) = (file.to_string_lossy().into(), folder.into());
        let desk = Desk { file, folder, handle, reloader, verdict: receiver };
        let accepting = spawn_local(desk.accept(UnixListener::from_std(listener)?));
        Ok(Self { listing, accepting, verdict })
    }

    /// Frees the folder, and only then tells those who wait for the stop, who may start again.
    pub async fn finish(self, ending: &Ending, folder: Option<Folder>) {
        self.accepting.abort();
        drop(self.listing);
        drop(folder);
        self.verdict.send_replace(Some(ending.problems.clone()));
        let _ = timeout(LEAVING, self.verdict.closed()).await;
    }
}

impl Desk {
    async fn accept(self, listener: UnixListener) {
        let owner = rustix::process::geteuid().as_raw();
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    // The socket's mode says the same, but was set a moment after it was bound.
                    if stream.peer_cred().is_ok_and(|peer| [owner, 0].contains(&peer.uid())) {
                        spawn_local(self.clone().converse(stream));
                    }
                }
                // Most likely the process is out of files for now.
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn converse(self, mut stream: UnixStream) -> io::Result<()> {
        let mut line = Vec::new();
        let mut request = BufReader::new(&mut stream).take(MAX_REQUEST + 1);
        timeout(ASKING, request.read_until(b'\n', &mut line)).await??;
        let command = match line.len() as u64 > MAX_REQUEST {
            true => Err(format!("the request is larger than {} MiB", MAX_REQUEST >> 20)),
            false => decode(&line),
        };
        let handle = self.handle.clone();
        let mut reply = match command {
            Ok(Command::Logs { follow }) => return self.logs(stream, follow).await,
            Ok(command) => self.clone().answer(command).await.unwrap_or_else(Reply::error),
            Err(why) => Reply::error(why),
        };
        handle.with(|core| core.hide_in_reply(&mut reply));
        stream.write_all(encode(&reply).as_bytes()).await
    }

    async fn answer(mut self, command: Command) -> Result<Reply, String> {
        let handle = &self.handle;
        match command {
            Command::Hello | Command::Logs { .. } => Ok(Reply::ok(&*self.file)),
            Command::Status => after_step(handle, |core| Ok(core.status(&self.file, &self.folder))),
            Command::Why { name } => after_step(handle, |core| core.why(&name)),
            Command::Board(sought) => colony::board(handle, &sought),
            Command::Tasks => colony::list_tasks(handle),
            Command::NextTask { worker, duration } => {
                colony::next_task(handle, worker.as_deref(), duration).await
            }
            Command::Reload => self.reloader.reload().await.map(|()| Reply::ok("reloaded")),
            Command::Stop { now } => {
                handle.turn(if now { Core::halt } else { Core::stop });
                let verdict = self.verdict.wait_for(Option::is_some).await;
                Reply::of_stop(
                    verdict.map_err(|why| why.to_string())?.as_deref().unwrap_or_default(),
                )
            }
            change => obey(handle, change).await,
        }
    }

    async fn logs(&self, mut stream: UnixStream, follow: bool) -> io::Result<()> {
        let Some((recent, mut news)) = self.handle.with(|core| core.journal.follow()) else {
            return Ok(());
        };
        for entry in recent {
            stream.write_all(line(&entry)?.as_bytes()).await?;
            // Reflexes come between lines.
            tokio::task::yield_now().await;
        }
        if !follow {
            return Ok(());
        }
        loop {
            let line = match news.recv().await {
                Ok(entry) => line(&entry)?,
                Err(RecvError::Closed) => return Ok(()),
                Err(RecvError::Lagged(lost)) => {
                    encode(&Reply::error(format!("{lost} lines were not read in time")))
                }
            };
            stream.write_all(line.as_bytes()).await?;
        }
    }
}

fn line(entry: &Entry) -> io::Result<String> {
    let (mut words, mut json) = (Vec::new(), Vec::new());
    entry.write(&mut words, false)?;
    entry.write(&mut json, true)?;
    if words.is_empty() {
        return Ok(String::new());
    }
    let text = String::from_utf8_lossy(&words);
    Ok(encode(&Reply { data: serde_json::from_slice(&json)?, ..Reply::ok(text.trim_end()) }))
}
