//! What MQTT, NATS and Redis links all promise.

use std::time::Duration;

use hill::plugins::Health;
use hill::value::Value;

use super::{Link, args, live, open, try_open};
use crate::servers::{Kind, PASSWORD, Server, USER};

const KINDS: [Kind; 3] = [Kind::Mosquitto, Kind::Nats, Kind::Redis];

pub fn link(server: &Server) -> Link {
    open(server.plugin(), &[("url", server.url().into())])
}

fn health(link: &Link) -> Health {
    link.0.health().unwrap().borrow().clone()
}

#[test]
#[ignore = "needs the three brokers"]
fn every_subscriber_gets_text_bare_and_records_as_json() {
    for server in KINDS.map(Server::new) {
        live(async {
            let hub = link(&server);
            let (wild, topic) = match server.kind {
                Kind::Mosquitto => ("shed/+", "shed/temp"),
                Kind::Nats | Kind::Redis => ("shed.*", "shed.temp"),
            };
            let mut streams = [topic, topic, wild].map(|name| hub.stream("topic", args![name]));
            for stream in &mut streams {
                stream.expect(&["<up>"]).await;
            }
            let record = Value::record([("t", 21.5.into()), ("on", true.into())]);
            for payload in ["ON".into(), record, 7.into()] {
                hub.call("publish", args![topic, payload]).await;
            }
            for stream in &mut streams {
                stream.expect(&["ON", r#"{"t":21.5,"on":true}"#, "7"]).await;
            }
            let [first, mut second, wild] = streams;
            drop((first, wild));
            hub.call("publish", args![topic, "still here"]).await;
            second.expect(&["still here"]).await;
        });
    }
}

#[test]
#[ignore = "needs the three brokers"]
fn a_link_outlasts_a_server_that_is_down_at_start_and_again_later() {
    for mut server in KINDS.map(Server::new) {
        server.stop();
        live(async {
            let hub = link(&server);
            let mut stream = hub.stream("topic", args!["pump"]);
            stream.expect_part("<down> cannot connect to 127.0.0.1").await;
            for connection in 1..=2 {
                hub.fails("publish", args!["pump", "never sent"], "127.0.0.1").await;
                server.start();
                stream.expect(&["<up>"]).await;
                assert_eq!(health(&hub), Health::Up(connection));
                hub.call("publish", args!["pump", "OFF"]).await;
                stream.expect(&["OFF"]).await;
                server.stop();
                stream.expect_part("<down> lost").await;
            }
        });
    }
}

#[test]
#[ignore = "needs the three brokers"]
fn a_publish_that_the_server_never_confirmed_fails_and_is_not_sent_later() {
    for mut server in KINDS.map(Server::new) {
        live(async {
            let hub = link(&server);
            let mut stream = hub.stream("topic", args!["pump"]);
            stream.expect(&["<up>"]).await;
            server.freeze(true);
            let mut stale = hub.0.call("publish", args!["pump", "ON"]);
            assert!(tokio::time::timeout(Duration::from_millis(300), &mut stale).await.is_err());
            server.restart();
            assert!(stale.await.unwrap_err().is_outcome_unknown());
            stream.expect_part("<down>").await;
            stream.expect(&["<up>"]).await;
            hub.call("publish", args!["pump", "OFF"]).await;
            stream.expect(&["OFF"]).await;
        });
    }
}

#[test]
#[ignore = "needs the three brokers"]
fn publishes_keep_their_order_from_before_the_link_is_up() {
    for server in KINDS.map(Server::new) {
        live(async {
            let mut stream = link(&server).stream("topic", args!["n"]);
            stream.expect(&["<up>"]).await;
            let hub = link(&server);
            for n in 0..2000 {
                let hub = hub.clone();
                tokio::task::spawn_local(async move { hub.call("publish", args!["n", n]).await });
            }
            for n in 0..2000 {
                stream.expect(&[&n.to_string()]).await;
            }
        });
    }
}

#[test]
#[ignore = "needs nats-server, mosquitto, redis-server and openssl"]
fn tls_and_login_work_and_failures_hold_no_password() {
    for server in KINDS.map(Server::secure) {
        live(async {
            let with = |password: &str, files: &[(&'static str, &str)]| {
                let url = server.url().replace("://", &format!("://{USER}:{password}@"));
                let files = files.iter().map(|(name, file)| (*name, server.file(file).into()));
                open(server.plugin(), &files.chain([("url", url.into())]).collect::<Vec<_>>())
            };
            let files = [("ca", "ca.pem"), ("cert", "client.pem"), ("key", "client.key")];
            let hub = with(&PASSWORD.replace('-', "%2D"), &files);
            let mut stream = hub.stream("topic", args!["a"]);
            stream.expect(&["<up>"]).await;
            hub.call("publish", args!["a", "hello"]).await;
            stream.expect(&["hello"]).await;
            if server.kind == Kind::Nats {
                hub.fails("publish", args!["forbidden", "x"], "forbidden").await;
            }

            let wrong_password = with("s3cret-guess", &files);
            let (untrusted, anonymous) = (with(PASSWORD, &files[1..]), with(PASSWORD, &files[..1]));
            for hub in [wrong_password, untrusted, anonymous] {
                let why = hub.fails("publish", args!["a", "x"], "cannot connect").await;
                assert!(!why.contains("s3cret"), "{why}");
            }
        });
    }
}

#[test]
fn a_bad_url_is_refused_without_being_shown() {
    live(async {
        for url in ["s3cret", "http://a:s3cret@127.0.0.1", "mqtt://127.0.0.1:1/s3cret@127.0.0.1"] {
            let why = try_open("mqtt", &[("url", url.into())]).err().unwrap().to_string();
            assert!(why.contains("mqtt://host:port") && !why.contains("s3cret"), "{why}");
        }
    });
}

#[test]
#[ignore = "needs the three brokers"]
fn a_silent_server_is_noticed() {
    let servers = KINDS.map(Server::new);
    live(async {
        let mut streams = servers.each_ref().map(|each| link(each).stream("topic", args!["a"]));
        for (stream, server) in streams.iter_mut().zip(&servers) {
            stream.expect(&["<up>"]).await;
            server.freeze(true);
        }
        for (stream, server) in streams.iter_mut().zip(&servers) {
            stream.expect_part("<down> lost").await;
            server.freeze(false);
            stream.expect(&["<up>"]).await;
        }
    });
}

#[test]
#[ignore = "needs the three brokers"]
fn large_messages_that_wait_are_bounded_and_leave_room_for_small_ones() {
    for server in KINDS.map(Server::new) {
        live(async {
            let hub = link(&server);
            hub.call("publish", args!["pump", "ON"]).await;
            server.freeze(true);
            let picture = Value::from("x".repeat(512 << 10));
            let publish = |payload: Value| hub.0.call("publish", args!["camera", payload]);
            let mut waiting = Vec::from_iter((0..64).map(|_| publish(picture.clone())));
            waiting.push(publish("OFF".into()));
            let mut waiting = futures_util::future::try_join_all(waiting);
            assert!(tokio::time::timeout(Duration::from_millis(300), &mut waiting).await.is_err());
            hub.fails("publish", args!["camera", picture.clone()], "too many").await;
            server.freeze(false);
            waiting.await.unwrap();
            publish(picture.clone()).await.unwrap();
        });
    }
}
