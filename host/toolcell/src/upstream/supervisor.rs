//! Keeps one server connected, and knows its tools.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::service::ClientCacheConfig;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use toolcell_catalog::text::duration;
use toolcell_catalog::{CancellationToken, Diagnostic, DiagnosticKind, Listing, ScopeId, Tool};

use super::connect::{Listener, Service, Target};
use super::lifetime::{Hold, Lifetime};
use super::tools::{self, Link};
use crate::base::Base;
use crate::folder::servers::Server;

/// A first `npx` downloads its package.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
const CHECK_PERIOD: Duration = Duration::from_secs(10);
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// Bounds the checks that a server or a tenant can bring about.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// A scope that is in use builds its catalog more often than this.
const UNUSED_AFTER: Duration = Duration::from_secs(30 * 60);
const MAX_PAGES: usize = 100;

/// Dropping this ends the server, once no call is using it.
pub(super) struct Connection {
    shared: Arc<Shared>,
    started: Instant,
    status: watch::Receiver<Status>,
}

struct Shared {
    scope: ScopeId,
    name: String,
    server: Server,
    base: Arc<Base>,
    wake: Arc<Notify>,
    stop: CancellationToken,
    used: Mutex<Instant>,
}

#[derive(Default)]
struct Status {
    tools: Vec<Tool>,
    faults: Vec<String>,
    /// When the check that this is the answer to began.
    as_of: Option<Instant>,
}

impl Connection {
    pub fn start(scope: ScopeId, name: String, server: Server, base: Arc<Base>, lifetime: &Lifetime) -> Self {
        let (started, (sender, status)) = (Instant::now(), watch::channel(Status::default()));
        let (wake, stop, used) = (Arc::default(), lifetime.stop_token(), started.into());
        let shared = Arc::new(Shared { scope, name, server, base, wake, stop, used });
        tokio::spawn(
            Supervisor { shared: shared.clone(), status: sender, live: None, hold: lifetime.hold() }.run(),
        );
        Self { shared, started, status }
    }

    pub fn serves(&self, server: &Server) -> bool {
        self.shared.server == *server && !self.shared.stop.is_cancelled()
    }

    /// `wait` counts from the start, so a server that hangs holds up catalogs only once.
    pub async fn first_answer(&self, wait: Duration) {
        let _ = timeout_at(self.started + wait, self.status.clone().wait_for(|it| it.as_of.is_some())).await;
    }

    pub async fn recheck(&self) {
        let (asked, is_first) = (Instant::now(), self.status.borrow().as_of.is_none());
        if is_first {
            return self.first_answer(super::FULL_WAIT).await;
        }
        self.shared.wake.notify_one();
        let _ = self.status.clone().wait_for(|status| status.as_of >= Some(asked)).await;
    }

    pub fn add_to(&self, listing: &mut Listing) {
        *self.shared.used.lock() = Instant::now();
        let (status, origin) = (self.status.borrow(), self.shared.origin());
        status.tools.iter().for_each(|tool| listing.add(&origin, tool.clone()));
        let silence = status.as_of.is_none().then_some("it has not answered yet.");
        for fault in status.faults.iter().map(String::as_str).chain(silence) {
            let diagnostic = Diagnostic::new(DiagnosticKind::UpstreamError, &origin, fault);
            listing.report(diagnostic.about(&tools::plugin_name(&self.shared.name)));
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.stop.cancel();
    }
}

impl Shared {
    fn origin(&self) -> String {
        format!("MCP server '{}' of {}/{}", self.name, self.scope.tenant(), self.scope.env())
    }
}

struct Supervisor {
    shared: Arc<Shared>,
    status: watch::Sender<Status>,
    live: Option<Live>,
    hold: Hold,
}

struct Live {
    service: Service,
    link: Arc<Link>,
    listed: Option<Vec<rmcp::model::Tool>>,
}

impl Supervisor {
    async fn run(mut self) {
        let shared = self.shared.clone();
        shared.stop.run_until_cancelled(self.keep_connected()).await;
        if let Some(Live { service, link, .. }) = self.live.take() {
            link.drained().await;
            let _ = service.cancel().await;
        }
    }

