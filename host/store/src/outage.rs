//! How work behaves while the database is down.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use easy_ext::ext;
use tokio::time::{sleep, sleep_until};
use toolcell_catalog::{Error, ErrorKind, Result};

use crate::Store;
use crate::database::PATIENCE;

/// A server that restarts cuts off a statement, and then perhaps a connection that is being made.
const ATTEMPTS: usize = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// What a server can do with its database as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// All of its work.
    Up,
    /// What needs no database, for the keys that it knows.
    Degraded,
    /// Nothing, since it cannot tell whose keys hold.
    Down,
}

impl Store {
    /// How long the keys that this process knows go on holding while the database is down. Default: 5 minutes.
    pub fn set_grace(&self, grace: Duration) {
        *self.0.grace.lock() = grace;
    }

    /// Sees work through a restart of the database. It must be safe to repeat after any failure.
    pub(crate) async fn persistently<T, F>(&self, work: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (began, repeats) = (Instant::now(), if self.file().is_some() { 0 } else { ATTEMPTS - 1 });
        let attempts = async {
            for _ in 0..repeats {
                match work().await {
                    Err(_) if began.elapsed() < PATIENCE => sleep(RETRY_PAUSE).await,
                    outcome => return outcome,
                }
            }
            work().await
        };
        self.unless_down_for(PATIENCE, attempts).await
    }

    pub(crate) fn is_down(&self) -> bool {
        self.0.down_since.borrow().is_some()
    }

    /// Work waits for a database that may be restarting, but not for one that has been down for longer.
    pub(crate) fn check_up(&self) -> Result<()> {
        let is_lasting = self.0.down_since.borrow().is_some_and(|since| since.elapsed() >= PATIENCE);
        if is_lasting { Err(unavailable()) } else { Ok(()) }
    }

    pub(crate) fn note_down(&self) {
        if !self.is_down() && !self.0.is_closed.load(Relaxed) {
            self.0.down_since.send_replace(Some(Instant::now()));
            tracing::warn!("the database is down, and this node is degraded until it is back");
        }
    }

    /// True if it was down.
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
    fn health(&self) -> Health {
        match *self.0.down_since.borrow() {
            None => Health::Up,
            Some(since) if since.elapsed() < *self.0.grace.lock() && self.0.keys.has_any() => {
                Health::Degraded
            }
            Some(_) => Health::Down,
        }
    }

    /// For work that has a better thing to do than to wait. It is dropped if the database goes down.
    async fn unless_down<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.unless_down_for(Duration::ZERO, work).await
    }
}

fn unavailable() -> Error {
    Error::new(ErrorKind::Unavailable, "the database is unavailable; the host's log has the cause")
}
