//! The SQLite file.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};

use super::Error;
use super::folder::checksum;
use crate::engine::{Change, Saved};

const FORMAT: i32 = 1;
const FILE: &str = "state.db";
/// The names have an index of their own. In a table `WITHOUT ROWID`, each search that passes a
/// large part would read all of it.
const UPSERT: &str = "INSERT INTO parts VALUES (?1, ?2, ?3)
                      ON CONFLICT (name) DO UPDATE SET body = ?2, sum = ?3";

pub struct Database {
    path: PathBuf,
    inode: Option<u64>,
    connection: Connection,
}

impl Database {
    /// Opens the state in a locked folder, and reads all of it. State that is already there is
    /// not touched before the first write.
    pub fn open(folder: &Path) -> Result<(Self, Saved), Error> {
        let path = folder.join(FILE);
        match path.metadata() {
            Ok(file) if file.len() == 0 => return Err(Error::Damaged(path, "it is empty".into())),
            Ok(_) => {}
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                create(folder).map_err(|error| Error::Disk(path.clone(), error.to_string()))?;
            }
            Err(error) => return Err(Error::Disk(path, error.to_string())),
        }
        let connection = connect(&path).map_err(|error| explain(&path, &error))?;
        let database = Self { inode: inode(&path), path, connection };
        let saved = database.read().map_err(|error| explain(&database.path, &error))??;
        Ok((database, saved))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn read(&self) -> rusqlite::Result<Result<Saved, Error>> {
        let damaged = |why: String| Ok(Err(Error::Damaged(self.path.clone(), why)));
        let format = self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if format > FORMAT {
            return Ok(Err(Error::TooNew(self.path.clone(), format)));
        } else if format < FORMAT {
            return damaged("it is not a hill state file".into());
        }
        let verdict: String =
            self.connection.pragma_query_value(None, "integrity_check", |row| row.get(0))?;
        if verdict != "ok" {
            return damaged("its pages do not fit together".into());
        }
        let mut saved = Saved::default();
        let mut statement = self.connection.prepare("SELECT name, body, sum FROM parts")?;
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

    /// Writes a batch. All of it is on the disk when this succeeds, and none of it when it fails.
    pub(super) fn write(&mut self, batch: &[Change]) -> Result<(), Error> {
        // SQLite would go on writing to a file that no start will ever find.
        if inode(&self.path) != self.inode {
            return Err(Error::Disk(self.path.clone(), "it has been deleted or moved".into()));
        }
        self.commit(batch).map_err(|error| explain(&self.path, &error))
    }

    fn commit(&mut self, batch: &[Change]) -> rusqlite::Result<()> {
        let transaction = self.connection.transaction()?;
        for (name, body) in batch {
            match body {
                Some(body) => {
                    transaction.prepare_cached(UPSERT)?.execute((name, body, sum(name, body)))?
                }
                None => transaction
                    .prepare_cached("DELETE FROM parts WHERE name = ?")?
                    .execute([name])?,
            };
        }
        transaction.commit()?;
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Ok(())
    }
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.ino())
}

/// SQLite checks the shape of its file, but not what is in it.
fn sum(name: &str, body: &str) -> i64 {
    checksum(name.as_bytes()).rotate_left(1) ^ checksum(body.as_bytes())
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    // Closing would otherwise fold the log into a file that may be damaged.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // An exclusive log needs no shared-memory file, so it can be read on a full disk.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA cache_size = -512;",
    )?;
    Ok(connection)
}

