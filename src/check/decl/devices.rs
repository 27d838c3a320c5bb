//! Devices, and what they say they run.

use crate::check::SymbolKind;
use crate::check::checker::Checker;
use crate::check::names::{Def, ScopeId};
use crate::diagnostic::Diagnostic;
use crate::program::{Device, DeviceId, Item, LinkId, Millis, Placed};
use crate::source::Span;
use crate::syntax::ast::{Clause, ClauseKind, Path};

const DEFAULT_SILENCE: Millis = 3000;

impl Checker<'_> {
    pub(super) fn add_device(&mut self, item: Item) -> Def {
        let device = Device { item, silence: DEFAULT_SILENCE, ..Device::default() };
        Def::Device(self.program.devices.push(device))
    }

    pub(super) fn check_device(&mut self, id: DeviceId, clauses: &[Clause]) {
        let mut device = self.program.devices[id].clone();
        for clause in clauses {
            match &clause.kind {
                ClauseKind::Via(links) => {
                    device.via.extend(links.iter().filter_map(|it| self.link(it)))
                }
                ClauseKind::Runs { names, rest } => {
                    device.runs_the_rest = device.runs_the_rest.or(*rest);
                    names.iter().for_each(|path| self.place(path, &mut device.runs));
                }
                ClauseKind::Allow(names) => {
                    device
                        .allow
                        .get_or_insert_default()
                        .extend(names.iter().filter_map(|it| self.permission(it)));
                }
                ClauseKind::Silence(limit) => {
                    device.silence = self.period(limit, "`silence`").unwrap_or(DEFAULT_SILENCE)
                }
                _ => {}
            }
        }
        self.program.devices[id] = device;
    }

    pub(super) fn link(&mut self, path: &Path) -> Option<LinkId> {
        match self.resolve_path(path) {
            Def::Link(id, _) => Some(id),
            other => self.wrong_kind(&other, path.span, "a link"),
        }
    }

    fn place(&mut self, path: &Path, runs: &mut Vec<(Placed, Span)>) {
        let def = self.resolve_path(path);
        match (&def, placed(&def)) {
            (_, Some(part)) => runs.push((part, path.span)),
            (Def::Scope(scope), _) => self.place_all(*scope, path.span, runs),
            _ if def.is_broken() => {}
            _ => {
                let message = format!("{} is not placed on a device", self.quote(path.span));
                let advice = "`runs` takes senses, events, outputs, states, resources, rules, actions, workers and agents";
                self.report(Diagnostic::warning("no-effect", path.span, message).help(advice));
            }
        }
    }

    fn place_all(&self, scope: ScopeId, span: Span, runs: &mut Vec<(Placed, Span)>) {
        for &member in &self.names.scopes[scope].members {
            let entity = &self.names.entities[member];
            match (entity.kind, entity.def()) {
                // These belong to whoever declared them.
                (SymbolKind::Parameter | SymbolKind::Module, _) | (_, None) => {}
                (_, Some(Def::Scope(inner))) => self.place_all(*inner, span, runs),
                (_, Some(def)) => runs.extend(placed(def).map(|part| (part, span))),
            }
        }
    }
}

fn placed(def: &Def) -> Option<Placed> {
    Some(match *def {
        Def::Event(id, _) => Placed::Event(id),
        Def::Output(id, _) => Placed::Output(id),
        Def::State(id, _) => Placed::State(id),
        Def::Resource(id) => Placed::Resource(id),
        Def::Rule(id) => Placed::Rule(id),
        Def::Action(id, _) => Placed::Action(id),
        Def::Worker(id) => Placed::Worker(id),
        _ => Placed::Sense(def.as_sense()?.0),
    })
}
