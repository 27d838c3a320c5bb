//! A recording as a stage, on the wall clock.

use super::{Audience, Stage};
use crate::engine::{Engine, Input};
use crate::program::Millis;
use crate::recording::Error;
use crate::sim::Watcher;
use crate::sim::replay::{Moment, Player};

pub struct Recorded {
    player: Player,
    audience: Audience,
}

impl Recorded {
    /// Plays up to the start of the player's period.
    pub fn new(player: Player, audience: Audience) -> Result<Self, Error> {
        let mut stage = Self { player, audience };
        stage.play_to(i64::MIN)?;
        Ok(stage)
    }
}

impl Stage for Recorded {
    type Error = Error;
    const IS_CHANGEABLE: bool = false;

    fn parts(&mut self) -> (&Engine, &mut Audience) {
        (self.player.engine(), &mut self.audience)
    }

    fn now(&self) -> Millis {
        self.player.wall_now()
    }

    fn due(&mut self) -> Option<Millis> {
        self.player.due()
    }

    fn play_to(&mut self, time: Millis) -> Result<(), Error> {
        while let Some(moment) = self.player.next_moment_by(time)? {
            let (engine, audience) = (self.player.engine(), &mut self.audience);
            let _ = match moment {
                Moment::Effect(effect) => audience.effect(engine, &effect),
                Moment::Note(kind, text) => audience.note(engine.now(), kind, &text),
                Moment::Warning(text) => audience.note(engine.now(), "warning", &text),
                Moment::Began(_) | Moment::Input(Input::SetWallClock(_)) => {
                    audience.trace = self.player.trace(audience.trace.json);
                    continue;
                }
                Moment::Input(_) => continue,
            };
        }
        self.audience.settled(self.player.engine());
        Ok(())
    }
}
