//! Notices that a SQLite file is damaged. Unlike an outage, damage does not pass, so the node stops being ready.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use easy_ext::ext;
use tokio::task::JoinHandle;
use toolcell_catalog::internal::text::{clip, one_line};
use toolcell_catalog::{Error, ErrorKind, Result};

use crate::Store;
use crate::database::DAMAGE_REPORTS;
use crate::database::sqlite::{DAMAGE_ADVICE, find_damage};

/// The tables that every request depends on. The others may be too large to read at each start.
const VITAL_TABLES: [&str; 4] = ["keys", "clock", "plugins", "revisions"];
const CHECK_PERIOD: Duration = Duration::from_secs(5);

/// Starts a check of the whole SQLite file when there is a sign of damage.
pub(crate) struct DamageWatch {
    reports_seen: u64,
    latest: Option<(Instant, JoinHandle<()>)>,
}

impl Store {
    fn describe_damage(&self, damage: &str) -> String {
        format!(
            "the database {} is damaged: {}. {DAMAGE_ADVICE}",
            self.0.location,
            one_line(&clip(damage, 200))
        )
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(DamageExt)]
pub impl Store {
    /// Like [`open`](Store::open), but also checks the vital tables. A server must not start with unreadable keys.
    async fn open_checked(&self) -> Result<()> {
        self.open().await?;
        let Some(file) = self.file() else { return Ok(()) };
        for table in VITAL_TABLES {
            if let Some(damage) = find_damage(file, Some(table)).await {
                return Err(Error::new(ErrorKind::Unavailable, self.describe_damage(&damage)));
            }
        }
        Ok(())
    }

    /// Whether the file has been found damaged.
    fn is_damaged(&self) -> bool {
        self.0.is_damaged.load(Relaxed)
    }
}

impl DamageWatch {
    pub fn new() -> Self {
        Self { reports_seen: 0, latest: None }
    }

    /// Starts a check after a report of damage or during an outage. A report alone proves nothing, since it does not
    /// say which of the process's databases it is about.
    pub fn check_if_due(&mut self, store: &Store) {
        let reports = DAMAGE_REPORTS.load(Relaxed);
        let has_reason = reports != self.reports_seen || store.is_down();
        let is_due =
            self.latest.as_ref().is_none_or(|(at, check)| check.is_finished() && at.elapsed() > CHECK_PERIOD);
        let Some(file) = store.file().filter(|_| has_reason && is_due && !store.is_damaged()) else { return };
        let (store, file) = (store.clone(), file.to_owned());
        let check = tokio::spawn(async move {
            if let Some(damage) = find_damage(&file, None).await {
                store.0.is_damaged.store(true, Relaxed);
                tracing::error!("{}", store.describe_damage(&damage));
            }
        });
        (self.reports_seen, self.latest) = (reports, Some((Instant::now(), check)));
    }
}
