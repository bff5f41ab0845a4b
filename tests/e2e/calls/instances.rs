//! Who shares an instance, and how long one is kept.

use std::time::Duration;

use serde_json::json;
use toolcell::{CallOptions, Capacity, ErrorKind, Runtime, StreamLimits, WarmLimits};

use crate::support::{Folder, assert_fails, builder, note, start_note, wasm};

async fn runtime_with(folder: &Folder, change: impl FnOnce(&mut WarmLimits)) -> Runtime {
    let mut limits = WarmLimits::default();
    change(&mut limits);
    folder.builder().warm_limits(limits).build().await.unwrap()
}

#[tokio::test]
async fn each_scope_has_instances_of_its_own() {
    let folder = Folder::with(&["unruly"]);
    let runtime = folder.builder().no_compile_cache().build().await.unwrap();
    let scopes = [("a", "b:c"), ("a:b", "c"), ("a", "c"), ("A", "c")];
    for round in 1..=2 {
        for (tenant, env) in scopes {
            let text = format!("{tenant} {env}");
            assert_eq!(note(&runtime.scope(tenant, env).unwrap(), &text).await, json!(vec![&text; round]));
        }
    }
    assert_eq!((runtime.stats().warm_instances, runtime.stats().compilations), (4, 1));
}

#[tokio::test]
async fn a_tool_that_is_listed_for_another_scope_does_not_bring_its_instance() {
    let folder = Folder::with(&["unruly"]);
    let acme = folder.scope().await;
    note(&acme, "acme's").await;
    let borrowed = builder().tool_source(acme.catalog().await.tools().to_vec()).build().await.unwrap();
    assert_eq!(note(&borrowed.scope("globex", "prod").unwrap(), "globex's").await, json!(["globex's"]));
}

/// The pool hands the slot of a dropped instance to the next one.
#[tokio::test]
async fn memory_that_one_tenant_left_is_never_seen_by_another() {
    let folder = Folder::with(&["unruly"]);
    let runtime = runtime_with(&folder, |limits| limits.instances = 8).await;
    assert!(runtime.stats().pooled);
    let (acme, globex) = (runtime.scope("acme", "prod").unwrap(), runtime.scope("globex", "prod").unwrap());
    let secret = "card 4111-1111 ".repeat(200_000);
    let search = json!({"backwards": "1111-1114 drac"});

    note(&acme, &secret).await;
    assert_eq!(acme.call("unruly", "scavenge", &search).await.unwrap(), json!(true));
    assert_fails(
        acme.call("unruly", "note", json!({"text": "", "then": "panic"})).await,
        ErrorKind::Trap,
        "panicked",
    );
    assert_eq!(globex.call("unruly", "scavenge", &search).await.unwrap(), json!(false));
}

#[tokio::test]
async fn a_fresh_plugin_remembers_nothing() {
    let folder = Folder::with(&["unruly"]);
    let runtime = folder.write("unruly.toml", "isolation = 'fresh'").runtime().await;
    for text in ["one", "two"] {
        assert_eq!(note(&runtime.scope("acme", "prod").unwrap(), text).await, json!([text]));
    }
    assert_eq!(runtime.stats().warm_instances, 0);
}

#[tokio::test]
async fn an_instance_outlives_its_catalog_but_not_its_name_content_or_settings() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.write("twin.wasm", wasm("unruly")).scope().await;
    note(&scope, "one").await;
    scope.invalidate();
    assert_eq!(note(&scope, "two").await, json!(["one", "two"]));
    assert_eq!(scope.call("twin", "note", json!({"text": "twin"})).await.unwrap(), json!(["twin"]));

    folder.write("unruly.toml", "config.units = 'metric'");
    scope.invalidate();
    assert_eq!(note(&scope, "new settings").await, json!(["new settings"]));

    let custom_section = b"\0\x02\x01x";
    folder.write("unruly.wasm", [&wasm("unruly"), &custom_section[..]].concat());
    scope.invalidate();
    assert_eq!(note(&scope, "new content").await, json!(["new content"]));
}

#[tokio::test]
async fn a_refusal_leaves_the_instance_in_use() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.scope().await;
    note(&scope, "one").await;
    assert_fails(scope.call("unruly", "refuse", "{}").await, ErrorKind::Tool, "not today");
    assert_eq!(note(&scope, "two").await, json!(["one", "two"]));
}

