//! Status updaters at work: who runs one and when, and the record of each run.

mod events;
mod polling;
mod retry;
mod schedule;
mod ticks;

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use toolcell::{Error, ErrorKind, Result};
use toolcell_catalog::internal::text::{clip, duration};
use toolcell_store::internal::{LEASE, Lease, SchedulesExt};
use uuid::Uuid;

pub(crate) use self::events::events_schema;
pub(crate) use self::schedule::{Schedule, timing};
use crate::errors::unreadable;
use crate::{Kind, Page, Query, Scoped, time};

const MAX_RUN: Duration = Duration::from_secs(3600);
/// How long a request for a run waits for the one in progress.
const MAX_LEASE_WAIT: Duration = Duration::from_secs(30);

/// What a run has done so far.
#[derive(Default, Serialize)]
struct RunStats {
    pages: u64,
    events: u64,
    updated: u64,
    unchanged: u64,
    missed: u64,
    malformed: u64,
    skipped: u64,
    not_found: u64,
    first_malformed: Option<String>,
    /// The later time at which the window began, if the provider no longer had events from its start.
    #[serde(skip)]
    later_start: Option<i64>,
}

/// The span of time that a run asks the provider about.
#[derive(Clone, Copy)]
struct Window {
    from: i64,
    now: i64,
}

impl Scoped {
    /// Runs an updater now, even an inactive one, and returns the run's record. A failed run is returned too, as `Ok`.
    pub async fn run(&self, id: &str) -> Result<Value> {
        let id = self.snapshot().await?.get(Kind::StatusUpdater, id)?.id.clone();
        let scoped = self.clone();
        let began = std::time::Instant::now();
        // The run has a task of its own, so that a caller who gives up leaves no lease behind.
        let running = self.delivery.0.tasks.spawn(async move {
            while began.elapsed() < MAX_LEASE_WAIT {
                match scoped.store().lease_updater(&id, None).await? {
                    Some(lease) => return scoped.run_leased(&id, lease, None).await,
                    None => sleep(Duration::from_millis(100)).await,
                }
            }
            let busy =
                Error::new(ErrorKind::Busy, "this updater is running already; try again when it has ended");
            Err(busy.with_retry_after(LEASE))
        });
        running
            .await
            .map_err(|_| Error::new(ErrorKind::Internal, "the host failed during the run; see its log"))?
    }

    /// An updater's last 1,000 runs, the newest first.
    pub async fn runs(&self, id: &str, query: &Query) -> Result<Page> {
        let (before, limit) = query.bounds(&[])?;
        let snapshot = self.snapshot().await?;
        let rows = self
            .store()
            .runs(&snapshot.get(Kind::StatusUpdater, id)?.id, before.unwrap_or(i64::MAX), limit + 1)
            .await?;
        let items = rows
            .iter()
            .map(|row| Ok((row.position, serde_json::from_str(&row.document).map_err(|_| unreadable())?)));
        Ok(Page::of(items.collect::<Result<_>>()?, limit))
    }

    async fn run_leased(&self, id: &str, mut lease: Lease, tick: Option<i64>) -> Result<Value> {
        let mut stats = RunStats::default();
        let mut window = Window { from: lease.polled_ms, now: time::now() };
        let work = async {
            // The updater is read under the lease, which a replacement ends, so an outdated definition never moves the
            // window.
            let snapshot = self.snapshot().await?;
            let updater = snapshot.get(Kind::StatusUpdater, id)?;
            window.from = window.from.min(window.now) - updater.duration("/overlap").as_millis() as i64;
            polling::poll(self, &snapshot, updater, window, &mut stats).await
        };
        let outcome = tokio::select! {
            done = timeout(MAX_RUN, work) => done.unwrap_or_else(|_| Err(Error::tool(format!("it did not end within {}", duration(MAX_RUN))))),
            () = self.keep_lease(&lease) => Err(Error::tool("it was stopped, since the updater was changed or another node took it over")),
            () = self.delivery.0.stopping.cancelled() => Err(Error::tool("it was stopped, since the host shut down")),
        };
        let error = outcome.as_ref().err().map(|error| clip(error.message(), 2000));
        let mut run = json!({
            "id": Uuid::new_v4().to_string(), "trigger": if tick.is_some() { "tick" } else { "request" }, "tick_at": tick.and_then(time::to_rfc3339),
            "status": if error.is_some() { "error" } else { "success" }, "error": error,
            "started_at": time::to_rfc3339(window.now), "finished_at": time::to_rfc3339(time::now()), "window_start": time::to_rfc3339(stats.later_start.unwrap_or(window.from)),
        });
        if let Value::Object(counts) = json!(stats) {
            for (key, count) in counts {
                run[key] = count;
            }
        }
        let (tenant, env) = (self.scope.id().tenant().as_str(), self.scope.id().env().as_str());
        let pause = match &outcome {
            Ok(()) => {
                lease.polled_ms = window.now;
                None
            }
            Err(error) => {
                // The error's text can quote a provider's reply, so it is kept out of the default log.
                let kind = error.kind().as_str();
                tracing::warn!(
                    tenant,
                    env,
                    updater = id,
                    kind,
                    "a status updater's run failed; its runs say why"
                );
                tracing::debug!(
                    tenant,
                    env,
                    updater = id,
                    "{}",
                    toolcell_catalog::internal::text::one_line(error.message())
                );
                error.retry_after()
            }
        };
        let paused_until = pause
            .map_or(0, |pause| time::now() + pause.min(Duration::from_secs(24 * 3600)).as_millis() as i64);
        self.store().end_run(lease, &run.to_string(), paused_until).await.map(|()| run)
    }

    /// Keeps renewing a lease, and returns when it is lost. While the database is down, nobody else can take it either.
    async fn keep_lease(&self, lease: &Lease) {
        loop {
            sleep(LEASE / 4).await;
            if self.store().renew_lease(lease).await.is_ok_and(|holds| !holds) {
                return;
            }
        }
    }
}
