//! Upstream MCP servers as a source of tools.
//!
//! Each scope and each user has connections of their own, since a server keeps state. A task looks after each connection,
//! so that building a catalog only reads what it last found.

mod confinement;
mod connect;
mod connection;
mod env_file;
mod folders;
mod http;
mod listing;
mod malformed;
mod names;
mod process;
mod rate_limit;
mod result;
mod shutdown;
mod sse;
mod stored_headers;
mod supervisor;
mod target;
mod tools;
mod transport;
mod users;
mod wire;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use toolcell_catalog::internal::{Erasure, TenantSemaphores};
use toolcell_catalog::{BoxError, Diagnostic, Listing, ScopeId, ToolSource};

use self::connection::Connection;
use self::folders::PrivateFolders;
pub use self::folders::erase_upstream_folders;
use self::shutdown::Shutdown;
use crate::offer::context::SourceContext;
use crate::sources::folder::Folder;
use crate::sources::folder::servers::Servers;

/// In a watching host, how long a new server may hold up its scope's other tools.
const BRIEF_WAIT: Duration = Duration::from_secs(2);

type Connections = BTreeMap<String, Arc<Connection>>;

#[derive(Clone)]
pub(crate) struct Upstreams(Arc<UpstreamsState>);

struct UpstreamsState {
    host: Arc<Host>,
    is_watched: bool,
    /// Counts the reloads in progress.
    reloads: TaskTracker,
    scopes: Mutex<HashMap<ScopeId, Connections>>,
}

/// What every connection needs of the runtime.
struct Host {
    folders: Vec<Folder>,
    context: Arc<SourceContext>,
    shutdown: Shutdown,
    private_folders: PrivateFolders,
    proxy_connections: TenantSemaphores,
}

impl Upstreams {
    pub fn new(
        folders: Vec<Folder>,
        context: Arc<SourceContext>,
        is_watched: bool,
        private_root: Option<PathBuf>,
    ) -> Self {
        Self(Arc::new(UpstreamsState {
            host: Arc::new(Host {
                folders,
                context,
                shutdown: Shutdown::default(),
                private_folders: PrivateFolders::new(private_root),
                proxy_connections: TenantSemaphores::default(),
            }),
            is_watched,
            reloads: TaskTracker::new(),
            scopes: Mutex::default(),
        }))
    }

    /// Makes the servers of these scopes, or of all, list their tools again. A server that is down reconnects now.
    ///
    /// A reload builds every scope's catalog. Until the returned token is dropped, that does not count as use of a
    /// server.
    pub async fn recheck<'a>(
        &self,
        scopes: impl IntoIterator<Item = &'a ScopeId>,
        and_all_others: bool,
    ) -> TaskTrackerToken {
        let reloading = self.0.reloads.token();
        let mut scopes = BTreeSet::from_iter(scopes.into_iter().cloned());
        if and_all_others {
            scopes.extend(self.0.scopes.lock().keys().cloned());
        }
        let mut all = Vec::new();
        for scope in &scopes {
            all.extend(self.connections(scope).await.into_iter().flat_map(|(found, _)| found.into_values()));
        }
        join_all(all.iter().map(|it| tokio::time::timeout(it.full_wait(), it.recheck()))).await;
        reloading
    }

    /// Ends the servers of an erased tenant or user, and deletes their private folders.
    pub async fn erase(&self, erasure: Erasure) {
        self.0.scopes.lock().retain(|scope, connections| {
            connections.values().for_each(|connection| connection.state.erase(erasure));
            !erasure.covers(scope.tenant().as_str(), None)
        });
        let host = self.0.host.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || host.private_folders.erase(erasure)).await
        {
            tracing::error!("a private folder of an erased tenant or user could not be deleted: {error}");
        }
    }

    pub async fn shut_down(&self) {
        self.0.host.shutdown.end().await;
    }

    /// Makes a scope's connections match its settings. A connection that is removed ends after its last call.
    async fn connections(&self, scope: &ScopeId) -> Result<(Connections, Vec<Diagnostic>), BoxError> {
        let mut wanted = Servers::default();
        for folder in self.0.host.folders.iter().rev() {
            let found = folder.servers(scope).await?;
            wanted.servers.extend(found.servers);
            wanted.diagnostics.extend(found.diagnostics);
        }
        let mut scopes = self.0.scopes.lock();
        let mut old = scopes.remove(scope).unwrap_or_default();
        let connect = |(name, server): (String, _)| {
            let kept = old.remove(&name).filter(|connection| connection.serves(&server));
            let new =
                || Arc::new(Connection::start(scope.clone(), name.clone(), server, self.0.host.clone()));
            let connection = kept.unwrap_or_else(new);
            (name, connection)
        };
        let connections: Connections = wanted.servers.into_iter().map(connect).collect();
        if !connections.is_empty() {
            scopes.insert(scope.clone(), connections.clone());
        }
        Ok((connections, wanted.diagnostics))
    }
}

#[async_trait]
impl ToolSource for Upstreams {
    async fn list(&self, scope: &ScopeId) -> Result<Listing, BoxError> {
        let (connections, diagnostics) = self.connections(scope).await?;
        if self.0.reloads.is_empty() {
            connections.values().for_each(|connection| connection.note_use());
        }
        let wait = |it: &Connection| if self.0.is_watched { BRIEF_WAIT } else { it.full_wait() };
        join_all(connections.values().map(|connection| connection.first_answer(wait(connection)))).await;
        let mut listing = Listing::default();
        diagnostics.into_iter().for_each(|diagnostic| listing.report(diagnostic));
        connections.values().for_each(|connection| connection.add_to(&mut listing));
        Ok(listing)
    }

    fn name(&self) -> &str {
        "the MCP servers"
    }

    fn timeout(&self) -> Duration {
        2 * supervisor::CONNECT_TIMEOUT
    }
}
