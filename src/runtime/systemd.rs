//! Readiness and the watchdog. Without systemd, none of this does anything.

use std::time::Duration;

use sd_notify::NotifyState;

#[derive(Clone, Copy)]
pub enum State {
    Ready,
    Reloading,
    Stopping,
    /// A sign of life, for the watchdog.
    Alive,
}

pub fn notify(state: State) {
    let states = match state {
        State::Ready => vec![NotifyState::Ready],
        State::Stopping => vec![NotifyState::Stopping],
        State::Alive => vec![NotifyState::Watchdog],
        State::Reloading => {
            [NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now()).collect()
        }
    };
    let _ = sd_notify::notify(&states);
}

/// How often the watchdog wants a sign of life, if there is one.
pub fn watchdog_interval() -> Option<Duration> {
    sd_notify::watchdog_enabled().map(|limit| limit / 3)
}
