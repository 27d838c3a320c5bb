//! Watches the outputs at the broker, as a device would, and holds them against their limits.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::live::client::{Client, Message};
use crate::servers::{Kind, WAIT_TIMEOUT};

/// Of `min_off`, `min_on`, `max_on` and `quota`.
pub const LIMIT: Duration = Duration::from_millis(1500);
/// How late a loaded machine may let a message be seen.
const SLACK: Duration = Duration::from_millis(750);
/// What a crash may forget.
const UNSAVED: Duration = Duration::from_secs(1);

pub struct Monitor(Arc<(Mutex<Observations>, Condvar)>);

#[derive(Default)]
struct Observations {
    echo: u64,
    /// When each output went on, off, on and so on.
    switches: BTreeMap<String, Vec<Instant>>,
    /// When hill could not write, and whether that began with a kill.
    outages: Vec<(Range<Instant>, bool)>,
    broken: Vec<String>,
}

impl Monitor {
    /// It listens, across restarts of the broker, until it is dropped.
    pub fn new(port: u16) -> Self {
        let shared = Arc::<(Mutex<Observations>, Condvar)>::default();
        let weak = Arc::downgrade(&shared);
        let listen = move || {
            while weak.strong_count() > 0 {
                thread::sleep(Duration::from_millis(2));
                let Ok(mut client) = Client::connect(Kind::Mosquitto, port) else { continue };
                let _ = client.subscribe("out/#");
                while let (Ok(message), Some(shared)) = (client.next_message(), weak.upgrade()) {
                    shared.0.lock().unwrap().on_message(message);
                    shared.1.notify_all();
                }
            }
        };
        thread::spawn(listen);
        Self(shared)
    }

    pub fn echo(&self) -> u64 {
        self.0.0.lock().unwrap().echo
    }

    pub fn is_on(&self, output: &str) -> bool {
        self.0.0.lock().unwrap().is_on(output)
    }

    pub fn wait_for_echo(&self, batch: u64) {
        let (seen, news) = &*self.0;
        let waited =
            news.wait_timeout_while(seen.lock().unwrap(), WAIT_TIMEOUT, |it| it.echo < batch);
        assert!(!waited.unwrap().1.timed_out(), "batch {batch} was never answered");
    }

    pub fn outage<T>(&self, is_kill: bool, until_recovered: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let recovered = until_recovered();
        self.0.0.lock().unwrap().outages.push((began..Instant::now(), is_kill));
        recovered
    }

    pub fn assert_limits_held(&self) {
        let seen = self.0.0.lock().unwrap();
        assert_eq!(seen.broken, [""; 0]);
        let ons = |name: &str| seen.switches[name].chunks_exact(2).map(|it| it[0]..it[1]);
        // Nothing can be switched during an outage.
        let lost = |span: &Range<Instant>| -> Duration {
            let overlap = |it: &Range<Instant>| it.end.min(span.end) - it.start.max(span.start);
            seen.outages.iter().map(|(outage, _)| overlap(outage)).sum()
        };
        let is_forgotten = |on: Instant| {
            seen.outages.iter().any(|(outage, is_kill)| {
                *is_kill && (outage.start - UNSAVED..outage.end).contains(&on)
            })
        };
        let rests = seen.switches["heater"].windows(3).step_by(2);
        let rests = rests.filter(|it| !is_forgotten(it[0])).map(|it| it[2] - it[1]);
        let spins =
            ons("fan").filter(|span| lost(span).is_zero()).map(|span| span.end - span.start);
        let lengths = |name| {
            let spans = ons(name).filter(|span| !is_forgotten(span.start));
            Vec::from_iter(spans.map(|span| span.end - span.start - lost(&span)))
        };
        for (limit, spans, is_least) in [
            ("min_off", Vec::from_iter(rests), true),
            ("min_on", Vec::from_iter(spins), true),
            ("max_on", lengths("pump"), false),
            ("quota", lengths("lamp"), false),
        ] {
            let worst = if is_least { spans.iter().min() } else { spans.iter().max() };
            let (worst, count) = (*worst.expect(limit), spans.len());
            println!("{limit} {LIMIT:?}: {worst:.3?} at worst, of {count}");
            assert!(
                if is_least { worst > LIMIT - SLACK } else { worst < LIMIT + SLACK },
                "{limit}"
            );
        }
        let counts = seen.switches.iter().map(|(name, switches)| (name, switches.len()));
        println!("switches: {:?}", BTreeMap::from_iter(counts));
    }
}

impl Observations {
    fn is_on(&self, name: &str) -> bool {
        self.switches.get(name).is_some_and(|switches| switches.len() % 2 == 1)
    }

    fn on_message(&mut self, Message { topic, payload, is_retained }: Message) {
        let name = &topic["out/".len()..];
        if name == "echo" {
            self.echo = self.echo.max(payload.parse().unwrap());
        } else if self.is_on(name) != (payload == "true") {
            self.switches.entry(name.into()).or_default().push(Instant::now());
            let [heater, cooler, fan, mister] =
                ["heater", "cooler", "fan", "mister"].map(|name| self.is_on(name));
            // Retained messages come in no order.
            if !is_retained && (heater && cooler || mister && !fan) {
                self.broken.push(format!("{name} = {payload} broke an interlock"));
            }
        }
    }
}
