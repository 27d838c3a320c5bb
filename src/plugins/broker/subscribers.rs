//! The subscribers of a link, and how messages reach them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tokio::sync::Notify;

use crate::plugins::Error;

/// What a subscriber receives.
#[derive(Debug, Clone, Copy)]
pub enum BrokerEvent<'a> {
    /// The server has confirmed the subscription.
    Up,
    Down(&'a Error),
    Message {
        topic: &'a str,
        payload: &'a [u8],
        retained: bool,
    },
    /// A message past the size limit was skipped.
    TooLarge,
}

type Listener = Box<dyn Fn(BrokerEvent<'_>)>;

/// Some subscribers. The list is shared, so that one may subscribe or unsubscribe while the group
/// is given a message.
type Group = Rc<Vec<Rc<Subscriber>>>;

/// The subscribers of one link, by filter.
#[derive(Default)]
pub struct Subscribers {
    by_filter: RefCell<FxHashMap<String, Group>>,
    /// Those whose filters hold an MQTT wildcard.
    with_wildcard: RefCell<Group>,
    changed: Notify,
}

pub struct Subscriber {
    pub filter: String,
    listener: Listener,
    state: Cell<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    New,
    Down,
    Up,
    /// It has had a live message, so a retained one on the same topic is older.
    Current,
    Gone,
}

/// A guard that unsubscribes when it is dropped.
pub struct Subscription<'a> {
    all: &'a Subscribers,
    pub subscriber: Rc<Subscriber>,
}

impl Subscribers {
    pub fn add(&self, filter: &str, listener: Listener) -> Subscription<'_> {
        let state = Cell::new(State::New);
        let subscriber = Rc::new(Subscriber { filter: filter.to_owned(), listener, state });
        let mut by_filter = self.by_filter.borrow_mut();
        Rc::make_mut(by_filter.entry(filter.to_owned()).or_default()).push(subscriber.clone());
        if subscriber.has_wildcard() {
            Rc::make_mut(&mut self.with_wildcard.borrow_mut()).push(subscriber.clone());
        }
        self.changed.notify_one();
        Subscription { all: self, subscriber }
    }

    pub fn all(&self) -> Vec<Rc<Subscriber>> {
        self.by_filter.borrow().values().flat_map(|group| group.iter().cloned()).collect()
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub fn on_lost(&self, why: &Error) {
        self.all().iter().for_each(|each| each.down(why));
    }

    /// Gives an event to those who subscribed with exactly this filter.
    pub fn dispatch(&self, filter: &str, event: BrokerEvent<'_>) {
        let group = self.by_filter.borrow().get(filter).cloned();
        group.iter().flat_map(|group| group.iter()).for_each(|each| each.on_event(event));
    }

    /// Gives an event to those whose wildcard filters pass `matches`.
    #[cfg(feature = "mqtt")]
    pub fn dispatch_wildcard(&self, matches: impl Fn(&str) -> bool, event: BrokerEvent<'_>) {
        let with_wildcard = self.with_wildcard.borrow().clone();
        with_wildcard
            .iter()
            .filter(|each| matches(&each.filter))
            .for_each(|each| each.on_event(event));
    }
}

impl Subscriber {
    pub fn is_up(&self) -> bool {
        matches!(self.state.get(), State::Up | State::Current)
    }

    pub fn up(&self) {
        if matches!(self.state.get(), State::New | State::Down) {
            self.state.set(State::Up);
            (self.listener)(BrokerEvent::Up);
        }
    }

    pub fn down(&self, why: &Error) {
        if !matches!(self.state.get(), State::Down | State::Gone) {
            self.state.set(State::Down);
            (self.listener)(BrokerEvent::Down(why));
        }
    }

    fn has_wildcard(&self) -> bool {
        self.filter.contains(['+', '#'])
    }

    fn on_event(&self, event: BrokerEvent<'_>) {
        // A message may overtake the confirmation.
        self.up();
        match (self.state.get(), event) {
            (State::Gone, _) => return,
            (State::Current, BrokerEvent::Message { retained: true, .. })
                if !self.has_wildcard() =>
            {
                return;
            }
            (_, BrokerEvent::Message { retained: false, .. }) => self.state.set(State::Current),
            _ => {}
        }
        (self.listener)(event);
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let Self { all, subscriber } = self;
        subscriber.state.set(State::Gone);
        let leave =
            |group: &mut Group| Rc::make_mut(group).retain(|each| !Rc::ptr_eq(each, subscriber));
        if subscriber.has_wildcard() {
            leave(&mut all.with_wildcard.borrow_mut());
        }
        let mut by_filter = all.by_filter.borrow_mut();
        if let Some(group) = by_filter.get_mut(&subscriber.filter) {
            leave(group);
            if group.is_empty() {
                by_filter.remove(&subscriber.filter);
            }
        }
        all.changed.notify_one();
    }
}
