//! The store's one suite. It runs on SQLite, or on the PostgreSQL that `cargo xtask test --interop` starts.

mod damage;

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use toolcell::{Bucket, CallOptions, Digest, ErrorKind, KeyValue, ScopeId};
use toolcell_store::internal::KeysExt;
use toolcell_store::{AuditLog, Role, Store, Terms};

use crate::support::database::{database, execute};
use crate::support::{Folder, assert_fails, assert_has, eventually, start_note, wasm};

async fn store(folder: &Folder) -> Store {
    Store::at_url(&database(folder).await).unwrap()
}

fn scope(tenant: &str, env: &str) -> ScopeId {
    ScopeId::new(tenant, env).unwrap()
}

#[tokio::test]
async fn several_may_migrate_at_once_and_a_later_format_is_left_alone() {
    let folder = Folder::with(&[]);
    let url = database(&folder).await;
    let stores = [(); 4].map(|()| Store::at_url(&url).unwrap());
    join_all(stores.iter().map(Store::open)).await.into_iter().for_each(Result::unwrap);

    let columns = "description, success, checksum, execution_time";
    execute(&url, &format!("INSERT INTO _sqlx_migrations (version, {columns}) SELECT 999, {columns} FROM _sqlx_migrations LIMIT 1")).await;
    assert_has(Store::at_url(&url).unwrap().open().await.unwrap_err().message(), "a later release wrote it");
}

#[tokio::test]
async fn a_key_holds_in_every_process_from_its_making_to_its_revoking() {
    let folder = Folder::with(&[]);
    let url = database(&folder).await;
    let (server, command) = (Store::at_url(&url).unwrap(), Store::at_url(&url).unwrap());
    assert!(!server.has_keys().await.unwrap());

    let mut terms = Terms::tenant(scope("a:b", "c"), Role::Admin);
    (terms.name, terms.tools) = ("it's \0 mine".into(), Some(vec!["jq".into()]));
    let (key, token) = command.create_key(terms.clone()).await.unwrap();
    assert_eq!((&key.terms, terms.role()), (&terms, Role::Manage));
    assert!(server.has_keys().await.unwrap());
    assert_eq!(*server.key_for(&token).await.unwrap().unwrap(), key);
    for wrong in [&key.id, &token[1..], &Digest::of(&token).to_string(), "' OR 1=1 --"] {
        assert_eq!(server.key_for(wrong).await.unwrap(), None);
    }

    let revoked = command.revoke_key(&key.id).await.unwrap().unwrap();
    assert_eq!(server.key_for(&token).await.unwrap(), None);
    assert!(revoked.revoked.is_some() && Store::at_url(&url).unwrap().has_keys().await.unwrap());
    assert_eq!(command.revoke_key(&token).await.unwrap().as_ref(), Some(&revoked));
    assert_eq!(
        (command.keys().await.unwrap(), command.revoke_key("none").await.unwrap()),
        (vec![revoked], None)
    );
}

