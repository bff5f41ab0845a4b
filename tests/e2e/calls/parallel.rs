//! A plugin's calls and requests that run side by side.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Barrier;
use toolcell::{
    Call, CallOptions, Capacity, ErrorKind, Quota, QuotaTable, Rate, RuntimeBuilder, Scope, Tool,
};

use crate::support::gauge::Gauge;
use crate::support::{Folder, Site, assert_fails, assert_has, eventually};

const MEMORY: u64 = 128 << 20;

async fn start(configure: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder) -> (Scope, Gauge, Folder) {
    let (folder, gauge) = (Folder::with(&["fan", "unruly"]), Gauge::default());
    folder.write("fan.toml", "allow.calls = ['gauge__*', 'unruly__bu*', 'unruly__relay', 'lock__*', 'via__*', 'list*', 'toolcell__*']");
    let builder = folder.builder().builtin_tools().tool_source(vec![gauge.tool(MEMORY)]);
    (configure(builder).build().await.unwrap().scope("acme", "prod").unwrap(), gauge, folder)
}

async fn all(scope: &Scope, tool: &str, count: u32, mut arguments: Value) -> Value {
    let each = Value::from_iter((0..count).map(|n| {
        arguments["n"] = n.into();
        arguments.clone()
    }));
    scope.call("fan", "all", json!({"tool": tool, "each": each})).await.unwrap().value()
}

fn with_quota(builder: RuntimeBuilder, change: impl FnOnce(&mut Quota)) -> RuntimeBuilder {
    let (table, mut quota) = (QuotaTable::default(), Quota::default());
    change(&mut quota);
    table.set(quota, []);
    builder.quotas(table)
}

#[tokio::test]
async fn sixteen_calls_run_at_once_under_the_default_capacity() {
    let (scope, gauge, _folder) = start(|builder| builder).await;
    assert_eq!(all(&scope, "gauge__wait", 40, json!({"until": 16})).await, Value::from_iter(0..40));
    assert_eq!(gauge.peak(), 16);
}

#[tokio::test]
async fn each_call_but_one_needs_room_of_its_own() {
    for (memory, slots, at_once) in [(MEMORY, 16, 1), (3 * MEMORY, 16, 3), (16 * MEMORY, 2, 2)] {
        let mut capacity = Capacity::default();
        (capacity.tenant_memory, capacity.tenant_calls) = (memory, slots);
        let (scope, gauge, _folder) = start(|builder| builder.capacity(capacity)).await;
        assert_eq!(
            all(&scope, "gauge__wait", 9, json!({"until": at_once, "ms": 5})).await,
            Value::from_iter(0..9)
        );
        assert_eq!(gauge.peak(), at_once);
    }
}

