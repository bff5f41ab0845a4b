//! How work behaves while the database is down.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use easy_ext::ext;
use tokio::time::{sleep, sleep_until};
use toolcell_catalog::{Error, ErrorKind, Result};

use crate::Store;
use crate::database::CONNECTION_TIMEOUT;

/// How often work is tried on PostgreSQL. A restart cuts off a statement, and then perhaps a new connection too.
const ATTEMPTS: usize = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The database's state, by what a server can still do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// The database answers, and everything works.
    Up,
    /// The database is down. Work that does not need it goes on, for the keys that are cached.
    Degraded,
    /// The database is down and no cached key can be trusted, so nothing is served.
    Down,
}

impl Store {
    /// Sets how long cached keys stay valid while the database is down. Default: 5 minutes.
    pub fn set_grace(&self, grace: Duration) {
        *self.0.grace.lock() = grace;
    }

    /// Runs `work`, with retries that outlast a restart of the database. `work` must be safe to repeat after any
    /// failure.
    pub(crate) async fn with_retries<T, F>(&self, work: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let began = Instant::now();
        let repeats = if self.file().is_some() { 0 } else { ATTEMPTS - 1 };
        let attempts = async {
            for _ in 0..repeats {
                match work().await {
                    Err(_) if began.elapsed() < CONNECTION_TIMEOUT => sleep(RETRY_PAUSE).await,
                    outcome => return outcome,
                }
            }
            work().await
        };
        self.unless_down_for(CONNECTION_TIMEOUT, attempts).await
    }

    pub(crate) fn is_down(&self) -> bool {
        self.0.down_since.borrow().is_some()
    }

    /// Fails if the database has been down for longer than a restart takes.
    pub(crate) fn fail_if_long_down(&self) -> Result<()> {
        let is_lasting =
            self.0.down_since.borrow().is_some_and(|since| since.elapsed() >= CONNECTION_TIMEOUT);
        if is_lasting { Err(unavailable()) } else { Ok(()) }
    }

    pub(crate) fn note_down(&self) {
        if !self.is_down() && !self.0.is_closed.load(Relaxed) {
            self.0.down_since.send_replace(Some(Instant::now()));
            tracing::warn!("the database is down, and this node is degraded until it is back");
        }
    }

    /// Notes that the database answers. Returns true if it was down.
    pub(crate) fn note_up(&self) -> bool {
        let was_down = self.0.down_since.send_if_modified(|since| since.take().is_some());
        if was_down {
            tracing::info!("the database is back");
        }
        was_down
    }

    async fn unless_down_for<T>(&self, time: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let given_up = async {
            let mut state = self.0.down_since.subscribe();
            loop {
                let limit = state.borrow_and_update().map(|since| since + time);
                if limit.is_some_and(|limit| limit <= Instant::now()) {
                    return;
                }
                tokio::select! {
                    _ = state.changed() => {}
                    () = sleep_until(limit.unwrap_or_else(Instant::now).into()), if limit.is_some() => {}
                }
            }
        };
        tokio::select! {
            biased;
            () = given_up => Err(unavailable()),
            outcome = work => outcome,
        }
    }
}

/// Methods of [`Store`] for Toolcell's own crates.
#[ext(HealthExt)]
pub impl Store {
    /// Whether the database is up and, if not, whether cached keys are still valid.
    fn health(&self) -> Health {
        match *self.0.down_since.borrow() {
            None => Health::Up,
            Some(since) if since.elapsed() < *self.0.grace.lock() && self.0.keys.has_any() => {
                Health::Degraded
            }
            Some(_) => Health::Down,
        }
    }

    /// Runs `work`, but drops it and fails as soon as the database is down.
    async fn unless_down<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.unless_down_for(Duration::ZERO, work).await
    }
}

fn unavailable() -> Error {
    Error::new(ErrorKind::Unavailable, "the database is unavailable; the host's log has the cause")
}
