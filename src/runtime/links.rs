//! The open plugins: one for each link, and one for each plugin that takes no settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::broadcast::{self, error::RecvError};
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_local};

use super::Error;
use super::job::{Invocation, contain, contain_now};
use super::together::{IDLE, Idle};
use super::trouble::Trouble;
use super::turn::{Core, Handle};
use crate::engine::{Engine, Input};
use crate::plugins::{self, Health, Plugin, Process, Registry, Settings};
use crate::program::eval::eval;
use crate::program::{
    ActionKind, Callee, Command, Expr, ExprKind, LinkId, ModelId, Origin, Part, Program, Table,
    Target,
};
use crate::value::{Text, Value};

/// How long plugins have to take their leave.
const CLOSING: Duration = Duration::from_secs(2);

/// So that a plugin cannot flood the log.
const BETWEEN_REMARKS: Duration = Duration::from_millis(20);

pub struct Link {
    kind: Text,
    pub settings: Settings,
    pub plugin: Rc<dyn Plugin>,
    pub trouble: Trouble,
}

#[derive(Default)]
pub struct Links {
    pub links: Table<LinkId, Link>,
    pub models: Table<ModelId, Rc<dyn Plugin>>,
    plain: BTreeMap<Text, Rc<dyn Plugin>>,
    /// The command of each plugin that is a child process.
    commands: BTreeMap<Text, Vec<Text>>,
    watchers: JoinSet<()>,
}

impl Links {
    /// Opens what the engine's program needs, and shares with `old` whatever is unchanged.
    /// In a dry run, links get the setting `dry_run`.
    pub fn open(
        engine: &Engine,
        registry: &Registry,
        old: &Self,
        is_dry_run: bool,
    ) -> Result<Self, Error> {
        let program = engine.program();
        let open = |name: &str, kind: &str, settings: &Settings| {
            let failed =
                |why: plugins::Error| Error::Plugin { name: name.into(), why: why.to_string() };
            match program.commands.iter().find(|command| command.plugin == kind) {
                Some(command) => Ok(start(program, command, settings)),
                None => contain_now(|| registry.open(kind, settings)).map_err(failed),
            }
        };
        let settings = |args: &[(Text, Expr)]| {
            let args =
                args.iter().map(|(name, arg)| (name.clone(), eval(arg, &mut Vec::new(), engine)));
            let dry_run = is_dry_run.then(|| ("dry_run".into(), Value::Bool(true)));
            Settings::new(args.chain(dry_run))
        };
        let commands = program.commands.iter().map(|it| (it.plugin.clone(), it.words.clone()));
        let mut new = Self { commands: commands.collect(), ..Self::default() };
        let has_same_code = |kind: &Text| old.commands.get(kind) == new.commands.get(kind);
        for model in program.models.iter() {
            new.models.push(open(&model.item.name, &model.plugin, &settings(&model.args))?);
        }
        let mut spare: Vec<&Link> = old.links.iter().collect();
        for link in program.links.iter() {
            let settings = settings(&link.args);
            #[cfg(feature = "mqtt")]
            let settings = super::discovery::with_status(program, &link.plugin, settings);
            let is_same = |old: &&Link| {
                old.kind == link.plugin && old.settings == settings && has_same_code(&old.kind)
            };
            let plugin = match spare.iter().position(is_same) {
                Some(index) => spare.remove(index).plugin.clone(),
                None if link.plugin == IDLE => Rc::new(Idle),
                None => open(&link.item.name, &link.plugin, &settings)?,
            };
            let (kind, trouble) = (link.plugin.clone(), Trouble::default());
            new.links.push(Link { kind, settings, plugin, trouble });
        }
        for target in targets(program).into_iter().filter(|target| target.link.is_none()) {
            let kind = &program.functions[target.function].plugin;
            let plugin =
                match new.plain.get(kind).or(old.plain.get(kind).filter(|_| has_same_code(kind))) {
                    Some(plugin) => plugin.clone(),
                    None => open(kind, kind, &Settings::default())?,
                };
            new.plain.insert(kind.clone(), plugin);
        }
        Ok(new)
    }

    /// The link of the shared store, if the program uses one.
    pub fn store(&self, program: &Program) -> Option<Rc<dyn Plugin>> {
        let (link, _) = program.store.filter(|_| super::environment::shares(program))?;
        Some(self.links[link].plugin.clone())
    }

    pub fn invocation(
        &self,
        program: &Program,
        target: Target,
        args: Vec<Value>,
    ) -> Result<Invocation, plugins::Error> {
        let function = &program.functions[target.function];
        let plugin = match target.link {
            Some(link) => Some(&self.links[link].plugin),
            None => self.plain.get(&function.plugin),
        };
        let plugin = plugin.ok_or_else(|| plugins::Error::no_function(&function.name))?.clone();
        Ok(Invocation { plugin, function: function.name.clone(), args })
    }

