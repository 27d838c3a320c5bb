//! SIGINT and SIGTERM stop, a second one or SIGQUIT halts, and SIGHUP reloads.

use std::io;
use std::rc::Rc;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::reload::Reloader;
use super::turn::{Core, Handle};

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    quit: Signal,
    hangup: Signal,
    /// Only so that it does not kill: a write past a limit on file size then fails like any other.
    _file_too_large: Signal,
}

impl Signals {
    /// From here on none of them ends the process, so do this before the first write.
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
            handle.turn(if is_urgent { Core::halt } else { Core::stop });
        }
    }
}
