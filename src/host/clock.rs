//! Keeps the engine's clock, notices steps of the wall clock, and notices being held up.

use super::context::Context;
use super::errors::RateLimitedErrors;
use super::protocol::{Action, Time};
use super::timeline::Timeline;
use crate::engine::Input;
use crate::program::{ExprKind, Live, Millis, Origin, Program, Rule};

/// How long after a deadline the host counts as held up.
const MAX_DELAY: Millis = 250;
/// The wall clock has been stepped if it is this far from where it should be.
const MIN_STEP: Millis = 500;
/// How often an idle program that uses the calendar looks at the wall clock.
const CHECK_INTERVAL: Millis = 60_000;

pub struct Clock {
    /// The engine's time when the host was made.
    start: Millis,
    /// The wall clock less the engine's.
    offset: Millis,
    uses_calendar: bool,
    has_reflexes: bool,
    /// The deadline that the driver was last given.
    promised: Option<Millis>,
    delays: RateLimitedErrors,
}

impl Clock {
    /// The engine's clock reads `start` when the wall clock reads `wall`.
    pub fn new(start: Millis, wall: i64) -> Self {
        Self {
            start,
            offset: wall - start,
            uses_calendar: false,
            has_reflexes: false,
            promised: None,
            delays: RateLimitedErrors::default(),
        }
    }

    /// A virtual clock is never stepped or late, so it is not watched.
    pub fn configure(&mut self, program: &Program, is_virtual: bool) {
        self.uses_calendar = !is_virtual && uses_calendar(program);
        self.has_reflexes = !is_virtual && program.rules.iter().any(Rule::is_reflex);
    }

    pub fn start(&self) -> Millis {
        self.start
    }

    /// What the wall clock reads at a time of the engine's.
    pub fn wall(&self, now: Millis) -> i64 {
        now + self.offset
    }

    /// Brings the engine to the present.
    #[inline]
    pub fn advance(&mut self, cx: &mut Context, timeline: &mut Timeline, time: Time) {
        let now = self.start.saturating_add(time.elapsed);
        if now <= cx.now() {
            return;
        }
        cx.advance(now);
        if let Some(promised) = self.promised.take_if(|promised| now - *promised > MAX_DELAY) {
            self.report_delay(cx, now - promised);
        }
        let step = time.wall - now - self.offset;
        if step.abs() >= MIN_STEP {
            self.follow_step(cx, step);
            timeline.on_step(cx, step);
        }
    }

    /// Adds its own deadline to the rest of the host's, and gives it as the driver counts time.
    #[inline]
    pub fn promise(&mut self, now: Millis, deadline: Option<Millis>) -> Option<Millis> {
        let check = self.uses_calendar.then_some(now + CHECK_INTERVAL);
        let deadline = deadline.into_iter().chain(check).min().map(|due| due.max(now));
        self.promised = deadline.filter(|_| self.has_reflexes);
        Some(deadline? - self.start)
    }

    #[cold]
    fn report_delay(&mut self, cx: &mut Context, delay: Millis) {
        let why = format!("hill was held up, so reflexes may have been {delay} ms late");
        if let Some(text) = self.delays.report(cx.now(), &why) {
            cx.fault(text);
        }
    }

    #[cold]
    fn follow_step(&mut self, cx: &mut Context, step: Millis) {
        self.offset += step;
        cx.feed(Input::SetWallClock(cx.now() + self.offset));
        cx.push(Action::ClockStepped(self.start + self.offset));
        cx.note(format!("the wall clock was stepped by {:+} s", step as f64 / 1000.0));
    }
}

fn uses_calendar(program: &Program) -> bool {
    let mut uses = program.events.iter().any(|event| matches!(event.origin, Origin::Schedule(_)));
    program.walk_exprs(&mut |expr| {
        use Live::{Clock, Now, SunUp, Today};
        uses |= matches!(expr.kind, ExprKind::Live(Clock | Today | Now | SunUp));
    });
    uses
}
