//! What a node and its database need, from a thousand tenants to a million.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use reqwest::Method;
use serde_json::json;

use crate::load::node::{Node, Rig};

const SIZES: [u64; 4] = [1000, 10_000, 100_000, MOST];
const MOST: u64 = 1_000_000;
const CALLERS: u64 = 16;
const SPAN: Duration = Duration::from_secs(15);
const OWN_COMPONENTS: u64 = 40;

pub async fn run(rig: &Rig) -> Result<()> {
    let node = rig.start("").await?;
    node.as_admin(Method::PUT, "/v1/admin/plugins/unruly", rig.fixture("unruly")?).await?;
    println!("An idle node: {:.0} MiB", node.holdings()?.mebibytes);
    own_components(rig, node).await?;

    println!("Tenants   Quotas  Called  Calls/s  p50 ms  p99 ms  MiB  Mappings");
    for (from, tenants) in [0].into_iter().chain(SIZES).zip(SIZES) {
        rig.add_keys(from..tenants).await?;
        load(rig, tenants, false).await?;
    }
    load(rig, SIZES[0], true).await?;
    for (table, entries) in [("keys", "1"), ("audit", "json_array_length(entries::json)"), ("usage", "1")] {
        let size = format!("SELECT pg_total_relation_size('{table}') / SUM({entries}) FROM {table}");
        println!("An entry of {table}: {:.0} bytes", rig.number(&size).await?);
    }
    own_settings(rig).await
}

/// Puts a node under load. Each call comes from an arbitrary tenant, with that tenant's key.
async fn load(rig: &Rig, tenants: u64, has_quotas: bool) -> Result<()> {
    let node =
        rig.start(if has_quotas { "quotas = { concurrency = 64, calls = '100000/s' }" } else { "" }).await?;
    let (end, times, called) =
        (Instant::now() + SPAN, RefCell::new(Vec::new()), RefCell::new(HashSet::new()));
    let caller = async |seed| {
        let mut dice = fastrand::Rng::with_seed(seed);
        while Instant::now() < end {
            let (tenant, began) = (dice.u64(..tenants), Instant::now());
            let answer = node.call(tenant, "unruly/whoami", json!({})).await?;
            ensure!(answer["tenant"] == format!("t{tenant}"), "t{tenant} got {answer}");
            times.borrow_mut().push(began.elapsed());
            called.borrow_mut().insert(tenant);
        }
        Ok(())
    };
    try_join_all((0..CALLERS).map(caller)).await?;
    let (mut times, called, holdings) = (times.into_inner(), called.into_inner().len(), node.holdings()?);
    times.sort();
    let [p50, p99] = [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e3);
    let rate = times.len() as f64 / SPAN.as_secs_f64();
    println!(
        "{tenants:<9} {has_quotas:6} {called:7} {rate:8.0} {p50:7.1} {p99:7.1} {:4.0} {:9}",
        holdings.mebibytes, holdings.mappings
    );
    Ok(())
}

/// Measures what tenants' own components cost on a node that finds them in its compile cache.
async fn own_components(rig: &Rig, node: Node) -> Result<()> {
    let path = |tenant| format!("/v1/admin/plugins/own?tenant=t{tenant}");
    let (before, began) = (rig.start("").await?.holdings()?, Instant::now());
    for tenant in 0..OWN_COMPONENTS {
        node.as_admin(Method::PUT, &path(tenant), rig.answering(tenant)?).await?;
    }
    let (each, size) = (began.elapsed() / OWN_COMPONENTS as u32, rig.answering(0)?.len() >> 10);
    let (after, count) = (rig.start("").await?.holdings()?, OWN_COMPONENTS as f64);
    println!(
        "A component of {size} KiB: uploaded in {each:.0?}; on every node {:.0} KiB, {:.1} mappings, {:.1} descriptors",
        (after.mebibytes - before.mebibytes) * 1024.0 / count,
        (after.mappings - before.mappings) / count,
        (after.descriptors - before.descriptors) / count,
    );
    for tenant in 0..OWN_COMPONENTS {
        node.as_admin(Method::DELETE, &path(tenant), "").await?;
    }
    Ok(())
}

async fn own_settings(rig: &Rig) -> Result<()> {
    let document = r#"'{"name":"unruly","versions":[],"settings":"config.number = ' || n || '"}'"#;
    rig.execute(&format!(
        "INSERT INTO plugins SELECT 't' || n, '', 'unruly', revision + n, {document} FROM clock, generate_series(1, {MOST}) AS n; \
         UPDATE clock SET revision = revision + {MOST}; ANALYZE plugins"
    ))
    .await?;
    let began = Instant::now();
    let (node, time) = (rig.start("").await?, began.elapsed());
    let answer = node.call(MOST - 1, "unruly/whoami", json!({})).await?;
    ensure!(answer["settings"]["number"] == MOST - 1, "the last tenant got {answer}");
    println!(
        "With stored settings for each of {MOST} tenants: ready in {time:.1?}, {:.0} MiB",
        node.holdings()?.mebibytes
    );
    Ok(())
}
