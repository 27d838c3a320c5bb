//! Drives an engine live: real time, plugins, durable state, signals and a control socket.
//!
//! Everything happens on one thread, in *turns* (see `turn.rs`). Each other file is one thing that
//! takes turns, or that acts on what a turn produced. Only the disk and the trace have threads.
//!
//! ```no_run
//! use hill::runtime::{Build, Runtime};
//!
//! let checked = hill::check("hello.hill", "", &hill::NoFiles);
//! let mut runtime = Runtime::new(hill::plugins::Registry::standard(), Build::new(checked));
//! runtime.state = Some("/var/lib/hello".into());
//! runtime.run()?;
//! # Ok::<(), hill::runtime::Error>(())
//! ```

mod asks;
mod calls;
mod clock;
pub mod control;
#[cfg(feature = "mqtt")]
mod discovery;
mod driver;
mod environment;
mod flood;
mod history;
mod inbox;
mod job;
mod journal;
mod lane;
mod life;
mod links;
mod logging;
mod mesh;
mod monitor;
mod panics;
#[doc(hidden)]
pub mod probe;
mod readers;
mod readings;
mod reload;
mod saving;
mod sharing;
mod signals;
mod sinks;
mod sources;
mod systemd;
mod together;
mod trouble;
mod turn;
mod undoing;
mod view;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

#[doc(hidden)]
pub use history::History;
pub use journal::{Entry, Listener};
#[doc(hidden)]
pub use monitor::Timings;
#[doc(hidden)]
pub use readings::describe as describe_reading;
#[doc(hidden)]
pub use view::{View, Vitals};

use crate::check::Checked;
use crate::compile::Compiled;
use crate::plugins::Registry;
use crate::program::{ActionId, Millis, Outcome};
use crate::source::Sources;
use crate::value::Value;

/// A program that is ready to run.
#[derive(Clone)]
pub struct Build {
    pub compiled: Arc<Compiled>,
    /// An action without parameters. The runtime runs or resumes it, and stops when it ends.
    pub call: Option<ActionId>,
}

impl Build {
    /// The program must have been checked without errors.
    pub fn new(mut checked: Checked) -> Self {
        together::join_devices(&mut checked.program);
        Self { compiled: Arc::new(Compiled::new(checked.program)), call: checked.call }
    }
}

/// Why a program could not be built again, and the files that were read in the attempt.
pub struct Rejected {
    pub why: String,
    pub sources: Sources,
}

/// Builds the program again for a reload. It runs on a thread of its own.
pub type Loader = Arc<dyn Fn() -> Result<Build, Rejected> + Send + Sync>;

/// A program and how to run it.
pub struct Runtime {
    pub plugins: Registry,
    pub build: Build,
    /// The program's main file, by which [`control::Client`] finds the process.
    pub file: Option<PathBuf>,
    /// The folder for state and the control socket. Without one, nothing outlasts the run.
    pub state: Option<PathBuf>,
    /// How many bytes of that folder a recording may take. With 0 there is none.
    pub recording_size: u64,
    /// Stops in order after this long.
    pub duration: Option<Duration>,
    /// Stops in order once no run or plan has been under way for so many milliseconds.
    pub until_idle: Option<Millis>,
    /// Reads real senses, but sends nothing and leaves `state` alone.
    pub dry_run: bool,
    /// Without one, the program cannot be reloaded.
    pub loader: Option<Loader>,
    /// Reloads when a file of the program changes.
    pub watch: bool,
    /// Takes over SIGINT, SIGTERM, SIGQUIT and SIGHUP, reports to systemd, and installs a panic
    /// hook that hides secrets.
    pub owns_process: bool,
    /// Is given the trace.
    pub listener: Option<Listener>,
    /// Adds a sample of the readings to what the listener is given.
    pub show_readings: bool,
    /// Is shown each payload, and what became of it.
    #[doc(hidden)]
    pub probe: Option<probe::Probe>,
    /// From a dashboard. With these, the runtime also keeps a [`History`] and [`Timings`].
    #[doc(hidden)]
    pub questions: Option<control::Questions>,
}

/// How a run ended.
#[derive(Debug, Default)]
pub struct Ending {
    /// How [`Build::call`] ended, with its result or the reason, unless a stop came first.
    pub call: Option<(Outcome, Value)>,
    /// What went wrong in stopping, such as a safe value that was not confirmed.
    pub problems: Vec<String>,
}

/// Why a program could not start. Nothing has been sent.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the environment does not have {}", .0.join(", "))]
    MissingVariables(Vec<String>),
    #[error(
        "HILL_MESH_KEY must have at least {0} characters; `openssl rand -hex 32` makes a good one"
    )]
    ShortKey(usize),
    #[error("cannot open `{name}`: {why}")]
    Plugin { name: String, why: String },
    #[error(transparent)]
    State(#[from] crate::store::Error),
    #[error("cannot start: {0}")]
    System(#[from] std::io::Error),
}

impl Runtime {
    /// With no state, no trace and no handling of signals, until its fields say otherwise.
    pub fn new(plugins: Registry, build: Build) -> Self {
        Self {
            plugins,
            build,
            file: None,
            state: None,
            recording_size: crate::recording::DEFAULT_SIZE,
            duration: None,
            until_idle: None,
            dry_run: false,
            loader: None,
            watch: false,
            owns_process: false,
            listener: None,
            show_readings: false,
            probe: None,
            questions: None,
        }
    }

    /// Runs the program on this thread until it has stopped.
    pub fn run(self) -> Result<Ending, Error> {
        let mut tokio = tokio::runtime::Builder::new_current_thread();
        tokio.on_thread_park(flood::let_gather);
        // A reload checks the program on another thread, which needs as much stack as the first.
        let tokio = tokio.enable_all().thread_stack_size(8 << 20).build()?;
        let ending = tokio::task::LocalSet::new().block_on(&tokio, life::live(self));
        // A plugin may have left a thread waiting on a device that never answers.
        tokio.shutdown_background();
        ending
    }
}
