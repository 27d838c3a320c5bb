//! The HTTP client that plugins share the settings of.

use std::error::Error as _;
use std::time::Duration;

use reqwest::{Client, redirect};
use tokio::sync::OnceCell;

use super::task::Lanes;
use super::{Error, Settings, tls};

const CONNECTING: Duration = Duration::from_secs(15);

/// It follows no redirect and uses no proxy, so that headers go only where they were meant to.
#[derive(Default)]
pub struct Web {
    client: OnceCell<Client>,
    lanes: Lanes,
}

impl Web {
    pub async fn client(&self) -> Result<&Client, Error> {
        // Loading the system's certificates reads the disk.
        let build = || {
            let client = Client::builder()
                .tls_backend_preconfigured(tls::client(&Settings::default())?)
                .user_agent(concat!("hill/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECTING)
                .redirect(redirect::Policy::none())
                .no_proxy();
            client.build().map_err(cause)
        };
        self.client.get_or_try_init(|| self.lanes.run("client", build)).await
    }
}

/// The innermost error, which says what happened and does not hold the URL.
pub fn cause(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |why| (*why).source()).last();
    innermost.map_or_else(|| Error::new(&error), Error::new)
}
