//! The HTTP client that plugins share the settings of.

use std::error::Error as _;
use std::time::Duration;

use reqwest::{Client, redirect};
use tokio::sync::OnceCell;

use super::task::BlockingQueues;
use super::{Error, Settings, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// An HTTP client that is built on first use. It follows no redirect and uses no proxy, so that
/// headers go only where they were meant to.
#[derive(Default)]
pub struct HttpClient {
    client: OnceCell<Client>,
    blocking: BlockingQueues,
}

impl HttpClient {
    pub async fn get(&self) -> Result<&Client, Error> {
        // Loading the system's certificates reads the disk.
        let build = || {
            let client = Client::builder()
                .tls_backend_preconfigured(tls::client(&Settings::default())?)
                .user_agent(concat!("hill/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_TIMEOUT)
                // Or the kernel would go on sending a request that was given up on.
                .tcp_linger(Duration::ZERO)
                .redirect(redirect::Policy::none())
                .no_proxy();
            client.build().map_err(root_cause)
        };
        self.client.get_or_try_init(|| self.blocking.run("client", build)).await
    }
}

/// The innermost error, which says what happened and does not hold the URL.
pub fn root_cause(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |why| (*why).source()).last();
    let why = innermost.map_or_else(|| error.to_string(), ToString::to_string);
    let is_unsent = error.is_connect() || error.is_builder();
    if is_unsent { Error::new(why) } else { Error::outcome_unknown(why) }
}
