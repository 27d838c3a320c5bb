//! A `hill run` in the background.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value as Json;

use crate::servers::Server;
use crate::support::{Project, Ran, eventually};

/// It is killed when it is dropped.
pub struct Process<'a> {
    project: &'a Project,
    child: Child,
    name: String,
}

impl<'a> Process<'a> {
    /// Runs `main.hill` with a JSON trace, and waits until it answers.
    pub fn start(project: &'a Project, options: &[&str]) -> Self {
        let mut command = project.command(&["run", "main.hill", "--json"]);
        Self::spawn(project, command.args(options)).ready()
    }

    /// The same, with this state folder, by which alone it is looked for.
    pub fn start_in(project: &'a Project, state: &str) -> Self {
        let mut command = project.command(&["run", "main.hill", "--json", "--state", state]);
        Self::spawn(project, &mut command).ready_in(state)
    }

    /// The same, with the broker's address in `MQTT_URL`.
    pub fn on_broker(project: &'a Project, broker: &Server, options: &[&str]) -> Self {
        let mut command = project.command(&["run", "main.hill", "--json"]);
        Self::spawn(project, command.args(options).env("MQTT_URL", broker.url())).ready()
    }

    pub fn spawn(project: &'a Project, command: &mut Command) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("run{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let file = |kind| File::create(project.path(&format!("{name}.{kind}"))).unwrap();
        let child = command.stdout(file("out")).stderr(file("err")).spawn().unwrap();
        Self { project, child, name }
    }

    /// Waits until the `hill` that runs `main.hill` answers.
    pub fn ready(self) -> Self {
        self.answering(&["status", "main.hill"])
    }

    /// Waits until the `hill` with this state folder answers.
    pub fn ready_in(self, state: &str) -> Self {
        self.answering(&["status", "--state", state])
    }

    fn answering(mut self, status: &[&str]) -> Self {
        eventually("hill to answer", || {
            assert!(self.child.try_wait().unwrap().is_none(), "{}", self.read("err"));
            (self.project.hill(status).status == Some(0)).then_some(())
        });
        self
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn read(&self, kind: &str) -> String {
        read(self.project, &format!("{}.{kind}", self.name))
    }

    /// The whole lines of the trace so far.
    pub fn rows(&self) -> Vec<Json> {
        let out = self.read("out");
        let whole = out.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    pub fn logs(&self) -> Vec<String> {
        self.rows().iter().filter_map(|row| Some(row["log"].as_str()?.to_owned())).collect()
    }

    #[track_caller]
    pub fn logs_line(&self, line: &str) {
        eventually(line, || self.logs().iter().any(|log| log == line).then_some(()));
    }

    #[track_caller]
    pub fn says(&self, words: &str) {
        eventually(words, || self.read("err").contains(words).then_some(()));
    }

    pub fn values(&self, output: &str) -> Vec<Json> {
        let rows = self.rows().into_iter();
        rows.filter(|row| row["output"] == output).map(|row| row["value"].clone()).collect()
    }

    #[track_caller]
    pub fn writes(&self, output: &str, value: impl Into<Json>) {
        let value = value.into();
        let what = format!("{output} = {value}");
        eventually(&what, || (self.values(output).last() == Some(&value)).then_some(()));
    }

    /// What it has resident, in KiB.
    pub fn memory(&self) -> u64 {
        memory_of(self.child.id())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn wait(mut self) -> Ran {
        let status = eventually("hill to end", || self.child.try_wait().unwrap()).code();
        Ran { status, stdout: self.read("out"), stderr: self.read("err") }
    }

    pub fn stop(self) -> Ran {
        self.signal(Signal::TERM);
        self.wait()
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the trace:\n{}{}", self.read("out"), self.read("err"));
        }
    }
}

/// What a process has resident, in KiB.
pub fn memory_of(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Empty if there is no such file.
pub fn read(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path(name)).unwrap_or_default()
}

#[track_caller]
pub fn holds(project: &Project, name: &str, text: &str) {
    eventually(&format!("{name} to hold {text:?}"), || (read(project, name) == text).then_some(()));
}

/// Runs `hill` with these words as its arguments. It must succeed.
#[track_caller]
pub fn hill_ok(project: &Project, words: &str) -> Ran {
    project.hill(&Vec::from_iter(words.split(' '))).succeeds()
}

/// How the source, sink or link of this name has fared.
pub fn connection(project: &Project, name: &str) -> Json {
    let status = hill_ok(project, "status --json").rows().remove(0);
    status["connections"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
}
