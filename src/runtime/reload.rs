//! Builds the program again, and offers it to the host.

use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::driver::Handle;
use super::systemd::State;
use crate::host::{Build, Event, STOPPING, Severity};
use crate::source::Sources;

/// Why a program could not be built again, and the files that were read in the attempt.
pub struct Rejected {
    pub why: String,
    pub sources: Sources,
}

/// Builds the program again for a reload. It runs on a thread of its own.
pub type Loader = Arc<dyn Fn() -> Result<Build, Rejected> + Send + Sync>;

pub struct Reloader {
    handle: Handle,
    loader: Option<Loader>,
    /// Reloads go one at a time.
    busy: Mutex<()>,
}

impl Reloader {
    pub fn new(handle: Handle, loader: Option<Loader>) -> Self {
        Self { handle, loader, busy: Mutex::default() }
    }

    pub async fn reload(&self) -> Result<(), String> {
        self.reload_if(|_| true).await
    }

    /// Builds the program again, and goes on if `is_wanted` says so. The trace is told the result.
    pub async fn reload_if(
        &self,
        is_wanted: impl FnOnce(&Result<Build, Rejected>) -> bool,
    ) -> Result<(), String> {
        let _busy = self.busy.lock().await;
        self.handle.until(|host| !host.is_reloading()).await;
        let loader = self.loader.clone().ok_or("this program cannot be reloaded")?;
        let loaded = spawn_blocking(move || loader()).await.map_err(|error| error.to_string())?;
        if !is_wanted(&loaded) {
            return Ok(());
        }
        self.handle.with(|driver| driver.notify_systemd(State::Reloading));
        let result = match loaded {
            Ok(build) => self.offer(build).await,
            Err(rejected) => Err(rejected.why),
        };
        self.handle.now(|driver| {
            let is_stopping = driver.host().is_stopping();
            driver.notify_systemd(if is_stopping { State::Stopping } else { State::Ready });
            let Err(why) = result else {
                driver.handle([Event::Note(Severity::Info, "reloaded")]);
                return Ok(());
            };
            let (observers, host) = driver.observers();
            let why = format!("not reloaded; the old program runs on:\n{why}");
            let why = host.redactor().hide(&why);
            observers.on_long_fault(host.now(), &why);
            Err(why.into())
        })
    }

    async fn offer(&self, build: Build) -> Result<(), String> {
        let reloaded = self.handle.now(|driver| driver.reload(build))?;
        reloaded.await.unwrap_or(Err(STOPPING.into()))
    }
}
