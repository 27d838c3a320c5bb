//! The thread that waits for the disk, so that nothing else has to.

use std::sync::{Arc, mpsc};
use std::thread;

use tokio::sync::oneshot;

use super::{Database, Error};
use crate::engine::Change;

enum Job {
    Write(Arc<[Change]>, oneshot::Sender<Result<(), Error>>),
    Close(oneshot::Sender<()>),
}

pub struct Writer {
    jobs: mpsc::Sender<Job>,
}

impl Writer {
    pub fn start(mut database: Database) -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        thread::Builder::new().name("store".into()).spawn(move || {
            for job in queue {
                match job {
                    Job::Write(changes, done) => drop(done.send(database.write(&changes))),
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

    /// Begins to write changes. The future is ready once they are on the disk, or have failed.
    pub fn write(
        &self,
        changes: Arc<[Change]>,
    ) -> impl Future<Output = Result<(), String>> + use<> {
        let (done, answer) = oneshot::channel();
        let _ = self.jobs.send(Job::Write(changes, done));
        async {
            let result = answer.await.map_err(|_| "the thread that saves the state has ended")?;
            result.map_err(|error| error.to_string())
        }
    }

    /// Waits until the file is closed.
    pub async fn close(self) {
        let (done, closed) = oneshot::channel();
        let _ = self.jobs.send(Job::Close(done));
        let _ = closed.await;
    }
}
