//! Notices that a plugin folder has changed.
//!
//! It polls. The kernel's notifications miss a link that is swapped above or behind the folder and all of
//! a network volume, and need a watch for each tenant.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::task::JoinError;
use tokio::time::sleep;
use toolcell_catalog::{BoxError, ToolSource};

use crate::runtime::reload::Reloader;
use crate::sources::folder::{Fingerprint, Folder};

const PERIOD: Duration = Duration::from_millis(250);
/// A large folder is looked at less often, so that looking takes at most this share of a core.
const SHARE: u32 = 20;
/// A change is taken up once the folder has been still for this long, so that a copy or a rename can end.
const STILLNESS: Duration = Duration::from_millis(150);
/// A folder that is never still is read anyway.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// So is one that has not changed, since a load may have failed for want of memory or time.
const RETRY_PERIOD: Duration = Duration::from_secs(300);
const AFTER_PARTIAL_READ: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(5);

/// The tasks end with the runtime.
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
    // Until then each scope reads the folder for itself, and must hear of a change however slow the compiler is.
    let meanwhile = async {
        let mut known = folder()?.fingerprint().await;
        loop {
            sleep(PERIOD).await;
            let seen = folder()?.fingerprint().await;
            if seen != known {
                known = when_still(&folder()?, seen).await;
                reloader.upgrade()?.base.invalidate(None);
            }
        }
    };
    tokio::select! { loaded = first_load => loaded, gone = meanwhile => gone }?;
    reloader.upgrade()?.loading.fetch_sub(1, SeqCst);
    let (mut pause, mut refreshed) = (PERIOD, Instant::now());
    loop {
        sleep(pause).await;
        let (folder, began) = (folder()?, Instant::now());
        let seen = folder.fingerprint().await;
        pause = PERIOD.max(began.elapsed() * SHARE).min(Duration::from_secs(10));
        // Once the stamps have settled, one more read catches an edit that they could not tell apart.
        if seen != folder.live_fingerprint() || refreshed.elapsed() > RETRY_PERIOD {
            when_still(&folder, seen).await;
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
    // An executor that shuts down cancels the read, which is no fault.
    if !error.downcast_ref::<JoinError>().is_some_and(JoinError::is_cancelled) {
        tracing::error!("{} could not be loaded, and is tried again: {error}", folder.name());
    }
}

/// A look that fails gives no fingerprint, and leaves it to the read to say why.
async fn when_still(folder: &Folder, mut seen: Option<Fingerprint>) -> Option<Fingerprint> {
    let began = Instant::now();
    loop {
        sleep(STILLNESS).await;
        let before = std::mem::replace(&mut seen, folder.fingerprint().await);
        if before.map(|it| it.hash) == seen.map(|it| it.hash) || began.elapsed() > LONGEST_WAIT {
            return seen;
        }
    }
}
