//! The drafts of `wasi:keyvalue` and `wasi:logging`, which components by others import.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolcell::{CallOptions, ErrorKind, LogLevel, Runtime, Scope};
use toolcell_store::Store;

use crate::support::{Folder, assert_fails};

async fn runtime(folder: &Folder, sidecar: &str) -> Runtime {
    let store = Store::in_folder(folder.aside("data")).unwrap();
    folder.write("wasi_drafts.toml", sidecar).builder().key_value(store).build().await.unwrap()
}

async fn call(scope: &Scope, operation: &str, arguments: Value) -> Value {
    scope.call("wasi_drafts", operation, arguments).await.unwrap().value()
}

#[tokio::test]
async fn both_versions_share_a_scopes_bucket() {
    let folder = Folder::with(&["wasi_drafts"]);
    let runtime = runtime(&folder, "allow.keyvalue = true").await;
    let (acme, globex) = (runtime.scope("acme", "prod").unwrap(), runtime.scope("globex", "prod").unwrap());
    call(&acme, "fill", json!({"count": 2, "size": 3})).await;
    let keys = json!({"keys": ["1", "none", "0"]});
    assert_eq!(call(&acme, "sizes", keys.clone()).await, json!([[3, null, 3], [3, null, 3]]));
    assert_eq!(call(&globex, "sizes", keys).await, json!([[null, null, null], [null, null, null]]));
    assert_eq!(call(&acme, "round-trip", json!({"text": "é"})).await, json!(["é", false]));

    let by = |delta: u64| json!({"key": "count", "delta": delta});
    assert_eq!(call(&acme, "increment", by(1)).await, 1);
    assert_eq!(call(&acme, "increment", by(u64::MAX - 1)).await, u64::MAX);
    assert_fails(acme.call("wasi_drafts", "increment", by(1)).await, ErrorKind::Tool, "64-bit");
}

#[tokio::test]
async fn a_numeric_cursor_misses_no_key() {
    let folder = Folder::with(&["wasi_drafts"]);
    // No instance remembers the cursor of an earlier call.
    let scope = runtime(&folder, "isolation = 'fresh'\nallow.keyvalue = true\nlimits.timeout = '5m'").await;
    let scope = scope.scope("acme", "prod").unwrap();
    call(&scope, "fill", json!({"count": 1002, "size": 0})).await;
    let first = call(&scope, "page", json!({})).await;
    assert_eq!((&first[0][999], &first[1]), (&json!("997"), &json!(1000)));
    assert_eq!(call(&scope, "page", json!({"cursor": 1000})).await, json!([["998", "999"], null]));
    assert_eq!(call(&scope, "page", json!({"cursor": u64::MAX})).await, json!([[], null]));
    assert_eq!(call(&scope, "drain", json!({})).await, 1002);
    assert_eq!(call(&scope, "page", json!({})).await, json!([[], null]));
}

#[tokio::test]
async fn a_batch_keeps_to_the_grant_and_the_limits() {
    let folder = Folder::with(&["wasi_drafts"]);
    let fill = async |scope: &Scope, count: u32, size: u32| {
        scope.call("wasi_drafts", "fill", json!({"count": count, "size": size})).await
    };
    let scope = runtime(&folder, "").await.scope("acme", "prod").unwrap();
    assert_fails(fill(&scope, 1, 1).await, ErrorKind::Denied, "[allow] keyvalue = true");
    assert_fails(
        scope.call("wasi_drafts", "drain", "{}").await,
        ErrorKind::Denied,
        "[allow] keyvalue = true",
    );

    let scope = runtime(&folder, "allow.keyvalue = '2MiB'").await.scope("acme", "prod").unwrap();
    assert_fails(fill(&scope, 1, (1 << 20) + 1).await, ErrorKind::Tool, "at most 1 MiB");
    assert_fails(fill(&scope, 2, 1 << 20).await, ErrorKind::Denied, "more key-value storage");
    let times = |count| json!({"keys": vec!["0"; count]});
    assert_eq!(call(&scope, "sizes", times(16)).await[0][15], 1 << 20);
    assert_fails(scope.call("wasi_drafts", "sizes", times(17)).await, ErrorKind::Tool, "at most 16 MiB");
}

#[tokio::test]
async fn logging_needs_no_grant_and_reaches_the_caller() {
    let (folder, heard) = (Folder::with(&["wasi_drafts"]), Arc::new(Mutex::new(Vec::new())));
    let kept = heard.clone();
    let options =
        CallOptions::new().on_log(move |level, line| kept.lock().unwrap().push((level, line.to_owned())));
    folder.scope().await.call_with("wasi_drafts", "log", json!({"text": "a\nb"}), options).await.unwrap();
    let levels =
        [LogLevel::Debug, LogLevel::Debug, LogLevel::Info, LogLevel::Warn, LogLevel::Error, LogLevel::Error];
    assert_eq!(*heard.lock().unwrap(), levels.map(|level| (level, "shop: a b".to_owned())));
}

#[tokio::test]
async fn the_other_spellings_of_those_imports_are_linked() {
    let logging = r#"(instance
        (type $enum (enum "trace" "debug" "info" "warn" "error" "critical"))
        (export "level" (type $level (eq $enum)))
        (export "log" (func (param "level" $level) (param "context" string) (param "message" string))))"#;
    let component = format!(
        r#"(component
            (import "wasi:logging/logging" {logging})
            (import "wasi:keyvalue/store@0.2.0-draft2" (instance $store (export "bucket" (type (sub resource)))))
            (alias export $store "bucket" (type $outer))
            (import "wasi:keyvalue/batch@0.2.0-draft2" (instance
                (export "bucket" (type $bucket (eq $outer)))
                (type $variant (variant (case "no-such-store") (case "access-denied") (case "other" string)))
                (export "error" (type $error (eq $variant)))
                (export "get-many" (func (param "bucket" (borrow $bucket)) (param "keys" (list string))
                    (result (result (list (option (tuple string (list u8)))) (error $error)))))))
            (core module $code (func (export "run")))
            (core instance $core (instantiate $code))
            (func (export "run") (canon lift (core func $core "run"))))"#
    );
    let folder = Folder::with(&[]);
    let scope = folder.write("p.wasm", wat::parse_str(component).unwrap()).scope().await;
    assert_eq!(scope.call("p", "run", "{}").await.unwrap().value(), Value::Null);
}
