//! One line for each target, which `benches/run` gathers at its end.

pub fn at_least(what: &str, ratio: f64, bound: f64) {
    report(ratio >= bound, what, ratio, format!("at least {bound}"));
}

pub fn at_most(what: &str, ratio: f64, bound: f64) {
    report(ratio <= bound, what, ratio, format!("at most {bound}"));
}

fn report(is_met: bool, what: &str, ratio: f64, target: String) {
    let (verdict, digits) = (if is_met { "met" } else { "MISSED" }, usize::from(ratio < 100.0) * 2);
    println!("{verdict:6}  {what}: {ratio:.digits$} ({target})");
}
