//! The server's thread. Its limits keep clients from using up the process's files or memory.

use std::sync::Arc;
use std::time::Duration;
use std::{io, net, thread};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};

pub const MOST_CONNECTIONS: usize = 128;
/// A connection carries one request. This leaves time for a stop to be confirmed.
const LONGEST_CONNECTION: Duration = Duration::from_secs(20);
const LARGEST_HEAD: usize = 32 << 10;
/// How long the last replies have to leave.
const LEAVING: Duration = Duration::from_millis(500);

pub struct Server(Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>);

impl Server {
    pub fn start(listener: net::TcpListener, router: Router) -> io::Result<Self> {
        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = {
            let _inside = tokio.enter();
            TcpListener::from_std(listener)?
        };
        let (stop, stopped) = oneshot::channel();
        let serve = async move {
            let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
            tokio::select! {
                _ = stopped => {}
                () = accept(listener, router, places.clone()) => {}
            }
            let _ = timeout(LEAVING, places.acquire_many(MOST_CONNECTIONS as u32)).await;
        };
        let thread = thread::Builder::new().name("dashboard".into());
        Ok(Self(Some((stop, thread.spawn(move || tokio.block_on(serve))?))))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, router: Router, places: Arc<Semaphore>) {
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely the process is out of files for now.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let connection = (http1::Builder::new().keep_alive(false).max_buf_size(LARGEST_HEAD))
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            let _ = timeout(LONGEST_CONNECTION, connection).await;
            drop(place);
        });
    }
}
