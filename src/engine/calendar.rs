//! The wall clock: `clock`, `today`, `now`, `sun.up` and scheduled events.

use jiff::tz::TimeZone;

use super::EffectKind;
use super::almanac::Almanac;
use super::machine::Machine;
use super::saved::Key;
use super::timers::{NEVER, Owner};
use super::values::Offsets;
use crate::compile::Compiled;
use crate::compile::graph::NodeId;
use crate::program::{EventId, Id, Live, Millis, Origin, Table};
use crate::value::Value;

/// A scheduled time that was missed still fires if it is less late than this.
const GRACE: Millis = 10 * 60 * 1000;

pub struct Calendar {
    almanac: Almanac,
    /// The wall clock, less the engine's.
    pub offset: i64,
    /// A wall clock that is earlier than this is plainly wrong.
    pub floor: i64,
    /// For each scheduled event, the wall time up to which it has fired or been missed.
    pub handled: Table<EventId, i64>,
}

impl Calendar {
    pub fn new(compiled: &Compiled, zone: TimeZone, wall: i64) -> Self {
        Self {
            almanac: Almanac { zone, position: compiled.program.site.position },
            offset: wall,
            floor: i64::MIN,
            handled: compiled.program.events.map(|_| wall - 1),
        }
    }

    /// What the local clock reads at a time of the engine's.
    pub fn time_of_day(&self, time: Millis) -> Option<i64> {
        Some(self.almanac.page(time.checked_add(self.offset)?)?.time_of_day)
    }
}

impl Machine {
    pub(super) fn wall(&self) -> i64 {
        self.now + self.calendar.offset
    }

    pub(super) fn set_wall_clock(&mut self, compiled: &Compiled, wall: i64) {
        self.calendar.offset = wall - self.now;
        self.values.dirty.extend(compiled.graph.calendar.as_slice());
        self.review_schedules(compiled);
    }

    pub(super) fn review_schedules(&mut self, compiled: &Compiled) {
        for (id, event) in compiled.program.events.entries() {
            if let Origin::Schedule(_) = event.origin {
                self.timers.set(Owner::Schedule, id.index(), self.now);
            }
        }
    }

    pub(super) fn update_calendar(&mut self, compiled: &Compiled, node: NodeId) {
        let (wall, Calendar { almanac, offset, floor, .. }) = (self.wall(), &self.calendar);
        let page = almanac.page(wall).filter(|_| wall >= *floor);
        let ends = page.as_ref().map(|page| page.ends).or((wall < *floor).then_some(*floor));
        self.timers.set(Owner::Node, node.index(), ends.map_or(NEVER, |ends| ends - offset));

        let values = &mut self.values;
        values.offsets = (page.as_ref())
            .map(|page| Offsets { wall: *offset, time_of_day: page.time_of_day - self.now });
        values.touch(compiled, compiled.graph.layout.slot(Live::Clock));
        values.touch(compiled, compiled.graph.layout.slot(Live::Now));
        values.set_live(compiled, Live::SunUp, page.as_ref().and_then(|page| page.sun_is_up));
        values.set_live(compiled, Live::Today, page.map(|page| page.today));
    }

    pub(super) fn check_schedule(&mut self, compiled: &Compiled, id: EventId) {
        let (event, wall) = (&compiled.program.events[id], self.wall());
        let Origin::Schedule(schedule) = &event.origin else { return };
        while let Some(due) = self.calendar.almanac.next(schedule, self.calendar.handled[id]) {
            if due.max(self.calendar.floor) > wall {
                let due = due.max(self.calendar.floor) - self.calendar.offset;
                return self.timers.set(Owner::Schedule, id.index(), due);
            }
            if wall - due < GRACE {
                self.calendar.handled[id] = due;
                self.report(EffectKind::Raised { event: id, value: Value::Unknown });
                self.events.raise(id, Value::Unknown, false);
            } else {
                self.calendar.handled[id] = wall - GRACE;
                let (name, due) = (&event.item.name, Value::Timestamp(due));
                self.fault(format!("`{name}` was missed at {due}, and it is too late to fire it"));
            }
            self.unsaved.insert(Key::Schedule(id));
        }
    }
}
