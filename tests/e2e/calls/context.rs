//! What a guest can reach, and what it cannot.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use toolcell::{Call, CallOptions, Decision, ErrorKind, Tool};

use crate::support::{Folder, assert_fails, assert_has};

#[tokio::test]
async fn a_guest_has_no_files_network_or_environment() {
    let folder = Folder::with(&["unruly"]);
    let (file, server) =
        (folder.write("private.txt", "ours").path().join("private.txt"), TcpListener::bind("127.0.0.1:0"));
    let arguments = json!({"path": file, "address": server.as_ref().unwrap().local_addr().unwrap()});
    assert_eq!(
        folder.scope().await.call("unruly", "snoop", arguments).await.unwrap(),
        json!({"read": false, "wrote": false, "listed": false, "connected": false, "variables": 0, "arguments": 0})
    );
}

#[tokio::test]
async fn a_refusal_keeps_its_fields_and_its_retry_hint() {
    let folder = Folder::with(&["unruly"]);
    let catalog = folder.scope().await.catalog().await;
    assert_eq!(
        catalog.dispatch_with("unruly__refuse", "", CallOptions::new().call_id("c-1")).await,
        json!({"error": "not today", "kind": "tool", "call_id": "c-1", "retry_after_ms": 1500})
    );
    let blamed = catalog.dispatch("unruly__refuse", json!({"field": "/day"})).await;
    assert_eq!(blamed["kind"], "invalid_arguments");
    assert_eq!(blamed["fields"], json!([{"pointer": "/day", "message": "is unlucky"}]));
}

#[tokio::test]
async fn progress_arrives_in_order_and_a_flood_is_thinned() {
    let folder = Folder::with(&["unruly"]);
    let (scope, seen) = (folder.scope().await, Arc::new(Mutex::new(Vec::new())));
    let reports = seen.clone();
    let options = CallOptions::new().on_progress(move |progress| reports.lock().unwrap().push(progress));
    scope.call_with("unruly", "steps", json!({"steps": Vec::from_iter(0..50_000)}), options).await.unwrap();

    let seen = seen.lock().unwrap();
    assert_eq!((seen[3].done, seen[3].total, seen[3].message.as_deref()), (3.0, Some(100.0), Some("step 3")));
    assert!((100..1000).contains(&seen.len()), "{}", seen.len());
}

#[tokio::test]
async fn a_guest_calls_only_the_tools_that_it_was_granted_and_the_hook_sees_them() {
    struct Password(&'static str);
    let native = |operation| {
        let answer = async |call: Call| {
            Ok(json!([call.user(), call.session(), call.data::<Password>().map(|it| it.0.len())]))
        };
        Tool::builder("crm", operation).run(answer).unwrap()
    };
    let hook = async |call: Call| match call.tool().name() {
        "crm__export" => Decision::Deny("no exports".into()),
        _ => Decision::Allow,
    };
    let folder = Folder::with(&["unruly"]);
    folder.write("unruly.toml", "allow.calls = ['crm__lookup', 'crm__export', 'crm__gone']");
    let tools = vec![native("lookup"), native("export"), native("delete")];
    let scope =
        folder.builder().tool_source(tools).hook(hook).build().await.unwrap().scope("acme", "prod").unwrap();
    let relay = async |tool: &str| {
        let options = CallOptions::new().user("ada").session("s-1").data(Password("abc"));
        scope
            .call_with("unruly", "relay", json!({"tool": tool, "arguments": {}}), options)
            .await
            .unwrap()
            .value()
    };

    assert_eq!(relay("crm__lookup").await, json!(["ada", "s-1", 3]));
    assert_eq!(relay("crm__export").await, json!({"kind": "denied", "error": "no exports"}));
    assert_eq!(relay("crm__gone").await["kind"], "unknown_tool");
    let refused = relay("crm__delete").await;
    assert_eq!(refused["kind"], "denied");
    assert_has(refused["error"].as_str().unwrap(), r#"/unruly.toml:  [allow] calls = ["crm__delete"]"#);
}

#[tokio::test]
async fn nested_calls_are_bounded_in_depth_and_by_their_parents_deadline() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.write("unruly.toml", "allow.calls = ['unruly__relay', 'unruly__note']").scope().await;
    let nested = |depth, note: Value| {
        let innermost = json!({"tool": "unruly__note", "arguments": note});
        (1..depth).fold(innermost, |inner, _| json!({"tool": "unruly__relay", "arguments": inner}))
    };
    assert_eq!(
        scope.call("unruly", "relay", nested(4, json!({"text": "deep"}))).await.unwrap(),
        json!(["deep"])
    );
    let too_deep = scope.call("unruly", "relay", nested(5, json!({"text": "deeper"}))).await.unwrap().value();
    assert_has(too_deep["error"].as_str().unwrap(), "at most 4 levels deep");

    let options = CallOptions::new().timeout(Duration::from_secs(2));
    let outcome =
        scope.call_with("unruly", "relay", nested(2, json!({"text": "", "then": "loop"})), options).await;
    let error = assert_fails(
        outcome,
        ErrorKind::Timeout,
        "'unruly/relay' did not finish within its time limit of 2s",
    );
    assert!(error.usage().fuel >= 10_000_000);
}

#[tokio::test]
async fn a_guest_cannot_get_round_its_fuel_limit_by_calling_another() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.write("unruly.toml", "allow.calls = ['unruly__note']").scope().await;
    let spin = json!({"tool": "unruly__note", "arguments": {"text": "", "then": "loop"}});
    let relayed =
        scope.call_with("unruly", "relay", spin, CallOptions::new().fuel(50_000_000)).await.unwrap();
    assert_eq!(relayed.value()["kind"], "fuel");
    assert!((49_000_000..=50_000_000).contains(&relayed.usage().fuel));
}

