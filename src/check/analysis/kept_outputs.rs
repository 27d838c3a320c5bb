//! An output with `keep_at_stop` stays on with no hill to keep its limits.

use crate::diagnostic::Diagnostic;
use crate::program::Program;

pub fn check(program: &Program) -> Vec<Diagnostic> {
    let kept = program.outputs.entries().filter(|(_, output)| output.keep_at_stop);
    let errors = kept.filter_map(|(id, output)| {
        let limits = [
            ("max_on", output.max_on.is_some()),
            ("quota", output.quota.is_some()),
            ("only_if", output.only_if.is_some()),
            ("exclusive", program.exclusives.iter().any(|it| it.outputs.contains(&id))),
        ];
        let (limit, _) = limits.into_iter().find(|(_, is_there)| *is_there)?;
        let message =
            format!("`{}` cannot have both `keep_at_stop` and `{limit}`", output.item.name);
        let error = Diagnostic::error("misplaced", output.item.span, message);
        Some(error.help("nothing keeps a limit while hill is stopped; remove one of the two"))
    });
    errors.collect()
}
