//! Status updaters at work: who runs one and when, and the record of each run.

mod events;
mod polling;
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
use crate::record::unreadable;
use crate::{Kind, Page, Query, Scoped, time};

const MAX_RUN: Duration = Duration::from_secs(3600);
/// How long a request for a run waits for the one in progress.
const LEASE_PATIENCE: Duration = Duration::from_secs(30);

/// What a run has done so far.
#[derive(Default, Serialize)]
struct Tally {
    pages: u64,
    events: u64,
    updated: u64,
    unchanged: u64,
    missed: u64,
    malformed: u64,
    skipped: u64,
    not_found: u64,
    first_malformed: Option<String>,
    /// Where the window began instead, if the provider no longer had its start.
    #[serde(skip)]
    later_start: Option<i64>,
}

/// The time that a run asks about.
#[derive(Clone, Copy)]
struct Window {
    from: i64,
    now: i64,
}

impl Scoped {
    /// Runs an updater now, even one that is inactive, and gives the run. A run that failed is no error here.
    pub async fn run(&self, id: &str) -> Result<Value> {
        let id = self.snapshot().await?.get(Kind::StatusUpdater, id)?.id.clone();
        let (scoped, began) = (self.clone(), std::time::Instant::now());
        // A task of its own, so that a caller who gives up leaves no lease behind.
        let running = self.delivery.0.tasks.spawn(async move {
            while began.elapsed() < LEASE_PATIENCE {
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
        let ((before, limit), snapshot) = (query.bounds(&[])?, self.snapshot().await?);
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
        let (mut tally, mut window) = (Tally::default(), Window { from: lease.polled_ms, now: time::now() });
        let work = async {
            // Read under the lease, which a replacement ends: the window never moves for an outdated definition.
            let snapshot = self.snapshot().await?;
            let updater = snapshot.get(Kind::StatusUpdater, id)?;
            window.from = window.from.min(window.now) - updater.duration("/overlap").as_millis() as i64;
            polling::poll(self, &snapshot, updater, window, &mut tally).await
        };
        let outcome = tokio::select! {
            done = timeout(MAX_RUN, work) => done.unwrap_or_else(|_| Err(Error::tool(format!("it did not end within {}", duration(MAX_RUN))))),
            () = self.keep(&lease) => Err(Error::tool("it was stopped, since the updater was changed or another node took it over")),
            () = self.delivery.0.stopping.cancelled() => Err(Error::tool("it was stopped, since the host shut down")),
        };
        let error = outcome.as_ref().err().map(|error| clip(error.message(), 2000));
        let mut run = json!({
            "id": Uuid::new_v4().to_string(), "trigger": if tick.is_some() { "tick" } else { "request" }, "tick_at": tick.and_then(time::shown),
            "status": if error.is_some() { "error" } else { "success" }, "error": error,
            "started_at": time::shown(window.now), "finished_at": time::shown(time::now()), "window_start": time::shown(tally.later_start.unwrap_or(window.from)),
        });
        json!(tally).as_object().into_iter().flatten().for_each(|(key, count)| run[key] = count.clone());
        let (tenant, env) = (self.scope.id().tenant().as_str(), self.scope.id().env().as_str());
        let rest = match &outcome {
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
        let rest_until =
            rest.map_or(0, |rest| time::now() + rest.min(Duration::from_secs(24 * 3600)).as_millis() as i64);
        self.store().end_run(lease, &run.to_string(), rest_until).await.map(|()| run)
    }

    /// Renews a lease, and ends when it is lost. While the database is down, nobody else can take it either.
    async fn keep(&self, lease: &Lease) {
        loop {
            sleep(LEASE / 4).await;
            if self.store().renew_lease(lease).await.is_ok_and(|holds| !holds) {
                return;
            }
        }
    }
}
