//! What Toolcell's other crates need beyond the public API. **Any release may change it.**
//!
//! Each trait holds the further methods of [`Store`](crate::Store) on one subject.

pub use crate::approvals::{
    ApprovalRow, ApprovalsExt, DEFAULT_APPROVAL_LIFETIME, Decider, DecisionError, Verdict,
};
pub use crate::audit::AuditExt;
pub use crate::damage::DamageExt;
pub use crate::keys::{KeyExt, KeysExt, MAX_KEY_LIFETIME};
pub use crate::messages::{MessageFilter, MessageRow, MessagesExt};
pub use crate::outage::{Health, HealthExt};
pub use crate::plugins::{PluginsExt, RollbackError, StoredPlugin, Version};
pub use crate::recordings::RecordingsExt;
pub use crate::records::{RecordChange, RecordRow, RecordsExt, Timing};
pub use crate::schedules::{Due, Lease, ScheduleRow, SchedulesExt};
pub use crate::secrets::{SecretId, SecretRow, SecretsExt};
pub use crate::tenants::{ErasureExt, ExportExt, TenantChange, TenantRow, TenantWatcher, TenantsExt};
pub use crate::uploads::{UploadOutcome, UploadRow, UploadUsage, UploadsExt};
pub use crate::usage::{MAX_MINUTES, ScopeUsage, Series, UsageExt};

/// How long a message's sender or an updater's run counts as alive after it last renewed its lease.
pub const LEASE: std::time::Duration = std::time::Duration::from_secs(10);
