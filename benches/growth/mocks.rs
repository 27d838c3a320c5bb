//! The other ends of the plugins, which answer at once.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::{Value, json};

/// Gives the port, on loopback.
pub fn serve(talk: fn(TcpStream) -> io::Result<()>) -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || talk(client));
        }
    });
    Ok(port)
}

/// A web server. `/turns/N/...` is a model that uses a tool N times, and `/words/N/...` is one
/// that says N words.
pub fn web(mut client: TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    loop {
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(request) = head.first() else { return Ok(()) };
        let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        reader.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body)?;
        let count = request.split('/').nth(2).and_then(|count| count.parse().ok()).unwrap_or(0);
        let (kind, reply) = match request.split('/').nth(1) {
            Some("turns") if body.matches("tool_call_id").count() < count => {
                let call = json!({"index": 0, "function": {"name": "look", "arguments": "{}"}});
                ("text/event-stream", chat(json!({"tool_calls": [call]}), 1))
            }
            Some("turns" | "words") => {
                ("text/event-stream", chat(json!({"content": "word "}), count))
            }
            _ => ("text/plain", "1".into()),
        };
        let head = format!("content-type: {kind}\r\ncontent-length: {}", reply.len());
        client.write_all(format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n{reply}").as_bytes())?;
    }
}

fn chat(delta: Value, times: usize) -> String {
    let event = |choice: Value| format!("data: {}\n\n", json!({"choices": [choice]}));
    let end = event(json!({"finish_reason": "stop"}));
    event(json!({"delta": delta})).repeat(times) + &end + "data: [DONE]\n\n"
}

/// A Modbus TCP unit, whose every register is 1.
pub fn modbus(mut client: TcpStream) -> io::Result<()> {
    let mut request = [0; 12];
    loop {
        client.read_exact(&mut request)?;
        client.write_all(&[&request[..4], &[0, 5], &request[6..8], &[2, 0, 1]].concat())?;
    }
}

/// A plugin in a process of its own. Each call gives 1, and a stream counts up to its argument.
pub fn plugin() -> io::Result<()> {
    for line in io::stdin().lines() {
        let asked: Value = serde_json::from_str(&line?)?;
        let id = &asked["id"];
        if id.is_null() {
            println!(r#"{{"hill": 1}}"#);
        } else if asked["call"].is_string() {
            println!(r#"{{"id": {id}, "result": 1}}"#);
        } else {
            let count = asked["args"][0].as_u64().unwrap_or(0);
            let messages = (1..=count).map(|n| format!("{{\"id\": {id}, \"message\": {n}}}\n"));
            print!("{}", messages.collect::<String>());
        }
    }
    Ok(())
}
