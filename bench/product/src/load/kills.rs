//! Kills a server on SQLite again and again while it writes, and checks after each start that nothing is torn or lost.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::load::node::{Node, Rig};

const FILES: usize = 300;
const SETTINGS: &str = "workspace = { dir = 'work', write = true, run = true }";
const DOCUMENT_SIZE: usize = 200_000;

/// The latest value of each kind that the server has acknowledged.
#[derive(Default)]
struct Acknowledged {
    count: Cell<u64>,
    document: Cell<u64>,
    patch: Cell<u64>,
}

pub async fn run(rig: &Rig, kills: u64) -> Result<()> {
    prepare(rig)?;
    let (acknowledged, mut dice, mut interrupted) = (Acknowledged::default(), Rng::with_seed(kills), 0);
    for kill in 0..=kills {
        interrupted += u64::from(rig.path("work/.toolcell-journal").exists());
        let node = rig.start(SETTINGS).await?;
        check(rig, &node, &acknowledged).await.with_context(|| format!("after {kill} kills"))?;
        if kill < kills {
            let writing = async {
                tokio::try_join!(
                    count(&node, &acknowledged),
                    write(&node, &acknowledged),
                    patch(&node, &acknowledged)
                )
            };
            tokio::select! {
                failed = writing => failed.map(drop)?,
                () = sleep(Duration::from_micros(dice.u64(..150_000))) => {}
            }
        }
    }
    let Acknowledged { count, document, patch } = acknowledged;
    let (count, document, patch) = (count.get(), document.get(), patch.get());
    println!("{kills} kills, of which {interrupted} fell into a patch or an atomic plan.");
    println!(
        "None of {count} increments, {document} documents and {patch} patches of {FILES} files was torn or lost."
    );
    Ok(())
}

fn prepare(rig: &Rig) -> Result<()> {
    fs::create_dir(rig.path("work"))?;
    (0..FILES).try_for_each(|file| fs::write(rig.path(&format!("work/{file}")), "0\n"))?;
    fs::create_dir(rig.path("documents"))?;
    fs::write(rig.path("documents/document"), document(0))?;
    rig.write("plugins/granted.wasm", rig.fixture("granted")?)?;
    rig.write("plugins/granted.toml", "allow.keyvalue = true")?;
    rig.write("plugins/files.wasm", rig.plugin("files")?)?;
    let grant =
        format!("{{ host = {:?}, guest = '/data', write = true, shared = true }}", rig.path("documents"));
    rig.write("plugins/files.toml", format!("allow.dirs = [{grant}]"))
}

fn document(version: u64) -> String {
    format!("{version:9}\n").repeat(DOCUMENT_SIZE / 10)
}

async fn call(node: &Node, tool: &str, arguments: Value) -> Result<Value> {
    let path = format!("/v1/tenants/default/envs/default/tools/{tool}");
    Ok(serde_json::from_str(&node.as_admin(Method::POST, &path, arguments.to_string()).await?)?)
}

async fn increment(node: &Node, delta: i64) -> Result<u64> {
    call(node, "granted/increment", json!({"key": "count", "delta": delta}))
        .await?
        .as_u64()
        .context("no count")
}

async fn count(node: &Node, acknowledged: &Acknowledged) -> Result<()> {
    loop {
        acknowledged.count.set(increment(node, 1).await?);
    }
}

async fn write(node: &Node, acknowledged: &Acknowledged) -> Result<()> {
    loop {
        let next = acknowledged.document.get() + 1;
        call(node, "files/write", json!({"path": "document", "text": document(next)})).await?;
        acknowledged.document.set(next);
    }
}

/// Keeps patching the workspace. Every second plan is an atomic one of two patches with a command between them.
async fn patch(node: &Node, acknowledged: &Acknowledged) -> Result<()> {
    loop {
        let (old, new) = (acknowledged.patch.get(), acknowledged.patch.get() + 1);
        let patch = |files: std::ops::Range<usize>| {
            let sections =
                files.map(|file| format!("--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{old}\n+{new}\n"));
            json!({"op": "repo-patch", "patch": String::from_iter(sections)})
        };
        let command = json!({"op": "verify-run", "command": "true"});
        let plan = match new % 2 {
            0 => json!({"ops": [patch(0..FILES)]}),
            _ => json!({"atomic": true, "ops": [patch(0..FILES / 2), command, patch(FILES / 2..FILES)]}),
        };
        let result = call(node, "toolcell/code_exec", plan).await?;
        ensure!(result["status"] == "passed", "a plan gave {result}");
        acknowledged.patch.set(new);
    }
}

/// A write that was in progress at the kill may or may not have been made. If it was, it counts as acknowledged.
async fn check(rig: &Rig, node: &Node, acknowledged: &Acknowledged) -> Result<()> {
    let settle = |what: &str, known: &Cell<u64>, found: u64| {
        let last = known.replace(found);
        ensure!(found == last || found == last + 1, "{what} is at {found}, though {last} was acknowledged");
        Ok(())
    };
    settle("the count", &acknowledged.count, increment(node, 0).await?)?;

    let text = fs::read_to_string(rig.path("documents/document"))?;
    let version = text.lines().next().unwrap_or_default().trim().parse()?;
    ensure!(text == document(version), "the document is torn");
    settle("the document", &acknowledged.document, version)?;

    call(node, "toolcell/code_exec", json!({"ops": [{"op": "repo-read", "path": "0"}]})).await?;
    let files = fs::read_dir(rig.path("work"))?.map(|file| fs::read_to_string(file?.path()));
    let files =
        files.collect::<Result<Vec<_>, _>>().context("the workspace has something else than its files")?;
    let versions = BTreeSet::from_iter(&files);
    ensure!(
        files.len() == FILES && versions.len() == 1,
        "{} files have the versions {versions:?}",
        files.len()
    );
    settle("the workspace", &acknowledged.patch, files[0].trim().parse()?)?;
    ensure!(fs::read_dir(rig.path("tmp"))?.next().is_none(), "a scratch folder is left");
    ensure!(rig.log()?.is_empty(), "the server logged errors:\n{}", rig.log()?);
    Ok(())
}
