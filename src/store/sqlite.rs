//! The SQLite file: one table of parts, each with a checksum.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};

use super::folder::checksum;
use super::{Error, wal};
use crate::engine::Saved;

/// Format 1 has the same table, with SQLite's own write-ahead log.
const FORMAT: i32 = 2;
const FULL: &str = "the disk is full";
/// The names have an index of their own. In a table `WITHOUT ROWID`, each search that passes a
/// large part would read all of it.
const UPSERT: &str = "INSERT INTO parts VALUES (?1, ?2, ?3)
                      ON CONFLICT (name) DO UPDATE SET body = ?2, sum = ?3";

/// Makes an empty file. It gets its name only when it is whole, so one of no bytes is damage.
pub fn create(folder: &Path, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let draft = folder.join("state.new");
    File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    let connection = Connection::open(&draft)?;
    connection.execute_batch(&format!(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;
         CREATE TABLE parts (name TEXT PRIMARY KEY, body TEXT NOT NULL, sum INTEGER NOT NULL);
         PRAGMA user_version = {FORMAT};"
    ))?;
    connection.close().map_err(|(_, error)| error)?;
    File::open(&draft)?.sync_all()?;
    // The logs of a file that was moved away must not be played into this one.
    for log in [suffixed(path, "-wal"), suffixed(path, "-journal"), folder.join(wal::LOG)] {
        if log.exists() {
            fs::rename(&log, suffixed(&log, ".old"))?;
        }
    }
    fs::rename(&draft, path)?;
    Ok(File::open(folder)?.sync_all()?)
}

/// Reads all the parts, also on a disk that is full or read-only.
pub fn read(path: &Path) -> Result<Saved, Error> {
    // The folder is locked already. A file with no log has nothing to recover, and SQLite must not
    // try to make a log for it.
    let has_log = ["-wal", "-journal"].iter().any(|suffix| suffixed(path, suffix).exists());
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let uri = format!("file:{name}?vfs=unix-none&immutable={}", u8::from(!has_log));
    open(Path::new(&uri)).and_then(|it| read_parts(&it, path)).map_err(|it| explain(path, &it))?
}

fn read_parts(connection: &Connection, path: &Path) -> rusqlite::Result<Result<Saved, Error>> {
    let damaged = |why: String| Ok(Err(Error::Damaged(path.into(), why)));
    let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format > FORMAT {
        return Ok(Err(Error::TooNew(path.into(), format)));
    } else if format < 1 {
        return damaged("it is not a hill state file".into());
    }
    let verdict: String = connection.pragma_query_value(None, "integrity_check", |it| it.get(0))?;
    if verdict != "ok" {
        return damaged("its pages do not fit together".into());
    }
    let mut saved = Saved::default();
    let mut statement = connection.prepare("SELECT name, body, sum FROM parts")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let (name, body): (String, String) = (row.get(0)?, row.get(1)?);
        if row.get::<_, i64>(2)? != sum(&name, &body) {
            return damaged(format!("the part {name:?} does not match its checksum"));
        }
        saved.parts.insert(name, body);
    }
    Ok(Ok(saved))
}

/// Opens the file for writing. That folds in the log of a file of format 1.
pub fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = open(path)?;
    connection.execute_batch(
        "PRAGMA synchronous = EXTRA; PRAGMA journal_mode = DELETE; PRAGMA journal_size_limit = 0;",
    )?;
    Ok(connection)
}

/// Writes changes in one transaction, in which the file also gets the present format.
pub fn commit<'a>(
    connection: &mut Connection,
    changes: impl Iterator<Item = (&'a String, &'a Option<String>)>,
) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    for (name, body) in changes {
        match body {
            Some(body) => {
                transaction.prepare_cached(UPSERT)?.execute((name, body, sum(name, body)))?
            }
            None => {
                transaction.prepare_cached("DELETE FROM parts WHERE name = ?")?.execute([name])?
            }
        };
    }
    transaction.commit()
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    // Closing would otherwise fold the log of format 1 into a file that may be damaged.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // An exclusive log needs no shared-memory file, so it can be read on a full disk.
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -512;")?;
    Ok(connection)
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// SQLite checks the shape of its file, but not what is in it.
fn sum(name: &str, body: &str) -> i64 {
    checksum(name.as_bytes()).rotate_left(1) ^ checksum(body.as_bytes())
}

pub fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
            Error::Damaged(path.into(), error.to_string())
        }
        Some(ErrorCode::DiskFull) => Error::Disk(path.into(), FULL.into()),
        Some(_) => Error::Disk(path.into(), error.to_string()),
    }
}

pub fn explain_io(path: &Path, error: &io::Error) -> Error {
    let is_full = error.kind() == io::ErrorKind::StorageFull;
    Error::Disk(path.into(), if is_full { FULL.into() } else { error.to_string() })
}
