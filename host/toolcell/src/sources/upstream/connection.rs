//! One server of one scope, as catalogs, reloads and calls see it. Its supervisor keeps the status up to date.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::{Peer, RoleClient};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, timeout_at};
use toolcell_catalog::internal::DiagnosticExt;
use toolcell_catalog::{CancellationToken, Diagnostic, DiagnosticKind, Listing, ScopeId, Tool};

use super::stored_headers::{FilledHeaders, StoredHeaders};
use super::supervisor::CONNECT_TIMEOUT;
use super::supervisor::Supervisor;
use super::target::Target;
use super::users::max_users;
use super::{Host, confinement};
use crate::sources::folder::servers::{Server, plugin_name};

/// Dropping this ends the server, once no call is using it.
pub(super) struct Connection {
    pub state: Arc<ConnectionState>,
    started: Instant,
}

pub(super) struct ConnectionState {
    pub scope: ScopeId,
    /// The user whose calls the connection serves. Only the scope's own connection lists the tools.
    pub user: Option<Arc<str>>,
    /// The connections of the scope's users.
    pub users: Mutex<HashMap<Arc<str>, Connection>>,
    /// A user's supervisor holds one of these until its process has ended, which can be long after its eviction.
    pub user_slots: Arc<Semaphore>,
    pub stored: Arc<StoredHeaders>,
    pub name: String,
    pub server: Server,
    pub host: Arc<Host>,
    /// Makes the supervisor check the server now.
    pub check_now: Notify,
    pub stop: CancellationToken,
    pub status: watch::Sender<Status>,
}

pub(super) struct Status {
    pub phase: Phase,
    pub link: Option<Link>,
    pub offer: ServerTools,
    /// The start time of the last finished check.
    pub checked_at: Option<Instant>,
    pub calls: usize,
    pub last_used: Instant,
    /// When a call last went unanswered.
    pub last_abandoned: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// Calls wait for the check that is under way.
    Starting,
    /// The server is connected, or else the supervisor keeps trying to connect.
    Supervised,
    /// The server was stopped because it was unused. Its tools stay on offer, and their next use starts it.
    Idle,
    /// The server was removed from the settings, or the host is shutting down.
    Ended,
}

/// What a server adds to a catalog. The errors and warnings are sentences about the server.
#[derive(Default)]
pub(super) struct ServerTools {
    pub tools: Vec<Tool>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

/// A live connection, as calls use it.
#[derive(Clone)]
pub(super) struct Link {
    pub peer: Peer<RoleClient>,
    pub target: Arc<Target>,
}

/// A guard that keeps a server from being stopped.
pub(super) struct InUse<'a>(&'a ConnectionState);

impl Connection {
    pub fn start(scope: ScopeId, name: String, server: Server, host: Arc<Host>) -> Self {
        Self::supervise(ConnectionState::new(scope, name, server, host))
    }

    pub fn start_for_user(scopes: &ConnectionState, user: Arc<str>, headers: FilledHeaders) -> Self {
        let ConnectionState { scope, name, server, host, user_slots, .. } = scopes;
        let state = ConnectionState::new(scope.clone(), name.clone(), server.clone(), host.clone());
        state.stored.set(headers);
        Self::supervise(ConnectionState { user: Some(user), user_slots: user_slots.clone(), ..state })
    }

    fn supervise(state: ConnectionState) -> Self {
        let state = Arc::new(state);
        tokio::spawn(Supervisor::new(state.clone()).run());
        Self { state, started: Instant::now() }
    }

    pub fn serves(&self, server: &Server) -> bool {
        self.state.server == *server && !self.state.stop.is_cancelled()
    }

    pub fn note_use(&self) {
        self.state.status.send_modify(Status::note_use);
    }

    /// How long a report, or a host that will not hear of later changes, waits for the server. One that `npx` or the like
    /// must first install gets all of its time, or a command would end in the middle of that.
    pub fn full_wait(&self) -> Duration {
        if confinement::has_launcher(&self.state.server) { CONNECT_TIMEOUT } else { Duration::from_secs(10) }
    }

