//! The traces on the boards, as `hill board` lists them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::colony::tidy;
use super::span;
use crate::engine::Engine;
use crate::payload::excerpt;
use crate::value::{Json, Literal, Text, Value};

/// Which traces to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TraceFilter {
    pub pheromone: Option<String>,
    pub trail: Option<u64>,
    /// Of the newest.
    #[serde(rename = "most")]
    pub limit: usize,
}

/// Oldest first. It prints as a table.
#[derive(Debug, Default)]
pub struct TraceListing {
    pub traces: Vec<(Text, Value)>,
    /// How many older ones there are.
    pub left_out: usize,
}

#[doc(hidden)]
impl Engine {
    /// The error says that there is no such pheromone.
    pub fn list_traces(&self, sought: &TraceFilter) -> Result<TraceListing, String> {
        let (machine, pheromones) = (&self.machine, &self.program().pheromones);
        let only = sought.pheromone.as_ref().map(|name| {
            let names: Vec<_> = pheromones.iter().map(|it| format!("`{}`", it.item.name)).collect();
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            let missing = || format!("there is no pheromone `{name}`; the program has {known}");
            self.pheromone(name).ok_or_else(missing)
        });
        let only = only.transpose()?;
        let boards = machine.boards.entries().filter(|(of, _)| only.is_none_or(|only| only == *of));
        let mut found: Vec<_> = boards
            .flat_map(|(of, board)| board.traces.iter().map(move |(id, trace)| (id, of, trace)))
            .filter(|(_, _, trace)| sought.trail.is_none_or(|trail| trail == trace.trail))
            .filter(|(_, of, trace)| machine.boards[*of].end(trace) > machine.now)
            .collect();
        found.sort_unstable_by_key(|&(id, of, _)| (id, of));
        let left_out = found.len().saturating_sub(sought.limit);
        let traces = found[left_out..].iter().map(|&(_, of, trace)| {
            let pheromone = &pheromones[of];
            (pheromone.item.name.clone(), trace.record(pheromone.decay, machine.now))
        });
        Ok(TraceListing { traces: traces.collect(), left_out })
    }
}

impl TraceListing {
    /// An object for each trace.
    pub fn to_json(&self) -> serde_json::Value {
        let row = |(name, trace): &(Text, Value)| serde_json::json!({ "pheromone": name, "trace": Json(trace) });
        self.traces.iter().map(row).collect()
    }
}

impl fmt::Display for TraceListing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.traces.is_empty() && self.left_out == 0 {
            return writeln!(f, "There are no traces.");
        }
        if self.left_out > 0 {
            writeln!(f, "Older traces that are not shown: {}", self.left_out)?;
        }
        let short = |text: String| excerpt(&text).trim_matches('`').to_owned();
        let rows = self.traces.iter().map(|(name, trace)| {
            let value = Some(trace.field("value")).filter(|value| value.is_known());
            [
                name.to_string(),
                short(trace.field("place").to_string()),
                tidy(trace.field("strength").as_float().unwrap_or_default()),
                span(trace.field("age").as_millis().unwrap_or_default()),
                trace.field("by").to_string(),
                trace.field("trail").to_string(),
                value.map(|value| short(Literal(value).to_string())).unwrap_or_default(),
            ]
        });
        let head =
            ["Pheromone", "Place", "Strength", "Age", "By", "Trail", "Value"].map(String::from);
        let rows: Vec<_> = [head].into_iter().chain(rows).collect();
        let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
        let widths: [usize; 7] = std::array::from_fn(width);
        rows.iter().try_for_each(|row| {
            let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
            writeln!(f, "{}", cells.collect::<String>().trim_end())
        })
    }
}
