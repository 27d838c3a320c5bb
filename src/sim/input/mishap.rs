//! `{"t": 10, "$cut": "vision"}` and the like.

use crate::payload::{excerpt, parse_duration};
use crate::program::{Millis, Mishap, MishapKind, Program, Reach};

/// Reads names and perhaps a duration, such as `vision control 200ms`.
pub fn read(program: &Program, kind: MishapKind, text: &str) -> Result<(Mishap, Millis), String> {
    if program.devices.is_empty() {
        return Err(format!("`{}` is for devices, and the program has none", kind.column()));
    }
    let mut words: Vec<_> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let duration = |word: &&str| parse_duration(word).or(parse_duration(&format!("{word}s"))).ok();
    let length = words.last().and_then(duration);
    words.truncate(words.len() - usize::from(length.is_some()));
    let device = |name| program.devices.ids().find(|&id| program.devices[id].item.name == name);
    let link = |name| program.links.iter().find(|link| link.item.name == name);
    let reach = match words[..] {
        [] => Some(Reach::All),
        [name] => device(name)
            .map(Reach::Device)
            .or(link(name).map(|it| Reach::Link(it.item.name.clone()))),
        [one, other] => device(one).zip(device(other)).map(|(one, other)| Reach::Pair(one, other)),
        _ => None,
    };
    let mishap = reach.and_then(|reach| Mishap::new(kind, reach, length.is_some()));
    let wrong = || format!("`{}` takes {}, not {}", kind.column(), kind.takes(), excerpt(text));
    Ok((mishap.ok_or_else(wrong)?, length.unwrap_or(0)))
}