#[tokio::test]
async fn concurrent_calls_get_an_instance_each() {
    let folder = Folder::with(&["unruly"]);
    let runtime = folder.runtime().await;
    let scope = runtime.scope("acme", "prod").unwrap();
    let slow = start_note(&scope, json!({"text": "slow", "wait_ms": 3000}), CallOptions::new()).await;
    assert_eq!(note(&scope, "quick").await, json!(["quick"]));
    assert_eq!(slow.await.unwrap().unwrap(), json!(["slow"]));
    assert_eq!(runtime.stats().warm_instances, 2);
}

#[tokio::test]
async fn the_longest_idle_instances_go_when_there_are_too_many() {
    let folder = Folder::with(&["unruly"]);
    let runtime = runtime_with(&folder, |limits| limits.instances = 8).await;
    let regular = runtime.scope("regular", "prod").unwrap();
    for visitor in 1..=50 {
        note(&runtime.scope(visitor.to_string(), "prod").unwrap(), "once").await;
        assert_eq!(note(&regular, "again").await, json!(vec!["again"; visitor]));
        assert!(runtime.stats().warm_instances <= 8);
    }
    assert_eq!(note(&runtime.scope("1", "prod").unwrap(), "anew").await, json!(["anew"]));
}

#[tokio::test]
async fn instances_go_when_they_hold_too_much_memory() {
    let folder = Folder::with(&["unruly"]);
    let runtime = runtime_with(&folder, |limits| limits.memory = 50 << 20).await;
    for (tenant, mebibytes, kept) in [("a", 18, 1), ("b", 18, 2), ("c", 18, 2), ("too-large", 60, 2)] {
        runtime
            .scope(tenant, "prod")
            .unwrap()
            .call("unruly", "hold", json!({"mebibytes": mebibytes}))
            .await
            .unwrap();
        assert_eq!(runtime.stats().warm_instances, kept);
        assert!((18 << 20..=50 << 20).contains(&runtime.stats().warm_memory));
    }
}

#[tokio::test]
async fn an_idle_instance_goes_without_another_call() {
    let folder = Folder::with(&["unruly"]);
    let runtime = runtime_with(&folder, |limits| limits.idle = Duration::from_secs(2)).await;
    for text in ["one", "two"] {
        note(&runtime.scope("acme", "prod").unwrap(), text).await;
    }
    assert_eq!((runtime.stats().warm_instances, runtime.stats().warm_hits), (1, 1));
    let emptied = async {
        while runtime.stats().warm_memory > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), emptied).await.unwrap();
    assert_eq!(runtime.stats().warm_hits, 1);
}

#[tokio::test]
async fn without_room_for_the_pool_instances_are_allocated_alone_and_still_limited() {
    let folder = Folder::with(&["unruly"]);
    // No address space holds this many memories.
    let runtime = runtime_with(&folder, |limits| limits.instances = 100_000_000).await;
    assert!(!runtime.stats().pooled);
    let scope = runtime.scope("acme", "prod").unwrap();
    assert_eq!(note(&scope, "works").await, json!(["works"]));
    assert_fails(scope.call("unruly", "hold", json!({"mebibytes": 200})).await, ErrorKind::Memory, "128 MiB");
}

#[tokio::test]
async fn a_full_pool_gives_up_idle_instances_and_then_is_busy() {
    // Each call nests five instances, and the pool has its least size, 64.
    let folder = Folder::with(&["unruly"]);
    let (mut capacity, mut warm) = (Capacity::default(), WarmLimits::default());
    (capacity.calls, warm.instances, warm.sessions) = (16, 32, 0);
    folder.write("unruly.toml", "allow.calls = ['unruly__relay', 'unruly__note']");
    let mut streams = StreamLimits::default();
    streams.open = 0;
    let runtime =
        folder.builder().capacity(capacity).warm_limits(warm).stream_limits(streams).build().await.unwrap();
    for tenant in 0..32 {
        note(&runtime.scope(tenant.to_string(), "prod").unwrap(), "idle").await;
    }
    let innermost = json!({"tool": "unruly__note", "arguments": {"text": "deep", "wait_ms": 3000}});
    let nested = (0..3).fold(innermost, |inner, _| json!({"tool": "unruly__relay", "arguments": inner}));

    let mut calls = tokio::task::JoinSet::new();
    for _ in 0..16 {
        let (catalog, nested) = (runtime.scope("acme", "prod").unwrap().catalog().await, nested.clone());
        calls.spawn(async move { catalog.dispatch("unruly__relay", nested).await });
    }
    let (busy, served): (Vec<_>, Vec<_>) =
        calls.join_all().await.into_iter().partition(|it| it["kind"] == "busy");
    assert!(!busy.is_empty());
    assert!(served.len() > 32 / 5 && served.iter().all(|answer| answer.is_array()), "{served:?}");
}
