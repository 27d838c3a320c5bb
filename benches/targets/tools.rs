//! What the benchmarks share.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::Criterion;
use serde_json::Value as Json;
use tempfile::TempDir;

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// On the disk, which the system's temporary folder may not be.
pub fn folder() -> TempDir {
    tempfile::tempdir_in(SCRATCH).unwrap()
}

pub fn hill(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hill"));
    command.current_dir(folder).args(arguments).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

pub fn finish(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}

/// What a script in `benches/peers` prints.
pub fn python_peer(script: &str) -> Json {
    let python = std::env::var_os("PEERS_PYTHON").expect("benches/run sets PEERS_PYTHON");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers").join(script);
    let output = Command::new(python).arg(script).stderr(Stdio::inherit()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn criterion() -> Criterion {
    let criterion = Criterion::default().output_directory(&Path::new(SCRATCH).join("criterion"));
    criterion.sample_size(10).warm_up_time(Duration::from_secs(1))
}

/// The median that criterion has found for a benchmark such as `sim/hill`.
pub fn seconds(id: &str) -> f64 {
    let text = std::fs::read(format!("{SCRATCH}/criterion/{id}/new/estimates.json")).unwrap();
    let estimates: Json = serde_json::from_slice(&text).unwrap();
    estimates["median"]["point_estimate"].as_f64().unwrap() / 1e9
}

/// The median and the 99th percentile.
pub fn percentiles(mut times: Vec<Duration>) -> [Duration; 2] {
    times.sort();
    [50, 99].map(|percent| times[times.len() * percent / 100])
}
