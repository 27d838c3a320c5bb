//! The store in Redis: one hash, changed by a script that also publishes each change.

use redis::aio::MultiplexedConnection;
use redis::{Cmd, InfoDict};

use super::messages::Messages;
use super::{Misconfigured, OnChange};
use crate::plugins::Error;
use crate::plugins::broker::Subscribers;
use crate::plugins::data::MAX_BYTES;
use crate::shared::{Change, Entry, Reply, Write};

/// The hash's key. Each field is `REVISION TIME VALUE`, and the field `revision` counts the
/// changes.
const HASH: &str = "hill:store";
/// The most bytes of a value. It leaves room in a message for the key and the stamps.
const MAX_VALUE: usize = MAX_BYTES - 1024;

/// The script that writes one field. A script is not rolled back, and a full Redis refuses only its
/// first write: so that one is the `HDEL` of a deletion, which it allows, or else the count.
const WRITE: &str = "
local hash, key, expected, value, channel = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local old = redis.call('HGET', hash, key)
if (old and string.match(old, '^%d+') or '0') ~= expected then return false end
if value == '' then redis.call('HDEL', hash, key) end
local revision, time = redis.call('HINCRBY', hash, 'revision', 1), redis.call('TIME')
local field = string.format('%d %s%03d ', revision, time[1], math.floor(time[2] / 1000)) .. value
if value ~= '' then redis.call('HSET', hash, key, field) end
redis.call('PUBLISH', channel, key .. ' ' .. field)
return 1";

pub struct Hash {
    connection: MultiplexedConnection,
    /// Where changes are published. It names the database, as channels are common to all.
    channel: String,
}

impl Hash {
    pub fn new(connection: MultiplexedConnection, database: i64) -> Self {
        Self { connection, channel: format!("{HASH}:{database}") }
    }

    pub async fn watch(
        &self,
        subscribers: &Subscribers,
        on_change: OnChange<'_>,
    ) -> Result<Misconfigured, Error> {
        let connection = &mut self.connection.clone();
        // `INFO` works where `CONFIG` is switched off.
        let info = redis::cmd("INFO").query_async(connection).await.map_err(Error::new)?;
        if let Some(fault) = misconfiguration(&info) {
            return Ok(fault);
        }
        let mut messages = Messages::subscribe(subscribers, &self.channel).await?;
        let mut read = redis::pipe();
        read.atomic().add_command(Cmd::hgetall(HASH)).cmd("TIME");
        let (fields, (seconds, micros)): (Vec<(String, String)>, (i64, i64)) =
            read.query_async(connection).await.map_err(Error::new)?;
        let count = fields.iter().find(|(key, _)| key == "revision");
        let read_at: u64 = count.and_then(|(_, count)| count.parse().ok()).unwrap_or(0);
        let entries = fields.iter().filter_map(|(key, field)| entry(key, field));
        on_change(Change::Whole(entries.collect(), seconds * 1000 + micros / 1000));
        // The changes between subscribing and reading come first, and are in what was read.
        let (mut last, mut has_followed) = (read_at, false);
        loop {
            let message = messages.next().await?.payload;
            match message.split_once(' ').and_then(|(key, field)| entry(key, field)) {
                Some(entry) if entry.revision == last + 1 => {
                    (last, has_followed) = (entry.revision, true);
                    on_change(Change::One(entry));
                }
                Some(entry) if !has_followed && entry.revision <= read_at => {}
                Some(_) => {
                    return Err(Error::new("its changes do not follow on, so it is read again"));
                }
                None => {}
            }
        }
    }

    pub async fn write(&self, write: &Write) -> Result<Reply, Error> {
        let value = write.value.as_deref().unwrap_or_default();
        if value.len() > MAX_VALUE {
            return Ok(Reply::TooLarge(MAX_VALUE));
        }
        let mut script = redis::cmd("EVAL");
        script
            .arg(WRITE)
            .arg(1)
            .arg(HASH)
            .arg(&write.key)
            .arg(write.expected)
            .arg(value)
            .arg(&self.channel);
        let written: Option<u8> =
            script.query_async(&mut self.connection.clone()).await.map_err(Error::new)?;
        Ok(if written.is_some() { Reply::Written } else { Reply::Overtaken })
    }
}

fn misconfiguration(info: &InfoDict) -> Option<Misconfigured> {
    let policy: String = info.get("maxmemory_policy").unwrap_or_default();
    let why: String = if info.get::<u8>("aof_enabled") != Some(1) {
        "it has `appendonly no`, so a crash would lose finished tasks; set `appendonly yes`".into()
    } else if policy.starts_with("allkeys") && info.get::<u64>("maxmemory") != Some(0) {
        format!(
            "it has `maxmemory-policy {policy}`, so it may evict the data; set `maxmemory-policy noeviction`"
        )
    } else {
        return None;
    };
    Some(Misconfigured(Error::new(why)))
}

fn entry(key: &str, field: &str) -> Option<Entry> {
    let mut parts = field.splitn(3, ' ');
    let (revision, time) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let value = parts.next().filter(|value| !value.is_empty()).map(String::from);
    Some(Entry { key: key.to_owned(), value, revision, time })
}
