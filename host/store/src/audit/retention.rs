//! Tells the time by which entries expire. A clock that has jumped ahead is not believed at once, since a wrong
//! one would erase the trail.

use std::time::{Duration, Instant, SystemTime};

use toolcell_catalog::Result;
use toolcell_catalog::internal::text::duration;

use crate::database::failed;
use crate::{Store, milliseconds, sql};

const DAY: Duration = Duration::from_secs(24 * 3600);

pub(super) struct ExpiryClock {
    retention: Duration,
    /// The system clock's last reading, and when that was taken.
    last_reading: Option<(i64, Instant)>,
}

impl ExpiryClock {
    pub fn new(retention: Duration) -> Self {
        Self { retention, last_reading: None }
    }

    pub fn was_read(&self) -> bool {
        self.last_reading.is_some()
    }

    /// The time in milliseconds since 1970. For up to a week after a jump, time goes on from where the clock jumped
    /// from.
    ///
    /// A long time with no node running looks the same as a jump, so entries are then kept a little longer. The first
    /// reading must come before this process has written an entry.
    pub async fn now(&mut self, store: &Store) -> Result<i64> {
        let database = store.database().await?;
        let now = milliseconds(SystemTime::now());
        let [tolerance, distrust] =
            [DAY.min(self.retention / 4), (7 * DAY).min(self.retention)].map(duration_ms);
        let stored = sql::query_as(
            "SELECT COALESCE(read_ms, (SELECT MAX(time_ms) FROM audit)), jumped_from_ms, jumped_to_ms FROM clock",
        );
        let (read, from, to): (Option<i64>, Option<i64>, Option<i64>) =
            stored.fetch_one(&database.readers).await.map_err(failed)?;
        let mut jump = from.zip(to).filter(|(_, to)| (-tolerance..distrust).contains(&(now - to)));
        let expected =
            self.last_reading.map(|(time, at)| time.saturating_add(duration_ms(at.elapsed()))).or(read);
        if jump.is_none()
            && let Some(expected) = expected.filter(|expected| now.saturating_sub(*expected) > tolerance)
        {
            jump = Some((expected, now));
            let record = sql::query("UPDATE clock SET jumped_from_ms = $1, jumped_to_ms = $2");
            record.bind(expected).bind(now).execute(&database.writers).await.map_err(failed)?;
            let [ahead, distrust] =
                [now - expected, distrust].map(|ms| duration(Duration::from_secs(ms as u64 / 1000)));
            tracing::info!(
                "the clock is {ahead} past its last reading. In case it is wrong, audit entries are kept for {distrust} more"
            );
        }
        // A stale reading is harmless within the tolerance, so most readings need no write.
        if self.last_reading.is_none() || read.is_none_or(|read| (now - read).abs() > tolerance / 4) {
            let record = sql::query("UPDATE clock SET read_ms = $1").bind(now);
            record.execute(&database.writers).await.map_err(failed)?;
        }
        self.last_reading = Some((now, Instant::now()));
        Ok(jump.map_or(now, |(from, to)| from + (now - to).max(0)))
    }
}

pub(super) fn duration_ms(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}
