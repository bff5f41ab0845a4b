//! The resident pool, which keeps the pages of large plugins' fresh instances mapped between calls.

use futures_util::future::join_all;
use serde_json::json;
use toolcell::{Runtime, WarmLimits};

use crate::support::{Folder, eventually, wasm, with_section};

/// A runtime with this budget, in which the plugin is large and has a fresh instance for each call.
async fn with_large(plugin: &str, budget: u64) -> (Folder, Runtime) {
    let (folder, mut warm) = (Folder::with(&[]), WarmLimits::default());
    folder.write("large.wasm", with_section(wasm(plugin), "ballast", &vec![0; 4 << 20]));
    folder.write("large.toml", r#"isolation = "fresh""#);
    warm.resident = budget;
    let runtime = folder.builder().warm_limits(warm).build().await.unwrap();
    (folder, runtime)
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_stay_mapped_and_show_nothing_of_the_call_before() {
    let (_folder, runtime) = with_large("initialized", 16 << 20).await;
    let scribble = async |tenant| {
        let scope = runtime.scope(tenant, "prod").unwrap();
        assert_eq!(scope.call("large", "scribble", json!({"pages": 512})).await.unwrap(), json!(0));
        assert_eq!(scope.call("large", "count", "{}").await.unwrap(), json!(2));
    };
    eventually("the pages are kept", async || {
        scribble("acme").await;
        runtime.stats().resident_memory >= 2 << 20
    })
    .await;
    scribble("globex").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_past_the_budget_run_all_the_same_and_keep_no_more() {
    let (_folder, runtime) = with_large("unruly", 16 << 20).await;
    let scope = runtime.scope("acme", "prod").unwrap();
    eventually("the pool is in use", async || {
        scope.call("large", "hold", json!({"mebibytes": 20})).await.unwrap();
        runtime.stats().resident_memory > 0
    })
    .await;
    let waiting = (0..6).map(|_| scope.call("large", "note", json!({"text": "a", "wait_ms": 200})));
    let greedy = (0..2).map(|_| scope.call("large", "hold", json!({"mebibytes": 20})));
    let (waiting, greedy) = tokio::join!(join_all(waiting), join_all(greedy));
    assert!(waiting.into_iter().all(|answer| answer.unwrap() == json!(["a"])));
    assert!(greedy.iter().all(Result::is_ok));
    assert!(runtime.stats().resident_memory <= 16 << 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn typed_functions_run_there_too() {
    let (_folder, runtime) = with_large("typed", 16 << 20).await;
    let scope = runtime.scope("acme", "prod").unwrap();
    let call =
        async || assert_eq!(scope.call("large", "total", json!({"lines": []})).await.unwrap(), json!(0));
    eventually("the pool is in use", async || {
        call().await;
        runtime.stats().resident_memory > 0
    })
    .await;
}
