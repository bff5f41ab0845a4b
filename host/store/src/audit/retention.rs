//! Tells the time by which entries expire. A clock that has jumped ahead is not believed at once, since a wrong
//! one would erase the trail.

use std::time::{Duration, Instant, SystemTime};

use toolcell_catalog::Result;
use toolcell_catalog::text::duration;

use crate::database::failed;
use crate::{Store, milliseconds, sql};

const DAY: Duration = Duration::from_secs(24 * 3600);

pub(super) struct ExpiryClock {
    retention: Duration,
    /// What the clock said when it was last read.
    last_reading: Option<(i64, Instant)>,
}

impl ExpiryClock {
    pub fn new(retention: Duration) -> Self {
        Self { retention, last_reading: None }
    }

    pub fn was_read(&self) -> bool {
        self.last_reading.is_some()
    }

    /// The time in milliseconds since 1970. For a week after a jump, it goes on from where the clock jumped from.
    ///
    /// A long pause in the trail looks the same as a jump, so its entries are then kept a little longer. The first
    /// reading must come before this process has written an entry.
    pub async fn now(&mut self, store: &Store) -> Result<i64> {
        let (database, now) = (store.database().await?, milliseconds(SystemTime::now()));
        let [tolerance, doubt] = [DAY.min(self.retention / 4), (7 * DAY).min(self.retention)].map(span);
        let expected = match self.last_reading {
            Some((time, at)) => Some(time.saturating_add(span(at.elapsed()))),
            None => {
                let newest = sql::query_scalar("SELECT time_ms FROM audit ORDER BY time_ms DESC LIMIT 1");
                newest.fetch_optional(&database.readers).await.map_err(failed)?
            }
        };
        if let Some(expected) = expected.filter(|expected| now.saturating_sub(*expected) > tolerance) {
            let jump = sql::query("UPDATE clock SET jumped_from_ms = $1, jumped_to_ms = $2")
                .bind(expected)
                .bind(now);
            jump.execute(&database.writers).await.map_err(failed)?;
            let [ahead, doubt] =
                [now - expected, doubt].map(|ms| duration(Duration::from_secs(ms as u64 / 1000)));
            tracing::info!(
                "the clock is {ahead} past the audit trail. In case it is wrong, entries are kept for {doubt} more"
            );
        }
        self.last_reading = Some((now, Instant::now()));
        let jump =
            sql::query_as("SELECT jumped_from_ms, jumped_to_ms FROM clock WHERE jumped_to_ms IS NOT NULL");
        let jump: Option<(i64, i64)> = jump.fetch_optional(&database.readers).await.map_err(failed)?;
        Ok(match jump {
            Some((from, to)) if (-tolerance..doubt).contains(&(now - to)) => from + (now - to).max(0),
            _ => now,
        })
    }
}

pub(super) fn span(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}
