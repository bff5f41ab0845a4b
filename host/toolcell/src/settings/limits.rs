//! The tables of limits and quotas.

use toolcell_catalog::text::parse_duration;
use toolcell_catalog::{Capacity, Limits, Quota, Rate, StreamLimits};
use toolcell_sandbox::WarmLimits;

use super::{YEAR, bytes, count, time};
use crate::files::table::Item;

pub(super) fn ceilings(item: &Item, limits: &mut Limits) -> Result<(), String> {
    let table = item.table(&["fuel", "timeout", "memory", "output"])?;
    table.set("fuel", &mut limits.fuel, |item| item.number(1..=u64::MAX))?;
    table.set("timeout", &mut limits.timeout, time)?;
    table.set("memory", &mut limits.memory, |item| item.size(Limits::MAX.memory))?;
    table.set("output", &mut limits.output, |item| item.size(Limits::MAX.output))
}

pub(super) fn capacity(item: &Item, capacity: &mut Capacity) -> Result<(), String> {
    let table =
        item.table(&["calls", "memory", "queue", "tenant_calls", "tenant_memory", "tenant_queue", "wait"])?;
    table.set("calls", &mut capacity.calls, count(1))?;
    table.set("memory", &mut capacity.memory, bytes)?;
    table.set("queue", &mut capacity.queue, count(0))?;
    table.set("tenant_calls", &mut capacity.tenant_calls, count(1))?;
    table.set("tenant_memory", &mut capacity.tenant_memory, bytes)?;
    table.set("tenant_queue", &mut capacity.tenant_queue, count(0))?;
    table.set("wait", &mut capacity.wait, time)
}

pub(super) fn instances(item: &Item, warm: &mut WarmLimits) -> Result<(), String> {
    let table = item.table(&["warm", "memory", "idle", "sessions", "session_memory", "session_idle"])?;
    table.set("warm", &mut warm.instances, count(0))?;
    table.set("memory", &mut warm.memory, bytes)?;
    table.set("idle", &mut warm.idle, time)?;
    table.set("sessions", &mut warm.sessions, count(1))?;
    table.set("session_memory", &mut warm.session_memory, bytes)?;
    table.set("session_idle", &mut warm.session_idle, time)
}

pub(super) fn streams(item: &Item, limits: &mut StreamLimits) -> Result<(), String> {
    let table = item.table(&["open", "tenant_open", "memory", "tenant_memory", "input", "fuel"])?;
    table.set("open", &mut limits.open, count(1))?;
    table.set("tenant_open", &mut limits.tenant_open, count(1))?;
    table.set("memory", &mut limits.memory, bytes)?;
    table.set("tenant_memory", &mut limits.tenant_memory, bytes)?;
    table.set("input", &mut limits.input, bytes)?;
    table.set("fuel", &mut limits.fuel, |item| item.number(1..=u64::MAX))
}

/// `false` lifts what `inherited` has.
pub(super) fn quota(item: &Item, mut inherited: Quota) -> Result<Quota, String> {
    fn or_lifted<T>(
        read: impl Fn(&Item) -> Result<T, String>,
    ) -> impl Fn(&Item) -> Result<Option<T>, String> {
        move |item| if item.boolean() == Ok(false) { Ok(None) } else { read(item).map(Some) }
    }
    let table = item.table(&["concurrency", "calls", "fuel"])?;
    table.set("concurrency", &mut inherited.concurrency, or_lifted(|item| item.number(1..=u64::MAX)))?;
    table.set("calls", &mut inherited.calls, or_lifted(rate))?;
    table.set("fuel", &mut inherited.fuel, or_lifted(rate))?;
    Ok(inherited)
}

fn rate(item: &Item) -> Result<Rate, String> {
    let text = item.scalar();
    let rate = text.split_once('/').and_then(|(amount, period)| {
        let amount = amount.trim().replace('_', "").parse().ok().filter(|amount| *amount > 0)?;
        let period =
            parse_duration(period, YEAR).or_else(|_| parse_duration(&format!("1{}", period.trim()), YEAR));
        Some(Rate::new(amount, period.ok()?))
    });
    rate.ok_or_else(|| item.fault(r#"must be an amount and a period, such as "100/s" or "5_000/10m""#))
}
