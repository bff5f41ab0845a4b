//! Opens either database. All that differs between the two is here, and in the two modules below.

pub(crate) mod postgres;
pub(crate) mod sqlite;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, SqlSafeStr};
use toolcell_catalog::{BoxError, Error, ErrorKind, Result};

use crate::sql::{self, Pool, Query};

/// A migration's version is its position in this list. A released migration never changes, since its checksum is
/// stored.
const MIGRATIONS: [(&str, &str); 8] = [
    ("keys, values and audit", include_str!("../migrations/1_keys_values_audit.sql")),
    ("delivery", include_str!("../migrations/2_delivery.sql")),
    ("stored plugins, quotas and usage", include_str!("../migrations/3_nodes.sql")),
    ("audit filters", include_str!("../migrations/4_audit_filters.sql")),
    ("clock jumps", include_str!("../migrations/5_clock_jumps.sql")),
    ("users, approvals, secrets and tenants", include_str!("../migrations/6_people.sql")),
    ("uploaded files", include_str!("../migrations/7_uploads.sql")),
    ("recordings", include_str!("../migrations/8_recordings.sql")),
];
const CONNECTIONS: u32 = 8;
/// How long work waits for a connection, or for a database that may be restarting.
pub(crate) const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

/// How often SQLite has answered that a file is damaged.
pub(crate) static DAMAGE_REPORTS: AtomicU64 = AtomicU64::new(0);

pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres { options: Box<PgConnectOptions>, shown: String },
}

pub(crate) struct Database {
    pub readers: Pool,
    /// The pool for writes. On SQLite it has one connection, so that writers queue instead of finding the file locked.
    pub writers: Pool,
    /// One connection that no tenant's work can take: for quotas on PostgreSQL, and to poll the revision on SQLite.
    pub reserved: Pool,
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
                let options =
                    postgres::options(&format!("postgres:{rest}")).map_err(|_| refused("is not valid"))?;
                let (host, name) = (options.get_host(), options.get_database().unwrap_or_default());
                let shown = format!("postgres://{host}:{}/{name}", options.get_port());
                Ok(Self::Postgres { shown, options: options.into() })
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
}

/// Shows the location without its password.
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
        Self::connect(location).await.map_err(|why| {
            let is_damage = why.downcast_ref().is_some_and(sqlite::is_damage);
            let advice = if is_damage { format!(". {}", sqlite::DAMAGE_ADVICE) } else { String::new() };
            Error::new(
                ErrorKind::Unavailable,
                format!("the database {location} cannot be opened: {why}{advice}"),
            )
        })
    }

    async fn connect(location: &Location) -> Result<Self, BoxError> {
        let [readers, writers, reserved] = match location {
            Location::Sqlite(file) => {
                sqlite::prepare(file).await?;
                [CONNECTIONS, 1, 1].map(|size| sqlite::pool(file, size))
            }
            Location::Postgres { options, .. } => {
                postgres::prepare(options).await?;
                [CONNECTIONS, CONNECTIONS, 1].map(|size| postgres::pool(options, size))
            }
        };
        Ok(Self { readers, writers, reserved, is_postgres: location.file().is_none() })
    }

    /// A query in this database's dialect. `{now}` is its clock, in milliseconds since 1970. `{each $1}` is a table
    /// whose column `value` has the objects of a JSON array, and `{texts $1}` is one with the array's strings.
    /// `{tenant of key}` is the tenant of a row in `keys`.
    pub fn query(&self, sql: &str) -> Query {
        let (now, each, texts) = match self.is_postgres {
            true => (
                "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)",
                "json_array_elements(CAST($1 AS JSON))",
                "json_array_elements_text(CAST($1 AS JSON))",
            ),
            false => ("CAST(unixepoch('subsec') * 1000 AS BIGINT)", "json_each($1)", "json_each($1)"),
        };
        let sql = sql.replace("{now}", now).replace("{each $1}", each).replace("{texts $1}", texts);
        sql::query(AssertSqlSafe(with_tenant_of_key(&sql, self.is_postgres)))
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.reserved.close().await;
        self.writers.close().await;
    }
}

fn with_tenant_of_key(sql: &str, is_postgres: bool) -> String {
    // PostgreSQL refuses JSON with a NUL, which a key's name may have.
    let terms = if is_postgres { r"CAST(replace(terms, '\u0000', '\u0020') AS JSON)" } else { "terms" };
    sql.replace("{tenant of key}", &format!("{terms} -> 'scope' ->> 0"))
}

async fn migrate(connection: &mut (impl Migrate + Send), is_postgres: bool) -> Result<(), BoxError> {
    let (serial, bytes) = match is_postgres {
        true => ("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTEA"),
        false => ("INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB"),
    };
    let migrations = MIGRATIONS.iter().zip(1..).map(|((name, sql), version)| {
        // A checkout may have either line ending, and the checksum must not depend on it.
        let sql = sql.replace('\r', "").replace("{serial}", serial).replace("{bytes}", bytes);
        Migration::new(
            version,
            (*name).into(),
            MigrationType::Simple,
            AssertSqlSafe(with_tenant_of_key(&sql, is_postgres)).into_sql_str(),
            false,
        )
    });
    match Migrator::with_migrations(migrations.collect()).run_direct(None, connection, false).await {
        Ok(()) => Ok(()),
        Err(MigrateError::VersionMissing(_)) => Err("a later release wrote it. Upgrade Toolcell.".into()),
        Err(MigrateError::Execute(error)) => Err(error.into()),
        Err(error) => Err(error.into()),
    }
}

pub(crate) fn failed(error: sqlx::Error) -> Error {
    if matches!(error, sqlx::Error::PoolClosed) {
        return Error::new(ErrorKind::Unavailable, "the host is shutting down");
    }
    if sqlite::is_damage(&error) {
        DAMAGE_REPORTS.fetch_add(1, Relaxed);
        return outage("is damaged", &error);
    }
    let code = error.as_database_error().and_then(|error| error.code());
    // SQLITE_FULL, SQLITE_IOERR_WRITE, SQLITE_IOERR_SHMSIZE and PostgreSQL's disk_full.
    let is_full = matches!(code.as_deref(), Some("13" | "778" | "4874" | "53100"));
    outage(
        if is_full { "cannot be written, since its disk is full or failing" } else { "is unavailable" },
        &error,
    )
}

/// Makes an `Unavailable` error. Tenants and guests read it, so the cause goes only to the log, at most once a second.
pub(crate) fn outage(what: &str, cause: &dyn Display) -> Error {
    static LOGGED: Mutex<Option<Instant>> = Mutex::new(None);
    let mut logged = LOGGED.lock();
    if logged.is_none_or(|at| at.elapsed().as_secs() >= 1) {
        *logged = Some(Instant::now());
        tracing::error!("the database {what}: {cause}");
    }
    Error::new(ErrorKind::Unavailable, format!("the database {what}; the host's log has the cause"))
}
