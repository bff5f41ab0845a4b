//! Quotas as an operator writes them, in a settings file or by API.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{Quota, Rate};
use crate::model::text::parse_duration;

const LONGEST_PERIOD: Duration = Duration::from_secs(366 * 24 * 3600);

/// Limits that replace inherited ones. A limit that is left out stays, and `false` lifts one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QuotaChanges {
    concurrency: Option<Count>,
    calls: Option<WrittenRate>,
    fuel: Option<WrittenRate>,
    per_user: Changes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Changes {
    concurrency: Option<Count>,
    calls: Option<WrittenRate>,
    fuel: Option<WrittenRate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
struct Count(Option<u64>);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
struct WrittenRate(Option<Rate>);

impl QuotaChanges {
    /// Returns the tenant's quota, given the one that it inherits.
    pub fn for_tenant(&self, inherited: Quota) -> Quota {
        Changes { concurrency: self.concurrency, calls: self.calls, fuel: self.fuel }.over(inherited)
    }

    /// Returns the quota of each of the tenant's users, given the one that they inherit.
    pub fn for_user(&self, inherited: Quota) -> Quota {
        self.per_user.over(inherited)
    }
}

impl Changes {
    fn over(self, inherited: Quota) -> Quota {
        Quota {
            concurrency: self.concurrency.map_or(inherited.concurrency, |it| it.0),
            calls: self.calls.map_or(inherited.calls, |it| it.0),
            fuel: self.fuel.map_or(inherited.fuel, |it| it.0),
        }
    }
}

impl TryFrom<Value> for Count {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match text.trim_end_matches(".0").parse() {
            Ok(count @ 1..) => Ok(Self(Some(count))),
            _ if value == false => Ok(Self(None)),
            _ => Err("must be a whole number above 0"),
        }
    }
}

impl TryFrom<Value> for WrittenRate {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        if value == false {
            return Ok(Self(None));
        }
        if let Some((amount, period)) = value.as_str().and_then(|text| text.split_once('/'))
            && let Ok(amount @ 1..) = amount.trim().replace('_', "").parse()
            && let Ok(period) = parse_duration(period, LONGEST_PERIOD)
                .or_else(|_| parse_duration(&format!("1{}", period.trim()), LONGEST_PERIOD))
        {
            return Ok(Self(Some(Rate::new(amount, period))));
        }
        Err(r#"must be an amount and a period, such as "100/s" or "5_000/10m""#)
    }
}
