//! Notices that a plugin folder has changed.
//!
//! The watcher polls. The kernel's notifications miss a link that is swapped above or behind the folder, miss all
//! changes on a network volume, and need a watch for each tenant.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::task::JoinError;
use tokio::time::sleep;
use toolcell_catalog::{BoxError, ToolSource};

use crate::runtime::reload::Reloader;
use crate::sources::folder::{Fingerprint, Folder};

const POLL_PERIOD: Duration = Duration::from_millis(250);
/// The pause between scans is at least this many times a scan's duration, so that a large folder cannot occupy a core.
const PAUSE_PER_SCAN_TIME: u32 = 20;
/// A change is loaded once the folder has been quiet for this long, so that a copy or a rename can end.
const QUIET_PERIOD: Duration = Duration::from_millis(150);
/// A folder that keeps changing is read anyway after this long.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// An unchanged folder is read again after this long, since a load may have failed for lack of memory or time.
const RETRY_PERIOD: Duration = Duration::from_secs(300);
const AFTER_PARTIAL_READ: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Starts a watcher for each folder. The watchers end with the runtime.
pub(crate) fn start(reloader: &Arc<Reloader>) {
    for index in 0..reloader.folders.len() {
        tokio::spawn(watch(Arc::downgrade(reloader), index));
    }
}

async fn watch(reloader: Weak<Reloader>, index: usize) -> Option<()> {
    let folder = || reloader.upgrade().map(|reloader| reloader.folders[index].clone());
    let first_load = async {
        while let Err(error) = load(folder()?).await {
            log_failure(&folder()?, error);
            sleep(AFTER_FAILURE).await;
        }
        Some(())
    };
    // Until the first load ends, each scope reads the folder for itself, and must see changes however slow the compiler
    // is.
    let meanwhile = async {
        let mut known = folder()?.fingerprint().await;
        loop {
            sleep(POLL_PERIOD).await;
            let seen = folder()?.fingerprint().await;
            if seen != known {
                known = wait_until_quiet(&folder()?, seen).await;
                reloader.upgrade()?.context.invalidate(None);
            }
        }
    };
    tokio::select! { loaded = first_load => loaded, gone = meanwhile => gone }?;
    reloader.upgrade()?.loading.fetch_sub(1, SeqCst);
    let mut pause = POLL_PERIOD;
    let mut refreshed = Instant::now();
    loop {
        sleep(pause).await;
        let folder = folder()?;
        let began = Instant::now();
        let seen = folder.fingerprint().await;
        pause = POLL_PERIOD.max(began.elapsed() * PAUSE_PER_SCAN_TIME).min(Duration::from_secs(10));
        // Once the stamps have settled, one more read catches an edit that they could not tell apart.
        if seen != folder.live_fingerprint() || refreshed.elapsed() > RETRY_PERIOD {
            wait_until_quiet(&folder, seen).await;
            match folder.refresh().await {
                Ok(_) if folder.live_fingerprint().is_none() => pause = pause.max(AFTER_PARTIAL_READ),
                Ok(_) => refreshed = Instant::now(),
                Err(error) => {
                    log_failure(&folder, error);
                    pause = pause.max(AFTER_FAILURE);
                }
            }
        }
    }
}

/// Compiling comes first, so that the first tree is not older than what a scope has read for itself.
async fn load(folder: Folder) -> Result<(), BoxError> {
    folder.compile().await?;
    folder.refresh().await.map(drop)
}

fn log_failure(folder: &Folder, error: BoxError) {
    // An executor that shuts down cancels the read, which is not an error.
    if !error.downcast_ref::<JoinError>().is_some_and(JoinError::is_cancelled) {
        tracing::error!("{} could not be loaded, and is tried again: {error}", folder.name());
    }
}

/// Waits until the folder stops changing. A failed scan has no fingerprint, and the read that follows reports why.
async fn wait_until_quiet(folder: &Folder, mut seen: Option<Fingerprint>) -> Option<Fingerprint> {
    let began = Instant::now();
    loop {
        sleep(QUIET_PERIOD).await;
        let before = std::mem::replace(&mut seen, folder.fingerprint().await);
        if before.map(|it| it.hash) == seen.map(|it| it.hash) || began.elapsed() > LONGEST_WAIT {
            return seen;
        }
    }
}
