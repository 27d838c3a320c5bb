//! Messages that come faster than hill can take them.
//!
//! hill is frozen while a flood and then an alarm are sent. So the delay needs no clock: it is how
//! much of the flood has been taken when the reflex runs.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;

use super::client::Client;
use super::process::{Process, connection};
use crate::servers::{Kind, Server, free_port};
use crate::support::{Project, eventually};

fn program([scan, leak]: [String; 2], last: u64) -> String {
    format!(
        r#"
        type Scan = {{ number: int, points: list<float> }}
        sense scan: int from {scan} {{ decode (it: Scan) => it.number; stale never }}
        sense leak: bool from {leak} {{ stale never }}
        instinct ready {{ when scan == 0 and not leak; do log("ready") }}
        reflex shut {{ when leak ?? false; do log("shut at {{scan ?? 0}}") }}
        instinct over {{ when scan == {last}; do log("over") }}"#
    )
}

fn scan(number: u64, filling: usize) -> String {
    format!(r#"{{"points": [{}0], "number": {number}}}"#, "1.5,".repeat(filling))
}

/// The number of the last scan that was taken before the reflex ran.
fn shut_at(hill: &Process) -> u64 {
    let shut = || hill.logs().iter().find_map(|log| log.strip_prefix("shut at ")?.parse().ok());
    eventually("the reflex", shut)
}

fn flood(kind: Kind, alarm_link: &str, count: u64, filling: usize) {
    let server = Server::new(kind);
    let (plugin, url) = (server.plugin(), server.url());
    let links = format!("link same = {plugin}(\"{url}\")\nlink other = {plugin}(\"{url}\")");
    let sources = ["same.topic(\"scan\")".into(), format!("{alarm_link}.topic(\"leak\")")];
    let project = Project::with(&(links + &program(sources, count)));
    let hill = Process::start(&project, &[]);
    let mut client = Client::connect(kind, server.port).unwrap();
    let mut send = |numbers: std::ops::RangeInclusive<u64>, filling, leak: &str| {
        for number in numbers {
            client.publish("scan", &scan(number, filling)).unwrap();
        }
        client.publish("leak", leak).and_then(|()| client.confirm()).unwrap();
    };
    eventually("the subscriptions", || {
        send(0..=0, 0, "false");
        hill.logs().pop()
    });

    hill.signal(Signal::STOP);
    send(1..=count, filling, "true");
    hill.signal(Signal::CONT);
    hill.logs_line("over");
    let (last, source) = (shut_at(&hill), connection(&project, "scan"));
    println!("{kind:?}, {alarm_link} link: the reflex ran at message {last} of {count}; {source}");
    assert!(last < count / 2, "the reflex waited for {last} of {count} messages");
    let [readings, dropped] = ["readings", "dropped"].map(|key| source[key].as_u64().unwrap());
    assert!(readings + dropped > count, "some are not accounted for: {source}");
    assert_eq!(dropped > 0, hill.read("err").contains("faster than"), "{source}");
}

fn floods(kind: Kind) {
    flood(kind, "same", 100, 20_000);
    flood(kind, "other", 100, 20_000);
    flood(kind, "same", 20_000, 50);
}

#[test]
#[ignore = "needs mosquitto"]
fn on_mqtt_a_reflex_does_not_wait_for_a_flood() {
    floods(Kind::Mosquitto);
}

#[test]
#[ignore = "needs nats-server"]
fn on_nats_a_reflex_does_not_wait_for_a_flood() {
    floods(Kind::Nats);
}

#[test]
#[ignore = "needs redis-server"]
fn on_redis_a_reflex_does_not_wait_for_a_flood() {
    floods(Kind::Redis);
}

#[test]
fn on_a_webhook_a_reflex_does_not_wait_for_a_flood_and_nothing_is_dropped() {
    let (port, count) = (free_port(), 60);
    let sources = ["scan", "leak"].map(|path| format!("http.webhook(\"/{path}\", port: {port})"));
    let project = Project::with(&program(sources, count));
    let hill = Process::start(&project, &[]);
    let post = |path: &str, body: &str| {
        let mut socket = eventually("the port", || TcpStream::connect(("127.0.0.1", port)).ok());
        let head = format!("POST /{path} HTTP/1.1\r\ncontent-length: {}\r\n\r\n", body.len());
        socket.write_all((head + body).as_bytes()).map(|()| socket).unwrap()
    };
    post("leak", "false").read_to_end(&mut Vec::new()).unwrap();

    hill.signal(Signal::STOP);
    let mut callers = Vec::from_iter((1..=count).map(|number| post("scan", &scan(number, 1500))));
    callers.push(post("leak", "true"));
    hill.signal(Signal::CONT);
    for mut caller in callers {
        assert!(std::io::read_to_string(&mut caller).unwrap().starts_with("HTTP/1.1 204"));
    }
    let last = shut_at(&hill);
    println!("a webhook: the reflex ran at request {last} of {count}");
    assert!(last < count / 2, "the reflex waited for {last} of {count} requests");
    assert_eq!(connection(&project, "scan")["readings"], count);
}