    /// Waits for the first check. `wait` counts from the server's start, so a server that hangs holds up catalogs only
    /// once.
    pub async fn first_answer(&self, wait: Duration) {
        let _ = timeout_at(self.started + wait, self.state.until(|it| it.checked_at.is_some())).await;
    }

    /// Checks the server now, and waits for the result. An idle server is left alone, unless it was down when last
    /// tried.
    pub async fn recheck(&self) {
        let asked = Instant::now();
        let (phase, checked_at, is_down) = {
            let status = self.state.status.borrow();
            (
                status.phase,
                status.checked_at,
                status.offer.tools.is_empty() && !status.offer.errors.is_empty(),
            )
        };
        match phase {
            _ if checked_at.is_none() => return self.first_answer(self.full_wait()).await,
            Phase::Idle if is_down => self.note_use(),
            Phase::Idle | Phase::Ended => return,
            Phase::Starting | Phase::Supervised => self.state.check_now.notify_one(),
        }
        self.state
            .until(|it| it.checked_at >= Some(asked) || matches!(it.phase, Phase::Idle | Phase::Ended))
            .await;
    }

    pub fn add_to(&self, listing: &mut Listing) {
        let status = self.state.status.borrow();
        let origin = self.state.origin();
        let ServerTools { tools, errors, warnings } = &status.offer;
        let error = |why: &str| {
            Diagnostic::new(DiagnosticKind::UpstreamError, &origin, why).about(&plugin_name(&self.state.name))
        };
        tools.iter().for_each(|tool| listing.add(&origin, tool.clone()));
        errors.iter().for_each(|why| listing.report(error(why)));
        warnings.iter().for_each(|warning| listing.report(Diagnostic::warning(&origin, warning)));
        if status.checked_at.is_none() {
            listing.report(error("it has not answered yet.").while_starting());
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.state.stop.cancel();
        self.state.users.lock().clear();
    }
}

impl ConnectionState {
    fn new(scope: ScopeId, name: String, server: Server, host: Arc<Host>) -> Self {
        let status = watch::Sender::new(Status {
            phase: Phase::Starting,
            link: None,
            offer: ServerTools::default(),
            checked_at: None,
            calls: 0,
            last_used: Instant::now(),
            last_abandoned: None,
        });
        Self {
            user: None,
            users: Mutex::default(),
            user_slots: Semaphore::new(max_users(&server)).into(),
            stored: Arc::default(),
            check_now: Notify::new(),
            stop: host.shutdown.stop_token(),
            scope,
            name,
            server,
            host,
            status,
        }
    }

    pub fn origin(&self) -> String {
        format!("MCP server '{}' of {}/{}", self.name, self.scope.tenant(), self.scope.env())
    }

    pub async fn until(&self, condition: impl FnMut(&Status) -> bool) {
        let _ = self.status.subscribe().wait_for(condition).await;
    }

    /// Returns the connection for a call, and starts an idle server for it. `None` if the server is down.
    pub async fn link_for_call(&self) -> Option<(Link, InUse<'_>)> {
        self.status.send_modify(|status| {
            status.calls += 1;
            status.note_use();
        });
        let in_use = InUse(self);
        // A user's connection that is down may only have lacked the secret that this call has brought.
        self.status.send_if_modified(|status| {
            let is_down = self.user.is_some() && status.phase == Phase::Supervised && status.link.is_none();
            if is_down {
                status.phase = Phase::Starting;
                self.check_now.notify_one();
            }
            is_down
        });
        self.until(|it| it.phase != Phase::Starting).await;
        let status = self.status.borrow();
        let link = status.link.clone().filter(|_| status.phase != Phase::Ended);
        // Dropping `in_use` writes to the status.
        drop(status);
        Some((link?, in_use))
    }
}

impl Status {
    fn note_use(&mut self) {
        self.last_used = Instant::now();
        if self.phase == Phase::Idle {
            self.phase = Phase::Starting;
        }
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        self.0.status.send_modify(|status| {
            status.calls -= 1;
            status.note_use();
        });
    }
}
