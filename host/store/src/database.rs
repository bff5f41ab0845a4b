//! Opens either database. All that differs between the two is here.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyArguments, AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::PgConnectOptions;
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, ConnectOptions, Connection, Executor, SqlSafeStr};
use tokio::time::timeout;
use toolcell_catalog::{Error, ErrorKind, Result};

/// Their place is their version. One that was released never changes, since its checksum is stored.
const MIGRATIONS: [(&str, &str); 4] = [
    ("keys, values and audit", include_str!("../migrations/1_keys_values_audit.sql")),
    ("delivery", include_str!("../migrations/2_delivery.sql")),
    ("stored plugins, quotas and usage", include_str!("../migrations/3_nodes.sql")),
    ("audit filters", include_str!("../migrations/5_audit_filters.sql")),
];
const CONNECTIONS: u32 = 8;
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// Only PostgreSQL locks while it migrates, so of two processes that begin on one new file, one tries again.
const SQLITE_ATTEMPTS: u32 = 5;

pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres { url: String, shown: String },
}

pub(crate) struct Database {
    pub readers: AnyPool,
    /// On SQLite it has one connection, so that writers queue instead of finding the file locked.
    pub writers: AnyPool,
    /// One connection that no tenant's work can take: for quotas on PostgreSQL, and for the pulse on SQLite.
    pub reserve: AnyPool,
    pub is_postgres: bool,
}

impl Location {
    pub fn from_url(url: &str) -> Result<Self> {
        let refused = |why: &str| {
            let forms = "Use postgres://USER:PASSWORD@HOST/NAME or sqlite:PATH.";
            Error::new(ErrorKind::InvalidArguments, format!("the database's URL {why}. {forms}"))
        };
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => match rest.strip_prefix("//").unwrap_or(rest).split('?').next() {
                None | Some("" | ":memory:") => Err(refused("names no file")),
                Some(path) => Self::from_file(Path::new(path)),
            },
            "postgres" | "postgresql" => {
                let url = format!("postgres:{rest}");
                let options: PgConnectOptions = url.parse().map_err(|_| refused("is not valid"))?;
                let (host, name) = (options.get_host(), options.get_database().unwrap_or_default());
                Ok(Self::Postgres { shown: format!("postgres://{host}:{}/{name}", options.get_port()), url })
            }
            _ => Err(refused("is of an unknown kind")),
        }
    }

    pub fn from_file(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map(Self::Sqlite);
        absolute
            .map_err(|error| Error::new(ErrorKind::InvalidArguments, format!("{}: {error}", path.display())))
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Sqlite(path) => Some(path),
            Self::Postgres { .. } => None,
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(path) => {
                format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC))
            }
            Self::Postgres { url, .. } => url.clone(),
        }
    }
}

/// Without the password.
impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres { shown, .. } => f.write_str(shown),
        }
    }
}

