//! A copy of how a program stands, for another thread to lay out at its leisure.

use std::sync::Arc;

use super::history::History;
use super::monitor::Timings;
use crate::compile::Compiled;
use crate::engine::{Engine, OutsideTask, Status, status};
use crate::host::Connection;
use crate::mesh::Report;
use crate::program::eval::World;
use crate::program::{Live, Millis, Part, SenseId, plain_name};
use crate::trace::TracePrinter;
use crate::value::{Text, Value};

/// How many of the tasks that wait to be done from outside are in a view.
const MAX_TASKS: usize = 50;

/// How a program stands. It may hold secrets, which its `trace` hides.
pub struct View {
    pub compiled: Arc<Compiled>,
    pub now: Millis,
    pub trace: TracePrinter,
    pub status: Status,
    pub history: History,
    /// The links, each with whether it is healthy.
    pub links: Vec<(Text, bool)>,
    pub tasks: Vec<OutsideTask>,
    pub task_count: usize,
    pub is_stopping: bool,
    /// Whether it takes commands. A recording does not, nor does a simulation that has ended.
    pub is_changeable: bool,
    /// What only a live run has.
    pub vitals: Option<Vitals>,
    /// The speed of a simulation or a recording, until it has ended.
    pub speed: Option<f64>,
    /// Why the state is not being saved, or why a simulation could not go on.
    pub problem: Option<String>,
}

pub struct Vitals {
    pub uptime: Millis,
    pub is_dry_run: bool,
    pub connections: Vec<Connection>,
    pub devices: Vec<Report>,
    pub steps: Timings,
    pub reflexes: Timings,
    pub open_calls: usize,
    pub trace_backlog: usize,
}

impl View {
    /// The senses, without those that splitting a program among devices has made up.
    pub fn senses(&self) -> impl Iterator<Item = (SenseId, &status::Sense)> {
        let senses = self.compiled.program.senses.ids().zip(&self.status.senses);
        senses.filter(|(_, it)| it.reading.name == plain_name(&it.reading.name))
    }

    pub fn new(engine: &Engine, history: &mut History, trace: TracePrinter) -> Self {
        history.note_all(engine);
        let is_up = |id| engine.live(Live::Healthy(Part::Link(id))) == Value::Bool(true);
        let links = engine.program().links.entries();
        let tasks = engine.outside_tasks();
        Self {
            compiled: engine.compiled().clone(),
            now: engine.now(),
            trace,
            status: engine.status(),
            history: history.clone(),
            links: links.map(|(id, link)| (link.item.name.clone(), is_up(id))).collect(),
            tasks: tasks.iter().take(MAX_TASKS).filter_map(|&id| engine.outside_task(id)).collect(),
            task_count: tasks.len(),
            is_stopping: engine.is_stopped(),
            is_changeable: true,
            vitals: None,
            speed: None,
            problem: None,
        }
    }
}
