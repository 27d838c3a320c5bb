//! The bytes that go to the disk in an hour, at one event a second.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::mesh::servers::{Kind, Server};
use crate::verdict;

const SETTLING: Duration = Duration::from_secs(5);
/// Several of the kernel's periods for writing back what is not synced.
const LENGTH: Duration = Duration::from_secs(120);

pub fn run() {
    let broker = Server::new(Kind::Mosquitto);
    let counter = "state n: int = 0\ninstinct count { every 1s; do { n = n + 1 } }";
    let publish = format!(
        "link hub = mqtt({:?})\ninstinct tell {{ every 1s; do hub.publish(\"tick\", 1) }}",
        broker.url()
    );
    thread::scope(|scope| {
        for (name, program, target) in
            [("a counter", counter, 8.25), ("a publish", &publish, 22.75)]
        {
            let what = format!("MB to the disk in an hour, for {name}");
            scope.spawn(move || verdict::at_most(&what, megabytes_an_hour(program), target));
        }
    });
}

fn megabytes_an_hour(program: &str) -> f64 {
    // `/tmp` may be in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(folder.path().join("main.hill"), program).unwrap();
    let mut hill = Command::new(env!("CARGO_BIN_EXE_hill"));
    hill.args(["run", "main.hill", "--state", "state", "--for", "5min"]);
    let mut hill = hill.current_dir(&folder).stdout(Stdio::null()).spawn().unwrap();
    let written_after = |wait| {
        thread::sleep(wait);
        let counts = fs::read_to_string(format!("/proc/{}/io", hill.id())).unwrap();
        let count = counts.lines().find_map(|line| line.strip_prefix("write_bytes: "));
        count.unwrap().parse::<f64>().unwrap()
    };
    let [before, after] = [SETTLING, LENGTH].map(written_after);
    hill.kill().unwrap();
    hill.wait().unwrap();
    assert!(after > before, "the kernel counts no writes here");
    (after - before) / 1e6 * 3600.0 / LENGTH.as_secs_f64()
}