    async fn keep_connected(&mut self) {
        let mut retry = FIRST_RETRY;
        while self.shared.used.lock().elapsed() < UNUSED_AFTER {
            let began = Instant::now();
            let pause = match self.check(began).await {
                Ok(()) => {
                    retry = FIRST_RETRY;
                    CHECK_PERIOD
                }
                Err(why) => {
                    self.live = None;
                    self.publish(Status {
                        faults: vec![format!("{why}.")],
                        as_of: Some(began),
                        ..Status::default()
                    });
                    retry = CHECK_PERIOD.min(retry * 2);
                    retry
                }
            };
            sleep(SHORTEST_PAUSE).await;
            tokio::select! {
                () = sleep(pause) => {}
                () = self.shared.wake.notified() => {}
                () = self.until_closed() => {}
            }
        }
        self.shared.stop.cancel();
        self.shared.base.invalidate(Some(&self.shared.scope));
    }

    async fn until_closed(&self) {
        while !self.live.as_ref().is_some_and(|live| live.service.is_transport_closed()) {
            sleep(FIRST_RETRY).await;
        }
    }

    /// Listing the tools is the health check, since the newest revision has no ping.
    async fn check(&mut self, began: Instant) -> Result<(), String> {
        let live = match self.live.take().filter(|live| !live.service.is_transport_closed()) {
            Some(live) => live,
            None => self.connect().await?,
        };
        let live = self.live.insert(live);
        let listed = match timeout(CHECK_TIMEOUT, live.service.list_all_tools_with_max_pages(MAX_PAGES)).await
        {
            Ok(listed) => {
                listed.map_err(|error| format!("it did not list its tools: {}", live.link.explain(&error)))?
            }
            // A server with one thread answers nothing while it works. That call's own timeout will tell.
            Err(_) if live.link.is_at_work_since(began) => return Ok(()),
            Err(_) => return Err(format!("it did not list its tools within {}", duration(CHECK_TIMEOUT))),
        };
        let listed = listed.items;
        if live.listed.as_ref() == Some(&listed) {
            self.status.send_modify(|status| status.as_of = Some(began));
        } else {
            let (link, listed) = (live.link.clone(), live.listed.insert(listed).clone());
            let adopted = tokio::task::spawn_blocking(move || tools::adopt(&link, listed)).await;
            let (tools, faults) = adopted.map_err(|error| error.to_string())?;
            self.publish(Status { tools, faults, as_of: Some(began) });
        }
        Ok(())
    }

    async fn connect(&self) -> Result<Live, String> {
        let Shared { scope, name, server, wake, .. } = &*self.shared;
        let target = Target::new(name, server, scope)?;
        let connected = timeout(CONNECT_TIMEOUT, target.connect(&Listener(wake.clone()), &self.hold)).await;
        let service =
            connected.map_err(|_| format!("it did not answer within {}", duration(CONNECT_TIMEOUT)))??;
        // A list from the cache would say nothing of its health.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let link = Link::new(name, server.timeout, service.peer().clone(), target, wake.clone());
        Ok(Live { service, link: Arc::new(link), listed: None })
    }

    fn publish(&self, status: Status) {
        let (origin, faults, count) = (self.shared.origin(), status.faults.clone(), status.tools.len());
        let old = self.status.send_replace(status);
        if count > 0 || !old.tools.is_empty() || old.faults != faults || old.as_of.is_none() {
            faults
                .iter()
                .filter(|it| !old.faults.contains(it))
                .for_each(|fault| tracing::warn!("{origin}: {fault}"));
            tracing::debug!("{origin} has {count} tools");
            self.shared.base.invalidate(Some(&self.shared.scope));
        }
    }
}
