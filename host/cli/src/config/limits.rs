//! The tables of limits and quotas.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use toolcell::internal::toml::{Integer, Scalar, Size, Time};
use toolcell::{Capacity, Limits, Quota, Rate, StreamLimits, WarmLimits};
use toolcell_catalog::internal::text::parse_duration;

use super::{DAY_SECONDS, set};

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

#[derive(Default, Deserialize)]
pub(super) struct QuotaTable {
    concurrency: Option<OrFalse<Integer>>,
    calls: Option<OrFalse<WrittenRate>>,
    fuel: Option<OrFalse<WrittenRate>>,
}

impl QuotaTable {
    pub fn over(&self, mut inherited: Quota) -> Quota {
        set(&mut inherited.concurrency, self.concurrency.map(|OrFalse(limit)| limit.map(|it| it.0)));
        set(&mut inherited.calls, self.calls.map(|OrFalse(rate)| rate.map(|it| it.0)));
        set(&mut inherited.fuel, self.fuel.map(|OrFalse(rate)| rate.map(|it| it.0)));
        inherited
    }
}

/// A limit, or `false` to lift an inherited limit.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value", bound = "T: TryFrom<Scalar, Error = String>")]
struct OrFalse<T>(Option<T>);

impl<T: TryFrom<Scalar, Error = String>> TryFrom<Value> for OrFalse<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Ok(Self(if value == false { None } else { Some(T::try_from(value.into())?) }))
    }
}

#[derive(Clone, Copy)]
struct WrittenRate(Rate);

impl TryFrom<Scalar> for WrittenRate {
    type Error = String;

    fn try_from(Scalar(text): Scalar) -> Result<Self, String> {
        const YEAR: Duration = Duration::from_secs(366 * DAY_SECONDS);
        if let Some((amount, period)) = text.split_once('/')
            && let Ok(amount @ 1..) = amount.trim().replace('_', "").parse()
            && let Ok(period) =
                parse_duration(period, YEAR).or_else(|_| parse_duration(&format!("1{}", period.trim()), YEAR))
        {
            return Ok(Self(Rate::new(amount, period)));
        }
        Err(r#"must be an amount and a period, such as "100/s" or "5_000/10m""#.to_owned())
    }
}
