//! `{"t": 10, "$cut": "vision"}` and the like.

use crate::payload::{excerpt, parse_duration};
use crate::program::{FaultKind, FaultScope, InjectedFault, Millis, Program};

/// Reads names and perhaps a duration, such as `vision control 200ms`.
pub fn read(
    program: &Program,
    kind: FaultKind,
    text: &str,
) -> Result<(InjectedFault, Millis), String> {
    if program.devices.is_empty() {
        return Err(format!("`{}` is for devices, and the program has none", kind.column()));
    }
    let mut words: Vec<_> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let duration = |word: &&str| parse_duration(word).or(parse_duration(&format!("{word}s"))).ok();
    let length = words.last().and_then(duration);
    words.truncate(words.len() - usize::from(length.is_some()));
    let device = |name| program.devices.ids().find(|&id| program.devices[id].item.name == name);
    let link = |name| program.links.iter().find(|link| link.item.name == name);
    let scope = match words[..] {
        [] => Some(FaultScope::All),
        [name] => device(name)
            .map(FaultScope::Device)
            .or(link(name).map(|it| FaultScope::Link(it.item.name.clone()))),
        [one, other] => {
            device(one).zip(device(other)).map(|(one, other)| FaultScope::Pair(one, other))
        }
        _ => None,
    };
    let fault = scope.and_then(|scope| InjectedFault::new(kind, scope, length.is_some()));
    let wrong = || format!("`{}` takes {}, not {}", kind.column(), kind.takes(), excerpt(text));
    Ok((fault.ok_or_else(wrong)?, length.unwrap_or(0)))
}
