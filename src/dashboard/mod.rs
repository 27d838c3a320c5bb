//! A page that shows a program as it runs, with Prometheus metrics and a health endpoint.
//!
//! The server has a thread of its own and reaches the engine only through [`Questions`]. Browsers
//! poll, and share one copy of the program's state, so nothing happens while nobody is looking.

mod access;
mod activity;
mod assets;
mod health;
mod metrics;
pub mod playback;
mod routes;
mod server;
mod view_json;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use tokio::sync::mpsc;

pub use access::Access;
pub use activity::Activity;

use self::routes::AppState;
use self::server::Server;
use crate::runtime::control::Questions;

/// A running dashboard. It serves until it is dropped.
pub struct Dashboard {
    state: Arc<AppState>,
    _server: Server,
}

impl Dashboard {
    /// Starts serving. Give the questions to a [`Runtime`](crate::runtime::Runtime), or to
    /// [`playback`].
    pub fn start(title: &str, mut access: Access) -> io::Result<(Self, Questions)> {
        let listener = TcpListener::bind(access.address)?;
        access.address = listener.local_addr()?;
        let (sender, questions) = mpsc::channel(server::LIMITS.connections);
        let state = Arc::new(AppState::new(title, access, sender));
        let server = Server::start(listener, routes::router(state.clone()))?;
        Ok((Self { state, _server: server }, questions))
    }

    /// Where a browser on this machine finds it.
    pub fn url(&self) -> String {
        let address = self.state.access.address;
        let ip = Some(address.ip()).filter(|ip| !ip.is_unspecified());
        let ip = ip.unwrap_or(IpAddr::V4(Ipv4Addr::LOCALHOST));
        format!("http://{}/", SocketAddr::new(ip, address.port()))
    }

    pub fn token(&self) -> &str {
        &self.state.access.token
    }

    /// Where to put the lines of the trace that the page shows.
    pub fn activity(&self) -> Activity {
        self.state.activity.clone()
    }
}
