//! Everything on a Mosquitto, as its own client sees it.

use std::fs::File;
use std::process::Child;

use super::process::read;
use crate::servers::Server;
use crate::support::{Project, eventually};

pub struct Topics<'a> {
    project: &'a Project,
    client: Child,
    log: String,
}

impl<'a> Topics<'a> {
    /// Returns once the retained messages have come.
    pub fn watch(project: &'a Project, broker: &Server) -> Self {
        let log = format!("topics{}", fastrand::u64(..));
        let mut client = broker.client("mosquitto_sub");
        client.args(["-t", "#", "-F", r"%t\t%p"]).stdout(File::create(project.path(&log)).unwrap());
        let topics = Self { project, client: client.spawn().unwrap(), log };
        eventually("the subscription", || {
            broker.publish(&topics.log, "here", false);
            topics.last(&topics.log)
        });
        topics
    }

    /// Each message's topic and payload.
    pub fn all(&self) -> Vec<(String, String)> {
        let log = read(self.project, &self.log);
        let lines =
            log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once('\t'));
        lines.map(|(topic, payload)| (topic.into(), payload.into())).collect()
    }

    pub fn on(&self, topic: &str) -> Vec<String> {
        self.all().into_iter().filter(|(on, _)| on == topic).map(|(_, payload)| payload).collect()
    }

    pub fn last(&self, topic: &str) -> Option<String> {
        self.on(topic).pop()
    }

    #[track_caller]
    pub fn becomes(&self, topic: &str, payload: &str) {
        eventually(&format!("`{payload}` on {topic}"), || {
            self.last(topic).filter(|last| last == payload)
        });
    }
}

impl Drop for Topics<'_> {
    fn drop(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}
