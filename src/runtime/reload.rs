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

    /// Gives a line for each thing that the reload converted, set aside or interrupted.
    pub async fn reload(&self, force: bool) -> Result<Vec<String>, String> {
        self.reload_if(force, |_| true).await
    }

    /// Gives what [`Self::reload`] would, and changes nothing.
    pub async fn preview(&self, force: bool) -> Result<Vec<String>, String> {
        let _busy = self.busy.lock().await;
        let loaded = self.load().await?;
        self.handle.now(|driver| {
            let report =
                loaded.map_err(|it| it.why).and_then(|it| driver.preview_reload(it, force));
            let hidden = |why: String| driver.host().redactor().hide(&why).into_owned();
            report.map_err(|why| format!("a reload would be refused:\n{}", hidden(why)))
        })
    }

    async fn load(&self) -> Result<Result<Build, Rejected>, String> {
        self.handle.until(|host| !host.is_reloading()).await;
        let loader = self.loader.clone().ok_or("this program cannot be reloaded")?;
        spawn_blocking(move || loader()).await.map_err(|error| error.to_string())
    }

    /// Builds the program again, and goes on if `is_wanted` says so. The trace is told the result.
    pub async fn reload_if(
        &self,
        force: bool,
        is_wanted: impl FnOnce(&Result<Build, Rejected>) -> bool,
    ) -> Result<Vec<String>, String> {
        let _busy = self.busy.lock().await;
        let loaded = self.load().await?;
        if !is_wanted(&loaded) {
            return Ok(Vec::new());
        }
        self.handle.with(|driver| driver.notify_systemd(State::Reloading));
        let result = match loaded {
            Ok(build) => self.offer(build, force).await,
            Err(rejected) => Err(rejected.why),
        };
        self.handle.now(|driver| {
            let is_stopping = driver.host().is_stopping();
            driver.notify_systemd(if is_stopping { State::Stopping } else { State::Ready });
            let Err(why) = result else {
                driver.handle([Event::Note(Severity::Info, "reloaded")]);
                return Ok(driver.host().reload_report().to_vec());
            };
            let (observers, host) = driver.observers();
            let why = format!("not reloaded; the old program runs on:\n{why}");
            let why = host.redactor().hide(&why);
            observers.on_long_fault(host.now(), &why);
            Err(why.into())
        })
    }

    async fn offer(&self, build: Build, force: bool) -> Result<(), String> {
        let reloaded = self.handle.now(|driver| driver.reload(build, force))?;
        reloaded.await.unwrap_or(Err(STOPPING.into()))
    }
}
