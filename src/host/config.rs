//! What a host is made from.

use super::build::Build;
use super::timeline::SystemClock;
use crate::engine::{Saved, Setup};

/// A program, and the world that it starts in.
#[non_exhaustive]
pub struct Config {
    pub build: Build,
    pub setup: Setup,
    pub storage: Storage,
    /// The system's clocks when the wall clock read [`Setup::wall`]. Without them, the wall clock is
    /// taken to be right. Give any later news as [`Event::Clock`](super::Event::Clock).
    pub clock: Option<SystemClock>,
    /// Reads real senses, but sends nothing.
    pub dry_run: bool,
    /// Polls and subscribes to the sources of senses and events. Without it, readings come only as
    /// [inputs](super::Event::Input).
    pub reads_sources: bool,
    /// Starts an edited program even if that releases a safety hold by losing a latch or a state.
    pub force: bool,
    /// Tells this start from all others, for other devices. Draw it at random.
    #[doc(hidden)]
    pub boot: u64,
    /// Asks for [`Action::Record`](super::Action::Record).
    #[doc(hidden)]
    pub records: bool,
    /// Asks for [`Action::Decoded`](super::Action::Decoded), in place of notes on bad readings.
    #[doc(hidden)]
    pub probes: bool,
}

/// The saved state that a host starts from, and whether it saves more.
#[non_exhaustive]
pub enum Storage {
    /// It starts from this state, which may be empty, and saves nothing.
    Volatile(Saved),
    /// It starts from this state, and saves its changes. `name` is what messages call the place.
    Durable { saved: Saved, name: String },
    /// The state cannot be read, for this reason. It runs paused, and saves nothing.
    Unreadable(String),
}

impl Storage {
    pub(super) fn saved_mut(&mut self) -> Option<&mut Saved> {
        match self {
            Self::Volatile(saved) | Self::Durable { saved, .. } => Some(saved),
            Self::Unreadable(_) => None,
        }
    }
}

impl Config {
    /// A fresh start that saves nothing, until the fields say otherwise.
    pub fn new(build: impl Into<Build>, setup: Setup) -> Self {
        Self {
            build: build.into(),
            boot: setup.seed,
            setup,
            storage: Storage::Volatile(Saved::default()),
            clock: None,
            dry_run: false,
            force: false,
            reads_sources: true,
            records: false,
            probes: false,
        }
    }
}
