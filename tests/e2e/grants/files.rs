//! Folders, variables and `wasi:config`.

mod protected;
mod sqlite_locks;

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use serde_json::json;
use toolcell::{Call, Decision, ErrorKind, Scope};
use toolcell_catalog::internal::CallExt;

use crate::support::{Folder, assert_fails, assert_has, assert_reports, eventually, finish, note};

async fn read(scope: &Scope, path: &str) -> Option<String> {
    scope.call("granted", "read_file", json!({"path": path})).await.ok().map(|text| text.parse().unwrap())
}

async fn write(scope: &Scope, path: &str) -> bool {
    scope.call("granted", "write_file", json!({"path": path, "text": "written"})).await.is_ok()
}

#[tokio::test]
async fn each_scope_gets_its_own_folder_and_cannot_leave_it() {
    let folder = Folder::with(&["granted"]);
    let (own, shelf) = (folder.aside("files/{tenant}/{env}"), folder.aside("shelf"));
    fs::create_dir(&shelf).unwrap();
    fs::write(shelf.join("book"), "read me").unwrap();
    fs::write(folder.aside("outside"), "private").unwrap();
    symlink("../outside", shelf.join("link")).unwrap();
    let dirs = format!(
        "{{ host = {own:?}, guest = '/data', write = true }}, {{ host = {shelf:?}, guest = '/shelf' }}"
    );
    let runtime = folder.write("granted.toml", format!("allow.dirs = [{dirs}]")).runtime().await;
    let (acme, globex) = (runtime.scope("acme", "prod").unwrap(), runtime.scope("globex", "prod").unwrap());

    assert!(write(&acme, "/data/a").await);
    assert_eq!(fs::read_to_string(folder.aside("files/acme/prod/a")).unwrap(), "written");
    assert_eq!(read(&globex, "/shelf/book").await.unwrap(), "read me");
    for path in ["/data/a", "/data/../../acme/prod/a", "/shelf/link", "/shelf/../outside"] {
        assert_eq!(read(&globex, path).await, None, "{path}");
    }
    assert!(!write(&acme, "/shelf/book").await && !write(&acme, "/shelf/new").await);
    let linked = acme.call("granted", "link", json!({"target": "../../globex", "path": "/data/l"})).await;
    assert!(linked.is_err() && !folder.aside("files/acme/prod/l").is_symlink());
}

#[tokio::test]
async fn a_writable_folder_at_the_root_reaches_other_tenants_only_if_it_is_shared() {
    let folder = Folder::with(&["granted"]);
    let sidecar = |more| {
        format!(
            "allow.dirs = [{{ host = {:?}, guest = '/data', write = true{more} }}]",
            folder.aside("files")
        )
    };
    let runtime = folder.write("granted.toml", sidecar("")).runtime().await;
    let acme = runtime.scope("acme", "prod").unwrap();
    assert!(write(&runtime.scope("default", "prod").unwrap(), "/data/a").await);
    assert_eq!(read(&acme, "/data/a").await, None);
    assert_reports(&acme.catalog().await, "say `shared = true`");

    folder.write("granted.toml", sidecar(", shared = true"));
    runtime.invalidate();
    assert_eq!(read(&acme, "/data/a").await.unwrap(), "written");
    // The root's grants were written for other code.
    folder.write("tenants/acme/granted.wasm", crate::support::wasm("granted"));
    runtime.invalidate();
    assert_eq!(read(&acme, "/data/a").await, None);
}

#[tokio::test]
async fn a_writable_folder_may_not_overlap_what_the_host_trusts() {
    let folder = Folder::with(&["granted"]);
    let settings = folder.aside("etc/toolcell.toml");
    fs::create_dir(folder.aside("etc")).unwrap();
    fs::write(&settings, "").unwrap();
    symlink(folder.path(), folder.aside("alias")).unwrap();
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/toolcell/sub").into();
    let inside = [folder.path().join("new/deeper"), folder.aside("alias"), folder.aside("missing/../etc")];
    for host in inside.into_iter().chain(["/".into(), cache, folder.aside("home/toolcell/data")]) {
        folder.write(
            "granted.toml",
            format!("allow.dirs = [{{ host = {host:?}, guest = '/d', write = true }}]"),
        );
        let report = folder.run(&["check", "--config", settings.to_str().unwrap()]).json();
        assert_eq!(report["total_tools"], 0, "{host:?}");
        assert_has(
            report["tool_errors"]["granted.wasm"].as_str().unwrap(),
            "its writable folder /d overlaps",
        );
    }
}