/// The file gets its name only when it is whole, so an empty one is always damage.
fn create(folder: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let draft = folder.join("state.new");
    File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    let connection = Connection::open(&draft)?;
    connection.execute_batch(&format!(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
         CREATE TABLE parts (name TEXT PRIMARY KEY, body TEXT NOT NULL, sum INTEGER NOT NULL);
         PRAGMA user_version = {FORMAT};"
    ))?;
    connection.close().map_err(|(_, error)| error)?;
    File::open(&draft)?.sync_all()?;
    // The log of a file that was moved away must not be played into this one.
    let log = folder.join(format!("{FILE}-wal"));
    if log.exists() {
        fs::rename(&log, log.with_extension("db-wal.old"))?;
    }
    fs::rename(&draft, folder.join(FILE))?;
    Ok(File::open(folder)?.sync_all()?)
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
            Error::Damaged(path.into(), error.to_string())
        }
        Some(ErrorCode::DiskFull) => Error::Disk(path.into(), "the disk is full".into()),
        Some(_) => Error::Disk(path.into(), error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use super::{Change, Database, Error, FILE};

    fn batch(parts: &[(&str, Option<&str>)]) -> Vec<Change> {
        parts.iter().map(|(name, body)| (name.to_string(), body.map(String::from))).collect()
    }

    fn write(folder: &Path, parts: &[(&str, Option<&str>)]) {
        Database::open(folder).unwrap().0.write(&batch(parts)).unwrap();
    }

    #[test]
    fn parts_are_written_replaced_and_deleted() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &[("a", Some("1")), ("b", Some("2"))]);
        write(folder.path(), &[("a", None), ("b", Some("3"))]);
        let (_, saved) = Database::open(folder.path()).unwrap();
        assert_eq!(Vec::from_iter(saved.parts), [("b".into(), "3".into())]);
        let mode = folder.path().join(FILE).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }

    #[test]
    fn damage_is_found_and_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &[("doses", Some("12345"))]);
        let path = folder.path().join(FILE);
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.windows(5).position(|bytes| bytes == b"12345").unwrap()] = b'9';
        for damaged in [&[][..], b"not a database at all", &whole[..whole.len() / 2], &flipped] {
            fs::write(&path, damaged).unwrap();
            assert!(matches!(Database::open(folder.path()), Err(Error::Damaged(..))));
            assert_eq!(fs::read(&path).unwrap(), damaged);
        }
    }

    #[test]
    fn a_large_part_does_not_slow_the_writing_of_its_neighbours() {
        let folder = tempfile::tempdir().unwrap();
        let (mut database, _) = Database::open(folder.path()).unwrap();
        database.write(&batch(&[("large", Some(&"x".repeat(8 << 20)))])).unwrap();
        for round in 0..3 {
            let parts =
                Vec::from_iter((0..10_000).map(|i| (format!("l{i}"), Some(round.to_string()))));
            database.write(&parts).unwrap();
        }
        drop(database);
        let (_, saved) = Database::open(folder.path()).unwrap();
        assert_eq!((saved.parts.len(), saved.parts["l7"].as_str()), (10_001, "2"));
    }

    #[test]
    fn a_write_fails_while_the_file_is_not_where_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let (path, away) = (folder.path().join(FILE), folder.path().join("away"));
        let ((mut database, _), parts) =
            (Database::open(folder.path()).unwrap(), batch(&[("a", Some("1"))]));
        fs::rename(&path, &away).unwrap();
        assert!(database.write(&parts).unwrap_err().to_string().ends_with("deleted or moved"));
        fs::copy(&away, &path).unwrap();
        assert!(database.write(&parts).is_err());
        fs::rename(&away, &path).unwrap();
        database.write(&parts).unwrap();
    }

    #[test]
    fn a_later_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (database, _) = Database::open(folder.path()).unwrap();
        database.connection.pragma_update(None, "user_version", 2).unwrap();
        drop(database);
        assert!(matches!(Database::open(folder.path()), Err(Error::TooNew(_, 2))));
    }

    #[test]
    fn a_full_disk_loses_nothing_that_was_written() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &[("a", Some("1"))]);
        let (mut database, before) = Database::open(folder.path()).unwrap();
        database.connection.pragma_update(None, "max_page_count", 2).unwrap();
        let large = "x".repeat(100_000);
        let error = database.write(&batch(&[("a", Some("2")), ("b", Some(&large))])).unwrap_err();
        assert!(error.to_string().ends_with("the disk is full"), "{error}");
        drop(database);
        assert_eq!(Database::open(folder.path()).unwrap().1, before);
    }
}
