//! What goes over the wire: a version, a frame, and a code that proves who sent it to whom.

use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::program::{Millis, Outcome};
use crate::value::{Text, Value};

/// The first byte of a message. A change to any type in this file needs a new one.
const VERSION: u8 = 1;
const TAG: usize = 32;
pub const SHORTEST_KEY: usize = 16;

/// The secret that devices share.
#[derive(Clone)]
pub struct Key(Hmac<Sha256>);

/// Proves and checks the messages that go one way between two devices.
pub struct Seal(Hmac<Sha256>);

/// Why a message was not acted on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it was not made with this HILL_MESH_KEY")]
    Forged,
    #[error("it has been seen before")]
    Replayed,
    #[error("it is from an earlier connection, or took too long")]
    Stale,
    #[error("it is in format {0}, and this hill speaks format {VERSION}")]
    Version(u8),
}

/// Who is talking. It is never the same again after a restart, or after a silence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Epoch {
    /// Random for each start.
    pub boot: u64,
    /// How often the sender has given the receiver up.
    pub session: u32,
}

/// Which frame this is.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Mark {
    pub epoch: Epoch,
    pub number: u64,
    /// The sender's own clock. It is never compared with another's.
    pub stamp: Millis,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Frame<Items> {
    pub mark: Mark,
    /// The receiver's latest frame, and how long ago it came. It proves that this one is fresh.
    pub echo: Option<(Mark, Millis)>,
    pub body: Body<Items>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Body<Items> {
    /// Asks for a frame that echoes this one.
    Hello,
    Reply,
    /// How many items have arrived, the number of the first one here, and the items.
    Data {
        received: u64,
        first: u64,
        items: Items,
    },
    Goodbye,
}

/// Ports go by their places in the sender's list, and times by the sender's clock.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Item {
    /// Every connection begins with these.
    Ports {
        ports: Vec<Listing>,
        is_last: bool,
    },
    Value {
        port: u32,
        value: Value,
        read_at: Option<Millis>,
    },
    Event {
        port: u32,
        value: Value,
        at: Millis,
        number: u64,
    },
    /// `family` is the same for all that one run causes, on any device.
    Start {
        port: u32,
        ticket: Ticket,
        family: u64,
        args: Vec<Value>,
    },
    Cancel(Ticket),
    /// Is answered as done once all before it has been acted on.
    Ping(Ticket),
    /// Of a lease.
    Granted(Ticket),
    Revoked(Ticket),
    Ended(Ticket, Outcome, Value),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Listing {
    pub name: Text,
    pub shape: Text,
    pub is_outward: bool,
}

/// Names a request. Those of one run sort together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket {
    pub run: u64,
    pub serial: u64,
}

impl Key {
    /// `None` if it is too short to be safe. Space around it does not count.
    pub fn new(secret: &str) -> Option<Self> {
        let secret = secret.trim().as_bytes();
        Hmac::new_from_slice(secret).ok().filter(|_| secret.len() >= SHORTEST_KEY).map(Self)
    }

    pub fn seal(&self, from: &str, to: &str) -> Seal {
        Seal(self.0.clone().chain_update(format!("hill mesh\n{from}\n{to}\n")))
    }
}

impl Seal {
    fn tag(&self, bytes: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(bytes)
    }

    pub fn close(&self, frame: &Frame<impl Serialize>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(128);
        bytes.push(VERSION);
        // Nothing in a frame can fail to be written.
        let mut bytes = postcard::to_extend(frame, bytes).unwrap_or_default();
        bytes.extend_from_slice(&self.tag(&bytes).finalize().into_bytes());
        bytes
    }

    pub fn open(&self, bytes: &[u8]) -> Result<Frame<Vec<Item>>, Refusal> {
        let (sealed, tag) = bytes.split_last_chunk::<TAG>().ok_or(Refusal::Forged)?;
        // Every byte is compared, so that the time taken says nothing of the right tag.
        self.tag(sealed).verify_slice(tag).map_err(|_| Refusal::Forged)?;
        match sealed {
            [VERSION, frame @ ..] => postcard::from_bytes(frame).map_err(|_| Refusal::Forged),
            [version, ..] => Err(Refusal::Version(*version)),
            [] => Err(Refusal::Forged),
        }
    }
}

impl Item {
    pub fn size(&self) -> usize {
        postcard::serialize_with_flavor(self, postcard::ser_flavors::Size::default()).unwrap_or(0)
    }
}
