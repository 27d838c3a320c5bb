//! What the system asks of the process. No signal that can be caught ends or suspends it with its
//! outputs as they are: each stops it in order, reloads it, or is ignored.

use std::fs::File;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream, SelectAll};
use rustix::process::Signal;
use tokio::signal::unix::signal;

use super::driver::Handle;
use super::reload::Reloader;
use super::systemd::{self, State};
use crate::engine::Input;
use crate::host::{Event, Severity};

/// The highest number of a signal, with the real-time ones.
const MAX_SIGNAL: i32 = if cfg!(target_arch = "mips") { 127 } else { 64 };
/// A terminal that closes causes several SIGHUPs, within this time.
const HANGUP_TIME: Duration = Duration::from_secs(2);

/// What a signal is taken to ask for.
#[derive(Clone, Copy)]
enum Request {
    /// An orderly stop, or an emergency stop if one has been asked for already.
    Stop,
    Halt,
    Reload,
    Suspend,
}

const REQUESTS: &[(Signal, Request)] = &[
    (Signal::INT, Request::Stop),
    (Signal::TERM, Request::Stop),
    (Signal::QUIT, Request::Halt),
    (Signal::ABORT, Request::Halt),
    (Signal::SYS, Request::Halt),
    (Signal::TRAP, Request::Halt),
    // SIGKILL, or the end of the power, comes soon after these.
    (Signal::XCPU, Request::Halt),
    #[cfg(target_os = "linux")]
    (Signal::POWER, Request::Halt),
    (Signal::HUP, Request::Reload),
    (Signal::TSTP, Request::Suspend),
];

pub struct Signals {
    requests: SelectAll<LocalBoxStream<'static, Request>>,
    had_terminal: bool,
}

impl Signals {
    /// Takes the signals over for the rest of the process. Do this before the first write.
    pub fn take() -> io::Result<Self> {
        // A bad access would be tried again for ever, and Rust ignores SIGPIPE already.
        let mut left_alone = vec![Signal::BUS.as_raw(), Signal::PIPE.as_raw()];
        // The watchdog aborts a loop that is stuck, which could not take the request.
        left_alone.extend(systemd::watchdog_interval().map(|_| Signal::ABORT.as_raw()));
        for number in (1..=MAX_SIGNAL).filter(|number| !left_alone.contains(number)) {
            // The handler outlasts its listener. Those that cannot be caught are refused.
            let _ = signal(number.into());
        }
        let mut requests = SelectAll::new();
        for &(kind, request) in REQUESTS.iter().filter(|it| !left_alone.contains(&it.0.as_raw())) {
            let mut listener = signal(kind.as_raw().into())?;
            let arrivals = stream::poll_fn(move |task| listener.poll_recv(task));
            requests.push(arrivals.map(move |()| request).boxed_local());
        }
        Ok(Self { requests, had_terminal: has_terminal() })
    }

    pub async fn obey(mut self, handle: Handle, reloader: Rc<Reloader>) {
        let (mut was_asked, mut hung_up) = (false, None);
        while let Some(request) = self.requests.next().await {
            match request {
                Request::Stop if !was_asked => {
                    was_asked = true;
                    handle.send(Event::Input(Input::Stop));
                }
                Request::Stop | Request::Halt => handle.send(Event::Input(Input::Halt)),
                Request::Reload => {
                    // Closing a terminal is no wish to take up files that may be half edited.
                    if self.had_terminal && !has_terminal() {
                        (self.had_terminal, hung_up) = (false, Some(Instant::now()));
                        handle.send(Event::Note(Severity::Info, "the terminal has closed"));
                    }
                    if hung_up.is_none_or(|at| at.elapsed() > HANGUP_TIME) {
                        let reloader = reloader.clone();
                        tokio::task::spawn_local(async move { reloader.reload(false).await });
                    }
                }
                Request::Suspend => handle.send(Event::Note(
                    Severity::Info,
                    "not suspended, as the outputs would stay as they are; Ctrl-C stops the program",
                )),
            }
        }
    }
}

fn has_terminal() -> bool {
    File::open("/dev/tty").is_ok()
}

/// Feeds systemd's watchdog. Each sign of life follows a step, so a loop that is stuck gives none.
pub async fn feed_watchdog(handle: Handle) {
    let Some(interval) = systemd::watchdog_interval() else { return };
    while handle.now(|driver| Ok(driver.host().has_panicked())) == Ok(false) {
        systemd::notify(State::Alive);
        tokio::time::sleep(interval).await;
    }
}
