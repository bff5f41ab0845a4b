//! Lets a host that shuts down stop every server and wait for it, even a server that was removed from the settings.

use std::time::Duration;

use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use toolcell_catalog::CancellationToken;

/// A process gets a few seconds to end by itself, and is then killed.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Shutdown {
    ending: CancellationToken,
    guards: TaskTracker,
}

/// A host that shuts down waits until every guard has been dropped.
pub(super) type ShutdownGuard = TaskTrackerToken;

impl Shutdown {
    pub fn guard(&self) -> ShutdownGuard {
        self.guards.token()
    }

    /// A token that stops one server. After the shutdown, a new token is already cancelled.
    pub fn stop_token(&self) -> CancellationToken {
        self.ending.child_token()
    }

    pub async fn end(&self) {
        self.ending.cancel();
        self.guards.close();
        let _ = tokio::time::timeout(LONGEST_WAIT, self.guards.wait()).await;
    }
}
