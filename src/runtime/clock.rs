//! The engine's clock, which never steps; the wall clock, which may; and the alarm.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::trouble::Trouble;
use super::turn::Core;
use crate::engine::Input;
use crate::program::{Expr, ExprKind, Live, Millis, Origin, Program, Rule};

/// A turn that comes this much after its time is late.
const LATE: Millis = 250;
/// The wall clock has been stepped if it is this far from where it should be.
const STEP: Millis = 500;
/// How often a busy program looks at the wall clock.
const BUSY_LOOK: Millis = 1000;
/// How often an idle one does, if it uses the calendar.
const IDLE_LOOK: Millis = 60_000;

pub struct Clock {
    began: Instant,
    /// The engine's time at `began`.
    pub start: Millis,
    /// The time of the latest turn.
    pub turn: Millis,
    /// The wall clock less the engine's.
    offset: Millis,
    looked: Millis,
    uses_calendar: bool,
    has_reflexes: bool,
    pub alarm: Rc<Notify>,
    /// When the timekeeper will next take a turn.
    wake: Option<Millis>,
    lateness: Trouble,
}

pub fn wall() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub fn duration(millis: Millis) -> Duration {
    Duration::from_millis(millis.max(0).unsigned_abs())
}

impl Clock {
    /// The engine's clock reads `start`, and the wall clock `wall`, at `began`.
    pub fn new(began: Instant, start: Millis, wall: i64) -> Self {
        Self {
            began,
            start,
            turn: start,
            offset: wall - start,
            looked: start,
            uses_calendar: false,
            has_reflexes: false,
            alarm: Rc::default(),
            wake: None,
            lateness: Trouble::default(),
        }
    }

    pub fn serve(&mut self, program: &Program) {
        self.uses_calendar = uses_calendar(program);
        self.has_reflexes = program.rules.iter().any(Rule::is_reflex);
    }

    /// What the wall clock would have read at the start, had it never been stepped since.
    pub fn wall_at_start(&self) -> i64 {
        self.start + self.offset
    }

    pub fn due(&self) -> Option<Millis> {
        self.uses_calendar.then_some(self.looked + IDLE_LOOK)
    }

    /// Rings only if that is sooner than planned, so that most readings touch no timer.
    #[inline]
    pub fn wake_by(&mut self, due: Option<Millis>) {
        if let Some(due) = due
            && self.wake.is_none_or(|wake| due < wake)
        {
            self.wake = Some(due.max(self.turn));
            self.alarm.notify_one();
        }
    }

    /// The timekeeper is taking its turn, and needs no alarm until it sleeps again.
    pub fn woke(&mut self) {
        self.wake = Some(self.turn);
    }

    pub fn sleep_until(&mut self, due: Option<Millis>) -> Option<Instant> {
        self.wake = due.map(|due| due.max(self.turn));
        self.began.checked_add(duration(due?.saturating_sub(self.start)))
    }
}

impl Core {
    /// Brings the engine to the present.
    #[inline]
    pub fn catch_up(&mut self) {
        let now = self.clock.start + self.clock.began.elapsed().as_millis() as Millis;
        if now == self.clock.turn {
            return;
        }
        self.clock.turn = now;
        self.engine.feed(Input::Advance(now));
        if let Some(wake) = self.clock.wake.filter(|wake| now - wake > LATE) {
            self.report_late(now - wake);
        }
        if now - self.clock.looked >= BUSY_LOOK {
            self.look_at_wall();
        }
    }

    fn report_late(&mut self, by: Millis) {
        self.clock.woke();
        if self.clock.has_reflexes {
            let why = format!("hill was held up, so reflexes may have been {by} ms late");
            if let Some(text) = self.clock.lateness.report(self.clock.turn, why) {
                self.fault(text);
            }
        }
    }

    fn look_at_wall(&mut self) {
        let (now, wall) = (self.now(), wall());
        self.clock.looked = now;
        let step = wall - now - self.clock.offset;
        if step.abs() >= STEP {
            self.clock.offset += step;
            self.engine.feed(Input::SetWallClock(wall));
            self.journal.set_wall(self.clock.wall_at_start());
            self.remark(format!("the wall clock was stepped by {:+} s", step as f64 / 1000.0));
        }
    }
}

fn uses_calendar(program: &Program) -> bool {
    let mut uses = false;
    let mut look = |expr: &Expr| {
        uses |= matches!(
            expr.kind,
            ExprKind::Live(Live::Clock | Live::Today | Live::Now | Live::SunUp)
        );
    };
    let mut exprs: Vec<&Expr> = Vec::new();
    for event in program.events.iter() {
        match &event.origin {
            Origin::Schedule(_) => return true,
            Origin::Edge(condition) => exprs.push(condition),
            _ => {}
        }
    }
    for rule in program.rules.iter() {
        exprs.extend(rule.when.iter().chain(rule.holds.iter().map(|hold| &hold.value)));
    }
    exprs.extend(program.signals.iter().flat_map(|signal| signal.kind.operands()));
    exprs.extend(program.outputs.iter().flat_map(|output| &output.only_if));
    exprs.extend(program.invariants.iter().map(|invariant| &invariant.condition));
    exprs.into_iter().for_each(|expr| expr.walk(&mut look));
    program.actions.iter().for_each(|action| action.walk_exprs(&mut look));
    uses
}
