//! What an embedder's users share, and what they do not.

use std::fs;

use serde_json::{Value, json};
use toolcell::{CallOptions, ErrorKind, Output, Quota, QuotaTable, Rate, Scope, WarmLimits};
use toolcell_store::Store;

use crate::support::{Folder, assert_fails, assert_reports, note};

async fn call_as(scope: &Scope, user: &str, tool: &str, arguments: Value) -> toolcell::Result<Output> {
    let (plugin, operation) = tool.split_once('/').unwrap();
    scope.call_with(plugin, operation, arguments, CallOptions::new().user(user).session("chat")).await
}

async fn note_as(scope: &Scope, user: &str) -> Value {
    call_as(scope, user, "unruly/note", json!({"text": user})).await.unwrap().value()
}

#[tokio::test]
async fn instances_and_sessions_are_a_users_own_unless_the_sidecar_shares_them() {
    for isolation in ["", "isolation = 'session'"] {
        let folder = Folder::with(&["unruly"]);
        folder.write("unruly.toml", isolation).write("tenants/sharing/unruly.toml", "state = 'tenant'");
        let runtime = folder.runtime().await;
        let [own, sharing] = ["acme", "sharing"].map(|tenant| runtime.scope(tenant, "prod").unwrap());
        for user in ["ann", "Ann", "ann "] {
            assert_eq!(note_as(&own, user).await, json!([user]));
            note_as(&sharing, user).await;
        }
        assert_eq!(note(&own, "nobody").await, json!(["nobody"]));
        assert_eq!(note_as(&own, "ann").await, json!(["ann", "ann"]));
        assert_eq!(note_as(&sharing, "bo").await, json!(["ann", "Ann", "ann ", "bo"]));
    }
}

#[tokio::test]
async fn a_guest_learns_the_user_also_in_a_nested_call_and_on_a_shared_instance() {
    let folder = Folder::with(&["unruly", "granted"]);
    folder.write("unruly.toml", "allow.calls = ['granted__user']").write("granted.toml", "state = 'tenant'");
    let (scope, longest) = (folder.scope().await, "😀".repeat(256));
    for user in ["auth0|123", "a\nb \"c\"", &longest] {
        let relayed =
            call_as(&scope, user, "unruly/relay", json!({"tool": "granted__user", "arguments": {}}));
        assert_eq!(relayed.await.unwrap(), json!(user));
    }
    assert_eq!(scope.call("granted", "user", json!({})).await.unwrap(), Value::Null);
    for user in ["", &format!("{longest}x")] {
        assert_fails(
            call_as(&scope, user, "granted/user", json!({})).await,
            ErrorKind::InvalidArguments,
            "256",
        );
    }
}

#[tokio::test]
async fn users_have_their_own_keys_within_the_scopes_quota() {
    let folder = Folder::with(&["granted"]);
    let builder = folder.write("granted.toml", "allow.keyvalue = '8KiB'").builder();
    let runtime = builder.key_value(Store::in_folder(folder.aside("data")).unwrap()).build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    let put = async |user, text: &str| {
        call_as(&scope, user, "granted/put", json!({"key": user, "text": text})).await
    };
    scope.call("granted", "put", json!({"key": "old", "text": "the scope's"})).await.unwrap();
    put("ann", &"x".repeat(5000)).await.unwrap();
    put("an", "short").await.unwrap();
    assert_eq!(call_as(&scope, "an", "granted/keys", json!({})).await.unwrap(), json!(["an"]));
    assert_eq!(call_as(&scope, "an", "granted/get", json!({"key": "old"})).await.unwrap(), Value::Null);
    assert_eq!(scope.call("granted", "keys", json!({})).await.unwrap(), json!(["old"]));
    assert!(put("bo", &"x".repeat(5000)).await.unwrap_err().message().contains("8 KiB"));
}

#[tokio::test]
async fn each_user_has_a_folder_below_the_granted_one_whatever_their_name() {
    let folder = Folder::with(&["granted"]);
    let root = folder.aside("files");
    fs::create_dir_all(root.join("acme")).unwrap();
    let dir = format!("{{ host = '{}/{{tenant}}/{{user}}', guest = '/data', write = true }}", root.display());
    let scope = folder.write("granted.toml", format!("allow.dirs = [{dir}]")).scope().await;
    let users = [
        "ann",
        "ANN",
        "..",
        ".",
        "../../x",
        "a/b",
        "a%2Fb",
        "_scope",
        "con",
        "é",
        "e\u{301}",
        &"😀".repeat(256),
    ];
    for user in users {
        call_as(&scope, user, "granted/write_file", json!({"path": "/data/me", "text": user})).await.unwrap();
    }
    scope.call("granted", "write_file", json!({"path": "/data/me", "text": "nobody"})).await.unwrap();
    for user in users {
        let read = call_as(&scope, user, "granted/read_file", json!({"path": "/data/me"}));
        assert_eq!(read.await.unwrap(), json!(user));
    }
    assert_eq!(fs::read_to_string(root.join("acme/ann/me")).unwrap(), "ann");
    assert_eq!([&root, &root.join("acme")].map(|it| fs::read_dir(it).unwrap().count()), [1, users.len() + 1]);
}

#[tokio::test]
async fn a_users_folder_must_also_be_its_tenants() {
    let folder = Folder::with(&["granted"]);
    let dir = format!("{{ host = '{}/{{user}}', guest = '/data' }}", folder.aside("").display());
    let scope = folder.write("granted.toml", format!("allow.dirs = [{dir}]")).scope().await;
    assert_reports(&scope.catalog().await, "{tenant}");
}

#[tokio::test]
async fn a_tenants_many_users_do_not_evict_another_tenants_instance() {
    let (folder, mut warm) = (Folder::with(&["unruly"]), WarmLimits::default());
    warm.instances = 4;
    let runtime = folder.builder().warm_limits(warm).build().await.unwrap();
    let [quiet, crowded] = ["quiet", "crowded"].map(|tenant| runtime.scope(tenant, "prod").unwrap());
    note(&quiet, "first").await;
    for user in 0..20 {
        note_as(&crowded, &user.to_string()).await;
    }
    assert_eq!(note(&quiet, "second").await, json!(["first", "second"]));
}

#[tokio::test]
async fn a_call_counts_against_its_user_and_its_tenant() {
    let calls = |amount| {
        let mut quota = Quota::default();
        quota.calls = Some(Rate::new(amount, std::time::Duration::from_secs(3600)));
        quota
    };
    let (folder, quotas) = (Folder::with(&["granted"]), QuotaTable::default());
    quotas.set(calls(3), []);
    quotas.set_per_user(calls(2), []);
    let scope = folder.builder().quotas(quotas).build().await.unwrap().scope("acme", "prod").unwrap();
    let call = async |user| call_as(&scope, user, "granted/user", json!({})).await;
    call("ann").await.and(call("ann").await).unwrap();
    for _ in 0..5 {
        assert_fails(call("ann").await, ErrorKind::Busy, "quota of 2 calls");
    }
    call("bo").await.unwrap();
    assert_fails(call("cy").await, ErrorKind::Busy, "quota of 3 calls");
}
