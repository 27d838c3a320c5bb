//! Devices, and what is placed on them.

use serde::{Deserialize, Serialize};

use super::{
    ActionId, EventId, Item, LinkId, Millis, OutputId, ResourceId, RuleId, SenseId, StateId,
    WorkerId,
};
use crate::source::Span;
use crate::value::Text;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Device {
    pub item: Item,
    pub via: Vec<LinkId>,
    /// What `runs` names, with agents spelled out, and where it names it.
    pub runs: Vec<(Placed, Span)>,
    /// Where it says `runs *`.
    pub runs_the_rest: Option<Span>,
    /// What its plugins may touch. `None` allows everything.
    pub allow: Option<Vec<Text>>,
    /// `silence D`: how long it may go unheard before it counts as offline.
    pub silence: Millis,
}

/// Something that is on one device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Placed {
    Sense(SenseId),
    Event(EventId),
    Output(OutputId),
    State(StateId),
    Resource(ResourceId),
    Rule(RuleId),
    Action(ActionId),
    Worker(WorkerId),
}