#[tokio::test]
async fn a_guest_and_the_tools_that_it_calls_share_one_fuel_limit() {
    let folder = Folder::with(&["unruly"]);
    let scope = folder.write("unruly.toml", "allow.calls = ['unruly__burn']").scope().await;
    let burn = async |arguments: Value, fuel| {
        scope.call_with("unruly", "burn", arguments, CallOptions::new().fuel(fuel)).await
    };
    let each = burn(json!({"before": 1_000_000, "after": 0}), u64::MAX).await.unwrap().usage().fuel;
    for (before, after) in [(1_000_000, 0), (0, 1_000_000)] {
        let level = json!({"before": before, "after": after});
        let five_levels =
            (0..4).fold(level, |inner, _| json!({"before": before, "after": after, "inner": inner}));
        let whole = burn(five_levels.clone(), each * 6).await.unwrap().usage().fuel;
        assert_eq!((whole + each / 2) / each, 5);
        let stopped = burn(five_levels, each * 3 / 2).await.unwrap_err();
        assert_has(stopped.message(), "fuel");
        assert!(stopped.usage().fuel <= each * 3 / 2, "{:?}", stopped.usage());
    }
}

#[test]
fn what_a_guest_prints_becomes_bounded_log_lines() {
    let folder = Folder::with(&["unruly"]);
    let chatter = |line: &str, times: u32| {
        let finished =
            folder.run(&["call", "unruly", "chatter", &json!({"line": line, "times": times}).to_string()]);
        assert_eq!(finished.json(), times);
        finished.stderr
    };
    let log = chatter("hello\x1b[2J", 1);
    for verb in ["logged", "printed", "complained"] {
        assert_has(&log, &format!("{verb} hello\u{fffd}[2J plugin=\"unruly\" tenant=\"default\""));
    }
    let flood = chatter(&"é".repeat(5000), 1000);
    assert_eq!(flood.lines().count(), 101);
    assert!(flood.lines().all(|line| line.len() < 1200));
    assert_has(&flood, "the rest is dropped");
}

#[test]
fn a_wrong_signature_is_a_compile_error_that_says_what_is_expected() {
    let command = "build --example wrong_signatures --features test-guests/must-not-compile";
    let build = crate::support::finish(&mut xtask::cargo_for_guests(command).unwrap(), b"");
    assert_ne!(build.code, 0);
    assert_has(&build.stderr, "`Opaque` cannot be a tool's parameter");
    assert_has(&build.stderr, "a tool cannot return `Opaque`");
}
