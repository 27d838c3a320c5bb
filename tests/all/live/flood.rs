//! Messages that come faster than hill can take them.
//!
//! hill is frozen while a flood and then an alarm are sent. So the delay needs no clock: it is how
//! much of the flood has been taken when the reflex runs.

use rustix::process::Signal;

use super::client::Client;
use super::process::{Process, connection};
use crate::servers::{Kind, Server};
use crate::support::{Project, eventually};

fn flood(kind: Kind, alarm_link: &str, count: u64, filling: usize) {
    let server = Server::new(kind);
    let (plugin, url) = (server.plugin(), server.url());
    let project = Project::with(&format!(
        r#"
        link same = {plugin}("{url}")
        link other = {plugin}("{url}")
        type Scan = {{ number: int, points: list<float> }}
        sense scan: int from same.topic("scan") {{ decode (it: Scan) => it.number; stale never }}
        sense leak: bool from {alarm_link}.topic("leak") {{ stale never }}
        instinct ready {{ when scan == 0 and not leak; do log("ready") }}
        reflex shut {{ when leak ?? false; do log("shut at {{scan}}") }}
        instinct over {{ when scan == {count}; do log("over") }}"#
    ));
    let hill = Process::start(&project, &[]);
    let mut client = Client::connect(kind, server.port).unwrap();
    let mut send = |numbers: std::ops::RangeInclusive<u64>, points: &str, leak: &str| {
        for number in numbers {
            let scan = format!(r#"{{"points": [{points}0], "number": {number}}}"#);
            client.publish("scan", &scan).unwrap();
        }
        client.publish("leak", leak).and_then(|()| client.confirm()).unwrap();
    };
    eventually("the subscriptions", || {
        send(0..=0, "", "false");
        hill.logs().pop()
    });

    hill.signal(Signal::STOP);
    send(1..=count, &"1.5,".repeat(filling), "true");
    hill.signal(Signal::CONT);
    hill.logs_line("over");
    let shut = || hill.logs().iter().find_map(|log| log.strip_prefix("shut at ")?.parse().ok());
    let (last, source): (u64, _) = (eventually("the reflex", shut), connection(&project, "scan"));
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
fn on_mqtt_a_reflex_does_not_wait_for_a_flood() {
    floods(Kind::Mosquitto);
}

#[test]
fn on_nats_a_reflex_does_not_wait_for_a_flood() {
    floods(Kind::Nats);
}

#[test]
fn on_redis_a_reflex_does_not_wait_for_a_flood() {
    floods(Kind::Redis);
}
