//! Lets a host that shuts down stop every server and wait for it, even one that has left the settings.

use std::time::Duration;

use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use toolcell_catalog::CancellationToken;

/// A process gets a few seconds to end by itself, and is then killed.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Lifetime {
    ending: CancellationToken,
    holds: TaskTracker,
}

/// The host waits until each of these has been dropped.
pub(super) type Hold = TaskTrackerToken;

impl Lifetime {
    pub fn hold(&self) -> Hold {
        self.holds.token()
    }

    /// Stops one server. After the end, a new one is cancelled from the start.
    pub fn stop_token(&self) -> CancellationToken {
        self.ending.child_token()
    }

    pub async fn end(&self) {
        self.ending.cancel();
        self.holds.close();
        let _ = tokio::time::timeout(LONGEST_WAIT, self.holds.wait()).await;
    }
}
