//! Writes a mock that answers as a plugin or a model did, and as slowly.

use super::answers::Answer;
use crate::chat::{End, Reply};
use crate::engine::EffectKind;
use crate::payload::fit;
use crate::program::{Millis, Origin, Program, Target};
use crate::sim::test_text::WAIT_FOR_EVER;
use crate::sim::test_text::literal;
use crate::value::{Type, Value, duration, quoted};

/// The mock's parameters and body. `wall` is the time of the call.
pub fn mock(
    program: &Program,
    call: &EffectKind,
    answer: Option<&(Millis, Answer)>,
    wall: i64,
) -> String {
    let (mut params, mut body) = ("", Vec::new());
    // This opening starts no polls, whose readings are in the test already.
    if let EffectKind::Call { request, .. } = call
        && is_polled(program, request.target)
        && let Some((value, (_, ty))) =
            request.args.iter().zip(&program.functions[request.target.function].params).next()
    {
        params = "first";
        body.push(format!(
            "if first != {} {{ {WAIT_FOR_EVER} }}",
            literal(program, value, ty, wall)
        ));
    }
    match answer {
        None => body.push(WAIT_FOR_EVER.into()),
        Some((took, answer)) => {
            body.extend((*took > 0).then(|| format!("wait {}", duration(*took))));
            body.extend(match answer {
                Ok(value) => {
                    result(program, call, value, wall + took).map(|it| format!("return {it}"))
                }
                Err(why) => Some(format!("fail {}", quoted(why))),
            });
        }
    }
    format!("({params}) {{ {} }}", body.join("; "))
}

fn result(program: &Program, call: &EffectKind, answer: &Value, wall: i64) -> Option<String> {
    if let EffectKind::Call { request, .. } = call {
        let ty = &program.functions[request.target.function].returns;
        return (*ty != Type::Nothing)
            .then(|| literal(program, &fit(answer, ty).unwrap_or_default(), ty, wall));
    }
    match Reply::from_answer(answer)?.end {
        End::Completed(said) => Some(quoted(&said.text)),
        _ => None,
    }
}

fn is_polled(program: &Program, target: Target) -> bool {
    let events = program.events.iter().filter_map(|event| match &event.origin {
        Origin::Declared { source, .. } => source.as_deref(),
        _ => None,
    });
    let mut sources = program.senses.iter().flat_map(|sense| &sense.source).chain(events);
    sources.any(|source| source.endpoint.target == target)
}
