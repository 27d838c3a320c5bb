//! The server behind `http.webhook`. The streams on one port share it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, ORIGIN};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use ring::digest::{SHA256, digest};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;

use crate::plugins::audience::Audience;
use crate::plugins::{Args, Error, Feed};

const MAX_BODY: usize = 1 << 20;
const MAX_CONNECTIONS: usize = 64;
const MAX_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Ports(RefCell<HashMap<SocketAddr, Weak<Port>>>);

struct Port {
    listener: TcpListener,
    hooks: Audience<Hook>,
    /// Held by the stream that serves for all.
    serving: Mutex<()>,
}

struct Hook {
    path: String,
    token: String,
    feed: Feed,
    /// Held by the request whose turn it is.
    turn: Mutex<()>,
}

impl Ports {
    pub async fn listen(&self, args: &Args, feed: Feed) -> Result<(), Error> {
        let (path, token) = (args.text(0)?.trim_matches('/').to_owned(), args.text(3)?.to_owned());
        let host: IpAddr = match args.text(2)? {
            "localhost" => Ipv4Addr::LOCALHOST.into(),
            host => host.parse().map_err(|_| Error::new("`host` must be an IP address"))?,
        };
        if !host.is_loopback() && token.is_empty() {
            return Err(Error::new(format!("a webhook on {host} needs a `token`")));
        }
        let address = SocketAddr::new(host, args.int(1)?);
        let port = self.port(address);
        let port = port.map_err(|why| Error::new(format!("cannot listen on {address}: {why}")))?;
        let _seat = port.hooks.join(Hook { path, token, feed: feed.clone(), turn: Mutex::new(()) });
        feed.up();
        let _turn = port.serving.lock().await;
        port.serve().await
    }

    fn port(&self, address: SocketAddr) -> std::io::Result<Rc<Port>> {
        let mut ports = self.0.borrow_mut();
        if let Some(port) = ports.get(&address).and_then(Weak::upgrade) {
            return Ok(port);
        }
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let (hooks, serving) = Default::default();
        let port = Rc::new(Port { listener: TcpListener::from_std(listener)?, hooks, serving });
        ports.insert(address, Rc::downgrade(&port));
        Ok(port)
    }
}

impl Port {
    async fn serve(&self) -> Result<(), Error> {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    connections.push(tokio::time::timeout(MAX_TIME, self.converse(accepted?.0)));
                }
                Some(_) = connections.next() => {}
            }
        }
    }

    async fn converse(&self, socket: TcpStream) {
        let service = service_fn(|request| async {
            let mut response = Response::new(String::new());
            *response.status_mut() = self.answer(request).await;
            Ok::<_, Infallible>(response)
        });
        // A caller's broken request is its own trouble.
        let mut server = http1::Builder::new();
        let _ = server.keep_alive(false).serve_connection(TokioIo::new(socket), service).await;
    }

    async fn answer(&self, request: Request<Incoming>) -> StatusCode {
        let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
        let mut hooks = self.hooks.members().to_vec();
        hooks.retain(|hook| hook.path == path.trim_matches('/'));
        if hooks.is_empty() {
            return StatusCode::NOT_FOUND;
        }
        hooks.retain(|hook| hook.admits(&request));
        if hooks.is_empty() {
            return StatusCode::UNAUTHORIZED;
        }
        if ![Method::POST, Method::PUT].contains(request.method()) {
            return StatusCode::METHOD_NOT_ALLOWED;
        }
        let Ok(body) = Limited::new(request.into_body(), MAX_BODY).collect().await else {
            return StatusCode::PAYLOAD_TOO_LARGE;
        };
        let body = body.to_bytes();
        for hook in hooks {
            // Many callers of one path must not keep timers and other sources waiting.
            let _turn = hook.turn.lock().await;
            tokio::task::yield_now().await;
            hook.feed.raw(&body);
        }
        StatusCode::NO_CONTENT
    }
}

impl Hook {
    fn admits(&self, request: &Request<Incoming>) -> bool {
        if self.token.is_empty() {
            // Any page in a browser on this machine can post to loopback, but says where it is from.
            return !request.headers().contains_key(ORIGIN);
        }
        let header = request.headers().get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        let bearer = header.and_then(|it| it.split_once(' ')).map(|(_, token)| token.into());
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let in_query = query.find_map(|pair| pair.strip_prefix("token="));
        let in_query = in_query.map(|token| percent_decode_str(token).decode_utf8_lossy());
        // Comparing digests takes the same time however much of a guess is right.
        let hash = |token: &str| digest(&SHA256, token.as_bytes());
        let is_right = |given: &str| hash(given).as_ref() == hash(&self.token).as_ref();
        [bearer, in_query].iter().flatten().any(|given| is_right(given))
    }
}
