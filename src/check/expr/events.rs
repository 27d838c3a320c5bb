//! Events that are not declared: schedules, and those that other things raise.

use std::str::FromStr;

use super::CallSite;
use crate::check::checker::Checker;
use crate::check::decl::trace_type;
use crate::check::names::Def;
use crate::check::types::Ty;
use crate::diagnostic::Diagnostic;
use crate::program::{Event, EventId, Item, Origin, Schedule};
use crate::source::Span;
use crate::syntax::ast::{self, Name};
use crate::value::{Text, Value};

impl Checker<'_> {
    /// The one event with this name.
    pub fn implied_event(&mut self, name: Text, origin: Origin, ty: Ty, span: Span) -> Def {
        let id = self.implied_events.entry(name.clone()).or_insert_with(|| {
            let item = Item::new(name, span);
            self.program.events.push(Event { item, ty: ty.to_type(), origin })
        });
        Def::Event(*id, ty)
    }

    /// The event that something is or, for a pheromone, raises.
    pub fn as_event(&mut self, def: &Def, span: Span) -> Option<(EventId, Ty)> {
        match def {
            Def::Event(id, ty) => Some((*id, ty.clone())),
            Def::Pheromone(id, ty) => {
                let name = self.program.pheromones[*id].item.name.clone();
                let deposit = self.implied_event(name, Origin::Deposit(*id), trace_type(ty), span);
                self.as_event(&deposit, span)
            }
            _ => None,
        }
    }

    pub fn event(&mut self, expr: &ast::Expr) -> Option<(EventId, Ty)> {
        let def = self.resolve(expr);
        self.as_event(&def, expr.span).or_else(|| self.wrong_kind(&def, expr.span, "an event"))
    }

    /// `daily(06:30)` or `cron("0 6 * * MON")`.
    pub(super) fn schedule(&mut self, callee: &Name, site: CallSite) -> Option<Def> {
        let (name, schedule) = if callee.text == "daily" {
            let [at] = self.arguments(["at"], site)?;
            let time = self.constant(at?, &Ty::Time, "the time of `daily`")?;
            let Value::Time(millis) = time else { return None };
            (format!("daily({time})"), Schedule::Daily(millis))
        } else {
            let [written] = self.arguments(["pattern"], site)?;
            let pattern = self.constant_text(written?, "the pattern of `cron`")?;
            if let Err(why) = croner::Cron::from_str(&pattern) {
                let message = format!("this is not a cron pattern: {why}");
                let advice = "it has a minute, hour, day, month and weekday, as in \"0 6 * * MON\"";
                self.report(
                    Diagnostic::error("invalid-value", written?.span, message).help(advice),
                );
                return None;
            }
            (format!("cron(\"{pattern}\")"), Schedule::Cron(pattern))
        };
        Some(self.implied_event(name.into(), Origin::Schedule(schedule), Ty::Nothing, site.span))
    }
}
