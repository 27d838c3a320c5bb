//! The calls of a period with their answers, read ahead so that they can be given again.

use rustc_hash::FxHashMap;

use super::{Moment, Period, Player};
use crate::engine::{CallId, Effect, EffectKind, Input};
use crate::program::{Millis, Program};
use crate::recording::{Error, Recording};
use crate::trace::target_name;
use crate::value::{Text, Value};

pub type Answer = Result<Value, Text>;

/// A recorded call.
pub struct Exchange {
    pub call: CallId,
    /// When it was made, on the wall clock.
    pub sent: i64,
    /// How long the answer took, and what it was, if it ever came.
    pub answer: Option<(Millis, Answer)>,
}

/// The calls of each target, such as `hub.publish` or a model, in order.
pub type Exchanges = FxHashMap<String, Vec<Exchange>>;

/// The call that an effect makes, if it makes one, and its target.
pub fn call_of(program: &Program, effect: &Effect) -> Option<(CallId, String)> {
    match &effect.kind {
        EffectKind::Call { call, request } => Some((*call, target_name(program, request.target))),
        EffectKind::Ask { call, prompt } => {
            Some((*call, program.models[prompt.model].item.name.to_string()))
        }
        _ => None,
    }
}

pub fn read(recording: &Recording, period: Period) -> Result<Exchanges, Error> {
    let mut player = Player::new(recording, period)?;
    let (mut exchanges, mut open) = (Exchanges::default(), FxHashMap::default());
    while let Some(moment) = player.next_moment()? {
        match moment {
            Moment::Effect(effect) => {
                let Some((call, target)) = call_of(player.engine().program(), &effect) else {
                    continue;
                };
                let earlier = exchanges.entry(target.clone()).or_default();
                open.insert(call, (target, earlier.len(), effect.at));
                earlier.push(Exchange { call, sent: player.wall(effect.at), answer: None });
            }
            Moment::Input(Input::Answer(call, answer)) => {
                if let Some((target, index, sent)) = open.remove(&call)
                    && let Some(all) = exchanges.get_mut(&target)
                {
                    all[index].answer = Some((player.engine().now() - sent, answer));
                }
            }
            _ => {}
        }
    }
    Ok(exchanges)
}
