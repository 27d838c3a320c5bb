//! The state of one program: an SQLite file, and a log of the changes since it was last written.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::wal::{Position, Wal};
use super::{Error, sqlite};
use crate::engine::{Change, Saved};

const FILE: &str = "state.db";
/// The part that says which log goes with the file, and how much of it the file has. An orderly
/// close removes it with the log, so that the file is whole by itself.
const WAL_PART: &str = "wal";

pub struct Database {
    folder: PathBuf,
    path: PathBuf,
    inode: Option<u64>,
    /// It is opened by the first write to the file, and again after a failure.
    connection: Option<Connection>,
    wal: Option<Wal>,
    /// Whether the file says that the log goes with it. Until it does, nothing is put in the log.
    is_wal_named: bool,
    /// The changes that only the log has.
    unfolded: BTreeMap<String, Option<String>>,
    has_written: bool,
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
                let made = sqlite::create(folder, &path);
                made.map_err(|error| Error::Disk(path.clone(), error.to_string()))?;
            }
            Err(error) => return Err(Error::Disk(path, error.to_string())),
        }
        let mut saved = sqlite::read(&path)?;
        let folded = saved.parts.remove(WAL_PART).map(|part| serde_json::from_str(&part));
        let folded =
            folded.transpose().map_err(|why| Error::Damaged(path.clone(), why.to_string()))?;
        let (wal, changes) = folded.map(|folded| Wal::read(folder, folded)).transpose()?.unzip();
        let unfolded = BTreeMap::from_iter(changes.unwrap_or_default());
        for (name, body) in &unfolded {
            match body {
                Some(body) => saved.parts.insert(name.clone(), body.clone()),
                None => saved.parts.remove(name),
            };
        }
        let (folder, inode) = (folder.into(), inode(&path));
        let (connection, is_wal_named, has_written) = (None, wal.is_some(), false);
        let database =
            Self { folder, path, inode, connection, wal, is_wal_named, unfolded, has_written };
        Ok((database, saved))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a batch, all or none of it. It is on the disk when this succeeds.
    pub(super) fn write(&mut self, batch: &[Change]) -> Result<(), Error> {
        self.check_place()?;
        if self.wal.as_ref().is_some_and(|wal| !wal.is_in_place()) {
            self.close_wal()?;
        }
        let failed = |error| sqlite::explain_io(&self.path, &error);
        let wal = match &mut self.wal {
            Some(wal) => wal,
            none => none.insert(Wal::create(&self.folder).map_err(failed)?),
        };
        if self.is_wal_named && wal.append(batch).map_err(failed)? {
            self.unfolded.extend(batch.iter().cloned());
        } else {
            let position = wal.position();
            self.fold(batch, Some(position))?;
        }
        self.has_written = true;
        Ok(())
    }

    /// Fails if the file is not where the next start will look for it.
    fn check_place(&self) -> Result<(), Error> {
        if inode(&self.path) != self.inode {
            return Err(Error::Disk(self.path.clone(), "it has been deleted or moved".into()));
        }
        Ok(())
    }

    /// Writes the log's changes and then a batch into the file, and says there which log follows.
    fn fold(&mut self, batch: &[Change], log: Option<Position>) -> Result<(), Error> {
        let log = (WAL_PART.to_owned(), log.map(|it| serde_json::json!(it).to_string()));
        let later = batch.iter().chain([&log]).map(|(name, body)| (name, body));
        // Until this is known to have worked, the file may or may not name the log.
        self.is_wal_named = false;
        let connection = self.connection.take().map_or_else(|| sqlite::connect(&self.path), Ok);
        let committed = connection.and_then(|mut connection| {
            sqlite::commit(&mut connection, self.unfolded.iter().chain(later))?;
            Ok(connection)
        });
        self.connection = Some(committed.map_err(|error| sqlite::explain(&self.path, &error))?);
        self.is_wal_named = log.1.is_some();
        self.unfolded.clear();
        if let Some(wal) = &mut self.wal {
            wal.rewind();
        }
        Ok(())
    }

    /// Makes the file whole by itself.
    fn close_wal(&mut self) -> Result<(), Error> {
        self.fold(&[], None)?;
        if let Some(wal) = self.wal.take() {
            wal.remove();
        }
        Ok(())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.has_written && self.check_place().is_ok() {
            // If this fails, the next start reads the log.
            let _ = self.close_wal();
        }
    }
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.ino())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use tempfile::TempDir;

    use super::{Change, Database, Error, FILE, sqlite};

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
        write(folder.path(), &[("a", Some("1"))]);
        let file = sqlite::connect(&folder.path().join(FILE)).unwrap();
        assert_eq!(file.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(2));
        file.pragma_update(None, "user_version", 3).unwrap();
        drop(file);
        assert!(matches!(Database::open(folder.path()), Err(Error::TooNew(_, 3))));
    }

    #[test]
    fn a_full_disk_loses_nothing_that_was_written() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &[("a", Some("1"))]);
        let (mut database, before) = Database::open(folder.path()).unwrap();
        let file = database.connection.insert(sqlite::connect(&database.path).unwrap());
        file.pragma_update(None, "max_page_count", 2).unwrap();
        let large = "x".repeat(100_000);
        let error = database.write(&batch(&[("a", Some("2")), ("b", Some(&large))])).unwrap_err();
        assert!(error.to_string().ends_with("the disk is full"), "{error}");
        drop(database);
        assert_eq!(Database::open(folder.path()).unwrap().1, before);
    }

    /// A copy of a folder, as a kill would leave it now.
    fn killed(folder: &Path) -> TempDir {
        let copy = tempfile::tempdir().unwrap();
        for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
        }
        copy
    }

    /// A folder after a kill, in which `doses` has counted to 4. The last three are in the log.
    fn four_doses() -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        let (mut database, _) = Database::open(folder.path()).unwrap();
        for count in ["1", "2", "3", "4"] {
            database.write(&batch(&[("doses", Some(count))])).unwrap();
        }
        killed(folder.path())
    }

    /// What `doses` is, or `None` if the state is damaged.
    fn doses(folder: &TempDir) -> Option<String> {
        match Database::open(folder.path()) {
            Err(Error::Damaged(..)) => None,
            opened => Some(opened.unwrap().1.parts["doses"].clone()),
        }
    }

    #[test]
    fn no_flipped_bit_or_lost_end_of_the_log_rolls_the_state_back() {
        let folder = four_doses();
        let path = folder.path().join("state-wal");
        let whole = fs::read(&path).unwrap();
        let last_byte = whole.iter().rposition(|&byte| byte != 0).unwrap();
        for at in (0..40).chain([1000]).chain(4096..=last_byte) {
            let mut flipped = whole.clone();
            flipped[at] ^= 1 << (at % 8);
            fs::write(&path, &flipped).unwrap();
            assert!(doses(&folder).is_none_or(|it| it == "4"), "a bit of byte {at}");
            assert_eq!(fs::read(&path).unwrap(), flipped);
        }
        for length in [0, 100, 4096, 4096 + 512, 4096 + 1024, last_byte] {
            fs::write(&path, &whole[..length]).unwrap();
            assert_eq!(doses(&folder), None, "cut to {length}");
        }
        fs::copy(four_doses().path().join("state-wal"), &path).unwrap();
        assert_eq!(doses(&folder), None);
        fs::remove_file(&path).unwrap();
        assert_eq!(doses(&folder), None);
        fs::write(&path, whole).unwrap();
        assert_eq!(doses(&folder).unwrap(), "4");
    }

    #[test]
    fn after_a_power_cut_only_the_last_commit_can_be_torn() {
        for (commit, expected) in [(0, None), (1, None), (2, Some("3"))] {
            let folder = four_doses();
            fs::write(folder.path().join("state-tally"), []).unwrap();
            let path = folder.path().join("state-wal");
            let mut log = fs::read(&path).unwrap();
            log[4096 + 512 * commit + 34..][..100].fill(0xff);
            fs::write(&path, log).unwrap();
            assert_eq!(doses(&folder).as_deref(), expected);
            if expected.is_some() {
                let (mut database, _) = Database::open(folder.path()).unwrap();
                database.write(&batch(&[("doses", Some("5"))])).unwrap();
                assert_eq!(doses(&killed(folder.path())).unwrap(), "5");
            }
        }
    }

    #[test]
    fn a_kill_loses_nothing_as_the_log_fills_or_is_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let (mut database, _) = Database::open(folder.path()).unwrap();
        for round in 0..24 {
            let count = round.to_string().repeat(20_000 * (round % 7) + 1);
            if round == 20 {
                fs::remove_file(folder.path().join("state-wal")).unwrap();
            }
            database.write(&batch(&[("doses", Some(&count))])).unwrap();
            assert!(doses(&killed(folder.path())) == Some(count), "round {round}");
            assert!(folder.path().join("state-wal").metadata().unwrap().len() <= 1 << 20);
        }
        drop(database);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn format_1_is_read_with_its_log_and_becomes_format_2_at_the_first_write() {
        let folder = killed(Path::new("tests/fixtures/release-0.1.0/killed"));
        let (mut database, mut saved) = Database::open(folder.path()).unwrap();
        assert!(saved.parts.len() > 50);
        database.write(&batch(&[("new", Some("1"))])).unwrap();
        saved.parts.insert("new".into(), "1".into());
        let after = killed(folder.path());
        assert_eq!(Database::open(after.path()).unwrap().1, saved);
        // Release 0.1.0 refuses a `user_version` above 1, which these bytes are.
        assert_eq!(fs::read(after.path().join(FILE)).unwrap()[60..64], [0, 0, 0, 2]);
    }
}
