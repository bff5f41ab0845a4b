//! What results cost while their clients do not read them.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::body::Bytes;
use serde_json::json;
use tokio::time::sleep;

use super::cap::MemoryCap;
use super::client::{Client, Transport, handshake};
use super::{NOISY, start};
use crate::load::node::{Process, Rig};

const SIZE: usize = 4_000_000;
/// The number of results that a tenant may leave unread.
const RESULTS: usize = 14;
const TARGET: f64 = 2.0;
const SETTLING: Duration = Duration::from_millis(200);

/// Returns the measurements that missed the target.
pub async fn run(rig: &Rig, cap: &MemoryCap) -> Result<Vec<String>> {
    let (arguments, mut misses) = (Bytes::from(json!({"text": SIZE}).to_string()), Vec::new());
    for &transport in Transport::ALL {
        let node = start(rig, cap).await?;
        let (client, mut unread) = (Client::new(&node, NOISY, transport, Instant::now()).await?, Vec::new());
        let mut sizes = Vec::new();
        // The first call also pays for the instance.
        for _ in 0..=RESULTS {
            unread.push(client.request("unruly/flood", &arguments).send().await?.error_for_status()?);
            sleep(SETTLING).await;
            sizes.push(node.holdings()?.mebibytes);
        }
        let ratio = (sizes[RESULTS] - sizes[0]) * f64::from(1 << 20) / (RESULTS * SIZE) as f64;
        println!(
            "A result that is held for a client costs {ratio:.2} times its size over {}.",
            transport.name()
        );
        misses.extend((ratio > TARGET).then(|| format!("held results over {}", transport.name())));
    }
    let peak = unread_on_standard_output(rig).await?;
    println!("With 500 results unread on standard output, the peak is {peak:.0} MiB.");
    cap.check(peak).map(|()| misses)
}

async fn unread_on_standard_output(rig: &Rig) -> Result<f64> {
    let mut command = rig.command();
    command.args(["serve", "--stdio", "--tenant", "t1"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = Process(command.stderr(Stdio::null()).spawn()?);
    let mut input = server.0.stdin.take().context("there is no pipe")?;
    writeln!(input, "{}", handshake(json!({})))?;
    for id in 1..=500 {
        let params = json!({"name": "unruly__flood", "arguments": {"text": SIZE}});
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}))?;
        sleep(Duration::from_millis(10)).await;
    }
    server.peak_mebibytes()
}