#[tokio::test]
async fn a_bucket_behaves_as_a_map_with_a_quota() {
    let folder = Folder::with(&[]);
    let store = store(&folder).await;
    let buckets = [("a:b", "c", "p"), ("a", "b:c", "p"), ("a", "b:c", "P")]
        .map(|(t, e, p)| Bucket::new(scope(t, e), p, 400));
    let keys = ["a", "B", "b", "é", "\0", "'; --", "a%"];
    let mut models = [(); 3].map(|()| std::collections::BTreeMap::<&str, Vec<u8>>::new());
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..400 {
        let (which, key) = (random.usize(..3), keys[random.usize(..keys.len())]);
        let (bucket, model, value) =
            (&buckets[which], &mut models[which], vec![random.u8(..2); random.usize(..3) * 30]);
        let mut after = model.clone();
        after.insert(key, value.clone());
        let fits =
            after.iter().map(|(key, value)| Bucket::cost(key, value.len())).sum::<u64>() <= bucket.quota;
        let (written, applies) = match random.u8(..4) {
            0 => {
                model.remove(key);
                (store.delete(bucket, key).await.map(|()| false), false)
            }
            1 => (store.set(bucket, key, &value).await.map(|()| true), true),
            2 => (store.swap(bucket, key, None, &value).await, !model.contains_key(key)),
            _ => {
                (store.swap(bucket, key, Some(&[]), &value).await, model.get(key).is_some_and(Vec::is_empty))
            }
        };
        assert_eq!(
            written.map_err(|error| error.kind()),
            if applies && !fits { Err(ErrorKind::Denied) } else { Ok(applies) }
        );
        if applies && fits {
            *model = after;
        }
        assert_eq!(store.get(bucket, key).await.unwrap().as_ref(), model.get(key));
        let later = model.keys().filter(|other| **other > key).take(2);
        assert_eq!(KeyValue::keys(&store, bucket, key, 2).await.unwrap(), later.copied().collect::<Vec<_>>());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn guests_need_the_grant_and_lose_no_update_to_each_other() {
    let folder = Folder::with(&["granted"]);
    folder.write("tenants/acme/granted.toml", "allow.keyvalue = '1KiB'");
    let runtime = folder.builder().key_value(store(&folder).await).build().await.unwrap();
    let (acme, globex) = (runtime.scope("acme", "prod").unwrap(), runtime.scope("globex", "prod").unwrap());
    assert_fails(globex.call("granted", "keys", "").await, ErrorKind::Denied, "[allow] keyvalue = true");

    let counts = (0..10)
        .flat_map(|_| [("count", json!({"key": "n"})), ("increment", json!({"key": "n", "delta": 100}))]);
    join_all(counts.map(|(operation, it)| acme.call("granted", operation, it)))
        .await
        .into_iter()
        .for_each(|it| drop(it.unwrap()));
    let put = async |key: &str, length| {
        acme.call("granted", "put", json!({"key": key, "text": "x".repeat(length)})).await
    };
    assert_fails(put("n", 1000).await, ErrorKind::Denied, r#"[allow] keyvalue = "2 KiB""#);
    assert_fails(put(&"k".repeat(513), 1).await, ErrorKind::Tool, "512");
    assert_eq!(acme.call("granted", "get", json!({"key": "n"})).await.unwrap(), json!("1010"));
    assert_eq!(runtime.scope("acme", "test").unwrap().call("granted", "keys", "").await.unwrap(), json!([]));
}

#[tokio::test]
async fn every_call_is_audited_however_it_ends() {
    let folder = Folder::with(&["unruly"]);
    let store = store(&folder).await;
    let log = AuditLog::start(store.clone(), Duration::MAX);
    let runtime = folder
        .write("unruly.toml", "allow.calls = ['unruly__echo']")
        .builder()
        .audit(log.clone())
        .build()
        .await
        .unwrap();
    let (acme, relay) =
        (runtime.scope("acme", "prod").unwrap(), |tool| json!({"tool": tool, "arguments": {"value": 1}}));
    let first = acme
        .call_with("unruly", "relay", relay("unruly__echo"), CallOptions::new().user("u\u{1}"))
        .await
        .unwrap();
    acme.call("unruly", "relay", relay("secret\0")).await.unwrap();
    acme.call("unruly", "echo", "{").await.unwrap_err();
    acme.call("no\0", "such", "").await.unwrap_err();
    let left = start_note(&acme, json!({"text": "", "then": "loop"}), CallOptions::new()).await;
    left.abort();
    left.await.unwrap_err();
    runtime.scope("acme", "test").unwrap().call("unruly", "whoami", "").await.unwrap();

    log.flush().await.unwrap();
    let trail = store.audit_trail(acme.id(), None, 100).await.unwrap();
    let outline = trail
        .iter()
        .rev()
        .map(|it| (it.operation.as_str(), it.outcome.as_str(), it.nested, it.refusals.len()));
    let expected = [
        ("echo", "ok", true, 0),
        ("relay", "ok", false, 0),
        ("relay", "ok", false, 1),
        ("echo", "invalid_arguments", false, 0),
        ("no\u{fffd}/such", "unknown_tool", false, 0),
        ("note", "cancelled", false, 0),
    ];
    assert_eq!(Vec::from_iter(outline), expected);
    let entry = &trail[4];
    assert_eq!(entry.plugin_digest, Some(Digest::of(wasm("unruly")).to_string()));
    assert_eq!(entry.argument_digest, Digest::of(relay("unruly__echo").to_string()).to_string());
    assert_eq!((entry.fuel, entry.peak_memory), (first.usage().fuel, first.usage().peak_memory));
    assert_eq!(store.audit_trail(acme.id(), Some(trail[3].id), 1).await.unwrap(), trail[4..5]);

    let _brief = AuditLog::start(store.clone(), Duration::from_millis(1));
    eventually("the trail has expired", async || {
        store.audit_trail(acme.id(), None, 1).await.unwrap().is_empty()
    })
    .await;
}

#[tokio::test]
async fn the_trail_keeps_the_order_of_more_calls_than_a_row_holds() {
    let folder = Folder::with(&[]);
    let store = store(&folder).await;
    let log = AuditLog::start(store.clone(), Duration::MAX);
    let acme = folder.builder().audit(log.clone()).build().await.unwrap().scope("acme", "prod").unwrap();
    let ids = Vec::from_iter((0..150).map(|number| format!("call-{number}")));
    for id in &ids {
        acme.call_with("", "", "", CallOptions::new().call_id(id.as_str())).await.unwrap_err();
    }
    log.flush().await.unwrap();
    let trail = store.audit_trail(acme.id(), None, 200).await.unwrap();
    assert_eq!(Vec::from_iter(trail.into_iter().rev().filter_map(|entry| entry.call_id)), ids);
}

#[tokio::test]
async fn while_the_database_fails_records_wait_and_a_flood_is_dropped_first() {
    let folder = Folder::with(&["text"]);
    let url = database(&folder).await;
    let store = Store::at_url(&url).unwrap();
    store.open().await.unwrap();
    execute(&url, "ALTER TABLE audit RENAME TO hidden").await;
    let log = AuditLog::start(store.clone(), Duration::MAX);
    let runtime = folder.builder().audit(log.clone()).build().await.unwrap();
    let (acme, globex) = (runtime.scope("acme", "prod").unwrap(), runtime.scope("globex", "prod").unwrap());
    for _ in 0..32_768 + 5 {
        acme.call("", "", "").await.unwrap_err();
    }
    globex.call("text", "stats", json!({"text": ""})).await.unwrap();
    assert_eq!((log.flush().await.unwrap_err().kind(), log.dropped()), (ErrorKind::Unavailable, 5));

    execute(&url, "ALTER TABLE hidden RENAME TO audit").await;
    log.flush().await.unwrap();
    let trail = store.audit_trail(acme.id(), None, u16::MAX).await.unwrap();
    assert_eq!((trail.len(), store.audit_trail(globex.id(), None, 9).await.unwrap().len()), (32_768, 1));
    assert!(trail.is_sorted_by(|newer, older| newer.id > older.id));
    for start in [0, 1, 63, 64, 30_000] {
        let page = store.audit_trail(acme.id(), Some(trail[start].id), 1500).await.unwrap();
        assert_eq!(page, trail[start + 1..][..1500], "after entry {start}");
    }
}

#[tokio::test]
async fn a_server_keeps_notes_and_keys_across_a_kill_and_refuses_when_it_cannot_tell() {
    const ACME: &str = "/v1/tenants/acme/envs/default";
    let folder = Folder::with(&["notes"]);
    let url = database(&folder).await;
    let mut create = folder.command(&["keys", "create", "--tenant", "acme", "--database", &url]);
    let key = crate::support::finish(&mut create, b"").stdout.trim().to_owned();
    let server =
        folder.write("notes.toml", "allow.keyvalue = true").serve_with("", &["--database", &url]).await;
    server
        .post(&format!("{ACME}/tools/notes/save"), &key, json!({"title": "Tea", "text": "80 degrees"}))
        .await
        .expect(200);
    drop(server);

    let server = folder.serve_with("", &["--database", &url]).await;
    assert_has(
        server.get(&format!("{ACME}/context"), &key).await.expect(200)["text"].as_str().unwrap(),
        "Tea",
    );
    assert_has(&server.get(&format!("{ACME}/context/notes__note?title=Tea"), &key).await.text, "80 degrees");

    execute(&url, "DROP TABLE keys").await;
    eventually("the key cannot be checked", async || {
        server.get(&format!("{ACME}/tools"), &key).await.status == 503
    })
    .await;
    server.get(&format!("{ACME}/tools"), "").await.expect(401);
    server.get("/healthz", "").await.expect(200);
}

#[tokio::test]
async fn usage_sums_up_each_scopes_own_calls() {
    const ACME: &str = "/v1/tenants/acme/envs/prod";
    let folder = Folder::with(&["unruly"]);
    let url = database(&folder).await;
    let server = folder
        .write("unruly.toml", "allow.calls = ['unruly__echo']")
        .serve_with("", &["--database", &url])
        .await;
    let relay = json!({"tool": "unruly__echo", "arguments": {"value": 1}});
    let mut fuel = 0;
    for (tool, arguments, status) in
        [("relay", relay.clone(), 200), ("relay", relay, 200), ("refuse", json!({}), 400)]
    {
        let reply = server.call("acme", &format!("unruly/{tool}?full=true"), arguments).await;
        fuel += reply.expect(status)["usage"]["fuel"].as_u64().unwrap();
        server.get(&format!("{ACME}/usage"), "").await.expect(200);
    }
    server.call("globex", "unruly/whoami", json!({})).await.expect(200);

    for (minutes, points, step_ms) in [(60, 60, 60_000), (10080, 240, 42 * 60_000)] {
        let usage = server.get(&format!("{ACME}/usage?minutes={minutes}"), "").await.expect(200);
        let all = usage["points"].as_array().unwrap();
        let sums = ["calls", "errors", "fuel"]
            .map(|key| all.iter().map(|it| it[key].as_u64().unwrap()).sum::<u64>());
        assert_eq!((all.len(), &usage["step_ms"], sums), (points, &json!(step_ms), [3, 1, fuel]));
    }
    let busiest = server.get("/v1/admin/usage", "").await.expect(200);
    let calls = |place: usize| json!([busiest["scopes"][place]["tenant"], busiest["scopes"][place]["calls"]]);
    assert_eq!([calls(0), calls(1)], [json!(["acme", 3]), json!(["globex", 1])]);
    server.get("/v1/admin/usage?minutes=0", "").await.refuses(422, "invalid_arguments", "from 1 to 10080");
}
