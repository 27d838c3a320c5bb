//! The shed, through a real Mosquitto.

use serde_json::json;

use super::process::{Process, connection, hill_ok};
use crate::servers::{Kind, Server};
use crate::support::{Project, Ran, eventually};

const SHED: &str = r#"
link hub = mqtt(env("MQTT_URL"))

sense temp: degC from hub.topic("zigbee2mqtt/shed") {
  path "temperature"
  stale 30min
}

output heater: bool to hub.publish("shed/heater", if value then "ON" else "OFF", retain: true) {
  safe false
  min_off 10ms
}

instinct keep_warm priority 60 {
  when temp < 8degC until temp > 12degC
  hold heater = true
}

reflex overheat priority 250 {
  when temp > 45degC
  hold heater = false
  do hub.publish("alerts/shed", "The shed is at {temp} °C", retain: true)
}
"#;

fn retained(broker: &Server, topic: &str) -> String {
    Ran::of(broker.client("mosquitto_sub").args(["-t", topic, "-C", "1", "-W", "1", "-N"])).stdout
}

/// Reports a temperature until the heater is as expected.
#[track_caller]
fn at(broker: &Server, temperature: serde_json::Value, heater: &str) {
    eventually(heater, || {
        broker.publish(
            "zigbee2mqtt/shed",
            &json!({ "temperature": temperature }).to_string(),
            false,
        );
        (retained(broker, "shed/heater") == heater).then_some(())
    });
}

#[track_caller]
fn becomes(broker: &Server, topic: &str, payload: &str) {
    eventually(payload, || (retained(broker, topic) == payload).then_some(()));
}

#[test]
#[ignore = "needs mosquitto"]
fn the_shed_is_heated_through_a_late_broker_bad_readings_and_a_restart() {
    let (project, mut broker) = (Project::with(SHED), Server::new(Kind::Mosquitto));
    broker.stop();
    let hill = Process::on_broker(&project, &broker, &[]);
    hill.says("the link `hub` is down");
    broker.start();
    becomes(&broker, "shed/heater", "OFF");
    at(&broker, json!(5), "ON");
    at(&broker, json!(50), "OFF");
    becomes(&broker, "alerts/shed", "The shed is at 50 °C");
    at(&broker, json!(5), "ON");

    // The broker forgets the heater's value, and is told again with no new reading.
    broker.restart();
    becomes(&broker, "shed/heater", "ON");
    at(&broker, json!(null), "OFF");
    at(&broker, json!("warm"), "OFF");
    at(&broker, json!(5), "ON");
    assert!(connection(&project, "temp")["bad_readings"].as_u64().unwrap() >= 2);
    assert!(hill_ok(&project, "why temp").stdout.contains("bad readings"));

    let ran = hill.stop().succeeds();
    assert_eq!(retained(&broker, "shed/heater"), "OFF");
    assert_eq!(ran.stderr.matches("bad reading of `temp`").count(), 1);
}

