//! The store in NATS: a JetStream key-value bucket, written at an expected revision.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::consumer::push::OrderedConfig;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::stream::{Config, RetentionPolicy, StorageType};
use async_nats::jetstream::{self, Context};
use async_nats::{Client, HeaderMap};
use futures_util::StreamExt;
use tokio::time::timeout;

use super::{Unfit, Watcher};
use crate::plugins::Error;
use crate::program::Millis;
use crate::shared::{Change, Entry, Reply, Write};

/// The bucket's stream is made here, as the client's own way fails on server 2.9.
const STREAM: &str = "KV_hill";
const PREFIX: &str = "$KV.hill.";
/// Room in a message for its headers.
const HEADERS: usize = 256;
/// How long the mark of a deletion is kept. By then the server has hung up on a client that has not
/// read it, and that one reads everything again.
const MARKS_LAST: Duration = Duration::from_secs(900);
/// For the next message, while the bucket is being read.
const PATIENCE: Duration = Duration::from_secs(10);
/// After this much of it, the server is asked whether there is a next message.
const LULL: Duration = Duration::from_millis(100);

pub struct Store {
    client: Client,
    context: Context,
}

fn millis(time: impl Into<SystemTime>) -> Millis {
    time.into().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}

impl Store {
    pub fn new(client: Client) -> Self {
        Self { context: jetstream::new(client.clone()), client }
    }

    pub async fn watch(&self, tell: Watcher<'_>) -> Result<Unfit, Error> {
        let config = Config {
            name: STREAM.into(),
            subjects: vec![format!("{PREFIX}>")],
            max_messages_per_subject: 1,
            allow_rollup: true,
            ..Config::default()
        };
        let no_bucket = |why| Error::new(format!("no bucket (is JetStream switched on?): {why}"));
        let stream = self.context.get_or_create_stream(config).await.map_err(no_bucket)?;
        if let Some(setting) = lossy_setting(&stream.cached_info().config) {
            return Ok(Unfit(Error::new(format!(
                "its stream `{STREAM}` has a `{setting}` that would lose the data"
            ))));
        }
        let config =
            OrderedConfig { deliver_subject: self.client.new_inbox(), ..OrderedConfig::default() };
        let consumer = stream.create_consumer(config).await.map_err(Error::new)?;
        let (began, info) = (Instant::now(), consumer.cached_info().clone());
        let mut messages = consumer.messages().await.map_err(Error::new)?;
        let mut marks = VecDeque::new();
        let mut next = async |marks: &mut VecDeque<(Millis, u64)>| {
            let message = messages.next().await.ok_or_else(|| Error::new("the bucket is gone"))?;
            let (entry, pending) = entry(&message.map_err(Error::new)?)?;
            marks.extend(entry.value.is_none().then_some((entry.time, entry.revision)));
            Ok::<_, Error>((entry, pending))
        };

        let (mut entries, mut pending) = (std::collections::BTreeMap::new(), info.num_pending);
        let (mut newest, mut heard_at) = (0, Instant::now());
        while pending > 0 {
            if let Ok(message) = timeout(LULL, next(&mut marks)).await {
                let entry;
                (entry, pending) = message?;
                (newest, heard_at) = (entry.revision, Instant::now());
                entries.insert(entry.key.clone(), entry);
                continue;
            }
            // On server 2.9, `pending` may never come to zero if keys are overwritten meanwhile.
            if newest >= stream.get_info().await.map_err(Error::new)?.state.last_sequence {
                break;
            } else if heard_at.elapsed() > PATIENCE {
                return Err(Error::new("the server stopped sending the bucket"));
            }
        }
        let time = millis(info.created) + began.elapsed().as_millis() as Millis;
        tell(Change::Whole(entries.into_values().collect(), time));
        loop {
            let (entry, _) = next(&mut marks).await?;
            let old = entry.time - MARKS_LAST.as_millis() as Millis;
            tell(Change::One(entry));
            // More than one, so that they go faster than they come.
            for (_, sequence) in (0..2).map_while(|_| marks.pop_front_if(|mark| mark.0 < old)) {
                let subject = format!("$JS.API.STREAM.MSG.DELETE.{STREAM}");
                let request = format!(r#"{{"seq":{sequence},"no_erase":true}}"#);
                // Nobody reads the answer: another process may well have been first.
                let sent = self.client.publish_with_reply(
                    subject,
                    self.client.new_inbox(),
                    request.into(),
                );
                sent.await.map_err(Error::new)?;
            }
        }
    }

    pub async fn write(&self, write: &Write) -> Result<Reply, Error> {
        let (value, largest) =
            (write.value.clone().unwrap_or_default(), self.client.max_payload() - HEADERS);
        if value.len() > largest {
            return Ok(Reply::TooLarge(largest));
        }
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, write.expected.to_string());
        if write.value.is_none() {
            headers.insert("KV-Operation", "DEL");
        }
        let sent = self.context.publish_with_headers(
            format!("{PREFIX}{}", write.key),
            headers,
            value.into(),
        );
        match async { sent.await?.await }.await {
            Ok(_) => Ok(Reply::Written),
            Err(why) if why.kind() == PublishErrorKind::WrongLastSequence => Ok(Reply::Overtaken),
            Err(why) => Err(Error::new(why)),
        }
    }
}

/// Of a stream that somebody else has made or changed.
fn lossy_setting(config: &Config) -> Option<&'static str> {
    let faults = [
        ("storage", config.storage != StorageType::File),
        ("retention", config.retention != RetentionPolicy::Limits),
        ("max_age", !config.max_age.is_zero()),
        ("max_msgs", config.max_messages > 0),
        (
            "max_bytes",
            config.max_bytes > 0 && config.discard == jetstream::stream::DiscardPolicy::Old,
        ),
    ];
    faults.into_iter().find_map(|(setting, is_lossy)| is_lossy.then_some(setting))
}

/// With the number of messages that follow it so far.
fn entry(message: &jetstream::Message) -> Result<(Entry, u64), Error> {
    let info = message.info().map_err(Error::new)?;
    let value = String::from_utf8_lossy(&message.payload).into_owned();
    let entry = Entry {
        key: message.subject.trim_start_matches(PREFIX).to_owned(),
        value: Some(value).filter(|value| !value.is_empty()),
        revision: info.stream_sequence,
        time: millis(info.published),
    };
    Ok((entry, info.pending))
}
