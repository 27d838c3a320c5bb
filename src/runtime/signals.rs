//! What the system asks of the process. SIGINT and SIGTERM stop, a second one or SIGQUIT halts,
//! SIGHUP reloads, and a watchdog wants signs of life.

use std::io;
use std::rc::Rc;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::driver::Handle;
use super::reload::Reloader;
use super::systemd::{self, State};
use crate::engine::Input;
use crate::host::Event;

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    quit: Signal,
    hangup: Signal,
    /// Taken so that it does not kill: a write past a limit on file size then fails like any other.
    _file_too_large: Signal,
}

impl Signals {
    /// Takes the signals over, so that none ends the process. Do this before the first write.
    pub fn take() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            quit: signal(SignalKind::quit())?,
            hangup: signal(SignalKind::hangup())?,
            _file_too_large: signal(rustix::process::Signal::XFSZ.as_raw().into())?,
        })
    }

    pub async fn obey(mut self, handle: Handle, reloader: Rc<Reloader>) {
        let mut was_asked = false;
        loop {
            let is_urgent = tokio::select! {
                _ = self.interrupt.recv() => was_asked,
                _ = self.terminate.recv() => was_asked,
                _ = self.quit.recv() => true,
                _ = self.hangup.recv() => {
                    let reloader = reloader.clone();
                    tokio::task::spawn_local(async move { reloader.reload().await });
                    continue;
                }
            };
            was_asked = true;
            handle.send(Event::Input(if is_urgent { Input::Halt } else { Input::Stop }));
        }
    }
}

/// Feeds systemd's watchdog. Each sign of life follows a step, so a loop that is stuck gives none.
pub async fn feed_watchdog(handle: Handle) {
    let Some(interval) = systemd::watchdog_interval() else { return };
    while handle.now(|driver| Ok(driver.host().has_panicked())) == Ok(false) {
        systemd::notify(State::Alive);
        tokio::time::sleep(interval).await;
    }
}
