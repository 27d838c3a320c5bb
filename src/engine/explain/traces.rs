//! The traces on the boards, as `hill board` lists them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::colony::tidy;
use super::span;
use crate::compile::Named;
use crate::engine::colony::Boards;
use crate::engine::signals::View;
use crate::payload::excerpt;
use crate::value::{Json, Literal, Text, Value};

/// Which traces to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TraceFilter {
    pub pheromone: Option<String>,
    pub trail: Option<u64>,
    /// How many of the newest to list.
    #[serde(rename = "most")]
    pub limit: usize,
}

/// Traces, oldest first. It prints as a table.
#[derive(Debug, Default)]
pub struct TraceListing {
    pub traces: Vec<(Text, Value)>,
    /// How many older ones there are.
    pub left_out: usize,
}

impl TraceListing {
    /// Lists the traces that are sought. The error says that there is no such pheromone.
    pub(in crate::engine) fn new(
        view: View,
        boards: &Boards,
        sought: &TraceFilter,
    ) -> Result<Self, String> {
        let (pheromones, now) = (&view.compiled.program.pheromones, view.time);
        let only = sought.pheromone.as_ref().map(|name| {
            let names: Vec<_> = pheromones.iter().map(|it| format!("`{}`", it.item.name)).collect();
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            let missing = || format!("there is no pheromone `{name}`; the program has {known}");
            if let Some(Named::Pheromone(id)) = view.compiled.lookup(name) {
                Ok(id)
            } else {
                Err(missing())
            }
        });
        let only = only.transpose()?;
        let listed = pheromones.ids().filter(|&of| only.is_none_or(|only| only == of));
        let mut found: Vec<_> = listed
            .flat_map(|of| boards.of(of).traces.iter().map(move |(id, trace)| (id, of, trace)))
            .filter(|(_, _, trace)| sought.trail.is_none_or(|trail| trail == trace.trail))
            .filter(|(_, of, trace)| boards.of(*of).end(trace) > now)
            .collect();
        found.sort_unstable_by_key(|&(id, of, _)| (id, of));
        let left_out = found.len().saturating_sub(sought.limit);
        let traces = found[left_out..].iter().map(|&(_, of, trace)| {
            let pheromone = &pheromones[of];
            (pheromone.item.name.clone(), trace.record(pheromone.decay, now))
        });
        Ok(TraceListing { traces: traces.collect(), left_out })
    }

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
