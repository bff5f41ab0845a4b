//! The ways in which the noisy tenant makes the host spend.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::body::Bytes;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, try_join_all};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, sleep_until, timeout_at};

use super::client::{Client, Transport, handshake};
use super::{NOISY, OVER_QUOTA, TENANTS};
use crate::load::scripts::{BAD_SCRIPTS, BadScript, MANY_CALLS, RUN_CODE};

/// The number of calls that a tenant may run at once.
const CALLERS: usize = 16;

type Noise = for<'a> fn(&'a Client<'a>) -> LocalBoxFuture<'a, Result<()>>;

pub struct Row {
    pub name: &'static str,
    pub transports: &'static [Transport],
    pub tenant: u64,
    /// The outcomes that the noisy tenant may get. It must get the first.
    pub expected: &'static [&'static str],
    pub noise: Noise,
    /// Whether the node offers `run_code` too.
    pub runs_scripts: bool,
}

const fn row(name: &'static str, expected: &'static [&'static str], noise: Noise) -> Row {
    Row { name, transports: Transport::ALL, tenant: NOISY, expected, noise, runs_scripts: false }
}

impl Row {
    const fn only(self, transports: &'static [Transport]) -> Self {
        Self { transports, ..self }
    }

    const fn with_scripts(self) -> Self {
        Self { runs_scripts: true, ..self }
    }
}

pub const SPINNING: Row = row("spinning calls", &["timeout"], |it| {
    it.repeat(CALLERS, "unruly/note", json!({"text": "", "then": "loop"})).boxed_local()
});

pub const ROWS: [Row; 19] = [
    row("long results, one at a time", &["ok"], |it| {
        it.repeat(1, "jq/query", json!({"input": null, "filter": "[range(100000)]"})).boxed_local()
    }),
    row("handshakes of 1 MiB", &["ok", "busy"], |it| large_handshakes(it).boxed_local())
        .only(&[Transport::Session]),
    row("600 slow readers of 4 MB", &["unread", "ok", "busy", "timeout"], |it| {
        slow_readers(it).boxed_local()
    }),
    row("calls of 8 MiB", &["ok"], |it| it.repeat(1, "shared/run_0", numbers((4 << 20) - 16)).boxed_local()),
    Row {
        tenant: OVER_QUOTA,
        ..row("calls of 4 MB, over the quota", &["busy", "ok"], |it| {
            it.repeat(CALLERS, "shared/run_0", numbers(2_000_000)).boxed_local()
        })
    },
    row("guests that open 900 files", &["busy", "ok"], |it| {
        let arguments = json!({"path": "/files/many/a file's name 0", "times": 900, "wait_ms": 500});
        it.repeat(CALLERS, "greedy/open", arguments).boxed_local()
    }),
    row("idle connections with no key", &["closed"], |it| idle_connections(it).boxed_local())
        .only(&[Transport::Rest]),
    row("reads of a named pipe", &["tool"], |it| {
        it.repeat(CALLERS, "greedy/read", json!({"path": "/files/pipe"})).boxed_local()
    }),
    row("600 open listings", &["busy", "memory"], |it| {
        it.repeat(CALLERS, "small/list", json!({"path": "/files/many", "times": 600, "wait_ms": 500}))
            .boxed_local()
    }),
    row("typed lists of 4 million, in", &["ok"], |it| {
        it.repeat(CALLERS, "lists/sum", numbers(4_000_000)).boxed_local()
    }),
    row("typed lists of 4 million, out", &["output"], |it| {
        it.repeat(CALLERS, "lists/ones", json!({"count": 4_000_000})).boxed_local()
    }),
    row("memory.fill on 120 MiB", &["timeout"], |it| {
        it.repeat(CALLERS, "churner/churn", json!({"mebibytes": 120, "copies": false})).boxed_local()
    }),
    row("memory.copy on 120 MiB", &["timeout"], |it| {
        it.repeat(CALLERS, "churner/churn", json!({"mebibytes": 120, "copies": true})).boxed_local()
    }),
    row("an unknown long name", &["unknown_tool"], |it| {
        it.repeat(CALLERS, "large1/an_operation_whose_name_is_too_long_to_keep_and_is_unknown", "{}")
            .boxed_local()
    }),
    row("10,000 tenants with 240 tools", &["ok"], |it| all_tenants(it).boxed_local())
        .only(&[Transport::Rest]),
    row("writes to a granted folder", &["denied", "ok"], |it| fill_disk(it).boxed_local()),
    row("commands that take all", &["tool"], |it| {
        let commands = "tail /dev/zero; for i in $(seq 3000); do sleep 5 & done 2>&1 | head -1; exit 1";
        let op = json!({"op": "verify-run", "command": commands, "timeout_ms": 4000});
        it.repeat(1, "toolcell/code_exec", json!({"ops": [op]})).boxed_local()
    }),
    row("scripts that misbehave in 7 ways", &["memory", "tool", "denied", "fuel", "timeout"], |it| {
        bad_scripts(it, &BAD_SCRIPTS).boxed_local()
    })
    .with_scripts(),
    row("scripts of 100,000 calls", &["tool"], |it| bad_scripts(it, &[MANY_CALLS]).boxed_local())
        .with_scripts(),
];

fn numbers(count: usize) -> String {
    format!(r#"{{"numbers":[{}0]}}"#, "0,".repeat(count - 1))
}

/// Each caller keeps to one script, so that the endless ones do not come to hold every place.
async fn bad_scripts(client: &Client<'_>, scripts: &[BadScript]) -> Result<()> {
    let caller = async |script: &BadScript| {
        let arguments = Bytes::from(script.arguments().to_string());
        while Instant::now() < client.end {
            let (kind, text) =
                client.read_outcome(client.request(RUN_CODE, &arguments).send().await?).await?;
            ensure!(script.ends_in(&kind, &text), "`{}` gave {text}", script.code);
        }
        Ok(())
    };
    try_join_all(scripts.iter().cycle().take(CALLERS).map(caller)).await.map(drop)
}

async fn large_handshakes(client: &Client<'_>) -> Result<()> {
    let message =
        Bytes::from(handshake(json!({"experimental": {"x": {"list": vec![0; 1 << 19]}}})).to_string());
    client
        .repeat_with(4, || Some(client.mcp().body(message.clone())).filter(|_| Instant::now() < client.end))
        .await
}

async fn slow_readers(client: &Client<'_>) -> Result<()> {
    let arguments = Bytes::from(json!({"text": 4_000_000}).to_string());
    let reader = async |number: u32| {
        sleep(Duration::from_millis(2) * number).await;
        let sent = timeout_at(client.end.into(), client.request("unruly/flood", &arguments).send()).await;
        match sent.ok().transpose()? {
            Some(response) if !response.status().is_success() => return client.read(response).await,
            _unread => sleep_until(client.end.into()).await,
        }
        client.count("unread");
        Ok(())
    };
    try_join_all((0..600).map(reader)).await.map(drop)
}

/// Opens more idle connections than the node takes, and reopens each one that the node closes.
async fn idle_connections(client: &Client<'_>) -> Result<()> {
    let stranger = async |number: u32| {
        sleep(Duration::from_micros(200) * number).await;
        loop {
            let _ = TcpStream::connect(client.node.address()).await?.read(&mut [0]).await;
            client.count("closed");
            sleep(Duration::from_millis(100)).await;
        }
    };
    let strangers = try_join_all((0..4500).map(stranger));
    timeout_at(client.end.into(), strangers).await.map_or(Ok(()), |failed: Result<Vec<()>>| failed.map(drop))
}

async fn all_tenants(client: &Client<'_>) -> Result<()> {
    let last = Cell::new(OVER_QUOTA);
    let next = || {
        last.set(last.get() + 1);
        (last.get() < TENANTS).then(|| client.node.call_request(last.get(), "shared/run_0", &json!({})))
    };
    client.repeat_with(4, next).await
}

/// A sparse file takes most of the quota, so that the writes reach it within the row's time.
async fn fill_disk(client: &Client<'_>) -> Result<()> {
    for (path, length) in [("/disk/log", 0), ("/disk/sparse", 1000 << 20)] {
        let arguments = Bytes::from(json!({"how": "resize", "path": path, "number": length}).to_string());
        client.read(client.request("greedy/change", &arguments).send().await?).await?;
    }
    client.repeat(CALLERS, "greedy/write", json!({"path": "/disk/log", "kibibytes": 1024})).await
}
