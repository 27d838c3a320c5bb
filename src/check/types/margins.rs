//! Keeps a margin such as `4degF` from becoming the temperature -15.6 °C.
//!
//! A sense reads a temperature, but a number that is written in the program may be either kind.
//! It converts as a temperature, and from then on can be compared and assigned, and no more.

use std::rc::Rc;

use super::{Change, Ty, Typed, Unit};
use crate::check::checker::Checker;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// A constant or a state, of which nothing says whether it is a temperature or a margin.
#[derive(Debug)]
pub struct Chosen {
    span: Span,
    number: Option<f64>,
    unit: Unit,
}

/// The [`Chosen`] number that a temperature may be.
#[derive(Debug, Clone)]
pub struct Choice {
    chosen: Rc<Chosen>,
    pub has_changed_scale: bool,
}

impl Choice {
    /// Of two that one value may be, the one that is more in doubt.
    pub fn either(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        [b, a].into_iter().flatten().max_by_key(|choice| choice.has_changed_scale)
    }
}

impl Unit {
    /// The choice behind a value in this unit, once it is in the unit `to`.
    pub fn choice_in(&self, to: &Self) -> Option<Choice> {
        let mut choice = self.choice.clone()?;
        choice.has_changed_scale |= !self.has_dimension_of(to);
        Some(choice)
    }

    fn rescaled_choice(&self) -> Option<&Chosen> {
        self.choice.as_ref().filter(|it| it.has_changed_scale).map(|it| &*it.chosen)
    }
}

impl Ty {
    /// The same, with each temperature in it changed so.
    fn with_temperatures(&self, change: &impl Fn(&mut Unit)) -> Ty {
        match self {
            _ if !self.has_temperature() => self.clone(),
            Ty::List(item) => Ty::list(item.with_temperatures(change)),
            Ty::Record(fields) => {
                Ty::record(fields.iter().map(|(name, ty)| (&**name, ty.with_temperatures(change))))
            }
            Ty::Quantity(unit) => {
                let mut unit = unit.clone();
                change(&mut unit);
                Ty::Quantity(unit)
            }
            _ => self.clone(),
        }
    }

    /// As the type of the constant or the state at `span`.
    pub fn chosen(&self, span: Span, number: Option<f64>) -> Ty {
        self.with_temperatures(&|unit| {
            if unit.rescaled_choice().is_none() {
                let chosen = Rc::new(Chosen { span, number, unit: unit.plain() });
                unit.choice = Some(Choice { chosen, has_changed_scale: false });
            }
        })
    }

    /// As the type of something that comes from a reading.
    pub fn measured(&self) -> Ty {
        self.with_temperatures(&|unit| {
            unit.choice.take_if(|choice| !choice.has_changed_scale);
        })
    }

    /// With nothing known of where its temperatures come from, or are kept.
    pub fn plain(&self) -> Ty {
        self.with_temperatures(&|unit| *unit = unit.plain())
    }

    pub fn is_chosen(&self) -> bool {
        self.unit().is_some_and(|unit| unit.choice.is_some())
    }
}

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
