//! A child process, and what it uses.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::Outcome;

/// It is killed when dropped.
pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> Outcome<Self> {
        Ok(Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }

    /// All that it has in memory, with its code.
    pub fn resident_megabytes(&self) -> Outcome<f64> {
        self.megabytes("VmRSS:")
    }

    /// Its data, which the kernel cannot read again from a file.
    pub fn private_megabytes(&self) -> Outcome<f64> {
        self.megabytes("RssAnon:")
    }

    fn megabytes(&self, label: &str) -> Outcome<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        Ok(number_after(&status, label)? as f64 / 1024.0)
    }

    pub fn cpu(&self) -> Outcome<Duration> {
        self.sum_over_threads("schedstat", "").map(Duration::from_nanos)
    }

    /// How often a thread has gone to sleep, and so been woken.
    pub fn switches(&self) -> Outcome<u64> {
        self.sum_over_threads("status", "voluntary_ctxt_switches:")
    }

    fn sum_over_threads(&self, file: &str, label: &str) -> Outcome<u64> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0.id()))?;
        threads
            .map(|thread| number_after(&fs::read_to_string(thread?.path().join(file))?, label))
            .sum()
    }
}

fn number_after(text: &str, label: &str) -> Outcome<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(label));
    Ok(rest.and_then(|rest| rest.split_whitespace().next()).ok_or("no such figure")?.parse()?)
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
