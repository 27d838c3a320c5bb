//! `hill probe`, through a real Mosquitto.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::process::Process;
use super::topics::Topics;
use crate::servers::{Kind, Server};
use crate::support::{Project, eventually};

const SHED: &str = r#"
link hub = mqtt(env("MQTT_URL"), status: "status", discovery: "shed")
sense online: bool from hub.topic("online") { stale never }
sense temp: degC from hub.topic("shed") { path "temperature"; stale 1h; only_if online ?? true }
event button: string from hub.topic("shed") {
  where (m: { test: bool }) => not (m.test ?? false)
  path "action"
}
sense private: int from hub.topic("private/{secret("TOKEN")}") { stale never }
output heater: bool to hub.publish("heater", value) { safe false }
instinct warm { when temp < 8degC; hold heater = true; do file.write("written", "x") }
instinct hello { on start, stop; do hub.publish("hello", 1) }
"#;
const TOKEN: &str = "hunter2hunter2";

fn probe<'a>(project: &'a Project, broker: &Server, options: &[&str]) -> Process<'a> {
    let mut command = project.command(&["probe", "main.hill"]);
    Process::spawn(project, command.args(options).env("MQTT_URL", broker.url()).env("TOKEN", TOKEN))
}

#[track_caller]
fn shows(hill: &Process, words: &str) {
    eventually(words, || hill.read("out").contains(words).then_some(()));
}

#[test]
#[ignore = "needs mosquitto"]
fn it_shows_every_verdict_and_leaves_no_trace() {
    let (project, broker) = (Project::with(SHED), Server::new(Kind::Mosquitto));
    broker.publish("shed", r#"{"temperature":5.5,"action":"single"}"#, true);
    let topics = Topics::watch(&project, &broker);
    let hill = probe(&project, &broker, &[]);
    shows(
        &hill,
        "  hub.topic(\"shed\")  (retained)\n  > {\"temperature\":5.5,\"action\":\"single\"}\n  \
         temp = 5.5degC\n  button ignored: it is an old, retained one\n",
    );
    for (topic, payload, words) in [
        (
            "shed",
            r#"{"action":"hold"}"#,
            "temp ignored: it has nothing at the `path`\n  button = \"hold\"",
        ),
        ("shed", r#"{"temperature":"warm"}"#, "temp refused: `warm` is not a number in degC"),
        (
            "shed",
            r#"{"test":true}"#,
            "button ignored: `where` is not true of it: not (m.test ?? false)",
        ),
        ("online", "offline", "online = false"),
        (
            "shed",
            r#"{"temperature":6}"#,
            "temp withheld: it is 6degC, but `only_if online ?? true` is not true",
        ),
    ] {
        broker.publish(topic, payload, false);
        shows(&hill, words);
    }
    let ran = hill.stop().succeeds();
    assert!(ran.stderr.ends_with("nothing came for private\n"), "{}", ran.stderr);

    broker.publish("end", "here", false);
    topics.becomes("end", "here");
    let is_ours =
        |topic: &str| ["shed", "online", "end"].contains(&topic) || topic.starts_with("topics");
    assert!(topics.all().iter().all(|(topic, _)| is_ours(topic)), "{:?}", topics.all());
    assert!(!project.path("written").exists() && !project.path(".local").exists());
}

#[test]
#[ignore = "needs mosquitto"]
fn a_payload_can_neither_steer_the_terminal_nor_show_a_secret() {
    let (project, broker) = (Project::with(SHED), Server::new(Kind::Mosquitto));
    let topic = format!("private/{TOKEN}");
    let steering = "\u{1b}[2J\u{9b}31m\u{7f}\r\n\u{202e}";
    for options in [&["private"][..], &["private", "--json"]] {
        broker.publish(&topic, &format!("{steering}{TOKEN}"), true);
        let hill = probe(&project, &broker, options);
        shows(&hill, "refused");
        // A message quotes 60 characters of a payload, and the probe shows 4,000.
        for length in [50, 3990] {
            broker.publish(
                &topic,
                &format!("{}{TOKEN}{}", "x".repeat(length), "y".repeat(20)),
                false,
            );
        }
        broker.publish("shed", "unasked", false);
        broker.publish(&topic, "12345", false);
        shows(&hill, "12345");
        let ran = hill.stop().succeeds();
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(said.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{said:?}");
        assert!(!said.contains("hunt") && !said.contains("unasked"), "{said}");
        assert!(said.contains("private/***") && said.contains("(4024 bytes in all)"), "{said}");
        if options.len() == 2 {
            assert_eq!(ran.rows()[0]["payload"], format!("{steering}***"));
            assert_eq!(
                (&ran.rows()[0]["retained"], &ran.rows()[3]["value"]),
                (&json!(true), &json!(12345))
            );
        }
    }
}

#[test]
fn it_shows_polls_and_ends_with_its_reader() {
    let project = Project::with(
        r#"use std.linux
           agent cpu = linux.ThermalZone(every: 10ms, folder: ".")
           sense frame: bytes from file.read_bytes("frame") { every 1h }"#,
    );
    project.write("thermal_zone0/temp", "48312\n").write("frame", [0xff; 100_000]);
    let hill = Process::spawn(&project, &mut project.command(&["probe", "main.hill"]));
    shows(&hill, "  > 48312\\n\n  cpu.temperature = 48.312degC\n");
    shows(
        &hill,
        &format!("  > {}... (100000 bytes in all)\n  frame = <100000 bytes>", r"\xff".repeat(16)),
    );

    let mut command = project.command(&["probe", "main.hill", "cpu", "--for", "1min"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(first.ends_with("file.read(\"./thermal_zone0/temp\")"), "{first}");
    assert!(child.wait().unwrap().success());

    project.hill(&["probe", "main.hill", "cp"]).fails(1, "these do: cpu.temperature, frame");
    project.write("main.hill", "sense fed: bool");
    project
        .hill(&["probe", "main.hill"])
        .fails(1, "no sense or event of this program has a source");
}

#[test]
#[ignore = "needs mosquitto"]
fn it_opens_only_the_sources_of_the_device_that_it_is_given() {
    let broker = Server::new(Kind::Mosquitto);
    let project = Project::with(
        r#"link hub = mqtt(env("MQTT_URL"))
           sense near: int from file.read("near") { every 50ms }
           sense far: int from exec.run("touch", ["polled"]) { every 50ms }
           output alarm: bool { safe false }
           instinct watch { when near > far; hold alarm = true }
           device shed { via hub; runs near }
           device house { via hub; runs * }"#,
    );
    project.write("near", "7");
    let hill = probe(&project, &broker, &["--device", "shed"]);
    shows(&hill, "near = 7");
    let ran = hill.stop().succeeds();
    assert!(!ran.stderr.contains("far") && !project.path("polled").exists(), "{ran:?}");
    probe(&project, &broker, &["--device", "barn"]).wait().fails(1, "barn");
}
