//! Readings through a real Mosquitto into a real `hill run`, with broker restarts, reloads and kills.
//!
//! `HILL_SOAK` is how many readings hill must take, and `HILL_BINARY` names an optimised build.

mod monitor;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use self::monitor::{LIMIT, Monitor};
use super::client::Client;
use super::process::{Process, connection, hill_ok};
use crate::servers::{Kind, Server};
use crate::support::{Project, eventually};

const RECORDING: u64 = 1 << 20;
/// What the database may take besides. Its log is 4 MB before SQLite starts it again.
const DATABASE: u64 = 5 << 20;
const BATCH: u64 = 500;
/// A round is long enough for an output to go on and off.
const SHORTEST_ROUND: Duration = LIMIT.saturating_mul(2);
const READINGS_IN_A_ROUND: u64 = 250_000;

/// Each output's rule would break its limit many times a second.
fn program(edition: u64) -> String {
    let output = |name: &str, limits: &str| {
        let sink = format!(r#"hub.publish("out/{name}", value, retain: true)"#);
        format!("output {name}: bool to {sink} {{ safe false; {limits} }}")
    };
    let (limit, period) = (LIMIT.as_millis(), 3 * LIMIT.as_millis());
    let outputs = [
        output("heater", &format!("min_off {limit}ms")),
        output("cooler", ""),
        output("fan", &format!("min_on {limit}ms")),
        output("mister", "only_if fan"),
        output("pump", &format!("max_on {limit}ms")),
        output("lamp", &format!("quota {limit}ms per {period}ms")),
    ];
    let rules = r#"
        link hub = mqtt(env("MQTT_URL"))
        sense level: float from hub.topic("in/level") { path "level"; stale 500ms }
        sense dry: bool from hub.topic("in/dry") { stale 10s }
        event mark: int from hub.topic("in/mark")
        state marks: int = 0
        exclusive heater, cooler
        instinct high { when level > 50; hold heater = true; hold fan = true }
        instinct low { when level < 50; hold cooler = true; hold mister = true }
        instinct water { when dry; hold pump = true }
        instinct light { hold lamp = true }
        instinct count { on mark; do { marks = marks + 1 } }
        output echo: int to hub.publish("out/echo", value) { safe 0 }
        sense batch: int from hub.topic("in/level") { path "batch"; stale never }
        instinct answer { hold echo = batch }"#;
    let edited =
        format!("instinct odd {{ when level.mean(1min) > 1{edition}00; do log(\"odd\") }}");
    [rules, &edited, &outputs.join("\n")].join("\n")
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

struct Publisher<'a> {
    monitor: &'a Monitor,
    began: Instant,
    batches: u64,
}

impl Publisher<'_> {
    /// Sends batches, no faster than hill answers them, until it has had this many readings.
    fn feed(&mut self, server: &Server, readings: u64) {
        let mut client = Client::connect(server.kind, server.port).unwrap();
        let (began, batches) = (Instant::now(), readings.div_ceil(BATCH) as u32);
        let before = self.batches;
        eventually("hill to subscribe", || {
            self.send(&mut client, 0);
            (self.monitor.echo() > before).then_some(())
        });
        for index in 1..=batches {
            self.send(&mut client, BATCH);
            let ahead = if index == batches { 0 } else { 4 };
            self.monitor.wait_for_echo(self.batches.saturating_sub(ahead));
            std::thread::sleep((SHORTEST_ROUND * index / batches).saturating_sub(began.elapsed()));
        }
    }

    /// So that an upset finds something on, which it then keeps hill from switching off in time.
    fn heat(&mut self, server: &Server) {
        let mut client = Client::connect(server.kind, server.port).unwrap();
        eventually("the heater", || {
            let is_on = self.monitor.is_on("heater");
            if !is_on {
                self.send(&mut client, 1);
                self.monitor.wait_for_echo(self.batches);
            }
            is_on.then_some(())
        });
    }

    fn send(&mut self, client: &mut Client, readings: u64) {
        self.batches += 1;
        for index in 0..readings {
            let level = self.batches % 2 * 50 + 1 + index % 40;
            client.publish("in/level", &format!(r#"{{"level": {level}.5}}"#)).unwrap();
        }
        let is_dry = self.began.elapsed().as_millis() / LIMIT.as_millis() % 4 < 3;
        client.publish("in/dry", &is_dry.to_string()).unwrap();
        client.publish("in/mark", "1").unwrap();
        // On the readings' own topic, so that it cannot overtake them.
        client.publish("in/level", &format!(r#"{{"batch": {}}}"#, self.batches)).unwrap();
        client.confirm().unwrap();
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn memory_and_disk_stay_flat_and_no_limit_is_broken() {
    let wanted: u64 = std::env::var("HILL_SOAK").map_or(40_000, |it| it.parse().unwrap());
    let rounds = wanted.div_ceil(READINGS_IN_A_ROUND).max(6);
    let (mut server, project) = (Server::new(Kind::Mosquitto), Project::with(&program(0)));
    let (monitor, began) = (Monitor::new(server.port), Instant::now());
    let record = format!("--record={}k", RECORDING >> 10);
    let start = |server: &Server| Process::on_broker(&project, server, &["--state=state", &record]);
    let (mut readings, mut dropped) = (0, 0);
    let mut count = || {
        let source = connection(&project, "level");
        readings += source["readings"].as_u64().unwrap();
        dropped += source["dropped"].as_u64().unwrap_or(0);
    };
    let mut publisher = Publisher { monitor: &monitor, began, batches: 0 };
    let mut hill = start(&server);
    let (mut upsets, mut memory, mut disk) = ([0; 3], Vec::new(), 0);
    for round in 0..rounds {
        publisher.feed(&server, wanted.div_ceil(rounds));
        memory.push(hill.memory());
        disk = disk.max(size(&project.path("state")));
        publisher.heat(&server);
        // One process lives through the second half, so that a leak has time to show.
        let upset = if round < rounds / 2 { round % 3 } else { 1 + round % 2 };
        match upset {
            _ if round + 1 == rounds => break,
            0 => {
                count();
                hill = monitor.outage(true, || {
                    drop(hill);
                    let next = start(&server);
                    publisher.feed(&server, 0);
                    next
                });
                memory.clear();
            }
            1 => monitor.outage(false, || {
                server.stop();
                std::thread::sleep(LIMIT.mul_f64(0.5 + fastrand::f64()));
                server.start();
                publisher.feed(&server, 0);
            }),
            _ => {
                project.write("main.hill", program(round));
                hill_ok(&project, "reload");
            }
        }
        upsets[upset as usize] += 1;
    }
    count();
    monitor.outage(false, || drop(hill.stop().succeeds()));

    let ([kills, restarts, reloads], took) = (upsets, began.elapsed());
    println!(
        "{readings} readings taken and {dropped} dropped in {took:.0?}: {kills} kills, {restarts} broker restarts, {reloads} reloads"
    );
    println!("the last process, round by round, in KiB: {memory:?}");
    println!("the state folder: at most {} KiB", disk >> 10);
    monitor.assert_limits_held();
    assert!(readings + dropped >= wanted, "readings were lost");
    assert!(disk <= RECORDING + DATABASE);
    // By then, it has been through a reload.
    let (settled, last) = (memory[memory.len().min(4) - 1], memory[memory.len() - 1]);
    assert!(last <= settled + settled / 4, "memory grew");
}
