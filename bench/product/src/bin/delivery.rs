//! Measures how a status updater's time and memory grow with the number of events.

use std::fs;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use axum::Json;
use axum::extract::Path;
use bench_kit::measure::Samples;
use bench_kit::memory;
use peak_alloc::PeakAlloc;
use serde_json::{Value, json};
use toolcell::{Runtime, Scope};
use toolcell_delivery::{CredentialsKey, Delivery, Kind, Policy, Scoped};
use toolcell_store::Store;
use toolcell_store::internal::{MessageRow, MessagesExt};

const ROWS: u64 = 1_000_000;
const SIZES: [u64; 2] = [10_000, 100_000];
const ROUNDS: usize = 5;
const PAGE: u64 = 500;
const INSERTED_AT_ONCE: u64 = 10_000;
/// A prime, so that the events go all over the log and meet each row once.
const STRIDE: u64 = 611_953;

/// Counts heap use. Resident memory alone would hide a growth that fits in what the compiler has freed.
#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

#[tokio::main]
async fn main() -> Result<()> {
    let postgres = std::env::args().nth(1).context("run this with `cargo xtask bench delivery`")?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let (provider, folder) = (listener.local_addr()?.to_string(), tempfile::tempdir()?);
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/{from}/{to}", axum::routing::get(page)))
            .into_future(),
    );

    println!("Events against {ROWS} rows (target: {} take at most 12x the time of {})", SIZES[1], SIZES[0]);
    for (name, store) in
        [("SQLite", Store::in_folder(folder.path())?), ("PostgreSQL", Store::at_url(&postgres)?)]
    {
        let log = Log::fill(store, &provider).await?;
        let mut done = log.reconcile(0..PAGE).await.map(|_| PAGE)?;
        let mut costs = [vec![], vec![]];
        for _ in 0..ROUNDS {
            for (side, size) in SIZES.into_iter().enumerate() {
                costs[side].push(log.reconcile(done..done + size).await?);
                done += size;
            }
        }
        ensure!(log.scoped.message_counts(None).await?["delivered"] == done, "the log does not agree");
        report(name, &costs);
    }
    Ok(())
}

struct Cost {
    seconds: f64,
    added_heap_mebibytes: f64,
    resident_mebibytes: f64,
}

fn report(database: &str, [few, many]: &[Vec<Cost>; 2]) {
    let ratios = Samples::from_iter(many.iter().zip(few).map(|(many, few)| many.seconds / few.seconds));
    let [least, ratio, most] = [0, 50, 100].map(|percent| ratios.percentile(percent));
    println!("  {database}: {ratio:.1}x ({least:.1} to {most:.1})");
    for (size, costs) in SIZES.into_iter().zip([few, many]) {
        let median = |figure: fn(&Cost) -> f64| Samples::from_iter(costs.iter().map(figure)).median();
        println!(
            "    {size:6} events: {:5.2} s, peaks of {:.1} MiB more heap and {:.0} MiB resident",
            median(|cost| cost.seconds),
            median(|cost| cost.added_heap_mebibytes),
            median(|cost| cost.resident_mebibytes),
        );
    }
}

async fn page(Path((from, to)): Path<(u64, u64)>) -> Json<Value> {
    let end = to.min(from + PAGE);
    let event = |number| json!({"id": external_id(number * STRIDE % ROWS), "event": "delivered", "at": 1_800_000_000});
    Json(
        json!({"items": Value::from_iter((from..end).map(event)), "next": (end < to).then(|| format!("/{end}/{to}"))}),
    )
}

fn external_id(row: u64) -> String {
    format!("SM{row:032}")
}

struct Log {
    scoped: Scoped,
    sender: Value,
    poller: Value,
}

impl Log {
    async fn fill(store: Store, provider: &str) -> Result<Self> {
        let delivery = Delivery::new(store.clone(), CredentialsKey::new(&"k".repeat(32))?);
        let mut policy = Policy::default();
        policy.hosts = vec![provider.parse()?];
        delivery.set_policy(policy);
        let scope = Runtime::builder().tool_source(delivery.clone()).build().await?.scope("acme", "prod")?;
        let scoped = delivery.of(&scope);
        let tool = async |intent| {
            let body = json!({"tool_body_type": "rest_api", "url": format!("http://{provider}/")});
            let tool =
                scoped.create(Kind::ConfiguredTool, json!({"name": intent, "intent": intent, "body": body}));
            tool.await.map(|mut tool| tool["id"].take())
        };
        let (sender, poller) = (tool("sms").await?, tool("status_poller").await?);
        insert_rows(&store, &scope, sender.as_str().context("no id")?).await?;
        Ok(Self { scoped, sender, poller })
    }

    async fn reconcile(&self, events: Range<u64>) -> Result<Cost> {
        let mapping =
            r#"{"external_id": {{ event.id }}, "status": {{ event.event }}, "delivered_at": {{ event.at }}}"#;
        let updater = json!({
            "name": "updater", "cron_expression": "@daily", "updater_tool_id": self.poller, "sender_tool_ids": [self.sender],
            "updater_body": {"updater_body_type": "restapi", "url": format!("/{}/{}", events.start, events.end), "next_link": "/next"},
            "message_config": {"type": "custom", "body": mapping},
        });
        let updater = self.scoped.create(Kind::StatusUpdater, updater).await?;
        // This resets the kernel's record of peak memory.
        fs::write("/proc/self/clear_refs", "5")?;
        HEAP.reset_peak_usage();
        let (heap_before, began) = (HEAP.current_usage_as_mb(), Instant::now());
        let run = self.scoped.run(updater["id"].as_str().context("no id")?).await?;
        ensure!(run["updated"] == events.end - events.start, "a wrong run: {run}");
        Ok(Cost {
            seconds: began.elapsed().as_secs_f64(),
            added_heap_mebibytes: f64::from(HEAP.peak_usage_as_mb() - heap_before),
            resident_mebibytes: memory::peak_resident_mebibytes(std::process::id())?,
        })
    }
}

async fn insert_rows(store: &Store, scope: &Scope, tool: &str) -> Result<()> {
    let row = |number| {
        let (external_id, body) =
            (external_id(number), "Your order has left our warehouse, and arrives tomorrow.");
        MessageRow {
            // A digest makes the ids as scattered as UUIDs.
            id: toolcell::Digest::of(&external_id).to_string()[..36].to_owned(),
            tool: tool.to_owned(),
            status: "sent".to_owned(),
            document:
                json!({"channel": "sms", "external_id": external_id, "to": "+14155550100", "body": body})
                    .to_string(),
            external_id: Some(external_id),
            ..MessageRow::default()
        }
    };
    for first in (0..ROWS).step_by(INSERTED_AT_ONCE as usize) {
        store.add_messages(scope.id(), &Vec::from_iter((first..first + INSERTED_AT_ONCE).map(row))).await?;
    }
    Ok(())
}
