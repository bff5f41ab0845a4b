//! The storage and other services behind the grants.

use std::sync::Arc;

use toolcell_catalog::internal::SecretStore;
use toolcell_catalog::{KeyValue, Secrets};

/// What the host supplies for its plugins' grants.
#[derive(Clone, Default)]
pub struct Services {
    /// The storage for the `keyvalue` grant.
    pub keyvalue: Option<Arc<dyn KeyValue>>,
    /// Looks up the secrets whose source is a vault.
    pub secrets: Option<Arc<dyn Secrets>>,
    /// Reads the secrets that a database keeps.
    pub stored_secrets: Option<Arc<dyn SecretStore>>,
    /// Whether plugins may learn the machine's time zone.
    pub local_time_zone: bool,
}
