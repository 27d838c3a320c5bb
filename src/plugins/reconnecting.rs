//! A connection that is kept open: to a broker, a serial port or a child process.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout};

use super::task::Task;
use super::{Error, Feed, Health, Pending};
use crate::backoff::Backoff;

const BACKOFF: Backoff = Backoff { first: 100, max: 5000 };

/// A connection, and the future that does its reading and writing and ends when it is lost.
pub type Opened<C> = (Rc<C>, Pending<'static, ()>);

/// Makes connections of the type `C`.
pub trait Opener<C: ?Sized>: 'static {
    /// How long one attempt may take.
    const OPEN_TIMEOUT: Duration = Duration::from_secs(10);

    /// What is at the other end, for messages.
    fn name(&self) -> &str;

    fn open(&self) -> impl Future<Output = Result<Opened<C>, Error>>;

    /// Called after each failed attempt and each loss.
    fn on_down(&self, _why: &Error) {}
}

/// A connection that opens in the background, and again after each loss. No request outlives its
/// connection, so an old write is never sent after a newer one.
pub struct Reconnecting<C: ?Sized> {
    state: Rc<State<C>>,
    /// Keeps the requests that wait for the first attempt in order.
    turn: Mutex<()>,
    task: Task,
}

struct State<C: ?Sized> {
    name: String,
    connection: RefCell<Option<Rc<C>>>,
    health: watch::Sender<Health>,
    is_closing: Cell<bool>,
}

impl<C: ?Sized + 'static> Reconnecting<C> {
    pub fn new(opener: impl Opener<C>) -> Self {
        let state = Rc::new(State {
            name: opener.name().to_owned(),
            connection: RefCell::default(),
            health: watch::Sender::new(Health::Connecting),
            is_closing: Cell::new(false),
        });
        Self { task: Task::spawn(state.clone().keep_open(opener)), state, turn: Mutex::new(()) }
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.state.health.subscribe()
    }

    /// Makes a request. It fails at once while the connection is down. If that is lost meanwhile,
    /// the outcome is unknown.
    pub async fn request<T>(
        &self,
        request: impl AsyncFnOnce(&C) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.unless_lost(request).await?
    }

    /// Runs a stream on each connection in turn, until it ends by itself.
    pub async fn stream(
        &self,
        feed: &Feed,
        stream: impl AsyncFn(&C) -> Result<(), Error>,
    ) -> Result<(), Error> {
        loop {
            match self.unless_lost(&stream).await {
                Ok(ended) => return ended,
                Err(why) => feed.down(&why),
            }
            let is_up = |health: &Health| matches!(health, Health::Up(_));
            self.health().wait_for(is_up).await.map_err(Error::new)?;
        }
    }

    /// Runs `shutdown` if there is a connection, and opens no other.
    pub async fn close(
        &self,
        shutdown: impl AsyncFnOnce(&C) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.state.is_closing.set(true);
        let is_open = self.state.connection.borrow().is_some();
        // Being hung up on is the usual answer.
        let closed =
            if is_open { self.unless_lost(shutdown).await.unwrap_or(Ok(())) } else { Ok(()) };
        self.state.connection.take();
        self.task.stop();
        self.state.health.send_replace(Health::Down(self.state.closed()));
        closed
    }

    async fn unless_lost<T>(&self, work: impl AsyncFnOnce(&C) -> T) -> Result<T, Error> {
        let turn = self.turn.lock().await;
        let mut health = self.health();
        health.wait_for(|health| *health != Health::Connecting).await.map_err(Error::new)?;
        drop(turn);
        let connection = self.state.connection.borrow().clone();
        if let Some(connection) = &connection {
            tokio::select! {
                biased;
                done = work(connection) => return Ok(done),
                _ = health.changed() => {}
            }
        }
        let why = match &*health.borrow() {
            Health::Down(why) => why.to_string(),
            _ => format!("lost {}", self.state.name),
        };
        Err(if connection.is_some() { Error::outcome_unknown(why) } else { Error::new(why) })
    }
}

impl<C: ?Sized> State<C> {
    async fn keep_open<O: Opener<C>>(self: Rc<Self>, opener: O) {
        let mut connections = 0;
        let mut failures = 0_u32;
        loop {
            let attempt = timeout(O::OPEN_TIMEOUT, opener.open()).await;
            let why = match attempt.unwrap_or_else(|_| Err(Error::new("it does not answer"))) {
                Ok((connection, traffic)) => {
                    let since = Instant::now();
                    connections += 1;
                    self.connection.replace(Some(connection));
                    self.health.send_replace(Health::Up(connections));
                    let why = traffic.await.err().unwrap_or_else(|| Error::new("it hung up"));
                    self.connection.take();
                    if self.is_closing.get() {
                        self.health.send_replace(Health::Down(self.closed()));
                        return;
                    }
                    // Something that accepts and then hangs up is not hammered.
                    if since.elapsed() > BACKOFF.duration_after(u32::MAX) {
                        failures = 0;
                    }
                    Error::new(format!("lost {}: {why}", self.name))
                }
                Err(why) => Error::new(format!("cannot connect to {}: {why}", self.name)),
            };
            let down = Health::Down(why.clone());
            if *self.health.borrow() != down {
                self.health.send_replace(down);
            }
            opener.on_down(&why);
            sleep(BACKOFF.duration_after(failures).mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            failures = failures.saturating_add(1);
        }
    }

    fn closed(&self) -> Error {
        Error::new(format!("the link to {} is closed", self.name))
    }
}
