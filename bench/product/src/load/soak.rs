//! A thousand tenants on one node, which is reloaded every second. It fails on any wrong answer, and on growth.

mod calls;
mod scripts;
mod streams;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Method;
use tokio::time::{interval, sleep};

use self::streams::Model;
use crate::load::node::{Holdings, Node, Rig};

const TENANTS: u64 = 1000;
const CALLERS: u64 = 64;
const STREAMERS: u64 = 4;
/// After this many reloads, there is new code to compile.
const RELOADS_PER_VERSION: u64 = 5;
const SAMPLES: u32 = 120;
/// How far the last quarter's median may lie above the second's.
const LEEWAY: f64 = 1.1;

#[derive(Clone, Copy)]
pub enum Length {
    Time(Duration),
    Calls(u64),
}

struct Soak {
    node: Node,
    began: Instant,
    length: Length,
    calls: Cell<u64>,
    /// The latest generation and version that the node has acknowledged. No later call may see an earlier one.
    generation: Cell<u64>,
    version: Cell<u64>,
    counts: RefCell<BTreeMap<&'static str, u64>>,
}

pub async fn run(rig: &Rig, length: Length) -> Result<()> {
    let model = Model::start().await?;
    rig.add_keys(0..TENANTS).await?;
    rig.write("plugins/unruly.wasm", rig.fixture("unruly")?)?;
    rig.write("plugins/granted.wasm", rig.fixture("granted")?)?;
    rig.write("plugins/granted.toml", "allow.keyvalue = true")?;
    let settings = format!(
        "{}\nquotas.concurrency = 64\n[proxy]\nupstream = '{}'\nformat = 'hermes'",
        scripts::SETTINGS,
        model.url
    );
    let (node, (generation, version, counts)) = (rig.start(&settings).await?, Default::default());
    let soak = Soak { node, began: Instant::now(), length, calls: Cell::new(0), generation, version, counts };
    soak.reload(rig, 0).await?;

    let callers = all_or_first_error((0..CALLERS).map(|seed| calls::make(&soak, seed)));
    let streamers = all_or_first_error((0..STREAMERS).map(|seed| streams::open(&soak, seed)));
    let (samples, ..) = tokio::try_join!(soak.sample(), soak.keep_reloading(rig), callers, streamers)?;
    soak.counts.borrow().iter().for_each(|(what, count)| println!("{count:>9} {what}"));
    println!("Every answer was right, and its tenant's and user's own.");

    ensure!(rig.log()?.is_empty(), "the server logged errors:\n{}", rig.log()?);
    check_level(&samples)
}

/// `try_join_all` would keep a failure to itself until all before it have ended.
async fn all_or_first_error(tasks: impl Iterator<Item = impl Future<Output = Result<()>>>) -> Result<()> {
    FuturesUnordered::from_iter(tasks).try_collect().await
}

impl Soak {
    fn goes_on(&self) -> bool {
        self.progress() < 1.0
    }

    fn progress(&self) -> f64 {
        match self.length {
            Length::Time(span) => self.began.elapsed().div_duration_f64(span),
            Length::Calls(calls) => self.calls.get() as f64 / calls as f64,
        }
    }

    fn count(&self, what: &'static str) {
        *self.counts.borrow_mut().entry(what).or_default() += 1;
    }

    async fn keep_reloading(&self, rig: &Rig) -> Result<()> {
        let mut seconds = interval(Duration::from_secs(1));
        while self.goes_on() {
            seconds.tick().await;
            self.reload(rig, self.generation.get() + 1).await?;
        }
        Ok(())
    }

    async fn reload(&self, rig: &Rig, generation: u64) -> Result<()> {
        rig.write("plugins/unruly.toml", format!("config.generation = {generation}\n{}", calls::LIMITS))?;
        let report = self.node.as_admin(Method::POST, "/v1/admin/reload", "").await?;
        ensure!(report.starts_with(r#"{"ok":true"#), "a reload failed: {report}");
        self.generation.set(generation);
        self.count("reloads");
        if generation.is_multiple_of(RELOADS_PER_VERSION) {
            self.node.as_admin(Method::PUT, "/v1/admin/plugins/stored", rig.answering(generation)?).await?;
            self.version.set(generation);
            self.count("uploads of new code");
        }
        Ok(())
    }

    async fn sample(&self) -> Result<Vec<Holdings>> {
        let mut samples = Vec::new();
        println!("seconds     MiB  descriptors  mappings");
        for sample in 1..=SAMPLES {
            while self.progress() < f64::from(sample) / f64::from(SAMPLES) {
                sleep(Duration::from_millis(20)).await;
            }
            let holdings @ Holdings { mebibytes, descriptors, mappings } = self.node.holdings()?;
            samples.push(holdings);
            if sample.is_multiple_of(SAMPLES / 10) {
                println!(
                    "{:7} {mebibytes:7.0} {descriptors:12} {mappings:9}",
                    self.began.elapsed().as_secs()
                );
            }
        }
        Ok(samples)
    }
}

/// Checks that the node's use of resources stays level. The first quarter is skipped, as it fills the caches.
fn check_level(samples: &[Holdings]) -> Result<()> {
    let quarters = Vec::from_iter(samples.chunks(samples.len() / 4));
    let growth = |name: &str, figure: fn(&Holdings) -> f64| {
        let [second, last] = [quarters[1], quarters[3]].map(|quarter| {
            let mut figures = Vec::from_iter(quarter.iter().map(figure));
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        });
        println!("{name}: {second:.0} in the second quarter, {last:.0} in the last, {:.2}x", last / second);
        last / second
    };
    let growths = [
        growth("MiB", |it| it.mebibytes),
        growth("Descriptors", |it| it.descriptors),
        growth("Mappings", |it| it.mappings),
    ];
    ensure!(growths.iter().all(|growth| *growth <= LEEWAY), "something grew by more than {LEEWAY}x");
    Ok(())
}
