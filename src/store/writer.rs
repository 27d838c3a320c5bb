//! The thread that waits for the disk, so that nothing else has to.

use std::sync::mpsc;
use std::thread;

use tokio::sync::oneshot;

use super::database::Batch;
use super::{Database, Error};
use crate::engine::Change;

enum Job {
    Write(Vec<Change>, oneshot::Sender<Result<(), Error>>),
    Close(oneshot::Sender<()>),
}

pub struct Writer {
    jobs: mpsc::Sender<Job>,
}

impl Writer {
    pub fn start(mut database: Database) -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        thread::Builder::new().name("store".into()).spawn(move || {
            let mut unwritten = Batch::new();
            for job in queue {
                match job {
                    Job::Write(changes, done) => {
                        unwritten.extend(changes);
                        let _ = done.send(database.write(&unwritten).map(|()| unwritten.clear()));
                    }
                    Job::Close(done) => {
                        drop(database);
                        let _ = done.send(());
                        return;
                    }
                }
            }
        })?;
        Ok(Self { jobs })
    }

    /// Answers once the changes are on the disk. Those of a write that fails go with the next.
    pub fn write(&self, changes: Vec<Change>) -> oneshot::Receiver<Result<(), Error>> {
        let (done, answer) = oneshot::channel();
        let _ = self.jobs.send(Job::Write(changes, done));
        answer
    }

    /// Waits until the file is closed.
    pub async fn close(self) {
        let (done, closed) = oneshot::channel();
        let _ = self.jobs.send(Job::Close(done));
        let _ = closed.await;
    }
}
