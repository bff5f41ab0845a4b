//! The task that keeps one server connected while it is in use, and its list of tools up to date.

use std::sync::Arc;
use std::time::Duration;

use rmcp::service::ClientCacheConfig;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use toolcell_catalog::ErrorKind;
use toolcell_catalog::internal::text::duration;

use super::connect::{ServerError, Service, connect};
use super::connection::{ConnectionState, Link, Phase, ServerTools};
use super::listing::{self, ToolList};
use super::shutdown::ShutdownGuard;
use super::target::Target;
use super::tools;

/// Connecting may take long, since a first `npx` downloads its package.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
const CHECK_PERIOD: Duration = Duration::from_secs(10);
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// Bounds the checks that a tenant's reloads and failed calls can bring about.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// Bounds the checks that a server can bring about, by saying that its tools have changed.
const PAUSE_BETWEEN_CHANGES: Duration = Duration::from_secs(1);
/// Bounds a server's `Retry-After`.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);
const FIRST_RETRY: Duration = Duration::from_millis(500);

pub(super) struct Supervisor {
    state: Arc<ConnectionState>,
    service: Option<(Service, Link)>,
    /// The server's list that the tools on offer were made from.
    listed: Option<ToolList>,
    tools_changed: Arc<Notify>,
    guard: ShutdownGuard,
}

impl Supervisor {
    pub fn new(state: Arc<ConnectionState>) -> Self {
        let guard = state.host.shutdown.guard();
        Self { state, service: None, listed: None, tools_changed: Arc::default(), guard }
    }

    pub async fn run(mut self) {
        let state = self.state.clone();
        let mut slot = None;
        let supervising = async {
            if state.user.is_some() {
                slot = state.user_slots.acquire().await.ok();
            }
            loop {
                self.keep_connected().await;
                self.disconnect().await;
                state.until(|it| it.phase != Phase::Idle).await;
            }
        };
        state.stop.run_until_cancelled(supervising).await;
        state.status.send_modify(|status| status.phase = Phase::Ended);
        state.until(|it| it.calls == 0).await;
        self.disconnect().await;
    }

    async fn disconnect(&mut self) {
        if let Some((service, _)) = self.take_service() {
            let _ = service.cancel().await;
        }
    }

    fn take_service(&mut self) -> Option<(Service, Link)> {
        self.state.status.send_modify(|status| status.link = None);
        self.service.take()
    }

    /// Returns once the server has become idle.
    async fn keep_connected(&mut self) {
        let mut retry = FIRST_RETRY;
        let mut next_change = Instant::now();
        loop {
            let began = Instant::now();
            let pause = match self.check(began).await {
                Ok(()) => {
                    retry = FIRST_RETRY;
                    CHECK_PERIOD
                }
                Err(failure) => {
                    retry = CHECK_PERIOD.min(retry * 2);
                    let pause = failure.retry_after.map_or(retry, |asked| asked.clamp(retry, LONGEST_PAUSE));
                    self.note_failure(failure);
                    pause
                }
            };
            self.state.status.send_modify(|status| {
                if status.phase == Phase::Starting {
                    status.phase = Phase::Supervised;
                    status.last_used = Instant::now();
                }
                status.checked_at = Some(began);
            });
            sleep(SHORTEST_PAUSE).await;
            let changed = async {
                sleep_until(next_change).await;
                self.tools_changed.notified().await;
            };
            tokio::select! {
                biased;
                () = self.until_idle() => return,
                () = sleep(pause) => {}
                () = self.state.check_now.notified() => {}
                () = changed => next_change = Instant::now() + PAUSE_BETWEEN_CHANGES,
                () = self.until_closed() => {}
            }
        }
    }

    /// Waits until the server is idle. The test and the change of phase are one step, so that no call can begin in
    /// between.
    async fn until_idle(&self) {
        let idle_timeout = self.state.server.idle_timeout;
        loop {
            let mut idle_at = Instant::now() + idle_timeout;
            let is_idle = self.state.status.send_if_modified(|status| {
                if status.calls == 0 {
                    idle_at = status.last_used + idle_timeout;
                }
                let is_idle = idle_at <= Instant::now() && status.calls == 0;
                if is_idle {
                    status.phase = Phase::Idle;
                }
                is_idle
            });
            if is_idle {
                return;
            }
            sleep_until(idle_at).await;
        }
    }

