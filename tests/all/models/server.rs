//! A model's server that gives scripted responses, in order, and keeps the requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use crate::support::eventually;

pub struct Server {
    port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
    script: mpsc::Sender<Response>,
}

#[derive(Debug, Clone)]
pub struct Request {
    /// In lower case.
    pub head: String,
    pub body: Json,
    pub at: Instant,
}

#[derive(Clone)]
pub struct Response {
    pub bytes: String,
    /// After its bytes, the connection stays open until the client leaves.
    pub hangs: bool,
}

impl Response {
    /// `headers` are whole lines.
    pub fn new(status: u16, headers: &str, body: impl ToString) -> Self {
        let body = body.to_string();
        let bytes = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}");
        Self { bytes, hangs: false }
    }

    pub fn events(events: &[impl ToString]) -> Self {
        let events =
            events.iter().map(|event| format!("event: e\r\ndata: {}\r\n\r\n", event.to_string()));
        Self::new(200, "content-type: text/event-stream\r\n", events.collect::<String>())
    }

    pub fn hanging(self) -> Self {
        Self { hangs: true, ..self }
    }
}

impl Server {
    pub fn new(script: impl IntoIterator<Item = Response>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, (sender, responses)) = (listener.local_addr().unwrap().port(), mpsc::channel());
        let server = Self { port, requests: Arc::default(), script: sender };
        script.into_iter().for_each(|response| server.add(response));
        let requests = server.requests.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
                let request = read(&stream);
                requests.lock().unwrap().push(request);
                let response = responses.try_recv().unwrap_or(Response::new(418, "", ""));
                let _ = stream.write_all(response.bytes.as_bytes());
                if response.hangs {
                    let _ = stream.read(&mut [0]);
                }
            }
        });
        server
    }

    pub fn add(&self, response: Response) {
        self.script.send(response).unwrap();
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn wait_for(&self, count: usize) {
        eventually("a request", || (self.requests().len() >= count).then_some(()));
    }
}

fn read(stream: &TcpStream) -> Request {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let body = reader.take(length.unwrap().parse().unwrap());
    Request { head, body: serde_json::from_reader(body).unwrap(), at: Instant::now() }
}
