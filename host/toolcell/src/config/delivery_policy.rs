//! The limits that an operator sets on configured tools.

use std::collections::BTreeMap;
use std::time::Duration;

use toolcell_catalog::{HostPattern, TenantId};

/// What the operator lets tenants' configured tools and status updaters do.
///
/// `toolcell-delivery` calls it `Policy`, and takes it in `Delivery::set_policy`. It may gain fields, so start from
/// the default:
///
/// ```
/// let mut policy = toolcell::DeliveryPolicy::default();
/// policy.hosts = vec!["api.twilio.com".parse().unwrap()];
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeliveryPolicy {
    /// The hosts that a record may name. Default: `*`, any public one.
    pub hosts: Vec<HostPattern>,
    /// Lists that replace `hosts` for some tenants.
    pub tenant_hosts: BTreeMap<TenantId, Vec<HostPattern>>,
    /// The least time between two ticks of an updater. Default: 1 minute.
    pub min_interval: Duration,
    /// The bytes that each tenant's uploaded files may take. Default: 1 GiB.
    pub upload_quota: u64,
}

impl Default for DeliveryPolicy {
    fn default() -> Self {
        let hosts = "*".parse().into_iter().collect();
        Self {
            hosts,
            tenant_hosts: BTreeMap::new(),
            min_interval: Duration::from_secs(60),
            upload_quota: 1 << 30,
        }
    }
}
