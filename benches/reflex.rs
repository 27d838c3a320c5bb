//! The live runtime, with durable state: the time from a source yielding a reading to a reflex's
//! plugin call being entered, and the cost of a reading that changes nothing.
//!
//!     cargo bench --bench reflex

use std::cell::Cell;
use std::future::{pending, ready};
use std::time::{Duration, Instant};

use hill::check::{NoFiles, check_with_call};
use hill::plugins::{Args, Feed, Pending, Plugin, Registry};
use hill::runtime::{Build, Runtime};
use hill::value::Value;
use tokio::sync::Notify;
use tokio::task::yield_now;

const ALARMS: usize = 20_000;
const QUIET_READINGS: u32 = 1_000_000;

const PROGRAM: &str = r#"
plugin probe {
  stream readings(): any
  call alarm()
  call chore()
  call finished() repeatable timeout 1h
}
sense t: float from probe.readings() { path "t"; stale 1min }
reflex hot { when t > 80; do probe.alarm() }
action measure() { probe.finished() }
"#;

/// Computes without a pause, and makes a call that has to wait for the disk each time round.
const LOAD: &str = "
instinct busy priority 10 {
  every 1ms
  do { let n = 0; repeat 50000 { n = n + 1 }; probe.chore() }
}
";

#[derive(Default)]
struct Probe {
    title: &'static str,
    entered: Cell<Option<Instant>>,
    finished: Notify,
}

impl Plugin for Probe {
    fn call<'a>(&'a self, function: &'a str, _args: Args) -> Pending<'a, Value> {
        match function {
            "alarm" => self.entered.set(Some(Instant::now())),
            "finished" => {
                return Box::pin(async {
                    self.finished.notified().await;
                    Ok(Value::Unknown)
                });
            }
            _ => {}
        }
        Box::pin(ready(Ok(Value::Unknown)))
    }

    fn stream<'a>(&'a self, _function: &'a str, _args: Args, feed: Feed) -> Pending<'a, ()> {
        Box::pin(async move {
            let mut times = Vec::with_capacity(ALARMS);
            for _ in 0..ALARMS {
                feed.raw(br#"{"t": 20}"#);
                yield_now().await;
                let yielded = Instant::now();
                feed.raw(br#"{"t": 90}"#);
                times.push(self.entered.take().expect("the reflex calls at once") - yielded);
                // The answer comes back, and the run ends.
                yield_now().await;
                yield_now().await;
            }
            times.sort();
            let began = Instant::now();
            for reading in 0..QUIET_READINGS {
                feed.raw(if reading % 2 == 0 { br#"{"t": 20.5}"# } else { br#"{"t": 21.5}"# });
            }
            let quiet: Duration = began.elapsed() / QUIET_READINGS;
            let (title, median, p99) = (self.title, times[ALARMS / 2], times[ALARMS * 99 / 100]);
            println!("{title}: reflex median {median:?}, p99 {p99:?}; quiet reading {quiet:?}");
            self.finished.notify_one();
            pending().await
        })
    }
}

fn main() {
    for (title, load) in [("idle", ""), ("computing and saving", LOAD)] {
        let program = format!("{PROGRAM}{load}");
        let checked = check_with_call("reflex.hill", &program, &NoFiles, Some("measure()"));
        assert!(!checked.has_errors(), "{:?}", checked.diagnostics);
        let plugins = Registry::default()
            .implementing("probe", move |_| Ok(Probe { title, ..Probe::default() }));
        let state = tempfile::tempdir().unwrap();
        let mut runtime = Runtime::new(plugins, Build::new(checked));
        runtime.state = Some(state.path().into());
        runtime.duration = Some(Duration::from_secs(120));
        runtime.listener = Some(Box::new(|entry| drop(entry.write(&mut std::io::sink(), true))));
        assert!(runtime.run().unwrap().call.is_some(), "the measurement did not finish");
    }
}