#[test]
#[ignore = "needs mosquitto"]
fn a_dead_sensor_stops_the_heater_and_its_retained_reading_does_not_revive_it() {
    let (project, broker) =
        (Project::with(&SHED.replace("30min", "1s")), Server::new(Kind::Mosquitto));
    broker.publish("zigbee2mqtt/shed", r#"{"temperature": 5}"#, true);
    let hill = Process::on_broker(&project, &broker, &[]);
    eventually("the heater to stop", || {
        (hill.values("heater") == [false, true, false]).then_some(())
    });
    becomes(&broker, "shed/heater", "OFF");

    // A second reader makes it subscribe again.
    let again = "sense again: degC from hub.topic(\"zigbee2mqtt/shed\") { path \"temperature\"; stale never }";
    project.write("main.hill", format!("{}{again}", SHED.replace("30min", "1s")));
    hill_ok(&project, "reload");
    eventually("the replay", || (connection(&project, "again")["readings"] == 1).then_some(()));
    assert_eq!(connection(&project, "temp")["ignored"], 1);
    assert_eq!(hill.values("heater"), [false, true, false]);
}

#[test]
#[ignore = "needs mosquitto"]
fn a_retained_message_raises_no_event() {
    let project = Project::with(
        r#"link hub = mqtt(env("MQTT_URL"))
           event button: string from hub.topic("button")
           instinct note { on button as press; do log(press) }"#,
    );
    let broker = Server::new(Kind::Mosquitto);
    broker.publish("button", "old", true);
    let hill = Process::on_broker(&project, &broker, &[]);
    eventually("the replay", || (connection(&project, "button")["ignored"] == 1).then_some(()));
    broker.publish("button", "new", false);
    hill.logs_line("new");
    assert_eq!(hill.logs(), ["new"]);
}

#[test]
#[ignore = "needs mosquitto"]
fn a_dry_run_publishes_nothing() {
    let program = SHED.replace("env(\"MQTT_URL\")", "env(\"MQTT_URL\"), status: \"shed/status\"");
    let (project, broker) = (Project::with(&program), Server::new(Kind::Mosquitto));
    broker.publish("zigbee2mqtt/shed", r#"{"temperature": 5}"#, true);
    let hill = Process::on_broker(&project, &broker, &["--dry-run"]);
    hill.writes("heater", true);
    hill.stop().succeeds();
    assert_eq!(retained(&broker, "shed/#"), "");
}

#[test]
#[ignore = "needs mosquitto"]
fn the_status_is_online_after_a_reload_that_replaces_the_link_or_is_refused() {
    let link = |more| format!(r#"link hub = mqtt(env("MQTT_URL"), status: "status"{more})"#);
    let (broker, project) = (Server::new(Kind::Mosquitto), Project::with(&link("")));
    let hill = Process::on_broker(&project, &broker, &[]);
    let edits = [
        (link(r#", user: "a""#), 0),
        (link(r#", client_id: "shed""#), 0),
        (link(r#", client_id: "shed", user: "a""#), 0),
        (link("") + "\nstore hub", 1),
    ];
    for (program, status) in edits {
        assert_eq!(project.write("main.hill", &program).hill(&["reload"]).status, Some(status));
        // The link that is closed takes a moment to say its last word.
        std::thread::sleep(std::time::Duration::from_millis(500));
        eventually(&program, || (retained(&broker, "status") == "online").then_some(()));
    }
    hill.stop().succeeds();
    assert_eq!(retained(&broker, "status"), "offline");
}

#[test]
#[ignore = "needs mosquitto"]
fn a_second_copy_of_a_device_is_reported_and_repeats_nothing() {
    let project = Project::with(
        r#"link hub = mqtt(env("MQTT_URL"))
           event go from hub.topic("go")
           output fan: bool { safe false }
           action dose() { log("dose"); wait 100ms }
           instinct air { hold fan = true }
           instinct doser { on go; do dose() }
           device shed { via hub; runs *; silence 5s }
           device office { via hub; runs air, doser, go; silence 5s }"#,
    );
    let broker = Server::new(Kind::Mosquitto);
    let start = |device, state| {
        let mut hill = project.command(&["run", "main.hill", "--json", "--device", device]);
        hill.args(["--state", state]).env("MQTT_URL", broker.url());
        Process::spawn(&project, hill.env("HILL_MESH_KEY", "k".repeat(32))).ready_in(state)
    };
    let (shed, first) = (start("shed", "shed"), start("office", "first"));
    shed.writes("fan", true);
    let second = start("office", "second");
    shed.says("two copies of that device are running");
    second.says("`shed` is online");
    shed.writes("fan", true);
    let writes = shed.values("fan").len();
    broker.publish("go", "1", false);
    first.says("another copy of this device");
    assert_eq!((shed.logs(), shed.values("fan").len()), (vec!["dose".into()], writes));
    second.stop().succeeds();
    eventually("the first copy to take over", || {
        (shed.values("fan")[writes..] == [false, true]).then_some(())
    });
}
