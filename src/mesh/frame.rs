//! What goes over the wire: a version, a frame, and a code that proves who sent it to whom.

use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::program::{Millis, Outcome};
use crate::value::{Text, Value};

/// The first byte of a message. A change to any type in this file needs a new one.
const VERSION: u8 = 1;
const TAG_LENGTH: usize = 32;
pub const MIN_KEY_LENGTH: usize = 16;

/// The secret that devices share.
#[derive(Clone)]
pub struct Key(Hmac<Sha256>);

/// Proves and checks the messages that go one way between two devices.
pub struct Signer(Hmac<Sha256>);

/// Why a message was not acted on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it was not made with this HILL_MESH_KEY")]
    Forged,
    #[error("it has been seen before")]
    Replayed,
    #[error("it is from an earlier connection, or took too long")]
    Stale,
    #[error("two copies of that device are running, and only the one that came last is heard")]
    Twin,
    #[error("it is for another copy of this device, which is heard in place of this one")]
    Displaced,
    #[error("it is in format {0}, and this hill speaks format {VERSION}")]
    Version(u8),
}

/// The sender of a frame. It is never the same again after a restart, or after a silence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Epoch {
    /// Random for each start.
    pub boot: u64,
    /// How often the sender has given the receiver up.
    pub session: u32,
}

/// What identifies a frame.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Header {
    pub epoch: Epoch,
    pub number: u64,
    /// The sender's own clock. It is never compared with another's.
    pub stamp: Millis,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Frame<Items> {
    pub header: Header,
    /// The receiver's latest frame, and how long ago it came. It proves that this one is fresh.
    pub echo: Option<(Header, Millis)>,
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

/// One piece of news. Ports go by their places in the sender's list, and times by its clock.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Item {
    /// Part of the sender's list of ports, with which every connection begins.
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
    /// Starts a run. `family` is the same for all that one run causes, on any device.
    Start {
        port: u32,
        ticket: Ticket,
        family: u64,
        args: Vec<Value>,
    },
    Cancel(Ticket),
    /// A request that is answered as done once all before it has been acted on.
    Ping(Ticket),
    /// A lease has begun.
    Granted(Ticket),
    Revoked(Ticket),
    Ended(Ticket, Outcome, Value),
}

/// A port, as one side describes it.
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
    /// The key for a secret, or `None` if that is too short. Space around it does not count.
    pub fn new(secret: &str) -> Option<Self> {
        let secret = secret.trim().as_bytes();
        Hmac::new_from_slice(secret).ok().filter(|_| secret.len() >= MIN_KEY_LENGTH).map(Self)
    }

    pub fn signer(&self, from: &str, to: &str) -> Signer {
        Signer(self.0.clone().chain_update(format!("hill mesh\n{from}\n{to}\n")))
    }
}

impl Signer {
    fn tag(&self, bytes: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(bytes)
    }

    pub fn sign(&self, frame: &Frame<impl Serialize>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(128);
        bytes.push(VERSION);
        // Nothing in a frame can fail to be written.
        let mut bytes = postcard::to_extend(frame, bytes).unwrap_or_default();
        bytes.extend_from_slice(&self.tag(&bytes).finalize().into_bytes());
        bytes
    }

    pub fn verify(&self, bytes: &[u8]) -> Result<Frame<Vec<Item>>, Refusal> {
        let (signed, tag) = bytes.split_last_chunk::<TAG_LENGTH>().ok_or(Refusal::Forged)?;
        // Every byte is compared, so that the time taken says nothing of the right tag.
        self.tag(signed).verify_slice(tag).map_err(|_| Refusal::Forged)?;
        match signed {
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
