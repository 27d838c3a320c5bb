//! The runtime as a library, with a plugin that misbehaves on request.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hill::check::{NoFiles, check};
use hill::plugins::{Args, Error, Feed, Health, Pending, Plugin, Registry};
use hill::runtime::control::{Client, Command};
use hill::runtime::{Build, Ending, Runtime};
use hill::value::Value;
use tempfile::TempDir;
use tokio::sync::watch;

use crate::support::eventually;

const SIGNATURES: &str = "
plugin rig(name: string) {
  call put(what: string) timeout 1h
}
plugin probe {
  call get(what: string): any timeout 200ms
  stream feed(what: string): any
}
link bus = rig(\"bus\")
";

#[derive(Clone, Copy, PartialEq)]
pub enum Behavior {
    Fine,
    Fail,
    Hang,
    Panic,
    Flood,
}

#[derive(Clone)]
struct FakeDevice {
    behaviors: Arc<Mutex<BTreeMap<String, Behavior>>>,
    /// `what` for a call that was entered, `what!` for one that worked, and the trace.
    seen: Arc<Mutex<Vec<String>>>,
    health: Option<watch::Sender<Health>>,
}

impl FakeDevice {
    fn behavior(&self, what: &str) -> Behavior {
        self.behaviors.lock().unwrap().get(what).copied().unwrap_or(Behavior::Fine)
    }

    async fn behave(&self, what: &str) -> Result<(), Error> {
        self.seen.lock().unwrap().push(what.into());
        while self.behavior(what) == Behavior::Hang {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        match self.behavior(what) {
            Behavior::Fail => return Err(Error::new("it is jammed")),
            Behavior::Panic => panic!("it blew up"),
            _ => self.seen.lock().unwrap().push(format!("{what}!")),
        }
        Ok(())
    }
}

impl Plugin for FakeDevice {
    fn call<'a>(&'a self, _function: &'a str, args: Args) -> Pending<'a, Value> {
        Box::pin(async move { self.behave(args.text(0)?).await.map(|()| Value::Int(1)) })
    }

    fn stream<'a>(&'a self, _function: &'a str, args: Args, feed: Feed) -> Pending<'a, ()> {
        Box::pin(async move {
            self.behave(args.text(0)?).await?;
            feed.raw(br#"{"a": 1, "b": 1}"#);
            feed.raw(br#"{"a": 2, "b": 2}"#);
            while self.behavior(args.text(0)?) == Behavior::Flood {
                feed.raw(br#"{"a": 3, "b": 3}"#);
                tokio::task::coop::consume_budget().await;
            }
            pending().await
        })
    }

    fn health(&self) -> Option<watch::Receiver<Health>> {
        assert!(self.behavior("health") != Behavior::Panic, "it blew up in the loop");
        self.health.as_ref().map(watch::Sender::subscribe)
    }
}

pub struct Rig {
    device: FakeDevice,
    state: TempDir,
    thread: Option<JoinHandle<Ending>>,
}

impl Rig {
    pub fn start(program: &str, behaviors: &[(&str, Behavior)]) -> Self {
        Self::launch(program, behaviors, false)
    }

    /// Only a test that has a process to itself may let the runtime own it.
    pub fn launch(program: &str, behaviors: &[(&str, Behavior)], owns_process: bool) -> Self {
        let behaviors =
            behaviors.iter().map(|(what, behavior)| (what.to_string(), *behavior)).collect();
        let health = Some(watch::Sender::new(Health::Up(1)));
        let device =
            FakeDevice { behaviors: Arc::new(Mutex::new(behaviors)), seen: Arc::default(), health };
        let checked = check("rig.hill", &format!("{SIGNATURES}{program}"), &NoFiles);
        assert!(!checked.has_errors(), "{:#?}", checked.diagnostics);
        let (build, state) = (Build::new(checked), TempDir::new().unwrap());
        let (link, seen, folder) = (device.clone(), device.seen.clone(), state.path().to_owned());
        let thread = thread::spawn(move || {
            let probe = FakeDevice { health: None, ..link.clone() };
            let plugins = Registry::default()
                .implementing("rig", move |_| Ok(link.clone()))
                .implementing("probe", move |_| Ok(probe.clone()));
            let mut runtime = Runtime::new(plugins, build.clone());
            runtime.state = Some(folder);
            runtime.owns_process = owns_process;
            runtime.duration = Some(Duration::from_secs(120));
            runtime.loader = Some(Arc::new(move || Ok(build.clone())));
            runtime.listener = Some(Box::new(move |entry| {
                let mut line = Vec::new();
                entry.write(&mut line, false).unwrap();
                let line = String::from_utf8(line).unwrap();
                seen.lock().unwrap().extend(line.trim().split_once("  ").map(|it| it.1.into()));
            }));
            runtime.run().unwrap()
        });
        let rig = Self { device, state, thread: Some(thread) };
        eventually("the start", || rig.ask(Command::Hello).then_some(()));
        rig
    }

    pub fn ask(&self, command: Command) -> bool {
        let client = Client::find(None, Some(self.state.path())).unwrap();
        client.ask(&command).is_ok_and(|reply| reply.ok)
    }

    #[track_caller]
    pub fn set(&self, name: &str, value: &str) {
        assert!(self.ask(Command::Set {
            name: name.into(),
            value: Some(value.into()),
            duration: None
        }));
    }

    pub fn make(&self, what: &str, behavior: Behavior) {
        self.device.behaviors.lock().unwrap().insert(what.into(), behavior);
    }

    pub fn reconnect(&self) {
        self.device.health.as_ref().unwrap().send_replace(Health::Up(2));
    }

    pub fn seen(&self) -> Vec<String> {
        self.device.seen.lock().unwrap().clone()
    }

    /// The calls that worked, in order.
    pub fn done(&self) -> Vec<String> {
        self.seen().iter().filter_map(|line| Some(line.strip_suffix('!')?.to_owned())).collect()
    }

    pub fn count(&self, line: &str) -> usize {
        self.seen().iter().filter(|seen| *seen == line).count()
    }

    #[track_caller]
    pub fn sees(&self, line: &str, times: usize) {
        eventually(line, || (self.count(line) >= times).then_some(()));
    }

    pub fn wait(&mut self) -> Ending {
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{:#?}", self.seen());
        }
        self.device.behaviors.lock().unwrap().clear();
        self.ask(Command::Stop { now: true });
    }
}
