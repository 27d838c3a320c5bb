//! What Home Assistant sends becomes an override, as from `hill set`.

use super::entity::{Entity, Subject};
use super::site::Site;
use crate::engine::Input;
use crate::payload::{excerpt, from_text};
use crate::program::Live;
use crate::program::eval::World;

use crate::runtime::turn::Core;
use crate::value::{Value, with_unit};

const LONGEST_COMMAND: usize = 4096;

impl Core {
    pub(super) fn obey(
        &mut self,
        site: &Site,
        entity: &Entity,
        payload: &[u8],
    ) -> Result<(), String> {
        let length =
            site.override_for.ok_or("`override_for` is 0s, so nothing can be overridden")?;
        let (output, hold) = match (entity.subject, read(entity, payload)?) {
            (Subject::Output(output), value) => (output, Some(value)),
            (Subject::Automatic(output), Value::Bool(true)) => (output, None),
            (Subject::Automatic(output), _) if self.engine.is_overridden(output) => return Ok(()),
            (Subject::Automatic(output), _) => {
                (output, Some(self.engine.live(Live::Output(output))))
            }
            (Subject::Sense(_), _) => return Ok(()),
        };
        let (name, ty) = {
            let output = &self.engine.program().outputs[output];
            (&output.item.name, &output.ty)
        };
        self.remark(match &hold {
            Some(value) => {
                format!("Home Assistant overrode `{name}` with {}", with_unit(value, ty))
            }
            None => format!("Home Assistant let go of `{name}`"),
        });
        self.engine.feed(Input::SetOverride(output, hold.map(|value| (value, length))));
        Ok(())
    }
}

fn read(entity: &Entity, payload: &[u8]) -> Result<Value, String> {
    if payload.len() > LONGEST_COMMAND {
        return Err(format!("it is longer than {LONGEST_COMMAND} bytes"));
    }
    let text = str::from_utf8(payload).map_err(|_| "it is not UTF-8 text")?;
    let (value, range) = (from_text(text, &entity.ty)?, entity.range());
    match value.as_float() {
        _ if !value.is_known() => Err(format!("{} is no value", excerpt(text))),
        Some(number) if !range.contains(&number) => {
            Err(format!("{number} is not from {} to {}", range.start(), range.end()))
        }
        _ => Ok(value),
    }
}
