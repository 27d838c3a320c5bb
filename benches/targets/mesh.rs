//! The time that one reading takes from one device to another, on each broker, beside the time
//! that the bare client crate takes to carry a message. It starts the servers itself, on loopback.
//!
//! Each side has a thread of its own. For hill, the time runs from a source yielding the reading on
//! one device to an output's plugin call being entered on the other, with state and recording on.

#[allow(dead_code)]
#[path = "../../tests/all/servers.rs"]
pub mod servers;

use std::cell::RefCell;
use std::future::{pending, ready};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use hill::check::{NoFiles, check};
use hill::plugins::{Args, Feed, Pending, Plugin, Registry};
use hill::program::MESH_KEY;
use hill::runtime::{Build, Runtime};
use hill::value::Value;
use rumqttc::{AsyncClient, Event, EventLoop, MqttOptions, Packet, QoS};
use servers::{Kind, Server};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{sleep, timeout};

use crate::tools::{folder, percentiles};
use crate::verdict::at_most;

/// The two take turns, so that whatever else the machine does falls on both.
const ROUNDS: usize = 10;
const READINGS: usize = 200;
const TOPIC: &str = "bare";

const PROGRAM: &str = r#"
plugin probe {
  stream readings(): any
  call write(value: float) repeatable
}
sense level: float from probe.readings() { stale never }
output copy: float to probe.write(value) { safe -1 }
instinct follow { hold copy = level }
device sender { via mesh; runs level }
device receiver { via mesh; runs * }
"#;

/// A way to have a number sent, and to learn when it was sent and when it arrived.
struct Path {
    orders: UnboundedSender<u32>,
    sent: UnboundedReceiver<Instant>,
    arrived: UnboundedReceiver<Instant>,
}

struct Publisher {
    orders: UnboundedReceiver<u32>,
    sent: UnboundedSender<Instant>,
}

impl Publisher {
    async fn serve(mut self, mut send: impl AsyncFnMut(String)) {
        while let Some(number) = self.orders.recv().await {
            let (payload, began) = (number.to_string(), Instant::now());
            send(payload).await;
            let _ = self.sent.send(began);
        }
    }
}

impl Path {
    fn new() -> (Self, Publisher, UnboundedSender<Instant>) {
        let ((orders, ordered), (tell_sent, sent)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (tell_arrived, arrived) = mpsc::unbounded_channel();
        (
            Self { orders, sent, arrived },
            Publisher { orders: ordered, sent: tell_sent },
            tell_arrived,
        )
    }

    async fn time(&mut self, number: u32) -> Option<Duration> {
        while self.arrived.try_recv().is_ok() {}
        self.orders.send(number).unwrap();
        // Waking this thread while the message is on its way would take a core from it.
        sleep(Duration::from_millis(2)).await;
        let sent = self.sent.recv().await.unwrap();
        Some(timeout(Duration::from_secs(1), self.arrived.recv()).await.ok()?? - sent)
    }
}

struct Probe {
    publisher: RefCell<Option<Publisher>>,
    arrived: UnboundedSender<Instant>,
}

impl Plugin for Probe {
    fn call<'a>(&'a self, _function: &'a str, args: Args) -> Pending<'a, Value> {
        if args.value(0).as_float() >= Some(0.0) {
            let _ = self.arrived.send(Instant::now());
        }
        Box::pin(ready(Ok(Value::Unknown)))
    }