    async fn until_closed(&self) {
        while !self.service.as_ref().is_some_and(|(_, link)| link.peer.is_transport_closed()) {
            sleep(FIRST_RETRY).await;
        }
    }

    /// Listing the tools is the health check, since the newest revision has no ping.
    async fn check(&mut self, began: Instant) -> Result<(), ServerError> {
        // Only a user's own calls read their secrets, since that may renew a token or ask for consent.
        if self.state.user.is_none() {
            let headers = self.state.read_stored_headers(None).await.map_err(|error| ServerError {
                is_temporary: error.kind() == ErrorKind::Unavailable,
                ..ServerError::from(error.message().trim_end_matches('.').to_owned())
            })?;
            self.state.stored.set(headers);
        }
        let open =
            self.service.as_ref().map(|(_, link)| link.clone()).filter(|it| !it.peer.is_transport_closed());
        let (link, allowed) = match open {
            Some(link) => (link, CHECK_TIMEOUT),
            None => (self.connect().await?, CONNECT_TIMEOUT),
        };
        if self.state.user.is_some() {
            return Ok(());
        }
        let listed = match timeout(allowed, listing::list(&link)).await {
            Ok(listed) => listed?,
            // A server with one thread answers nothing while it works. That call's own timeout will tell.
            Err(_) if self.is_busy_since(began) => return Ok(()),
            Err(_) => return Err(format!("it did not list its tools within {}", duration(allowed)).into()),
        };
        if self.listed.as_ref() != Some(&listed) {
            let (state, copy) = (self.state.clone(), listed.clone());
            let offer = spawn_blocking(move || tools::offer(&state, copy)).await;
            self.publish(offer.map_err(|error| error.to_string())?);
            self.listed = Some(listed);
        }
        Ok(())
    }

    /// Whether a call is in flight, and none has been given up on since `time`.
    fn is_busy_since(&self, time: Instant) -> bool {
        let status = self.state.status.borrow();
        status.phase == Phase::Supervised && status.calls > 0 && status.last_abandoned < Some(time)
    }

    async fn connect(&mut self) -> Result<Link, ServerError> {
        self.take_service();
        let state = self.state.clone();
        let target = spawn_blocking(move || Target::new(&state));
        let target = Arc::new(target.await.map_err(|error| error.to_string())??);
        let connected =
            timeout(CONNECT_TIMEOUT, Box::pin(connect(&target, &self.tools_changed, &self.guard))).await;
        let service = connected.map_err(|_| {
            target.with_hint(format!("it did not answer within {}", duration(CONNECT_TIMEOUT)))
        })??;
        // A cached list of tools would say nothing about the server's health.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let link = Link { peer: service.peer().clone(), target };
        self.state.status.send_modify(|status| status.link = Some(link.clone()));
        self.service = Some((service, link.clone()));
        Ok(link)
    }

    fn note_failure(&mut self, ServerError { why, is_temporary, .. }: ServerError) {
        if is_temporary && (self.listed.is_some() || (self.state.user.is_some() && self.service.is_some())) {
            tracing::warn!("{}: {why}. Its tools stay on offer.", self.state.origin());
            return;
        }
        self.take_service();
        self.listed = None;
        self.publish(ServerTools { errors: vec![format!("{why}.")], ..ServerTools::default() });
    }

    fn publish(&self, mut offer: ServerTools) {
        let origin = self.state.origin();
        let count = offer.tools.len();
        let notes = |offer: &ServerTools| [offer.errors.as_slice(), &offer.warnings].concat();
        let new_notes = notes(&offer);
        let mut is_first = false;
        self.state.status.send_modify(|status| {
            std::mem::swap(&mut status.offer, &mut offer);
            // A catalog that is built from now on must not take the server for silent.
            is_first = status.checked_at.is_none();
            status.checked_at.get_or_insert(status.last_used);
        });
        let old_notes = notes(&offer);
        if count > 0 || !offer.tools.is_empty() || old_notes != new_notes || is_first {
            for note in new_notes.iter().filter(|it| !old_notes.contains(it)) {
                tracing::warn!("{origin}: {note}");
            }
            tracing::debug!("{origin} has {count} tools");
            if self.state.user.is_none() {
                self.state.host.context.invalidate(Some(&self.state.scope));
            }
        }
    }
}
