//! Gives the program the sizes of its units.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::Base;
use crate::check::checker::Checker;
use crate::check::names::EntityId;
use crate::program::{UnitSize, UnitSizes, Units};
use crate::value::Text;

/// The size of every standard unit, used or not: a saved value may be in any of them.
pub fn units(checker: &mut Checker) -> Units {
    static STANDARD: OnceLock<Arc<UnitSizes>> = OnceLock::new();
    let standard = STANDARD.get_or_init(|| {
        let units = checker.names.standard_units.clone();
        units.keys().for_each(|name| drop(checker.standard_unit(name)));
        Arc::new(sizes(checker, &units))
    });
    Units::new(standard.clone(), sizes(checker, &checker.names.units))
}

fn sizes(checker: &Checker, units: &FxHashMap<Text, EntityId>) -> UnitSizes {
    let entities = &checker.names.entities;
    let name_of = |base| match base {
        Base::Second => "s".into(),
        Base::Percent => "%".into(),
        Base::Celsius => "degC".into(),
        Base::Fahrenheit => "degF".into(),
        Base::Kelvin => "K".into(),
        Base::Declared(index) => entities.rows()[index].item.short_name().into(),
    };
    let size = |(name, &id): (&Text, &EntityId)| {
        let ty = entities[id].def()?.ty();
        let measure = ty.unit()?.measure();
        let (times, over) = (measure.size.times as f64, measure.size.over as f64);
        let bases = measure.dimension().iter().map(|&(base, power)| (name_of(base), power));
        Some((name.clone(), UnitSize { times, over, bases: bases.collect() }))
    };
    units.iter().filter_map(size).collect()
}
