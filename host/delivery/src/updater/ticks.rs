//! The scheduler. Every node runs one, and a lease in the database decides which node runs a tick.

use std::collections::HashMap;
use std::time::Duration;

use tokio::task::JoinSet;
use toolcell::{Result, Runtime};
use toolcell_store::internal::{Due, HealthExt, SchedulesExt};

use super::schedule::next_tick;
use crate::{Delivery, Kind, time};

const PERIOD: Duration = Duration::from_millis(250);
const RUNS_AT_ONCE: usize = 64;
const TENANT_RUNS_AT_ONCE: u16 = 4;

impl Delivery {
    /// Runs every scope's updaters at their ticks, until [`shut_down`](Self::shut_down). On SQLite it takes this
    /// process for the only server, so sends and runs that were in progress count as ended.
    pub async fn run_updaters(&self, runtime: &Runtime) -> Result<()> {
        self.0.store.end_leases_if_alone().await?;
        self.until_stopped(self.clone().tick(runtime.clone()));
        Ok(())
    }

    async fn tick(self, runtime: Runtime) {
        // `running` has the tenant of each running updater. `ends` yields an updater's id when its run has ended.
        let mut running = HashMap::<String, String>::new();
        let mut ends = JoinSet::new();
        loop {
            // The store has logged why it failed.
            let due = self.0.store.unless_down(self.0.store.due_updaters(TENANT_RUNS_AT_ONCE)).await;
            for due in due.unwrap_or_default() {
                let of_tenant = running.values().filter(|tenant| **tenant == due.tenant).count();
                let has_room = running.len() < RUNS_AT_ONCE && of_tenant < TENANT_RUNS_AT_ONCE.into();
                if has_room && !running.contains_key(&due.updater) {
                    let id = due.updater.clone();
                    running.insert(id.clone(), due.tenant.clone());
                    let run = self.0.tasks.spawn(self.clone().run_due(runtime.clone(), due));
                    ends.spawn(async move {
                        // An updater whose run could not begin is still due, and must not be tried in a tight loop.
                        if !matches!(run.await, Ok(Ok(()))) {
                            tokio::time::sleep(Duration::from_secs(1)).await;
                        }
                        id
                    });
                }
            }
            tokio::select! {
                () = tokio::time::sleep(PERIOD) => {}
                Some(Ok(id)) = ends.join_next() => drop(running.remove(&id)),
            }
            while let Some(Ok(id)) = ends.try_join_next() {
                running.remove(&id);
            }
        }
    }

    async fn run_due(self, runtime: Runtime, due: Due) -> Result<()> {
        let scoped = self.of(&runtime.scope(&due.tenant, &due.env)?);
        // The policy may have changed since the updater was saved, and this node's clock may be behind the database's.
        let earliest = due.due_ms + (self.policy().min_interval.as_millis() as i64 - 1).max(0);
        let next = next_tick(
            scoped.snapshot().await?.get(Kind::StatusUpdater, &due.updater)?,
            time::now().max(earliest),
        );
        if let Some(lease) = self.0.store.lease_updater(&due.updater, Some((due.due_ms, next))).await? {
            scoped.run_leased(&due.updater, lease, Some(due.due_ms)).await?;
        }
        Ok(())
    }
}
