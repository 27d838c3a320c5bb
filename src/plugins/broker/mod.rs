//! Publish and subscribe, the same on MQTT, NATS and Redis: one link that keeps itself connected.

#[cfg(any(feature = "mqtt", feature = "redis"))]
pub(super) mod dial;
pub(super) mod server;
mod subscribers;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout};

use super::task::Task;
use super::{Args, Error, Feed, Health, Payload, Pending, Plugin, Update, payload};
use crate::value::Value;

pub(super) use subscribers::Subscribers;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How often an idle connection is asked whether it is still there.
pub(super) const PING_EVERY: Duration = Duration::from_secs(10);

/// What a subscriber hears.
#[derive(Debug, Clone, Copy)]
pub enum News<'a> {
    /// The server has confirmed the subscription.
    Up,
    Down(&'a Error),
    Message { topic: &'a str, payload: &'a [u8], retained: bool },
    /// A message past the size limit was skipped.
    TooLarge,
}

/// What differs between brokers.
pub(super) trait Protocol {
    /// The server's host and port, for messages.
    fn address(&self) -> &str;

    /// Connects and logs in. The future that comes with the connection does its reading and
    /// writing, and ends when it is lost.
    fn connect(&self, subscribers: Rc<Subscribers>) -> Pending<'_, Connected>;

    fn check_topic(&self, topic: &str) -> Result<(), Error>;

    fn check_filter(&self, filter: &str) -> Result<(), Error>;

    /// For each filter, the one to ask the server for.
    fn cover(&self, filters: &[&str]) -> Vec<String> {
        filters.iter().map(|&filter| filter.to_owned()).collect()
    }
}

pub(super) type Connected = (Rc<dyn Connection>, Pending<'static, ()>);

/// One connection. Each request ends when the server has confirmed it, and none outlives the
/// connection, so an old write cannot be sent after a newer one.
pub(super) trait Connection {
    fn publish<'a>(&'a self, topic: &'a str, payload: &'a [u8], retain: bool) -> Pending<'a, ()>;

    fn subscribe<'a>(&'a self, filter: &'a str) -> Pending<'a, ()>;

    fn unsubscribe<'a>(&'a self, filter: &'a str) -> Pending<'a, ()>;

    fn close(&self) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }
}

/// A link to a broker. It connects in the background, and again whenever it has to.
pub struct Broker {
    link: Rc<Link>,
    /// Keeps the publishes that wait for the first connection in order.
    turn: Mutex<()>,
    keeper: Task,
}

struct Link {
    protocol: Box<dyn Protocol>,
    subscribers: Rc<Subscribers>,
    connection: RefCell<Option<Rc<dyn Connection>>>,
    health: watch::Sender<Health>,
}

impl Broker {
    pub(super) fn new(protocol: impl Protocol + 'static) -> Self {
        let link = Rc::new(Link {
            protocol: Box::new(protocol),
            subscribers: Rc::default(),
            connection: RefCell::default(),
            health: watch::Sender::new(Health::Connecting),
        });
        let keeper = Task::spawn(link.clone().stay_connected());
        Self { link, turn: Mutex::new(()), keeper }
    }

    /// Sends a message, and waits until the server has it. It fails at once while the link is
    /// down. Only MQTT retains.
    pub async fn publish(&self, topic: &str, payload: &[u8], retain: bool) -> Result<(), Error> {
        self.link.protocol.check_topic(topic)?;
        payload::check_size(payload.len())?;
        let mut health = self.link.health.subscribe();
        let turn = self.turn.lock().await;
        let state = health.wait_for(|health| *health != Health::Connecting).await;
        if let Health::Down(why) = &*state.map_err(Error::new)? {
            return Err(why.clone());
        }
        drop(turn);
        let lost = || Error::new(format!("lost {} before it answered", self.link.address()));
        let connection = self.link.connection.borrow().clone().ok_or_else(lost)?;
        tokio::select! {
            biased;
            sent = connection.publish(topic, payload, retain) => sent,
            _ = health.changed() => Err(lost()),
        }
    }

