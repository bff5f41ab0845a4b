//! The memory that the server holds on its clients' behalf, for the node and for each tenant.

use std::sync::Arc;

use toolcell_catalog::internal::Budget;

const MIB: usize = 1 << 20;

/// The server's memory budgets, each in bytes. `docs/sizing.md` adds them up.
pub(crate) struct Budgets {
    /// Requests' bodies, from their first byte until their calls end.
    pub bodies: Arc<Budget>,
    /// Results and other large answers, until their last byte is written.
    pub replies: Arc<Budget>,
    /// MCP sessions, with their requests, subscriptions and notifications.
    pub sessions: Arc<Budget>,
    /// Answers that a session keeps in case its client lost the connection.
    pub replays: Arc<Budget>,
}

impl Default for Budgets {
    fn default() -> Self {
        Self {
            bodies: Budget::new(512 * MIB, 128 * MIB),
            replies: Budget::new(512 * MIB, 64 * MIB),
            sessions: Budget::new(1024 * MIB, 256 * MIB),
            replays: Budget::new(128 * MIB, 16 * MIB),
        }
    }
}
