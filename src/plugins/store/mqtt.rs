//! Pheromones on MQTT: a retained message for each trace. The last write wins.
//!
//! A broker stamps nothing. A message that arrives live is new; only for a retained one is the
//! writer's wall clock compared with ours.

use std::collections::BTreeMap;

use super::messages::{Message, Messages};
use super::{Misconfigured, OnChange};
use crate::plugins::Error;
use crate::plugins::broker::{Connection, Subscribers};
use crate::plugins::data::MAX_BYTES;
use crate::program::Millis;
use crate::shared::{Change, Entry, Reply, Write};

const PREFIX: &str = "hill/store/";
const MAX_VALUE: usize = MAX_BYTES - 1024;

fn wall() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

pub async fn watch(
    broker: &dyn Connection,
    subscribers: &Subscribers,
    on_change: OnChange<'_>,
) -> Result<Misconfigured, Error> {
    let mut messages = Messages::subscribe(subscribers, &format!("{PREFIX}+")).await?;
    // A message of our own comes after all the retained ones.
    let marker = format!("{PREFIX}end{}", fastrand::u64(..));
    broker.publish(&marker, b"", false).await?;
    let (began, mut revision) = ((wall(), std::time::Instant::now()), 0);
    let now = || began.0 + began.1.elapsed().as_millis() as Millis;
    let mut entry = |Message { topic, payload, retained }| {
        let (stamp, value) = payload.split_once(' ').unzip();
        let stamp = stamp.and_then(|stamp| stamp.parse::<Millis>().ok()).filter(|_| retained);
        revision += 1;
        let (key, value) = (topic.trim_start_matches(PREFIX).to_owned(), value.map(String::from));
        Entry { key, value, revision, time: stamp.map_or(now(), |stamp| stamp.clamp(0, now())) }
    };
    let mut entries = BTreeMap::new();
    loop {
        match messages.next().await? {
            message if message.topic == marker => break,
            message => entries.insert(message.topic.clone(), entry(message)),
        };
    }
    on_change(Change::Whole(entries.into_values().collect(), now()));
    loop {
        // Retained ones come again when the link subscribes to something more.
        let message = messages.next().await?;
        if !message.retained {
            on_change(Change::One(entry(message)));
        }
    }
}

pub async fn write(broker: &dyn Connection, write: &Write) -> Result<Reply, Error> {
    let payload =
        write.value.as_ref().map(|value| format!("{} {value}", wall())).unwrap_or_default();
    if payload.len() > MAX_VALUE {
        return Ok(Reply::TooLarge(MAX_VALUE));
    }
    broker.publish(&format!("{PREFIX}{}", write.key), payload.as_bytes(), true).await?;
    Ok(Reply::Written)
}
