//! A client that is quick enough to flood a broker.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::net::TcpStream;

use crate::servers::{Kind, WAIT_TIMEOUT};

pub struct Client {
    kind: Kind,
    reader: BufReader<TcpStream>,
    writer: BufWriter<TcpStream>,
}

/// From Mosquitto.
pub struct Message {
    pub topic: String,
    pub payload: String,
    pub is_retained: bool,
}

/// An MQTT string.
fn mqtt_string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

impl Client {
    pub fn connect(kind: Kind, port: u16) -> io::Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(WAIT_TIMEOUT))?;
        socket.set_write_timeout(Some(WAIT_TIMEOUT))?;
        let (reader, writer) = (BufReader::new(socket.try_clone()?), BufWriter::new(socket));
        let mut client = Self { kind, reader, writer };
        match kind {
            Kind::Mosquitto => client.packet(0x10, &[b"\0\x04MQTT\x04\x02\0\0\0\0"])?,
            Kind::Nats => client.writer.write_all(b"CONNECT {\"verbose\": false}\r\n")?,
            Kind::Redis => client.writer.write_all(b"CLIENT REPLY OFF\r\n")?,
        }
        Ok(client)
    }

    pub fn publish(&mut self, topic: &str, payload: &str) -> io::Result<()> {
        let (named, long) = (topic.len(), payload.len());
        match self.kind {
            Kind::Mosquitto => self.packet(0x30, &[&mqtt_string(topic), payload.as_bytes()]),
            Kind::Nats => write!(self.writer, "PUB {topic} {long}\r\n{payload}\r\n"),
            Kind::Redis => write!(
                self.writer,
                "*3\r\n$7\r\nPUBLISH\r\n${named}\r\n{topic}\r\n${long}\r\n{payload}\r\n"
            ),
        }
    }

    /// Returns once the broker has dealt with all that was published.
    pub fn confirm(&mut self) -> io::Result<()> {
        let (ask, answer): (&[u8], &[u8]) = match self.kind {
            Kind::Mosquitto => (b"\xc0\0", b"\xd0\0"),
            Kind::Nats => (b"PING\r\n", b"PONG\r\n"),
            Kind::Redis => (b"CLIENT REPLY ON\r\nCLIENT REPLY OFF\r\n", b"+OK\r\n"),
        };
        self.writer.write_all(ask)?;
        self.writer.flush()?;
        let mut received = Vec::new();
        while !received.ends_with(answer) {
            received.push(self.byte()?);
        }
        Ok(())
    }

    /// On Mosquitto.
    pub fn subscribe(&mut self, filter: &str) -> io::Result<()> {
        self.packet(0x82, &[&[0, 1], &mqtt_string(filter), &[0]])?;
        self.writer.flush()
    }

    pub fn next_message(&mut self) -> io::Result<Message> {
        loop {
            // None that a test listens to needs more than a byte for its length.
            let (kind, mut body) = (self.byte()?, vec![0; self.byte()?.into()]);
            self.reader.read_exact(&mut body)?;
            if kind >> 4 == 3 {
                let (topic, payload) = body[2..].split_at(body[1].into());
                let [topic, payload] =
                    [topic, payload].map(|it| String::from_utf8_lossy(it).into());
                return Ok(Message { topic, payload, is_retained: kind & 1 == 1 });
            }
        }
    }

    fn byte(&mut self) -> io::Result<u8> {
        let mut byte = [0];
        self.reader.read_exact(&mut byte).map(|()| byte[0])
    }

    fn packet(&mut self, kind: u8, parts: &[&[u8]]) -> io::Result<()> {
        let mut length: usize = parts.iter().map(|part| part.len()).sum();
        self.writer.write_all(&[kind])?;
        while length > 127 {
            self.writer.write_all(&[length as u8 | 128])?;
            length >>= 7;
        }
        self.writer.write_all(&[length as u8])?;
        parts.iter().try_for_each(|part| self.writer.write_all(part))
    }
}
