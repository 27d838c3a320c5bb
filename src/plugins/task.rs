//! Work beside the caller's: tasks on this thread, and blocking jobs on others.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock, Weak};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinHandle;

use super::Error;

static THREADS: Semaphore = Semaphore::const_new(256);
/// The threads for blocking jobs. The pool is never dropped, so nothing waits for them.
static POOL: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_current_thread().thread_name("hill-blocking").build());

/// A task that ends when it is dropped.
pub struct Task(JoinHandle<()>);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + 'static) -> Self {
        Self(tokio::task::spawn_local(work))
    }

    pub fn stop(&self) {
        self.0.abort();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Runs blocking jobs on threads that do not hold up the process's exit.
///
/// Jobs in one queue run one at a time and in order. So a device that hangs costs one thread
/// however often it is polled, and a write that was given up on cannot land after a newer one.
#[derive(Default)]
pub struct BlockingQueues(RefCell<HashMap<String, Weak<Mutex<()>>>>);

impl BlockingQueues {
    pub async fn run<T: Send + 'static>(
        &self,
        queue: &str,
        job: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let turn = self.queue(queue).lock_owned().await;
        let thread = THREADS.acquire().await.map_err(Error::new)?;
        let runtime = Handle::current();
        let answer = POOL.as_ref().map_err(Error::new)?.spawn_blocking(move || {
            let _held = (turn, thread, runtime.enter());
            job()
        });
        answer.await.unwrap_or_else(|_| Err(Error::outcome_unknown("the plugin's thread crashed")))
    }

    fn queue(&self, name: &str) -> Arc<Mutex<()>> {
        let mut queues = self.0.borrow_mut();
        if let Some(queue) = queues.get(name).and_then(Weak::upgrade) {
            return queue;
        }
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
        }
        let queue = Arc::default();
        queues.insert(name.to_owned(), Arc::downgrade(&queue));
        queue
    }
}
