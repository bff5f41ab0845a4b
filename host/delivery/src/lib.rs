//! Tools that need an account and no code, the log of the messages that they send, and the updaters that ask a
//! provider what became of those.
//!
//! A [`Delivery`] is a source of tools for a runtime. Its [`Scoped`] view creates and reads one scope's records, which
//! are JSON as `docs/configured-tools.md` gives it.
//!
//! ```
//! use serde_json::json;
//! use toolcell_delivery::{CredentialsKey, Delivery, Kind};
//!
//! # #[tokio::main] async fn main() -> Result<(), toolcell::BoxError> {
//! # let folder = tempfile::tempdir()?;
//! let store = toolcell_store::Store::in_folder(folder.path())?;
//! let delivery = Delivery::new(store, CredentialsKey::in_file(folder.path().join("credentials.key")));
//! let runtime = toolcell::Runtime::builder().tool_source(delivery.clone()).build().await?;
//! let acme = runtime.scope("acme", "prod")?;
//!
//! let body = json!({"tool_body_type": "email", "provider": "mock", "from": "help@acme.example"});
//! delivery.of(&acme).create(Kind::ConfiguredTool, json!({"name": "mail", "intent": "email", "body": body})).await?;
//!
//! let row = acme.call("configured", "mail", json!({"to": "a@b.example", "subject": "Hi", "body": "Hello"})).await?;
//! assert_eq!(row.value()["status"], "sent");
//! assert_eq!(delivery.of(&acme).message_counts(None).await?["delivered"], 0);
//! # Ok(()) }
//! ```
//!
//! A `Delivery` also keeps the scopes' encrypted secrets, for [`stored_secrets`](toolcell::RuntimeBuilder::stored_secrets).
//! A server also calls [`Delivery::follow`] and [`Delivery::run_updaters`].

mod apply;
mod change;
mod conform;
mod connector;
mod credentials;
mod edit;
mod errors;
mod idempotency;
mod json;
mod key;
mod log;
mod message;
mod native;
mod origin;
mod page;
mod pointer;
mod record;
mod recordings;
mod records;
mod secrets;
mod send;
mod shapes;
mod templates;
mod time;
mod tools;
mod updater;
mod uploads;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio_util::task::TaskTracker;
#[doc(inline)]
pub use toolcell::DeliveryPolicy as Policy;
use toolcell::{CancellationToken, HostPattern, Runtime, Scope, TenantId};
use toolcell_catalog::internal::{
    Budget, Connector, DatabaseVersion, PluginLevel, PluginStore, TenantSemaphores,
};
use toolcell_store::Store;
use toolcell_store::internal::{AuditExt, HealthExt, RecordsExt};

pub use self::change::{Action, Change};
pub use self::key::CredentialsKey;
pub use self::page::{Page, Query};
pub use self::record::Kind;
pub use self::records::Removal;
pub use self::uploads::UploadedFile;

/// What the server and the command need beyond the public API. **Any release may change it.**
pub mod internal {
    pub use crate::apply::{Applied, ApplyOptions, ScopedExt};
    pub use crate::record::KindExt;
    pub use crate::recordings::RecordingsExt;
    pub use crate::secrets::{CALLBACK_PATH, CONSENT_PATH, ConsentPage, SecretsExt};
    pub use crate::shapes::shapes;
}

/// The plugin that every configured tool belongs to. A tool's operation is its slug.
pub const PLUGIN: &str = "configured";

const RETRY_PERIOD: Duration = Duration::from_millis(250);
const MAX_ORPHANS: usize = 16;
const MAX_TENANT_ORPHANS: usize = 4;
/// How long a shutdown waits for the last writes of the sends and runs that it cut short.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// The records of every scope in one database. Cloning it is cheap.
#[derive(Clone)]
pub struct Delivery(Arc<DeliveryState>);

