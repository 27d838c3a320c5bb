//! Home Assistant's MQTT discovery, for links that have `discovery`.
//!
//! A step only rings a bell. Each link's task does the rest, after the step's own writes and calls.

mod commands;
mod entity;
mod publisher;
mod site;
mod units;

use std::rc::Rc;

use tokio::task::{JoinSet, spawn_local};

use self::publisher::Publisher;
use self::site::Site;
use super::turn::Core;
use crate::plugins::Settings;
use crate::program::Program;

#[derive(Default)]
pub struct Discovery {
    publishers: Vec<Rc<Publisher>>,
    tasks: JoinSet<()>,
}

impl Discovery {
    #[inline]
    pub fn notice_step(&self) {
        self.publishers.iter().for_each(|publisher| publisher.stepped.notify_one());
    }
}

/// Home Assistant learns from the link's last will that the program has gone.
pub fn with_status(program: &Program, plugin: &str, mut settings: Settings) -> Settings {
    if let Some(site) = Site::of(program, plugin, &settings) {
        settings.0.retain(|(name, _)| name != "status");
        settings.0.push(("status".into(), site.status.into()));
    }
    settings
}

impl Core {
    /// Starts afresh, for the program that the engine now runs.
    pub fn start_discovery(&mut self) {
        let old = std::mem::take(&mut self.discovery);
        let links = self.engine.program().links.iter().zip(self.links.links.iter());
        for (declared, link) in links {
            let Some(site) = Site::of(self.engine.program(), &declared.plugin, &link.settings)
            else {
                continue;
            };
            let compiled = self.engine.compiled().clone();
            let publisher =
                Publisher::new(self.handle.clone(), link.plugin.clone(), site, compiled);
            let publisher = Rc::new(publisher);
            self.discovery.tasks.spawn_local(publisher.clone().run());
            self.discovery.publishers.push(publisher);
        }
        for old in old.publishers {
            if !self.discovery.publishers.iter().any(|new| new.site.is_same_place(&old.site)) {
                spawn_local(old.withdraw());
            }
        }
    }
}
