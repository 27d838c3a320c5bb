//! Asks the operating system which boot this is, and whether its wall clock is right.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::backoff::Backoff;
use crate::host::{Event, SystemClock};
use crate::program::Millis;

use super::events::Events;

/// The folder of `systemd-timesyncd`, which touches the file each time that it checks the clock.
const TIMESYNC: &str = "/run/systemd/timesync";
const SYNCHRONISED: &str = "synchronized";
/// It checks at least every 35 minutes. If the file is older, or in the future, the clock has been
/// set by someone else since.
const MAX_AGE: Duration = Duration::from_secs(2 * 3600);
/// With `1`, a person vouches for the wall clock.
const TRUST_CLOCK: &str = "HILL_TRUST_CLOCK";

pub fn read() -> SystemClock {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let is_synchronised = std::env::var_os(TRUST_CLOCK).is_some_and(|it| it == "1")
        || is_recent(&Path::new(TIMESYNC).join(SYNCHRONISED));
    SystemClock { boot: boot.trim().into(), uptime: uptime(), is_synchronised }
}

/// Tells the host of the clocks now and then, if there is a service that may synchronise them.
pub async fn watch(events: Events) {
    for tries in (0..).take_while(|_| Path::new(TIMESYNC).exists()) {
        tokio::time::sleep(Backoff::RETRY.duration_after(tries)).await;
        events.send(Event::Clock(read()));
    }
}

fn is_recent(file: &Path) -> bool {
    let touched = fs::metadata(file).and_then(|file| file.modified());
    touched.is_ok_and(|at| SystemTime::now().duration_since(at).is_ok_and(|age| age < MAX_AGE))
}

/// The time since the boot. On Linux it includes any time spent suspended.
fn uptime() -> Millis {
    use rustix::time::{ClockId, clock_gettime};
    #[cfg(target_os = "linux")]
    let time = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let time = clock_gettime(ClockId::Monotonic);
    Duration::try_from(time).map_or(0, |time| time.as_millis() as Millis)
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::{MAX_AGE, is_recent};

    #[test]
    fn a_mark_counts_only_if_the_clock_has_not_been_moved_since() {
        let (file, now) = (tempfile::NamedTempFile::new().unwrap(), SystemTime::now());
        let counts = [now, now - MAX_AGE, now + MAX_AGE].map(|touched| {
            file.as_file().set_modified(touched).unwrap();
            is_recent(file.path())
        });
        assert_eq!(counts, [true, false, false]);
        assert!(!is_recent(&file.path().join("missing")));
    }
}
