//! The table `[delivery]`.

use std::collections::BTreeMap;
use std::time::Duration;

use toolcell_catalog::{HostPattern, TenantId};

use crate::files::table::Item;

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
    /// For some tenants, a list in place of that one.
    pub tenant_hosts: BTreeMap<TenantId, Vec<HostPattern>>,
    /// The least time between two ticks of an updater. Default: 1 minute.
    pub min_interval: Duration,
}

impl Default for DeliveryPolicy {
    fn default() -> Self {
        let hosts = "*".parse().into_iter().collect();
        Self { hosts, tenant_hosts: BTreeMap::new(), min_interval: Duration::from_secs(60) }
    }
}

impl DeliveryPolicy {
    /// The list that holds for a tenant.
    #[doc(hidden)]
    pub fn hosts_of(&self, tenant: &TenantId) -> &[HostPattern] {
        self.tenant_hosts.get(tenant).unwrap_or(&self.hosts)
    }

    /// Gives the `key_file`, which is no part of the policy.
    pub(super) fn read(&mut self, item: &Item) -> Result<Option<String>, String> {
        let table = item.table(&["hosts", "min_interval", "key_file", "tenants"])?;
        table.set("hosts", &mut self.hosts, |item| item.list(Item::parsed))?;
        table
            .set("min_interval", &mut self.min_interval, |it| it.duration(Duration::from_secs(24 * 3600)))?;
        let tenant = |item: &Item| {
            let id = item.key().parse().map_err(|error| item.fault(format!("is refused: {error}")))?;
            let hosts = item.table(&["hosts"])?.read("hosts", |item| item.list(Item::parsed))?;
            Ok((id, hosts.ok_or_else(|| item.fault("needs `hosts`"))?))
        };
        table.set("tenants", &mut self.tenant_hosts, |item| item.members()?.iter().map(tenant).collect())?;
        table.read("key_file", Item::string)
    }
}
