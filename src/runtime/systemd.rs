//! Readiness and the watchdog. Without systemd, none of this does anything.

use sd_notify::NotifyState;

use super::turn::Handle;

#[derive(Clone, Copy)]
pub enum News {
    Ready,
    Reloading,
    Stopping,
}

pub fn tell(news: News) {
    let states = match news {
        News::Ready => vec![NotifyState::Ready],
        News::Stopping => vec![NotifyState::Stopping],
        News::Reloading => {
            [NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now()).collect()
        }
    };
    let _ = sd_notify::notify(&states);
}

/// Each sign of life follows a turn of the engine, so a loop that is stuck gives none.
pub async fn feed_watchdog(handle: Handle) {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    while handle.turn(|core| !core.engine.is_broken()) == Some(true) {
        let _ = sd_notify::notify(&[NotifyState::Watchdog]);
        tokio::time::sleep(limit / 3).await;
    }
}
