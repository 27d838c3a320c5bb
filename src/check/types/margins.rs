//! Keeps a margin such as `4degF` from becoming the temperature -15.6 °C.
//!
//! A sense reads a temperature, but a number that is written in the program may be either kind.
//! It converts as a temperature, and from then on can be compared and assigned, and no more.

use super::{Change, Typed, Unit};
use crate::check::checker::Checker;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

impl Checker<'_> {
    /// Reports operands of the arithmetic at `span` that might be margins on another scale.
    pub fn may_compute_with<'t>(
        &mut self,
        operands: impl IntoIterator<Item = &'t Typed>,
        span: Span,
    ) -> bool {
        let units = operands.into_iter().filter_map(|it| it.ty.item().unwrap_or(&it.ty).unit());
        units.filter(|unit| !self.may_be_margin(unit, span)).count() == 0
    }

    /// Reports it if a value in `unit`, which may be taken for a margin at `span`, has been
    /// converted as a temperature.
    pub fn may_be_margin(&mut self, unit: &Unit, span: Span) -> bool {
        let Some(chosen) = unit.rescaled_choice() else { return true };
        let (name, text) = (unit.name(), self.quote(chosen.span));
        let message =
            format!("{text} could be a temperature or a margin, which differ in `{name}`");
        let error = Diagnostic::error("unit-mismatch", chosen.span, message)
            .label(chosen.span, format!("this is in `{}`", chosen.unit.name()))
            .label(span, format!("it is computed with here, in `{name}`"));
        let change = chosen.unit.change_to(&unit.plain()).unwrap_or(Change::NONE);
        let shown = |number: f64| format!("`{}{name}`", (number * 100.0).round() / 100.0 + 0.0);
        self.report(error.help(match chosen.number.map(|it| change.apply_exactly(it)) {
            Some(temperature) => format!(
                "write {} for the temperature, or {} for the margin",
                shown(temperature),
                shown(temperature - change.apply_exactly(0.0)),
            ),
            None => format!("keep it in `{name}`"),
        }));
        false
    }
}
