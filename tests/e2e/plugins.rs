//! The plugins that ship, as components under the default limits. Their own crates test the details.

use serde_json::json;
use toolcell::ErrorKind;

use crate::support::{Folder, assert_fails};

#[tokio::test]
async fn jq_queries_a_large_document_and_keeps_long_numbers() {
    let folder = Folder::with(&["jq"]);
    let scope = folder.scope().await;
    let orders: Vec<_> =
        (0..50_000).map(|id| json!({"id": id, "city": (["Oslo", "Lima"][id % 2]), "total": 2.5})).collect();
    let filter = "group_by(.city)[] | {city: .[0].city, total: (map(.total) | add)}";
    assert_eq!(
        scope.call("jq", "query", json!({"filter": filter, "input": orders})).await.unwrap(),
        json!({"results": [{"city": "Lima", "total": 62_500.0}, {"city": "Oslo", "total": 62_500.0}]})
    );
    let long =
        scope.call("jq", "query", r#"{"filter": ". + 1", "input": 123456789012345678901234567890}"#).await;
    assert_eq!(long.unwrap().json(), r#"{"results":[123456789012345678901234567891]}"#);
}

#[tokio::test]
async fn jq_refuses_bad_filters_and_is_stopped_on_runaway_ones() {
    let folder = Folder::with(&["jq"]);
    let scope = folder.write("jq.toml", "limits = {fuel = 1_000_000_000, memory = '16MiB'}").scope().await;
    let query = |filter| scope.call("jq", "query", json!({"filter": filter, "input": 1}));
    assert_fails(query(".[").await, ErrorKind::Tool, "the filter is not valid jq");
    assert_fails(query("error(\"no luck\")").await, ErrorKind::Tool, "no luck");
    assert_fails(query("last(repeat(1))").await, ErrorKind::Fuel, "fuel limit");
    assert_fails(query("[repeat(1)]").await, ErrorKind::Memory, "memory limit");
    assert_fails(query("def f: 1 + f; f").await, ErrorKind::Trap, "crashed");
    assert_eq!(query("env, (now > 1e9)").await.unwrap(), json!({"results": [{}, true]}));
}

#[tokio::test]
async fn text_counts_compares_and_edits() {
    let folder = Folder::with(&["text"]);
    let catalog = folder.scope().await.catalog().await;
    assert_eq!(
        catalog.dispatch("text__stats", json!({"text": "héllo wörld\r\nbye\n"})).await,
        json!({"lines": 2, "words": 3, "chars": 17, "bytes": 19})
    );
    assert_eq!(
        catalog.dispatch("text__diff", json!({"old": "a\nb\n", "new": "a\nc\n"})).await,
        json!({"diff": "--- old\n+++ new\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "added": 1, "removed": 1})
    );
    let too_many = json!({"text": "", "pattern": "a", "replacement": "", "limit": 1_u64 << 32});
    assert_eq!(catalog.dispatch("text__replace", too_many).await["fields"][0]["pointer"], "/limit");
    assert!(!catalog.to_json().to_string().contains("uint"));
    let swap = json!({"text": "a=1 b=2", "pattern": r"(\w)=(\d)", "replacement": "$2=$1", "regex": true});
    assert_eq!(catalog.dispatch("text__replace", swap).await, json!({"text": "1=a 2=b", "replacements": 2}));
}
