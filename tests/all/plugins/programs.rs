//! Plugins as programs meet them, through the `hill` command.

use std::fs;

use crate::servers::{Kind, Server};
use crate::support::Project;

#[test]
fn values_cannot_change_the_structure_of_an_address() {
    Project::with(include_str!("addresses.hill")).hill(&["test", "main.hill"]).succeeds();
}

#[test]
fn a_value_that_could_choose_the_host_must_say_so() {
    let check = |url: &str| {
        let program = format!("sense x: string\naction go() {{ http.get(\"{url}\") }}");
        Project::with(&program).hill(&["check", "main.hill"])
    };
    for url in ["{x}/a", "http://{x}/a", "http://a.example{x}", "http://a.example:{x}/"] {
        check(url).fails(1, "computed-host");
    }
    for url in ["http://{verbatim(x)}/a", "http://a.example/{x}", "http://a.example?{x}"] {
        check(url).succeeds();
    }
}

#[test]
fn an_output_cannot_be_written_outside_its_folder() {
    let project = Project::with(
        r#"output note: string to file.write("notes/{value}", "x") { safe "safe" }
           instinct wander { hold note = "../escaped" }"#,
    );
    project.write("notes/.keep", "");
    let ran = project.hill(&["run", "main.hill", "--for", "300ms"]);
    assert!(format!("{}{}", ran.stdout, ran.stderr).contains("verbatim"), "{ran:?}");
    assert!(!project.path("escaped").exists());
}

#[test]
#[ignore = "needs the three brokers"]
fn the_signatures_defaults_and_the_plugins_agree() {
    let servers = [Kind::Mosquitto, Kind::Nats, Kind::Redis].map(Server::new);
    let [mqtt, nats, redis] = servers.each_ref().map(Server::url);
    let project = Project::with(&format!(
        r#"link a = mqtt("{mqtt}")
           link b = nats("{nats}")
           link c = redis("{redis}/2")
           link data = folder(".")
           action all() {{
             a.publish("t", 1); b.publish("t", 1); c.publish("t", 1)
             data.write("out", exec.run("cat", input: "in"))
             file.append("out", " {{system.disk() <= 100%}} {{data.read_bytes("out").len}}")
           }}"#
    ));
    project.hill(&["run", "main.hill", "--call", "all()"]).succeeds();
    assert_eq!(fs::read_to_string(project.path("out")).unwrap(), "in true 2");
}

#[test]
fn a_childs_complaints_are_shown_without_its_secrets() {
    let project = Project::with(
        r#"plugin noisy(key: string) { command "sh", "noisy.sh"; call ping() }
           link child = noisy(secret("KEY"))
           action go() { child.ping() }"#,
    );
    let script = r#"read hello; echo "got $hello" >&2; echo '{"hill":1}'
                    read call; sleep 0.2; echo '{"id":1}'; cat >/dev/null"#;
    project.write("noisy.sh", script);
    let mut hill = project.command(&["run", "main.hill", "--call", "go()"]);
    let ran = crate::support::Ran::of(hill.env("KEY", "s3cret")).succeeds();
    let said = ran.stdout + &ran.stderr;
    assert!(said.contains(r#"got {"hill":1"#) && !said.contains("s3cret"), "{said}");
}