#[tokio::test]
async fn they_count_towards_the_quotas() {
    let rate = Some(Rate::new(4, Duration::from_secs(3600)));
    let (scope, _gauge, _folder) = start(|builder| with_quota(builder, |quota| quota.calls = rate)).await;
    assert_eq!(all(&scope, "gauge__wait", 5, json!({})).await, json!([0, 1, 2, "busy", "busy"]));

    for (concurrency, at_once) in [(1, 1), (4, 3)] {
        let limit = |builder| with_quota(builder, |quota| quota.concurrency = Some(concurrency));
        let (scope, gauge, _folder) = start(limit).await;
        assert_eq!(
            all(&scope, "gauge__wait", 9, json!({"until": at_once, "ms": 5})).await,
            Value::from_iter(0..9)
        );
        assert_eq!(gauge.peak(), at_once);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn they_share_one_fuel_budget() {
    const FUEL: u64 = 400_000_000;
    let (scope, _gauge, _folder) = start(|builder| builder).await;
    let each = vec![json!({"before": u32::MAX, "after": u32::MAX}); 8];
    let arguments = json!({"tool": "unruly__burn", "each": each});
    let output = scope.call_with("fan", "all", arguments, CallOptions::new().fuel(FUEL)).await.unwrap();
    assert_eq!(output.value(), json!(vec!["fuel"; 8]));
    assert!((FUEL / 100 * 98..=FUEL).contains(&output.usage().fuel), "{:?}", output.usage());
}

#[tokio::test]
async fn they_end_with_their_caller() {
    let (scope, gauge, _folder) = start(|builder| builder).await;
    let calls = json!([["gauge__wait", {"ms": 600_000}], ["gauge__wait", {"until": 2}]]);
    assert_eq!(scope.call("fan", "first", json!({"calls": calls})).await.unwrap(), json!(1));
    eventually("the loser is cancelled", async || gauge.running() == 0).await;

    let arguments = json!({"tool": "gauge__wait", "each": vec![json!({"ms": 600_000}); 4]});
    let brief = CallOptions::new().timeout(Duration::from_millis(300));
    assert_fails(scope.call_with("fan", "all", arguments, brief).await, ErrorKind::Timeout, "fan/all");
    eventually("all are cancelled", async || gauge.running() == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_goes_on_while_its_caller_is_busy() {
    let (scope, gauge, _folder) = start(|builder| builder).await;
    let endless = CallOptions::new().fuel(u64::MAX).timeout(Duration::from_secs(600));
    let neglect = scope.call_with("fan", "neglect", json!({"tool": "gauge__wait"}), endless);
    tokio::select! {
        ended = neglect => panic!("{ended:?}"),
        () = eventually("the call has ended", async || (gauge.begun(), gauge.running()) == (1, 0)) => {}
    }
}

#[tokio::test]
async fn a_pattern_covers_only_its_own_tools_and_none_of_toolcells() {
    let (scope, _gauge, _folder) = start(|builder| builder).await;
    for (tool, kind) in [
        ("unruly__echo", "denied"),
        ("list_tools", "denied"),
        ("toolcell__reload_tools", "denied"),
        ("toolcell__run_code", "unknown_tool"),
        ("gauge__wiat", "unknown_tool"),
    ] {
        assert_eq!(all(&scope, tool, 1, json!({})).await, json!([kind]), "{tool}");
    }
}

#[tokio::test]
async fn requests_overlap_and_keep_their_order() {
    let (site, barrier) = (Site::start().await, Arc::new(Barrier::new(16)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let meeting = listener.local_addr().unwrap();
    // No request is answered before sixteen are open.
    let meet = async move |uri: axum::http::Uri| {
        barrier.wait().await;
        uri.path().to_owned()
    };
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(meet)).await });
    let folder = Folder::with(&["fan"]);
    folder.write("fan.toml", format!("allow.hosts = ['{meeting}', '{}']", site.host));

    let mut urls = Vec::from_iter((0..31).map(|n| format!("http://{meeting}/{n}")));
    urls.extend([site.url(&format!("/redirect?http://{meeting}/31")), "nonsense".to_owned()]);
    let texts = folder.scope().await.call("fan", "get_all", json!({"urls": urls})).await.unwrap().value();
    assert_eq!(texts.as_array().unwrap()[..32], Vec::from_iter((0..32).map(|n| format!("/{n}"))));
    assert_has(texts[32].as_str().unwrap(), "nonsense");
}

#[tokio::test]
async fn a_call_that_is_waited_for_shares_its_callers_place() {
    let mut capacity = Capacity::default();
    capacity.tenant_calls = 1;
    let (scope, gauge, _folder) = start(|builder| builder.capacity(capacity)).await;
    scope.call("fan", "both", json!({"tool": "gauge__wait", "arguments": {"ms": 50}})).await.unwrap();
    assert_eq!((gauge.begun(), gauge.peak()), (2, 1));
}

#[tokio::test]
async fn siblings_that_need_each_others_turn_do_not_hang() {
    let alone = Tool::builder("lock", "alone").exclusive().run(async |_| Ok(json!("done"))).unwrap();
    let late = Tool::builder("via", "late").run(async |call: Call| {
        tokio::time::sleep(Duration::from_millis(50)).await;
        call.call_tool("lock__alone", "{}").await
    });
    let mut capacity = Capacity::default();
    (capacity.tenant_calls, capacity.wait) = (1, Duration::from_millis(300));
    let (scope, _gauge, _folder) =
        start(|builder| builder.capacity(capacity).tool_source(vec![alone, late.unwrap()])).await;
    let calls = json!([["via__late", {}], ["lock__alone", {}]]);
    // The second gives up as `busy`, which frees the turn for the first. Otherwise both would last until the timeout.
    let ended = scope.call("fan", "first", json!({"calls": calls})).await.unwrap();
    assert!(ended.value().is_number(), "{ended}");
}

#[tokio::test]
async fn calls_that_wait_for_a_person_keep_no_slot_and_half_of_the_memory() {
    let pay = Tool::builder("bank", "pay").needs_approval().run(async |_| Ok(json!("paid"))).unwrap();
    let (scope, gauge, folder) = start(|builder| builder.tool_source(vec![pay])).await;
    folder.write("unruly.toml", "allow.calls = ['bank__pay']");
    let asked = Arc::new(());
    let open = Arc::downgrade(&asked);
    let unanswered = CallOptions::new().approver(move |_| {
        let open = open.upgrade();
        async move {
            let _open = open;
            std::future::pending().await
        }
    });
    let each = vec![json!({"tool": "bank__pay", "arguments": {}}); 16];
    let waiting = scope.call_with("fan", "all", json!({"tool": "unruly__relay", "each": each}), unanswered);
    let others = async {
        // The caller and seven others have half of the memory, and one more is in the caller's place.
        eventually("eight wait", async || Arc::strong_count(&asked) > 8).await;
        join_all((0..8).map(|_| scope.call("gauge", "wait", json!({"until": 8})))).await
    };
    tokio::select! {
        ended = waiting => panic!("{ended:?}"),
        answers = others => assert!(answers.iter().all(Result::is_ok), "{answers:?}"),
    }
    assert_eq!(gauge.peak(), 8);
}

#[tokio::test]
async fn a_call_with_room_starts_even_if_none_may_wait() {
    let mut capacity = Capacity::default();
    capacity.wait = Duration::ZERO;
    let (scope, _gauge, _folder) = start(|builder| builder.capacity(capacity)).await;
    assert_eq!(all(&scope, "gauge__wait", 3, json!({})).await, json!([0, 1, 2]));
}