    /// Tells `listener` what arrives for `filter`, across reconnects, until it is dropped. It
    /// returns only if the filter is not valid.
    pub async fn subscribe(
        &self,
        filter: &str,
        listener: impl Fn(News<'_>) + 'static,
    ) -> Result<(), Error> {
        self.link.protocol.check_filter(filter)?;
        let subscription = self.link.subscribers.add(filter, Box::new(listener));
        let health = self.link.health.borrow().clone();
        if let Health::Down(why) = health {
            subscription.subscriber.down(&why);
        }
        pending().await
    }
}

impl Plugin for Broker {
    fn call<'a>(&'a self, function: &'a str, args: Args) -> Pending<'a, Value> {
        Box::pin(async move {
            if function != "publish" {
                return Err(Error::no_function(function));
            }
            let retain = args.value(2).as_bool().unwrap_or(false);
            self.publish(args.text(0)?, &payload::encode(args.value(1))?, retain).await?;
            Ok(Value::Unknown)
        })
    }

    fn stream<'a>(&'a self, function: &'a str, args: Args, feed: Feed) -> Pending<'a, ()> {
        Box::pin(async move {
            if function != "topic" {
                return Err(Error::no_function(function));
            }
            let listener = move |news: News<'_>| match news {
                News::Up => feed.up(),
                News::Down(why) => feed.down(why),
                News::TooLarge => feed.value(&Value::Unknown),
                News::Message { payload, retained, .. } => {
                    feed.send(Update::Message { payload: Payload::Raw(payload), retained });
                }
            };
            self.subscribe(args.text(0)?, listener).await
        })
    }

    fn health(&self) -> Option<watch::Receiver<Health>> {
        Some(self.link.health.subscribe())
    }

    fn close(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let connection = self.link.connection.take();
            let closed = match connection {
                Some(connection) => connection.close().await,
                None => Ok(()),
            };
            self.keeper.stop();
            self.link.health.send_replace(Health::Down(Error::new("the link is closed")));
            closed
        })
    }

    fn broker(&self) -> Option<&Broker> {
        Some(self)
    }
}

impl Link {
    fn address(&self) -> &str {
        self.protocol.address()
    }

    async fn stay_connected(self: Rc<Self>) {
        let mut connections = 0;
        let mut pause = FIRST_PAUSE;
        loop {
            let attempt = timeout(CONNECT_TIMEOUT, self.protocol.connect(self.subscribers.clone()));
            let why = match attempt.await.unwrap_or_else(|_| Err(Error::new("no answer"))) {
                Ok((connection, traffic)) => {
                    let since = Instant::now();
                    connections += 1;
                    self.connection.replace(Some(connection.clone()));
                    self.health.send_replace(Health::Up(connections));
                    let ended = tokio::select! {
                        biased;
                        ended = self.stay_subscribed(&*connection) => ended,
                        ended = traffic => ended,
                    };
                    if self.connection.take().is_none() {
                        return; // Closed on purpose.
                    }
                    // A server that accepts and then hangs up is not hammered.
                    if since.elapsed() > LONGEST_PAUSE {
                        pause = FIRST_PAUSE;
                    }
                    let why = ended.err().unwrap_or_else(|| Error::new("the server hung up"));
                    Error::new(format!("lost {}: {why}", self.address()))
                }
                Err(why) => Error::new(format!("cannot connect to {}: {why}", self.address())),
            };
            let down = Health::Down(why.clone());
            if *self.health.borrow() != down {
                self.health.send_replace(down);
            }
            self.subscribers.lost(&why);
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Keeps the server's subscriptions in step with ours.
    async fn stay_subscribed(&self, connection: &dyn Connection) -> Result<(), Error> {
        let mut held = BTreeSet::<String>::new();
        loop {
            let subscribers = self.subscribers.all();
            let filters: Vec<_> = subscribers.iter().map(|each| each.filter.as_str()).collect();
            let mut wanted = BTreeMap::<_, Vec<_>>::new();
            for (filter, subscriber) in self.protocol.cover(&filters).into_iter().zip(&subscribers) {
                wanted.entry(filter).or_default().push(subscriber);
            }
            // A newcomer asks again for a filter that is held, to get its retained messages.
            let asking = wanted.iter().filter(|(filter, served)| {
                !held.contains(*filter) || served.iter().any(|each| !each.is_up())
            });
            join_all(asking.map(|(filter, served)| async move {
                match connection.subscribe(filter).await {
                    Ok(()) => served.iter().for_each(|each| each.up()),
                    Err(why) => served.iter().for_each(|each| each.down(&why)),
                }
            }))
            .await;
            for filter in held.iter().filter(|filter| !wanted.contains_key(*filter)) {
                connection.unsubscribe(filter).await?;
            }
            held = wanted.into_keys().collect();
            self.subscribers.changed().await;
        }
    }
}
