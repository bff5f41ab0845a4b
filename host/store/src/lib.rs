//! Toolcell's keys, plugins, key-value data, quotas, audit trail and delivery records, on SQLite or PostgreSQL.
//!
//! A [`Store`] connects and migrates when it is first used. It is the storage behind the `keyvalue` grant,
//! and an [`AuditLog`] writes to it in the background.
//!
//! ```
//! use toolcell_catalog::ScopeId;
//! use toolcell_store::{Terms, Role, Store};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolcell_catalog::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! let store = Store::in_folder(folder.path())?;
//! let permissions = Terms::tenant(ScopeId::new("acme", "prod")?, Role::Call);
//! let (key, token) = store.create_key(permissions).await?;
//! assert_eq!(store.key_for(&token).await?.unwrap().id, key.id);
//!
//! store.revoke_key(&key.id).await?;
//! assert!(store.key_for(&token).await?.is_none());
//! # Ok(()) }
//! ```

mod approvals;
mod audit;
mod backup;
mod damage;
mod database;
pub mod internal;
mod keys;
mod messages;
mod outage;
mod plugins;
mod quotas;
mod recordings;
mod records;
mod schedules;
mod secrets;
mod sql;
mod tenants;
mod transaction;
mod uploads;
mod usage;
mod values;
mod versions;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use toolcell_catalog::Result;
use toolcell_catalog::internal::{DatabaseVersion, Erasure, TenantSemaphores};

pub use self::audit::{AuditEntry, AuditFilter, AuditLog, Change};
use self::database::{Database, Location};
use self::keys::KeyCache;
pub use self::keys::{Key, Role, Terms};
pub use self::quotas::SharedQuotas;

/// One database. Cloning it is cheap.
#[derive(Clone)]
pub struct Store(Arc<StoreState>);

struct StoreState {
    location: Location,
    database: OnceCell<Database>,
    keys: KeyCache,
    /// Lets each tenant have only one key-value write at a time waiting for a connection.
    write_turns: TenantSemaphores,
    /// Held while the busiest scopes are ranked.
    ranking: Arc<tokio::sync::Mutex<()>>,
    versions: watch::Sender<DatabaseVersion>,
    down_since: watch::Sender<Option<Instant>>,
    grace: Mutex<Duration>,
    approval_lifetime: Mutex<Duration>,
    /// Recent erasures, with the time at which this process heard of each. Queued audit entries are held against them.
    erasures: Mutex<Vec<(Erasure, i64)>>,
    is_watched: AtomicBool,
    is_closed: AtomicBool,
    is_damaged: AtomicBool,
}

impl Store {
    /// The database at `postgres://USER:PASSWORD@HOST/NAME` or `sqlite:PATH`. No connection is made yet.
    pub fn at_url(url: &str) -> Result<Self> {
        Location::from_url(url).map(Self::at)
    }

    /// The SQLite file `toolcell.db` in a folder. Both are made when they are first needed.
    pub fn in_folder(folder: impl AsRef<Path>) -> Result<Self> {
        Location::from_file(&folder.as_ref().join("toolcell.db")).map(Self::at)
    }

    fn at(location: Location) -> Self {
        Self(Arc::new(StoreState {
            location,
            database: OnceCell::new(),
            keys: KeyCache::default(),
            write_turns: TenantSemaphores::default(),
            ranking: Arc::default(),
            versions: watch::Sender::default(),
            down_since: watch::Sender::default(),
            grace: Duration::from_secs(300).into(),
            approval_lifetime: approvals::DEFAULT_APPROVAL_LIFETIME.into(),
            erasures: Mutex::default(),
            is_watched: false.into(),
            is_closed: false.into(),
            is_damaged: false.into(),
        }))
    }

    /// The database's file, or `None` for PostgreSQL.
    pub fn file(&self) -> Option<&Path> {
        self.0.location.file()
    }

    /// Connects and migrates now. The error names the cause, for the operator, whereas later failures only log theirs.
    pub async fn open(&self) -> Result<()> {
        self.0.database.get_or_try_init(|| Database::open(&self.0.location)).await.map(drop)
    }

    /// Waits for the connections to close, which leaves a SQLite database in its one file.
    pub async fn close(&self) {
        self.0.is_closed.store(true, Relaxed);
        if let Some(database) = self.0.database.get() {
            // A server that hangs would never let its connections go.
            let _ = tokio::time::timeout(database::CONNECTION_TIMEOUT, database.close()).await;
        }
    }

    /// Whether the database is a SQLite file that does not exist yet. Merely reading should not create it.
    fn is_absent(&self) -> bool {
        !self.0.database.initialized() && self.file().is_some_and(|file| !file.exists())
    }

    async fn database(&self) -> Result<&Database> {
        self.fail_if_long_down()?;
        self.opened().await
    }

    async fn opened(&self) -> Result<&Database> {
        let opened = self.0.database.get_or_try_init(|| Database::open(&self.0.location)).await;
        opened.map_err(|error| database::outage("cannot be opened", &error))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({})", self.0.location)
    }
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis().try_into().unwrap_or(i64::MAX))
}

/// Writes milliseconds since 1970 as RFC 3339.
fn rfc3339(since_epoch: i64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(since_epoch.unsigned_abs()))
        .to_string()
}