impl Database {
    pub async fn open(location: &Location) -> Result<Self> {
        let unopened = |why: &dyn Display| {
            Error::new(ErrorKind::Unavailable, format!("the database {location} cannot be opened: {why}"))
        };
        sqlx::any::install_default_drivers();
        location.file().map(create_private).transpose().map_err(|error| unopened(&error))?;
        let options = location
            .url()
            .parse::<AnyConnectOptions>()
            .map_err(|error| unopened(&error))?
            .disable_statement_logging();
        let is_postgres = location.file().is_none();

        let mut attempts = if is_postgres { 1 } else { SQLITE_ATTEMPTS };
        while let Err(error) = migrate(&options, is_postgres).await {
            attempts -= 1;
            match error {
                MigrateError::VersionMissing(_) => {
                    return Err(unopened(&"a later release wrote it. Upgrade Toolcell."));
                }
                MigrateError::Execute(error) if attempts == 0 => return Err(unopened(&error)),
                error if attempts == 0 => return Err(unopened(&error)),
                _ => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
        // A file needs no test before each use.
        let pool = |size| {
            let pool = AnyPoolOptions::new().max_connections(size).acquire_timeout(PATIENCE);
            let pool = pool.test_before_acquire(is_postgres).after_connect(move |connection, _| {
                Box::pin(async move {
                    if is_postgres {
                        // Or a node that hangs inside a transaction would keep its locks from all others.
                        connection.execute("SET idle_in_transaction_session_timeout = '10s'").await?;
                    }
                    Ok(())
                })
            });
            // The pool's own test of a connection that comes back would wait for ever on a silent one.
            let pool = pool.after_release(move |connection, _| {
                Box::pin(async move {
                    if is_postgres {
                        timeout(PATIENCE, connection.ping()).await.map_err(io::Error::from)??;
                    }
                    Ok(true)
                })
            });
            pool.connect_lazy_with(options.clone())
        };
        Ok(Self {
            readers: pool(CONNECTIONS),
            writers: pool(if is_postgres { CONNECTIONS } else { 1 }),
            reserve: pool(1),
            is_postgres,
        })
    }

    /// A query in this database's words. `{now}` is its clock, in milliseconds since 1970. `{each $1}` is a table
    /// whose column `value` has the objects of a JSON array, and `{texts $1}` one with its strings.
    pub fn query(&self, sql: &str) -> Query<'static, Any, AnyArguments> {
        let (now, each, texts) = match self.is_postgres {
            true => (
                "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)",
                "json_array_elements(CAST($1 AS JSON))",
                "json_array_elements_text(CAST($1 AS JSON))",
            ),
            false => ("CAST(unixepoch('subsec') * 1000 AS BIGINT)", "json_each($1)", "json_each($1)"),
        };
        sqlx::query(AssertSqlSafe(
            sql.replace("{now}", now).replace("{each $1}", each).replace("{texts $1}", texts),
        ))
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.reserve.close().await;
        self.writers.close().await;
    }
}

async fn migrate(options: &AnyConnectOptions, is_postgres: bool) -> Result<(), MigrateError> {
    let connecting = timeout(PATIENCE, AnyConnection::connect_with(options)).await;
    let mut connection = connecting.unwrap_or_else(|elapsed| Err(io::Error::from(elapsed).into()))?;
    let (serial, bytes) = if is_postgres {
        ("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTEA")
    } else {
        connection.execute("PRAGMA journal_mode = WAL").await?;
        ("INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB")
    };
    let migrations = MIGRATIONS.iter().zip(1..).map(|((name, sql), version)| {
        // A checkout may have either line ending, and the checksum must not depend on it.
        let sql = sql.replace('\r', "").replace("{serial}", serial).replace("{bytes}", bytes);
        Migration::new(
            version,
            (*name).into(),
            MigrationType::Simple,
            AssertSqlSafe(sql).into_sql_str(),
            false,
        )
    });
    Migrator::with_migrations(migrations.collect()).run_direct(None, &mut connection, false).await?;
    Ok(connection.close().await?)
}

/// It holds every tenant's data. SQLite gives its other files the same mode.
pub(crate) fn create_private(file: &Path) -> io::Result<()> {
    let (mut folder, mut options) = (fs::DirBuilder::new(), fs::OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    folder.recursive(true).create(file.parent().unwrap_or(file))?;
    // Opening and closing a file that exists would release the locks that this process has on it.
    match options.write(true).create_new(true).open(file) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

pub(crate) fn failed(error: sqlx::Error) -> Error {
    if matches!(error, sqlx::Error::PoolClosed) {
        return Error::new(ErrorKind::Unavailable, "the host is shutting down");
    }
    let code = error.as_database_error().and_then(|error| error.code());
    // SQLITE_FULL, SQLITE_IOERR_WRITE, SQLITE_IOERR_SHMSIZE and PostgreSQL's disk_full.
    let is_full = matches!(code.as_deref(), Some("13" | "778" | "4874" | "53100"));
    outage(
        if is_full { "cannot be written, since its disk is full or failing" } else { "is unavailable" },
        &error,
    )
}

/// Tenants and guests read the error, so the cause goes to the log, at most once a second.
pub(crate) fn outage(what: &str, cause: &dyn Display) -> Error {
    static LOGGED: Mutex<Option<Instant>> = Mutex::new(None);
    let mut logged = LOGGED.lock();
    if logged.is_none_or(|at| at.elapsed().as_secs() >= 1) {
        *logged = Some(Instant::now());
        tracing::error!("the database {what}: {cause}");
    }
    Error::new(ErrorKind::Unavailable, format!("the database {what}; the host's log has the cause"))
}
