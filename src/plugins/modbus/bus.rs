//! The one connection that all units at an address share, one request at a time.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_modbus::client::{Client, Context, rtu, tcp};
use tokio_modbus::slave::SlaveContext;
use tokio_modbus::{ExceptionCode, Request, Response, Slave};

use crate::plugins::serial::Device;
use crate::plugins::{Error, Settings};

pub enum Transport {
    Tcp(String, u16),
    Rtu(Device),
}

#[derive(Default)]
pub struct Buses(RefCell<Vec<Weak<Bus>>>);

pub struct Bus {
    pub name: String,
    wire: Transport,
    state: Mutex<State>,
}

struct State {
    /// Taken out during a request, so that one that fails or is cancelled leaves none behind.
    context: Option<Context>,
    /// How many TCP connections there have been.
    connections: u64,
    /// When the last one was made, unless it has been used twice.
    used_once: Option<Instant>,
    /// Until then, the serial line belongs to the last request.
    busy_until: Instant,
}

type Answer = Result<Response, ExceptionCode>;

impl Transport {
    pub fn tcp(settings: &Settings) -> Result<Self, Error> {
        Ok(Self::Tcp(settings.text("host")?.to_owned(), settings.int("port")?))
    }

    pub fn rtu(settings: &Settings) -> Result<Self, Error> {
        Device::new(settings).map(Self::Rtu)
    }
}

impl Buses {
    pub fn get(&self, wire: Transport) -> Result<Rc<Bus>, Error> {
        let name = match &wire {
            Transport::Tcp(host, port) => format!("{host}:{port}"),
            Transport::Rtu(device) => device.path.clone(),
        };
        let mut buses = self.0.borrow_mut();
        buses.retain(|bus| bus.strong_count() > 0);
        if let Some(bus) = buses.iter().filter_map(Weak::upgrade).find(|bus| bus.name == name) {
            return match (&bus.wire, &wire) {
                (Transport::Rtu(old), Transport::Rtu(new)) if old.options != new.options => {
                    Err(Error::new(format!("{name} is open with another `baud` or `format`")))
                }
                _ => Ok(bus),
            };
        }
        let state = Mutex::new(State {
            context: None,
            connections: 0,
            used_once: None,
            busy_until: Instant::now(),
        });
        let bus = Rc::new(Bus { name, wire, state });
        buses.push(Rc::downgrade(&bus));
        Ok(bus)
    }
}

impl Bus {
    /// Gives the answer, and the number of the connection that it came on.
    pub async fn request(
        &self,
        unit: u8,
        request: Request<'_>,
        time_limit: Duration,
    ) -> Result<(Answer, u64), Error> {
        let mut state = self.state.lock().await;
        let mut was_sent = false;
        loop {
            if state.busy_until > Instant::now() {
                sleep_until(state.busy_until).await;
            }
            let is_fresh = state.context.is_none();
            let mut context = match state.context.take() {
                Some(context) => context,
                None => {
                    let connecting = timeout(3 * time_limit, self.connect(&mut state));
                    let silent = |_| Err(Error::new("cannot connect: no answer"));
                    match connecting.await.unwrap_or_else(silent) {
                        Err(why) if was_sent => return Err(Error::outcome_unknown(why)),
                        context => context?,
                    }
                }
            };
            context.set_slave(Slave(unit));
            // An RTU answer does not say what it answers, so a late one must have time to pass.
            self.reserve(&mut state, |_| 2 * time_limit);
            match timeout(time_limit, context.call(request.clone())).await {
                Ok(Ok(answer)) => {
                    self.reserve(&mut state, |gap| gap);
                    state.context = Some(context);
                    state.used_once.take_if(|_| !is_fresh);
                    return Ok((answer, state.connections));
                }
                // Servers close idle connections, and every request here can be sent twice.
                Ok(Err(tokio_modbus::Error::Transport(_))) if !is_fresh => was_sent = true,
                Ok(Err(why)) => return Err(Error::outcome_unknown(why)),
                Err(_) => return Err(Error::outcome_unknown("no answer")),
            }
        }
    }

    /// Keeps a serial line free for a time, which may depend on the gap between its frames.
    fn reserve(&self, state: &mut State, time: impl Fn(Duration) -> Duration) {
        if let Transport::Rtu(device) = &self.wire {
            let gap = (4 * device.character).max(Duration::from_millis(2));
            state.busy_until = Instant::now() + time(gap);
        }
    }

    async fn connect(&self, state: &mut State) -> Result<Context, Error> {
        match &self.wire {
            Transport::Rtu(device) => Ok(rtu::attach(device.port().await?)),
            Transport::Tcp(host, port) => {
                let socket = TcpStream::connect((host.as_str(), *port)).await?;
                socket.set_nodelay(true)?;
                // Or the kernel would go on sending a write that was given up on.
                socket.set_zero_linger()?;
                // Some gateways hang up after each answer. If that counted, sending the outputs
                // again would never end.
                let last = state.used_once.replace(Instant::now());
                if last.is_none_or(|made| made.elapsed() > Duration::from_secs(1)) {
                    state.connections += 1;
                }
                Ok(tcp::attach(socket))
            }
        }
    }
}
