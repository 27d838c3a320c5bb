//! Follows the connections that links keep.

use rustc_hash::FxHashMap;

use super::context::Context;
use super::errors::RateLimitedErrors;
use super::link::Link;
use super::protocol::LinkState;
use super::status::Connection;
use crate::engine::Input;
use crate::program::{LinkId, Part};
use crate::value::Text;

/// The state of each link that is in use, by its key.
#[derive(Default)]
pub struct Connections(FxHashMap<Text, State>);

#[derive(Default)]
struct State {
    /// Only a link that the program declares has a health in it.
    id: Option<LinkId>,
    /// The number of its latest connection. `None` if it keeps no connection.
    number: Option<u64>,
    errors: RateLimitedErrors,
}

impl Connections {
    pub fn configure(&mut self, cx: &Context) {
        let mut old = std::mem::take(&mut self.0);
        for link in cx.links().in_use() {
            let state = old.remove(link.key()).unwrap_or_default();
            self.0.insert(link.key().clone(), State { id: None, ..state });
        }
        for (id, link) in cx.links().declared().entries() {
            self.0.entry(link.key().clone()).or_default().id = Some(id);
        }
    }

    /// Whether the link keeps a connection, and so notices by itself when that is lost.
    pub fn is_watched(&self, link: &Link) -> bool {
        self.0.get(link.key()).is_some_and(|state| state.number.is_some())
    }

    /// Gives the number of the connection, if this is the first news of it.
    pub fn update(&mut self, cx: &mut Context, link: &Link, news: LinkState) -> Option<u64> {
        let state = self.0.get_mut(link.key())?;
        let latest = state.number.get_or_insert(0);
        if let Some(id) = state.id {
            let name = cx.program().links[id].item.name.clone();
            match &news {
                LinkState::Connecting => return None,
                LinkState::Up(_) if state.errors.recover() => {
                    cx.note(format!("the link `{name}` is up"));
                }
                LinkState::Up(_) => {}
                LinkState::Down(why) => {
                    if let Some(text) = state.errors.report(cx.now(), why) {
                        cx.fault(format!("the link `{name}` is down: {text}"));
                    }
                }
            }
            cx.feed(Input::SetHealthy(Part::Link(id), matches!(news, LinkState::Up(_))));
        }
        let LinkState::Up(number) = news else { return None };
        (std::mem::replace(latest, number) != number).then_some(number)
    }

    pub fn connections(&self, cx: &Context) -> impl Iterator<Item = Connection> {
        let links = cx.links().declared().iter();
        links.map(|link| Connection::new(&link.name, "link", &self.0[link.key()].errors))
    }
}