    fn stream<'a>(&'a self, _function: &'a str, _args: Args, feed: Feed) -> Pending<'a, ()> {
        Box::pin(async move {
            feed.up();
            self.publisher
                .take()
                .unwrap()
                .serve(async |payload| feed.raw(payload.as_bytes()))
                .await;
            pending().await
        })
    }
}

fn with_hill(server: &Server, state: &std::path::Path) -> Path {
    let (path, publisher, arrived) = Path::new();
    let program = format!("link mesh = {}({:?}){PROGRAM}", server.plugin(), server.url());
    for (device, publisher) in [("sender", Some(publisher)), ("receiver", None)] {
        let mut checked = check("mesh.hill", &program, &NoFiles);
        assert!(!checked.has_errors(), "{:?}", checked.diagnostics);
        hill::compile::split::keep_part(&mut checked.program, &mut None, device).unwrap();
        let build = Build::new(checked);
        let (state, arrived) = (state.join(device), arrived.clone());
        thread::spawn(move || {
            let publisher = RefCell::new(publisher);
            let probe = move |_: &_| {
                Ok(Probe { publisher: publisher.take().into(), arrived: arrived.clone() })
            };
            let mut runtime =
                Runtime::new(Registry::standard().implementing("probe", probe), build);
            runtime.state = Some(state);
            runtime.run().unwrap();
        });
    }
    path
}

fn mqtt_client(id: &str, port: u16) -> (AsyncClient, EventLoop) {
    let (client, mut events) = AsyncClient::new(MqttOptions::new(id, "127.0.0.1", port), 16);
    events.network_options.set_tcp_nodelay(true);
    (client, events)
}

async fn send_bare(kind: Kind, port: u16, url: String, publisher: Publisher) {
    match kind {
        Kind::Mosquitto => {
            let (client, mut events) = mqtt_client("sender", port);
            tokio::spawn(async move { while events.poll().await.is_ok() {} });
            publisher
                .serve(async |it| client.publish(TOPIC, QoS::AtMostOnce, false, it).await.unwrap())
                .await;
        }
        Kind::Nats => {
            let client = async_nats::connect(url).await.unwrap();
            publisher.serve(async |it| client.publish(TOPIC, it.into()).await.unwrap()).await;
        }
        Kind::Redis => {
            let client = redis::Client::open(url).unwrap();
            let mut server = client.get_multiplexed_async_connection().await.unwrap();
            publisher
                .serve(async |it| {
                    redis::Cmd::publish(TOPIC, it).exec_async(&mut server).await.unwrap()
                })
                .await;
        }
    }
}

async fn receive_bare(kind: Kind, port: u16, url: String, arrived: UnboundedSender<Instant>) {
    let note = || {
        let _ = arrived.send(Instant::now());
        ready(())
    };
    match kind {
        Kind::Mosquitto => {
            let (client, mut events) = mqtt_client("receiver", port);
            client.subscribe(TOPIC, QoS::AtMostOnce).await.unwrap();
            while let Ok(event) = events.poll().await {
                if let Event::Incoming(Packet::Publish(_)) = event {
                    note().await;
                }
            }
        }
        Kind::Nats => {
            let client = async_nats::connect(url).await.unwrap();
            client.subscribe(TOPIC).await.unwrap().for_each(|_| note()).await;
        }
        Kind::Redis => {
            let mut server = redis::Client::open(url).unwrap().get_async_pubsub().await.unwrap();
            server.subscribe(TOPIC).await.unwrap();
            server.on_message().for_each(|_| note()).await;
        }
    }
}

fn on_a_thread<F: Future<Output = ()>>(
    work: impl FnOnce() -> F + Send + 'static,
) -> thread::JoinHandle<()> {
    thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(work());
    })
}

fn with_the_bare_client(server: &Server) -> Path {
    let (path, publisher, arrived) = Path::new();
    let (kind, port, [one, other]) = (server.kind, server.port, [server.url(), server.url()]);
    on_a_thread(move || send_bare(kind, port, one, publisher));
    on_a_thread(move || receive_bare(kind, port, other, arrived));
    path
}

async fn compare(kind: Kind) {
    let (server, state) = (Server::new(kind), folder());
    let mut sides = [with_hill(&server, state.path()), with_the_bare_client(&server)]
        .map(|path| (path, Vec::new()));
    let mut numbers = 0..;
    for (path, _) in &mut sides {
        while path.time(numbers.next().unwrap()).await.is_none() {
            assert!(numbers.start < 60, "nothing arrives");
        }
    }
    for _ in 0..ROUNDS {
        for (path, times) in &mut sides {
            for number in numbers.by_ref().take(READINGS) {
                times.push(path.time(number).await.expect("a reading was lost"));
            }
        }
    }
    let (name, [hill, bare]) = (server.plugin(), sides.map(|(_, times)| percentiles(times)));
    println!("{name}, median and p99: hill {hill:.0?}, the bare client {bare:.0?}");
    at_most(
        &format!("mesh, {name}: hill / the bare client"),
        hill[0].div_duration_f64(bare[0]),
        1.5,
    );
}

pub fn run() {
    // The runtime reads the key from the environment.
    if std::env::var_os(MESH_KEY).is_none() {
        let again = Command::new(std::env::current_exe().unwrap())
            .arg("mesh")
            .env(MESH_KEY, "a key for the benchmark")
            .status();
        return assert!(again.unwrap().success());
    }
    for kind in [Kind::Mosquitto, Kind::Nats, Kind::Redis] {
        on_a_thread(move || compare(kind)).join().unwrap();
    }
}
