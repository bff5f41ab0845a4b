//! Makes, checks and opens a SQLite file.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, Row};
use tokio::task::spawn_blocking;
use toolcell_catalog::BoxError;

use super::{CONNECTION_TIMEOUT, migrate};
use crate::sql::Pool;

/// SQLite does not lock while it migrates, so of two processes that begin on one new file, one tries again.
const MIGRATION_ATTEMPTS: u32 = 5;
/// SQLite's smallest page. SQLite itself would mistake a file of zero or one bytes for a new database.
const MIN_FILE_SIZE: u64 = 512;
pub(crate) const DAMAGE_ADVICE: &str = "Restore it from a backup into a new data folder, since its `-wal` file would damage \
    a copy in this one. A new folder without a backup starts with no keys.";

pub(crate) fn options(file: &Path) -> SqliteConnectOptions {
    // Without `secure_delete`, erased rows would stay readable in the file.
    SqliteConnectOptions::new().filename(file).pragma("secure_delete", "ON").disable_statement_logging()
}

/// Makes the file if it is missing, and migrates it.
pub(super) async fn prepare(file: &Path) -> Result<(), BoxError> {
    if !file.try_exists()? {
        create(file).await?;
    }
    if is_truncated(file) {
        return Err(format!("it is empty, so its keys and data are lost. {DAMAGE_ADVICE}").into());
    }
    let attempt = async || {
        let mut connection = options(file).connect().await?;
        connection.execute("PRAGMA journal_mode = WAL").await?;
        migrate(&mut connection, false).await?;
        Ok::<_, BoxError>(connection.close().await?)
    };
    for _ in 1..MIGRATION_ATTEMPTS {
        match attempt().await {
            Ok(()) => return Ok(()),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    attempt().await
}

pub(crate) fn is_truncated(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.len() < MIN_FILE_SIZE)
}

/// Creates the database under a temporary name and renames it, so that an empty file always means damage.
async fn create(file: &Path) -> Result<(), BoxError> {
    let folder = create_folder_of(file)?;
    // Not every system can open or lock a folder.
    let _turn = spawn_blocking(|| fs::File::open(folder).ok().filter(|folder| folder.lock().is_ok())).await?;
    if file.try_exists()? {
        return Ok(());
    }
    let beside = |ending: &str| {
        file.with_file_name([file.file_name().unwrap_or_default(), ending.as_ref()].join("".as_ref()))
    };
    // SQLite would apply the log of a deleted database to the new one.
    for leftover in ["-wal", "-shm", "-new", "-new-journal", "-new-wal", "-new-shm"] {
        let _ = fs::remove_file(beside(leftover));
    }
    let draft = beside("-new");
    create_private(&draft)?;
    let mut connection = options(&draft).connect().await?;
    connection.execute("PRAGMA journal_mode = WAL").await?;
    connection.close().await?;
    Ok(fs::rename(draft, file)?)
}

/// Creates the folder that a file is to be in, and returns its path.
pub(crate) fn create_folder_of(file: &Path) -> io::Result<PathBuf> {
    let mut builder = fs::DirBuilder::new();
    let folder = file.parent().unwrap_or(file);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map(|()| folder.to_owned())
}

/// Creates a file that only its owner can read, since it holds every tenant's data. SQLite's other files copy the mode.
pub(crate) fn create_private(file: &Path) -> io::Result<()> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(file).map(drop)
}

pub(super) fn pool(file: &Path, size: u32) -> Pool {
    let pool = SqlitePoolOptions::new().max_connections(size).acquire_timeout(CONNECTION_TIMEOUT);
    Pool::Sqlite(pool.test_before_acquire(false).connect_lazy_with(options(file)))
}

/// Returns the damage in one table and its indexes, or in the whole file. A check that fails otherwise returns `None`.
pub(crate) async fn find_damage(file: &Path, table: Option<&str>) -> Option<String> {
    if is_truncated(file) {
        return Some("it is empty".to_owned());
    }
    let check = async {
        let mut connection = options(file).connect().await?;
        let what = table.unwrap_or("1");
        let verdict = connection.fetch_one(AssertSqlSafe(format!("PRAGMA integrity_check({what})"))).await;
        connection.close().await?;
        verdict?.try_get::<String, _>(0)
    };
    match check.await {
        Ok(verdict) => (verdict != "ok").then_some(verdict),
        Err(error) => is_damage(&error).then(|| error.to_string()),
    }
}

/// Matches SQLITE_CORRUPT and SQLITE_NOTADB, with their extended codes. PostgreSQL's codes have five characters.
pub(crate) fn is_damage(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code()).filter(|code| code.len() < 5);
    code.and_then(|code| code.parse::<u32>().ok()).is_some_and(|code| matches!(code & 0xff, 11 | 26))
}
