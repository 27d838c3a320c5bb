//! Who has a resource, and who wants it.

use super::Report;
use crate::program::ResourceId;

impl Report<'_> {
    pub(super) fn resource(&mut self, id: ResourceId) {
        let (machine, compiled) = (self.machine, self.compiled);
        let name = &compiled.program.resources[id].name;
        match machine.contest.users[id] {
            Some(run) => {
                let user = self.starter(machine.runs[run].starter);
                self.line(0, format!("`{name}` is in use by {user}."));
                self.run(1, run);
            }
            None => self.line(0, format!("`{name}` is free.")),
        }
        let mut others = Vec::from_iter(
            compiled.starters.entries().filter(|(_, it)| it.resources.contains(&id)),
        );
        others.sort_unstable_by_key(|(_, it)| it.name_order);
        for (other, _) in others {
            let (state, who) = (&machine.starters[other], self.starter(other));
            if state.is_warding {
                self.line(
                    0,
                    format!("{who} is an active or blind reflex, and keeps instincts off it."),
                );
            }
            if !state.queue.is_empty() {
                self.line(0, format!("{who} is waiting: {}.", self.obstacle(other)));
            }
        }
    }
}
