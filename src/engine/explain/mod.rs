//! Tells people what the engine is doing, and why.

mod colony;
mod condition;
mod ladder;
mod output;
mod resource;
mod rule;
pub mod status;
mod timers;
pub mod traces;

pub use condition::values_in;

use super::machine::Machine;
use crate::compile::{Compiled, Named};
use crate::program::eval::World;
use crate::program::{Live, Millis, Part};
use crate::value::{Type, Value, with_unit};

/// A length of time in its two largest units, such as `2min 30s`.
pub fn span(length: Millis) -> String {
    const UNITS: [(Millis, &str); 4] =
        [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s")];
    let Some(index) = UNITS[..3].iter().position(|(size, _)| length >= *size) else {
        return if (1..1000).contains(&length) {
            format!("{length}ms")
        } else {
            format!("{}s", (length / 100) as f64 / 10.0)
        };
    };
    let ((large, name), (small, next)) = (UNITS[index], UNITS[index + 1]);
    match length % large / small {
        0 => format!("{}{name}", length / large),
        rest => format!("{}{name} {rest}{next}", length / large),
    }
}

/// A value with its unit, rounded for people to read.
fn shown(value: &Value, ty: Option<&Type>) -> String {
    // Six significant digits hide the noise of binary fractions.
    let tidy = |number: f64| Value::from(format!("{number:.5e}").parse().unwrap_or(number));
    match (value, ty) {
        (Value::Float(_), Some(Type::Duration)) if value.as_millis() >= Some(0) => {
            span(value.as_millis().unwrap_or(0))
        }
        (Value::Float(number), Some(ty @ Type::Quantity(_))) => with_unit(&tidy(*number), ty),
        _ => with_unit(value, ty.unwrap_or(&Type::Any)),
    }
}

/// An explanation being written.
struct Report<'a> {
    machine: &'a Machine,
    compiled: &'a Compiled,
    lines: Vec<String>,
}

impl Report<'_> {
    fn line(&mut self, depth: usize, text: impl AsRef<str>) {
        self.lines.push(format!("{}{}", "  ".repeat(depth), text.as_ref()));
    }

    fn ago(&self, time: Millis) -> String {
        match self.machine.now - time {
            0 => "just now".into(),
            past => format!("{} ago", span(past)),
        }
    }

    fn left(&self, time: Millis) -> String {
        span((time - self.machine.now).max(0))
    }

    /// A time to come, as a wait and on the local clock.
    fn until(&self, time: Millis) -> String {
        let clock = self
            .machine
            .calendar
            .time_of_day(time)
            .map(|clock| format!(" (until {})", Value::Time(clock / 1000 * 1000)));
        format!("for another {}{}", self.left(time), clock.unwrap_or_default())
    }
}

impl Machine {
    pub(super) fn why(&self, compiled: &Compiled, name: &str) -> Result<String, String> {
        let mut report = Report { machine: self, compiled, lines: Vec::new() };
        match compiled.lookup(name) {
            Some(Named::Rule(rule)) => report.rule(rule),
            Some(Named::Output(output)) => report.output(output),
            Some(Named::Pheromone(id)) => report.pheromone(id),
            Some(Named::Worker(id)) => report.worker(id),
            Some(Named::Plan(id)) => report.plan(id),
            Some(Named::Sense(sense)) => report.value(name, compiled.program.reading(sense)),
            Some(Named::State(state)) => report.value(name, Live::State(state)),
            Some(Named::Signal(signal)) => report.value(name, Live::Signal(signal)),
            Some(Named::Resource(id)) => report.resource(id),
            Some(Named::Link(id)) => {
                report.value(&format!("healthy({name})"), Live::Healthy(Part::Link(id)))
            }
            Some(Named::Device(id)) => report.value(&format!("{name}.online"), Live::Online(id)),
            Some(Named::Invariant(id)) => {
                report.condition(0, &compiled.program.invariants[id].condition)
            }
            Some(Named::Action(action)) => {
                let starts = self.view(compiled).live(Live::Runs(action));
                report.line(0, format!("`{name}` is an action. Its starts so far: {starts}."));
                let mut runs = self.runs.oldest_first();
                runs.retain(|&key| {
                    self.runs[key].progress.running().any(|running| running == action)
                });
                runs.into_iter().for_each(|key| report.run(0, key));
            }
            Some(Named::Event(event)) => {
                report.line(
                    0,
                    format!("`{name}` is an event, so it has no value between occurrences."),
                );
                for &rule in &compiled.listeners[event] {
                    report.line(
                        1,
                        format!("`{}` is `on` it.", compiled.program.rules[rule].item.name),
                    );
                }
            }
            None => {
                let nearest =
                    compiled.names.nearest(name).map(|near| format!("; did you mean `{near}`?"));
                return Err(format!(
                    "nothing that runs or changes is called `{name}`{}",
                    nearest.unwrap_or_default()
                ));
            }
        }
        Ok(report.lines.join("\n"))
    }
}
