//! Waking up costs ten times what a message does, so in a flood the thread lets some gather.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Messages a second. No exchange of requests and answers through a broker is this quick.
const FLOOD: f64 = 30_000.0;
const MEASURED_OVER: Duration = Duration::from_millis(1);
/// With the 50 µs that the kernel adds, it is about as long as a trip through a broker.
const PAUSE: Duration = Duration::from_micros(150);

thread_local! {
    static MESSAGES: Cell<u64> = const { Cell::new(0) };
    static SINCE: Cell<Instant> = Cell::new(Instant::now());
    static IS_FLOODED: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub fn count_message() {
    MESSAGES.set(MESSAGES.get() + 1);
}

/// For when there is nothing left to do, and so nothing that it could hold up.
pub fn let_gather() {
    let elapsed = SINCE.get().elapsed();
    if elapsed >= MEASURED_OVER {
        IS_FLOODED.set(MESSAGES.take() as f64 > FLOOD * elapsed.as_secs_f64());
        SINCE.set(SINCE.get() + elapsed);
    }
    if IS_FLOODED.get() {
        std::thread::sleep(PAUSE);
    }
}
