//! What a bundle says of itself.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Error;
use crate::program::{End, Item, Program};
use crate::value::Text;

const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// The release that built it, which is the version of its compiled program.
    pub hill: String,
    /// The main source file.
    pub program: String,
    pub device: Option<Text>,
    /// The names of what it runs, by kind.
    pub runs: BTreeMap<String, BTreeSet<Text>>,
    pub variables: Vec<Variable>,
    pub plugins: BTreeSet<Text>,
    /// The command lines of the plugins that are child processes.
    pub commands: Vec<Vec<Text>>,
    /// What its plugins touch, in the words of `allow`.
    pub needs: BTreeSet<Text>,
    pub peers: Vec<Peer>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Variable {
    pub name: Text,
    pub secret: bool,
    pub required: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Peer {
    pub device: Text,
    pub link: Option<Text>,
    /// The ports, each with its shape.
    pub sends: BTreeMap<Text, Text>,
    pub receives: BTreeMap<Text, Text>,
}

impl Manifest {
    pub fn new(part: &Program) -> Self {
        let interface = &part.interface;
        let peers = interface.peers.iter().map(|&(id, link)| {
            let ports = |is_outward| {
                let ports = interface
                    .ports
                    .iter()
                    .filter(|it| it.peer == id && it.end.is_outward() == is_outward);
                ports.map(|port| (port.name.clone(), port.shape.clone())).collect()
            };
            let link = link.map(|link| part.links[link].item.name.clone());
            Peer {
                device: part.devices[id].item.name.clone(),
                link,
                sends: ports(true),
                receives: ports(false),
            }
        });
        let variables = part.variables.iter().map(|it| Variable {
            name: it.name.clone(),
            secret: it.is_secret,
            required: it.default.is_none(),
        });
        let plugins = (part.functions.iter().map(|function| &function.plugin))
            .chain(part.links.iter().map(|link| &link.plugin))
            .chain(part.models.iter().map(|model| &model.plugin));
        let talks = !interface.peers.is_empty() || !part.models.is_empty() || part.store.is_some();
        let needs = part.functions.iter().filter_map(|function| function.needs.clone());
        Self {
            hill: RELEASE.into(),
            program: part.sources.files().first().map(|main| main.name.clone()).unwrap_or_default(),
            device: interface.device.map(|id| part.devices[id].item.name.clone()),
            runs: own_items(part),
            variables: variables.collect(),
            plugins: plugins.cloned().collect(),
            commands: part.commands.iter().map(|command| command.words.clone()).collect(),
            needs: needs.chain(talks.then(|| "network".into())).collect(),
            peers: peers.collect(),
        }
    }

    /// What its files are called: its device, or else its program.
    pub fn name(&self) -> String {
        let stem =
            || Path::new(&self.program).file_stem().unwrap_or_default().to_string_lossy().into();
        self.device.as_ref().map_or_else(stem, Text::to_string)
    }

    /// Whether this release made it, and not an earlier one.
    pub(super) fn is_current(&self) -> Result<bool, Error> {
        let numbers = |release: &str| -> Vec<u64> {
            release.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
        };
        match numbers(&self.hill).cmp(&numbers(RELEASE)) {
            Ordering::Greater => Err(Error::TooNew(self.hill.escape_debug().to_string())),
            _ => Ok(self.hill == RELEASE),
        }
    }
}

/// The names of what a part runs, by kind, without the proxies for other devices' items.
fn own_items(part: &Program) -> BTreeMap<String, BTreeSet<Text>> {
    let received = part.interface.ports.iter().filter(|port| matches!(port.end, End::Receive(_)));
    let received: BTreeSet<_> = received.map(|port| port.name.trim_end_matches("@when")).collect();
    let is_own = |item: &&Item| !received.contains(&*item.name) && !item.name.contains('@');
    let kinds: [(_, Vec<&Item>); 6] = [
        ("senses", part.senses.iter().map(|it| &it.item).collect()),
        ("outputs", part.outputs.iter().map(|it| &it.item).collect()),
        ("states", part.states.iter().map(|it| &it.item).collect()),
        ("resources", part.resources.iter().collect()),
        ("rules", part.rules.iter().map(|it| &it.item).collect()),
        ("workers", part.workers.iter().filter(|it| it.slots > 0).map(|it| &it.item).collect()),
    ];
    let names =
        |items: Vec<&Item>| items.into_iter().filter(is_own).map(|it| it.name.clone()).collect();
    let kinds = kinds.into_iter().map(|(kind, items)| (kind.to_owned(), names(items)));
    kinds.filter(|(_, names): &(_, BTreeSet<_>)| !names.is_empty()).collect()
}
