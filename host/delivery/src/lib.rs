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
//! A server also calls [`Delivery::follow`] and [`Delivery::run_updaters`].
#![allow(missing_docs)]

mod apply;
mod change;
mod conform;
mod credentials;
mod edit;
mod faults;
mod idempotency;
mod json;
mod key;
mod line;
mod log;
mod message;
mod page;
mod record;
mod records;
mod send;
mod shapes;
mod templates;
mod time;
mod tools;
mod updater;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio_util::task::TaskTracker;
#[doc(inline)]
pub use toolcell::DeliveryPolicy as Policy;
use toolcell::{CancellationToken, HostPattern, Runtime, Scope, TenantId};
use toolcell_catalog::internal::{Budget, DatabaseVersion, PluginLevel, PluginStore, TenantSemaphores};
use toolcell_store::Store;
use toolcell_store::internal::{AuditExt, HealthExt, RecordsExt};

pub use self::change::{Action, Change};
pub use self::key::CredentialsKey;
pub use self::page::{Page, Query};
pub use self::record::Kind;
pub use self::records::Removal;

/// What the server and the command need beyond the public API. **Any release may change it.**
pub mod internal {
    pub use crate::apply::{Applied, ApplyOptions, ScopedExt};
    pub use crate::shapes::shapes;
}

/// The plugin that every configured tool belongs to. A tool's operation is its slug.
pub const PLUGIN: &str = "configured";

const RETRY_PERIOD: Duration = Duration::from_millis(250);
const ORPHANS: usize = 16;
const TENANT_ORPHANS: usize = 4;
/// For the last writes of sends and runs that were cut short.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(5);

/// The records of every scope in one database. Cloning it is cheap.
#[derive(Clone)]
pub struct Delivery(Arc<Shared>);

struct Shared {
    store: Store,
    key: CredentialsKey,
    policy: RwLock<Arc<Policy>>,
    /// A tenant edits its records in turn, or concurrent edits would have each other start over.
    editing: TenantSemaphores,
    /// Sends whose callers have left, and with them their admission.
    orphans: Arc<Budget>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

/// One scope's records, messages and runs. An id of another scope does not exist here.
///
/// A bad record fails as `invalid_arguments`, with a field for every fault, and a missing one as `unknown_tool`.
#[derive(Clone)]
pub struct Scoped {
    delivery: Delivery,
    scope: Scope,
    /// Whom the audit trail names for the changes made through this view.
    user: Option<Arc<str>>,
}

impl Delivery {
    /// It has the default [`Policy`], and touches neither the database nor the key yet.
    pub fn new(store: Store, key: CredentialsKey) -> Self {
        let (editing, tasks, stopping) = Default::default();
        let orphans = Budget::new(ORPHANS, TENANT_ORPHANS);
        Self(Arc::new(Shared { store, key, policy: RwLock::default(), editing, orphans, tasks, stopping }))
    }

    /// It holds from the next call on, for stored records too.
    pub fn set_policy(&self, policy: Policy) {
        *self.0.policy.write() = Arc::new(policy);
    }

    /// `scope` is of a runtime that has this as a source.
    pub fn of(&self, scope: &Scope) -> Scoped {
        Scoped { delivery: self.clone(), scope: scope.clone(), user: None }
    }

    /// Has the runtime's catalogs follow what other processes change, until [`shut_down`](Self::shut_down).
    pub fn follow(&self, runtime: &Runtime) {
        let (store, runtime) = (self.0.store.clone(), runtime.clone());
        self.until_stopped(async move {
            let (mut versions, mut seen) = (store.versions(), DatabaseVersion::default());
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
        let _ = tokio::time::timeout(SHUTDOWN_PATIENCE, self.0.tasks.wait()).await;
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