    /// Follows the health of each connection, for as long as these links are in use.
    pub fn watch(&mut self, handle: &Handle) {
        for (id, link) in self.links.entries() {
            if let Some(health) = link.plugin.health() {
                self.watchers.spawn_local(follow(handle.clone(), id, health));
            }
        }
        for (kind, plugin) in &self.plain {
            if let Some(health) = plugin.health() {
                self.watchers.spawn_local(follow_plain(handle.clone(), kind.clone(), health));
            }
        }
        let linked = self.links.iter().map(|link| (&link.kind, &link.plugin));
        for (kind, plugin) in linked.chain(&self.plain) {
            if let Some(remarks) = plugin.remarks() {
                self.watchers.spawn_local(relay(handle.clone(), kind.clone(), remarks));
            }
        }
    }

    pub fn unwatch(&mut self) {
        self.watchers.abort_all();
    }

    /// Closes the plugins that `kept` does not share.
    pub fn close(self, kept: &Self) -> impl Future<Output = ()> + use<> {
        let unused =
            self.plugins().filter(|plugin| !kept.plugins().any(|kept| Rc::ptr_eq(kept, plugin)));
        let closing = unused.cloned().map(|plugin| {
            let close = contain(async move { plugin.close().await });
            spawn_local(tokio::time::timeout(CLOSING, close))
        });
        let closing = futures_util::future::join_all(closing);
        async { drop(closing.await) }
    }

    fn plugins(&self) -> impl Iterator<Item = &Rc<dyn Plugin>> {
        self.links.iter().map(|link| &link.plugin).chain(self.plain.values())
    }
}

/// Starts a child process in the folder of the file that declares it.
fn start(program: &Program, command: &Command, settings: &Settings) -> Rc<dyn Plugin> {
    let file = Path::new(&program.sources.file(command.span.file).name);
    Rc::new(Process::new(&command.words, file.parent().unwrap_or(file), settings))
}

async fn follow(handle: Handle, link: LinkId, mut health: watch::Receiver<Health>) {
    let mut is_news = false;
    loop {
        let state = health.borrow_and_update().clone();
        handle.turn(|core| core.link_is(link, state, is_news));
        is_news = true;
        if health.changed().await.is_err() {
            return;
        }
    }
}

/// A plugin without links has no health in the program, but its outputs too are sent again.
async fn follow_plain(handle: Handle, kind: Text, mut health: watch::Receiver<Health>) {
    while health.changed().await.is_ok() {
        if let Health::Up(connection) = { health.borrow().clone() } {
            handle.turn(|core| {
                let is_its = |program: &Program, target: Target| {
                    program.functions[target.function].plugin == kind
                };
                core.came_up(is_its, connection > 1);
            });
        }
    }
}

async fn relay(handle: Handle, kind: Text, mut remarks: broadcast::Receiver<String>) {
    loop {
        let text = match remarks.recv().await {
            Ok(line) => format!("{kind}: {line}"),
            Err(RecvError::Lagged(count)) => format!("{count} lines from `{kind}` were left out"),
            Err(RecvError::Closed) => return,
        };
        handle.turn(|core| core.remark(text));
        tokio::time::sleep(BETWEEN_REMARKS).await;
    }
}

impl Core {
    fn link_is(&mut self, link: LinkId, health: Health, is_news: bool) {
        let (name, now) = (self.engine.program().links[link].item.name.clone(), self.now());
        let trouble = &mut self.links.links[link].trouble;
        match health {
            Health::Connecting => {}
            Health::Down(why) => {
                if let Some(text) = trouble.report(now, why.to_string()) {
                    self.fault(format!("the link `{name}` is down: {text}"));
                }
                self.engine.feed(Input::SetHealthy(Part::Link(link), false));
            }
            Health::Up(connection) => {
                if trouble.mend() {
                    self.remark(format!("the link `{name}` is up"));
                }
                self.engine.feed(Input::SetHealthy(Part::Link(link), true));
                if is_news {
                    self.came_up(|_, target| target.link == Some(link), connection > 1);
                }
            }
        }
    }
}

/// The plugin functions that the program can reach outside its tests.
pub fn targets(program: &Program) -> Vec<Target> {
    let senses = program.senses.iter().flat_map(|sense| &sense.source);
    let events = program.events.iter().filter_map(|event| match &event.origin {
        Origin::Declared { source, .. } => source.as_deref(),
        _ => None,
    });
    let sources = senses.chain(events).map(|source| &source.endpoint);
    let sinks = program.outputs.iter().flat_map(|output| &output.sink);
    let mut targets: Vec<_> = sources.chain(sinks).map(|endpoint| endpoint.target).collect();
    for action in program.actions.iter() {
        if !matches!(action.kind, ActionKind::Test | ActionKind::Mock) {
            action.walk_exprs(&mut |expr| {
                if let ExprKind::Call(call) = &expr.kind
                    && let Callee::Plugin(target, _) = call.callee
                {
                    targets.push(target);
                }
            });
        }
    }
    targets
}