struct DeliveryState {
    store: Store,
    key: CredentialsKey,
    policy: RwLock<Arc<Policy>>,
    /// The connectors that are the host's own code.
    connectors: Vec<Arc<dyn Connector>>,
    /// The address at which users reach a server, for the links that ask for their consent.
    public_url: RwLock<Option<String>>,
    /// Runs each tenant's edits one at a time, since concurrent edits would make each other start again.
    editing: TenantSemaphores,
    /// Stores and reads each tenant's recordings one at a time.
    recording: TenantSemaphores,
    /// Limits the sends that go on after their callers have left, since admission no longer counts them.
    orphans: Arc<Budget>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

/// One scope's records, messages and runs. An id of another scope does not exist here.
///
/// An invalid record fails as `invalid_arguments`, with a field for every error. A missing record fails as
/// `unknown_tool`.
#[derive(Clone)]
pub struct Scoped {
    delivery: Delivery,
    scope: Scope,
    /// The user that the audit trail names for the changes made through this view.
    user: Option<Arc<str>>,
}

impl Delivery {
    /// Creates a `Delivery` with the default [`Policy`]. Neither the database nor the key is read yet.
    pub fn new(store: Store, key: CredentialsKey) -> Self {
        Self(Arc::new(DeliveryState {
            connectors: native::connectors(&store),
            store,
            key,
            policy: RwLock::default(),
            public_url: RwLock::default(),
            editing: TenantSemaphores::default(),
            recording: TenantSemaphores::default(),
            orphans: Budget::new(MAX_ORPHANS, MAX_TENANT_ORPHANS),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Replaces the policy. The new one applies from the next call on, to stored records too.
    pub fn set_policy(&self, policy: Policy) {
        *self.0.policy.write() = Arc::new(policy);
    }

    /// The view of one scope, which must belong to a runtime that has this `Delivery` as a tool source.
    pub fn of(&self, scope: &Scope) -> Scoped {
        Scoped { delivery: self.clone(), scope: scope.clone(), user: None }
    }

    /// Keeps the runtime's catalogs up to date with what other processes change, until [`shut_down`](Self::shut_down).
    pub fn follow(&self, runtime: &Runtime) {
        let store = self.0.store.clone();
        let runtime = runtime.clone();
        self.until_stopped(async move {
            let mut versions = store.versions();
            let mut seen = DatabaseVersion::default();
            while let Ok(latest) = versions.wait_for(|it| *it != seen).await.map(|it| *it) {
                match store.unless_down(catch_up(&store, &runtime, seen, latest)).await {
                    Ok(()) => seen = latest,
                    // The store has logged why it failed.
                    Err(_) => tokio::time::sleep(RETRY_PERIOD).await,
                }
            }
        });
    }

    /// Ends the runs in progress, and waits until they and the sends that were cut short are recorded.
    pub async fn shut_down(&self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, self.0.tasks.wait()).await;
    }

    fn policy(&self) -> Arc<Policy> {
        self.0.policy.read().clone()
    }

    /// The hosts that the policy lets a tenant's records name.
    fn allowed_hosts(&self, tenant: &TenantId) -> Vec<HostPattern> {
        let policy = self.policy();
        policy.tenant_hosts.get(tenant).unwrap_or(&policy.hosts).clone()
    }

    fn until_stopped(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.tasks.spawn(self.0.stopping.clone().run_until_cancelled_owned(work));
    }
}

impl Scoped {
    /// Names who makes the changes through this view. The store's audit trail has each of them.
    pub fn by(self, user: Option<&str>) -> Self {
        Self { user: user.map(Arc::from), ..self }
    }

    async fn audit(&self, changes: Vec<toolcell_store::Change>) {
        self.store()
            .record_changes(&PluginLevel::Scope(self.scope.id().clone()), self.user.as_deref(), changes)
            .await;
    }

    fn store(&self) -> &Store {
        &self.delivery.0.store
    }
}

async fn catch_up(
    store: &Store,
    runtime: &Runtime,
    seen: DatabaseVersion,
    latest: DatabaseVersion,
) -> toolcell::Result<()> {
    if latest.epoch == seen.epoch {
        for (tenant, env) in store.changed_scopes(seen.revision).await? {
            runtime.scope(tenant, env)?.invalidate();
        }
    } else if seen.epoch > 0 || latest.revision > 0 {
        runtime.invalidate();
    }
    Ok(())
}
