//! HTTPS, and a wall clock that is stepped under a running program.

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Stdio};

use super::process::{Process, hill_ok};
use crate::servers::{free_port, make_certificates, run, wait_until};
use crate::support::{Project, Ran, tool};

/// OpenSSL's web server, which serves the files of a folder.
struct Https(Child);

impl Drop for Https {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs openssl"]
fn https_works_with_a_server_that_is_trusted_and_with_no_other() {
    let project = Project::with(r#"action get(): string { return http.get(env("URL")) }"#);
    project.write("site/page.txt", "over TLS").write("other/.keep", "");
    ["site", "other"].into_iter().for_each(|folder| make_certificates(&project.path(folder)));
    let port = free_port();
    // Its certificate is for the first of these only.
    let _servers = ["127.0.0.1", "127.0.0.2"].map(|host| {
        let mut server = tool("openssl");
        server.args(["s_server", "-WWW", "-quiet", "-cert", "server.pem", "-key", "server.key"]);
        server.args(["-accept", &format!("{host}:{port}")]).current_dir(project.path("site"));
        let server = Https(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("openssl", || TcpStream::connect((host, port)).is_ok());
        server
    });

    let get = |host: &str, authority: &str| {
        let mut hill = project.command(&["run", "main.hill", "--call", "get()"]);
        hill.env("SSL_CERT_FILE", authority).env_remove("SSL_CERT_DIR");
        Ran::of(hill.env("URL", format!("https://{host}:{port}/page.txt")))
    };
    assert_eq!(get("127.0.0.1", "site/ca.pem").succeeds().stdout.trim(), "over TLS");
    get("127.0.0.1", "other/ca.pem").fails(1, "invalid peer certificate");
    get("127.0.0.2", "site/ca.pem").fails(1, "not valid for name");
}

#[test]
#[ignore = "needs faketime"]
fn a_step_of_the_wall_clock_moves_the_calendar_and_no_duration() {
    let project = Project::with(
        r#"site { zone "UTC" }
           event mark
           output night: bool { safe false }
           output pump: bool { safe false; max_on 30min }
           instinct dark { hold night = clock in 20:00..05:00 }
           instinct water { on start; do { hold pump = true; wait 1h; log("an hour") } }
           instinct tick { every 200ms; do { wait 1ms } }
           instinct six { on daily(06:00); do log("six") }
           instinct noon { on daily(12:00); do log("noon") }
           instinct tell { on mark; do log("mark") }"#,
    );
    // The library reads the file at each look at the clock, so it is replaced in one move.
    let set_clock = |time: &str| {
        project.write("clock.new", format!("@2030-06-01 {time}"));
        fs::rename(project.path("clock.new"), project.path("clock")).unwrap();
    };
    set_clock("03:00:00");
    let library = run(tool("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]));
    let mut command = project.command(&["run", "main.hill", "--json"]);
    command.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", project.path("clock"));
    command.envs([
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ("TZ", "UTC"),
    ]);
    let hill = Process::spawn(&project, &mut command).ready();
    hill.writes("night", true);

    // A time that is skipped fires if it is under 10 min late, and only once.
    for (time, is_night) in
        [("06:05:00", false), ("04:00:00", true), ("06:01:00", false), ("21:00:00", true)]
    {
        set_clock(time);
        hill.writes("night", is_night);
    }
    hill_ok(&project, "emit mark");
    hill.logs_line("mark");
    hill.says("the wall clock was stepped by -");
    hill.says("daily(12:00)");
    assert_eq!(hill.logs(), ["six", "mark"]);
    assert_eq!(hill.values("pump").last().unwrap(), true);
    let live = hill.values("night");
    hill.stop().succeeds();
    let replayed = hill_ok(&project, "replay main.hill --json").rows();
    let nights = replayed.iter().filter(|row| row["output"] == "night");
    assert_eq!(Vec::from_iter(nights.map(|row| row["value"].clone()))[..live.len()], live);
}