#[tokio::test]
async fn a_missing_folder_is_told_to_the_operator() {
    let folder = Folder::with(&["granted", "files"]);
    folder.write(
        "granted.toml",
        format!("allow.dirs = [{{ host = {:?}, guest = '/d' }}]", folder.aside("gone")),
    );
    let scope = folder.scope().await;
    assert_fails(
        scope.call("granted", "variables", "").await,
        ErrorKind::Unavailable,
        "could not open its folder /d",
    );
    let line = r#"files.toml:  [allow] dirs = [{ host = "FOLDER", guest = "/data" }]"#;
    assert_fails(scope.call("files", "read", json!({"path": "a"})).await, ErrorKind::Denied, line);
}

#[tokio::test]
async fn a_failure_that_the_host_caused_keeps_its_retry_hint() {
    // Stands in for a granted service that fails the guest.
    let hook = async |call: Call| {
        call.note_outage();
        Decision::Allow
    };
    let folder = Folder::with(&["unruly"]);
    let runtime = folder.builder().hook(hook).build().await.unwrap();
    let refused = runtime.scope("acme", "prod").unwrap().call("unruly", "refuse", "").await;
    let error = assert_fails(refused, ErrorKind::Unavailable, "not today");
    assert_eq!(error.retry_after(), Some(Duration::from_millis(1500)));
}

#[tokio::test]
async fn a_failure_for_want_of_a_grant_has_no_retry_hint() {
    let hook = async |call: Call| {
        call.note_refusal("it has no grant");
        Decision::Allow
    };
    let folder = Folder::with(&["unruly"]);
    let runtime = folder.builder().hook(hook).build().await.unwrap();
    let refused = runtime.scope("acme", "prod").unwrap().call("unruly", "refuse", "").await;
    assert_eq!(assert_fails(refused, ErrorKind::Denied, "it has no grant").retry_after(), None);
}

#[test]
fn a_plugin_sees_its_own_variables_and_settings() {
    let folder = Folder::with(&["granted"]);
    let call = |operation| {
        finish(folder.command(&["call", "granted", operation]).envs([("LANG", "eo"), ("TOKEN", "t")]), b"")
            .json()
    };
    assert_eq!([call("variables"), call("config")], [json!({}), json!({})]);
    folder.write(
        "granted.toml",
        "allow.env = ['LANG', 'UNSET']\n[config]\nunits = 'metric'\napi = { retries = 3, tags = ['a'] }",
    );
    assert_eq!(call("variables"), json!({"LANG": "eo"}));
    assert_eq!(
        call("config"),
        json!({"units": "metric", "api.retries": "3", "api.tags": r#"["a"]"#, "LANG": "eo"})
    );
}

#[tokio::test]
async fn changing_a_grant_retires_the_instances_that_had_it_and_no_others() {
    let folder = Folder::with(&["unruly"]);
    let runtime = folder.builder().watch().build().await.unwrap();
    let (acme, globex) = (runtime.scope("acme", "prod").unwrap(), runtime.scope("globex", "prod").unwrap());
    let grant = async |sidecar| {
        folder.write("tenants/acme/unruly.toml", sidecar);
        assert!(runtime.reload(&acme).await.is_ok());
    };
    grant("allow.env = ['LANG']").await;
    note(&acme, "old").await;
    note(&globex, "old").await;
    grant("allow.env = ['LANG'] # as before").await;
    assert_eq!(runtime.stats().warm_instances, 2);

    grant("allow.env = []").await;
    assert_eq!(runtime.stats().warm_instances, 1);
    grant("allow.env = ['LANG']").await;
    assert_eq!(
        [note(&acme, "new").await, note(&globex, "new").await],
        [json!(["new"]), json!(["old", "new"])]
    );
}

#[tokio::test]
async fn a_writable_folder_may_not_hold_what_the_plugin_folder_links_to() {
    for (link, target) in
        [("tenants/globex", "files/globex"), ("tenants/globex/granted.toml", "hop"), ("tenants", "files")]
    {
        let folder = Folder::with(&["granted"]);
        let (files, link) = (folder.aside("files"), folder.path().join(link));
        fs::create_dir_all(files.join("globex"))
            .and_then(|()| fs::create_dir_all(link.parent().unwrap()))
            .unwrap();
        symlink(files.join("not-yet.toml"), folder.aside("hop")).unwrap();
        symlink(folder.aside(target), link).unwrap();
        let dir = format!("{{ host = {files:?}, guest = '/d', write = true, shared = true }}");
        folder.write("granted.toml", format!("allow.dirs = [{dir}]"));
        let watched = folder.builder().watch().build().await.unwrap();
        eventually("the first load has ended", async || watched.is_ready()).await;
        for scope in [folder.scope().await, watched.scope("acme", "prod").unwrap()] {
            assert_reports(&scope.catalog().await, "its writable folder /d overlaps");
        }
    }
}
