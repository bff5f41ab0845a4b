//! The tables of limits and quotas.

use serde::Deserialize;
use toolcell::internal::toml::{Integer, Size, Time};
use toolcell::{Capacity, Limits, Quota, QuotaTable, StreamLimits, TenantId, WarmLimits};
use toolcell_catalog::internal::QuotaChanges;

use super::set;

/// A number of calls or instances. Each reserves 4 GiB of address space, hence the maximum.
pub(super) type Count<const MIN: u64 = 1> = Integer<MIN, 1_000_000>;

/// Defines a table, and an `apply` that sets a field of the target for each key that is written.
macro_rules! table {
    ($table:ident for $target:ty { $($key:ident: $type:ty => $field:ident,)* }) => {
        #[derive(Default, Deserialize)]
        pub(super) struct $table {
            $($key: Option<$type>,)*
        }

        impl $table {
            pub fn apply(&self, target: &mut $target) {
                $(set(&mut target.$field, self.$key.map(|it| it.0 as _));)*
            }
        }
    };
}

table!(CeilingsTable for Limits {
    fuel: Integer => fuel,
    timeout: Time => timeout,
    memory: Size<{ Limits::MAX.memory }> => memory,
    output: Size<{ Limits::MAX.output }> => output,
});

table!(CapacityTable for Capacity {
    calls: Count => calls,
    memory: Size => memory,
    queue: Count<0> => queue,
    tenant_calls: Count => tenant_calls,
    tenant_memory: Size => tenant_memory,
    tenant_queue: Count<0> => tenant_queue,
    wait: Time => wait,
});

table!(InstancesTable for WarmLimits {
    warm: Count<0> => instances,
    memory: Size => memory,
    idle: Time => idle,
    sessions: Count => sessions,
    session_memory: Size => session_memory,
    session_idle: Time => session_idle,
    resident: Size<{ 64 << 30 }, { 8 << 20 }> => resident,
});

table!(StreamsTable for StreamLimits {
    open: Count => open,
    tenant_open: Count => tenant_open,
    memory: Size => memory,
    tenant_memory: Size => tenant_memory,
    input: Size => input,
    fuel: Integer => fuel,
});

/// The tables `[quotas]` and `[tenants.NAME]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QuotaSettings {
    pub default: QuotaChanges,
    pub tenants: Vec<(TenantId, QuotaChanges)>,
}

impl QuotaSettings {
    pub fn apply(&self, table: &QuotaTable) {
        let (tenant, user) =
            (self.default.for_tenant(Quota::default()), self.default.for_user(Quota::default()));
        table.set(tenant, self.tenants.iter().map(|(id, own)| (id.clone(), own.for_tenant(tenant))));
        table.set_per_user(user, self.tenants.iter().map(|(id, own)| (id.clone(), own.for_user(user))));
    }
}
