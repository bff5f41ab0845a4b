//! Hot reload, by the watcher, the route, the command and the built-in tool.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolcell::{CallOptions, Compiler, ErrorKind, Scope};

use crate::server::mcp::Wire;
use crate::support::{
    Folder, Server, TOOLCELL, answering, assert_fails, assert_has, builder, eventually, names, start_note,
    wasm,
};

async fn answer(scope: &Scope) -> Value {
    scope.call("a", "run", "").await.map_or(Value::Null, |output| output.value())
}

/// Waits for the new answer, and accepts only the old one until then.
async fn turns(scope: &Scope, old: impl Into<Value>, new: &str) {
    let old = old.into();
    eventually(&format!("the answer is {new}"), async || {
        let answer = answer(scope).await;
        assert!(answer == old || answer == new, "{answer}");
        answer == new
    })
    .await;
}

/// The real compiler, which starts only while a file exists.
fn gated_compiler(folder: &Folder) -> (PathBuf, Compiler) {
    let gate = folder.aside("gate");
    fs::write(&gate, "").unwrap();
    let script =
        format!(r#"until [ -e {gate:?} ]; do /bin/sleep 0.05; done; exec {:?} compile "$@""#, *TOOLCELL);
    (gate, Compiler::default().with_child("/bin/sh", ["-c", script.as_str(), "sh"]))
}

#[tokio::test]
async fn the_watcher_sees_every_way_of_changing_a_file() {
    let folder = Folder::with(&[]);
    let (root, file) = (folder.path().join("later"), folder.path().join("later/a.wasm"));
    let scope = builder().plugins(&root).watch().build().await.unwrap().scope("acme", "prod").unwrap();
    folder.write("later/a.wasm", answering("1"));
    turns(&scope, Value::Null, "1").await;

    let modified = file.metadata().unwrap().modified().unwrap();
    let mut same_size = File::options().write(true).open(&file).unwrap();
    same_size.write_all(&answering("2")).and_then(|()| same_size.set_modified(modified)).unwrap();
    turns(&scope, "1", "2").await;

    let (mut copy, whole) = (File::create(&file).unwrap(), answering("3"));
    copy.write_all(&whole[..whole.len() / 2]).unwrap();
    eventually("the half is reported", async || !scope.catalog().await.diagnostics().is_empty()).await;
    assert_eq!(answer(&scope).await, "2");
    copy.write_all(&whole[whole.len() / 2..]).unwrap();
    turns(&scope, "2", "3").await;
    assert_eq!(scope.catalog().await.diagnostics(), []);

    folder.write("later/a.wasm.tmp", answering("1"));
    fs::rename(&file, root.join("a.wasm~"))
        .and_then(|()| fs::rename(root.join("a.wasm.tmp"), &file))
        .unwrap();
    turns(&scope, "3", "1").await;

    folder.write("later/tenants/acme/prod/a.wasm", answering("2"));
    turns(&scope, "1", "2").await;
    fs::remove_dir_all(&root).unwrap();
    eventually("the tool is gone", async || scope.catalog().await.tools().is_empty()).await;
}

#[tokio::test]
async fn the_watcher_follows_swapped_links() {
    let folder = Folder::with(&[]);
    let swap = |link: &str, target: &str| {
        symlink(target, folder.path().join("new")).unwrap();
        fs::rename(folder.path().join("new"), folder.path().join(link)).unwrap();
    };
    folder.write("volume/..1/a.wasm", answering("1")).write("volume/..2/a.wasm", answering("2"));
    folder.write("release/a.wasm", answering("3"));
    swap("volume/..data", "..1");
    swap("volume/a.wasm", "..data/a.wasm");
    swap("current", "volume");
    let runtime = builder().plugins(folder.path().join("current")).watch().build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    eventually("the first load has ended", async || runtime.is_ready()).await;
    assert_eq!(answer(&scope).await, "1");

    swap("volume/..data", "..2");
    turns(&scope, "1", "2").await;
    swap("current", "release");
    turns(&scope, "2", "3").await;
}

#[tokio::test]
async fn a_call_in_flight_ends_on_code_that_was_removed() {
    let folder = Folder::with(&["unruly"]);
    let runtime = folder.builder().watch().builtin_tools().build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    let running = start_note(&scope, json!({"text": "old", "wait_ms": 1000}), CallOptions::new()).await;
    fs::remove_file(folder.path().join("unruly.wasm")).unwrap();
    runtime.reload(&scope).await;

    assert_eq!(names(&scope.catalog().await), ["list_tools", "reload_tools"]);
    assert_fails(scope.call("unruly", "note", "").await, ErrorKind::UnknownTool, "unknown component tool");
    assert_eq!(running.await.unwrap().unwrap(), json!(["old"]));
}

#[tokio::test]
async fn two_hundred_reloads_under_load_lose_no_call_and_mix_no_versions() {
    let (folder, versions) = (Folder::with(&[]), ["old".repeat(99), "new".repeat(99)]);
    let wasm = versions.clone().map(|text| answering(&text));
    let server = folder.write("a.wasm", &wasm[0]).serve().await;
    // `step` is twice the number of finished reloads, plus one while the next is under way.
    let (step, calls) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let callers = join_all(["acme", "acme", "globex", "initech"].map(async |tenant| {
        while let before @ ..400 = step.load(SeqCst) {
            let answer = server.call(tenant, "a/run", json!({})).await.expect(200);
            let version =
                versions.iter().position(|text| answer == *text).unwrap_or_else(|| panic!("{answer}"));
            if before % 2 == 0 && step.load(SeqCst) == before {
                assert_eq!(version, before / 2 % 2);
            }
            calls.fetch_add(1, SeqCst);
        }
    }));
    let reloads = async {
        for round in 1..=200 {
            step.fetch_add(1, SeqCst);
            folder.write("a.wasm", &wasm[round % 2]);
            assert_eq!(server.reload().await["ok"], true);
            step.fetch_add(1, SeqCst);
            assert_eq!(server.call("acme", "a/run", json!({})).await.expect(200), versions[round % 2]);
        }
    };
    tokio::join!(callers, reloads);
    assert!(calls.into_inner() >= 200);
}

#[tokio::test]
async fn only_what_changed_is_compiled_and_nothing_waits_for_it() {
    let folder = Folder::with(&[]);
    let (gate, compiler) = gated_compiler(&folder);
    folder.write("a.wasm", answering("1")).write("b.wasm", answering("b")).write("c.wasm", answering("b"));
    let runtime = folder.builder().no_compile_cache().compiler(compiler).watch().build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    runtime.reload(&scope).await;
    assert_eq!(runtime.stats().compilations, 2);

    fs::remove_file(&gate).unwrap();
    folder.write("a.wasm", answering("2"));
    eventually("the compiler has started", async || runtime.stats().compilations == 3).await;
    fs::remove_file(folder.path().join("c.wasm")).unwrap();
    eventually("the removal is live", async || names(&scope.catalog().await) == ["a__run", "b__run"]).await;
    assert_eq!(answer(&runtime.scope("newcomer", "prod").unwrap()).await, "1");

    fs::write(&gate, "").unwrap();
    assert!(runtime.reload(&scope).await.is_ok());
    assert_eq!((answer(&scope).await, runtime.stats().compilations), (json!("2"), 3));
}

#[tokio::test]
async fn an_override_that_is_compiling_costs_its_tenant_no_tool_and_lends_old_code_no_grant() {
    let folder = Folder::with(&[]);
    let (gate, compiler) = gated_compiler(&folder);
    folder.write("a.wasm", answering("1")).write("b.wasm", answering("1"));
    let runtime = folder.builder().no_compile_cache().compiler(compiler).watch().build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    eventually("the first load has ended", async || runtime.is_ready()).await;

    fs::remove_file(&gate).unwrap();
    folder.write("_acme/a.wasm", answering("2")).write("_acme/c.wasm", answering("1"));
    folder.write("_acme/b.wasm", answering("2")).write("_acme/b.toml", "allow.hosts = ['*']");
    fs::create_dir(folder.path().join("tenants")).unwrap();
    fs::rename(folder.path().join("_acme"), folder.path().join("tenants/acme")).unwrap();
    eventually("known content is live", async || names(&scope.catalog().await) == ["a__run", "c__run"]).await;
    fs::write(&gate, "").unwrap();
    turns(&scope, "1", "2").await;
}

#[tokio::test]
async fn a_slow_first_load_holds_up_no_revocation() {
    let folder = Folder::with(&[]);
    let (gate, compiler) = gated_compiler(&folder);
    let start = async || {
        let builder = folder.builder().compile_cache(folder.aside("cache")).compiler(compiler.clone());
        builder.watch().build().await.unwrap()
    };
    folder.write("a.wasm", answering("1"));
    assert_eq!(answer(&start().await.scope("acme", "prod").unwrap()).await, "1");

    fs::remove_file(&gate).unwrap();
    folder.write("tenants/globex/slow.wasm", answering("2"));
    let runtime = start().await;
    let scope = runtime.scope("acme", "prod").unwrap();
    assert_eq!(answer(&scope).await, "1");
    folder.write("enabled.json", "[]");
    eventually("the tool is gone", async || scope.catalog().await.tools().is_empty()).await;
    assert!(!runtime.is_ready());
}

#[tokio::test]
async fn the_watcher_sees_a_change_that_undoes_an_explicit_reload() {
    let folder = Folder::with(&[]);
    let runtime = folder.builder().watch().build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    eventually("the first load has ended", async || runtime.is_ready()).await;
    for _ in 0..3 {
        folder.write("bad.wasm", "junk");
        assert!(!runtime.reload(&scope).await.is_ok());
        fs::remove_file(folder.path().join("bad.wasm")).unwrap();
        eventually("the file is gone", async || scope.catalog().await.diagnostics().is_empty()).await;
    }
}

#[tokio::test]
async fn reloading_a_scope_takes_up_its_change_and_shows_no_other_tenants_fault() {
    for is_watched in [false, true] {
        let folder = Folder::with(&[]);
        folder.write("tenants/acme/a.wasm", answering("1")).write("tenants/globex/bad.wasm", "junk");
        let builder = if is_watched { folder.builder().watch() } else { folder.builder() };
        let runtime = builder.build().await.unwrap();
        let [acme, globex] = ["acme", "globex"].map(|tenant| runtime.scope(tenant, "prod").unwrap());
        eventually("the first load has ended", async || runtime.is_ready()).await;
        assert_eq!(answer(&acme).await, "1");

        folder.write("tenants/acme/a.wasm", answering("2"));
        let report = runtime.reload_scope(&acme).await;
        assert_eq!(answer(&acme).await, "2");
        assert_eq!(report.diagnostics().count(), 0, "{report}");
        assert_has(&runtime.reload_scope(&globex).await.to_string(), "tenants/globex/bad.wasm");
    }
}

#[tokio::test]
async fn the_compiler_is_a_child_with_limits_and_the_server_outlives_it() {
    for (limit, words) in
        [("timeout = '20ms'", "did not compile within 20ms"), ("memory = '8MiB'", "more than its 8 MiB")]
    {
        let folder = Folder::with(&["jq"]);
        let mut command = folder.serve_command(&format!("compiler.{limit}"));
        let server = Server::start(command.arg("--cache").arg(folder.aside("cache"))).await;
        assert_has(server.reload().await["tool_errors"]["jq.wasm"].as_str().unwrap(), words);
        let threads = || fs::read_dir(format!("/proc/{}/task", server.id())).unwrap().flatten();
        let children =
            || threads().flat_map(|it| fs::read_to_string(it.path().join("children"))).collect::<String>();
        eventually("the child is gone", async || children().is_empty()).await;
    }
}

#[tokio::test]
async fn the_command_finds_the_server_and_prints_its_whole_state() {
    let folder = Folder::with(&["text"]);
    assert_has(&folder.run(&["reload"]).stderr, "no server is running on this data folder");
    let server = folder.serve().await;
    folder.write("enabled.json", r#"["text__stats", "ghost"]"#);
    let warned = folder.run(&["reload"]);
    let report = warned.json();
    assert_eq!(
        (warned.code, &report["tools"], &report["missing_enabled"]),
        (0, &json!(["text__stats"]), &json!(["ghost"]))
    );

    folder.write("tenants/globex/bad.wasm", "junk");
    for _ in 0..2 {
        let failed = folder.run(&["reload", "--url", &server.address]);
        assert_eq!(failed.code, 1);
        assert_has(
            failed.json()["tool_errors"]["tenants/globex/bad.wasm"].as_str().unwrap(),
            "not binary WebAssembly",
        );
    }
    server.logs("tenants/globex/bad.wasm: it is not binary").await;
    let (key, caller) = (folder.key("--tenant acme --role manage"), folder.key(""));
    assert_has(&folder.run(&["reload", "--key", &caller]).stderr, "may not reload");
    assert_has(&folder.run(&["reload"]).stderr, "the server needs a key");
    assert_has(&folder.run(&["reload", "--key", &key]).stderr, "Name those with --tenant and --env");
    assert_eq!(folder.run(&["reload", "--tenant", "acme", "--key", &key]).json()["ok"], true);
}

#[tokio::test]
async fn a_model_reloads_its_tools_and_its_client_is_told() {
    let folder = Folder::with(&[]);
    let mut wire = Wire::open(&folder).await;
    let listed = |answer: &Value| {
        Vec::from_iter(answer["tools"].as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    assert_eq!(
        listed(&wire.call("list_tools", json!({})).await["result"]["structuredContent"]),
        ["list_tools", "reload_tools"]
    );

    folder.write("text.wasm", wasm("text")).write("enabled.json", r#"["text__stats"]"#);
    let mut messages = [wire.call("reload_tools", json!({})).await, wire.receive().await];
    messages.sort_by_key(|message| message["id"].is_null());
    assert_eq!(messages[0]["result"]["structuredContent"]["tools"], json!(["text__stats"]));
    assert_eq!(messages[1]["method"], "notifications/tools/list_changed");

    wire.request(2, "tools/list", json!({})).await;
    let over_mcp = listed(&wire.receive().await["result"]);
    assert_eq!(over_mcp, ["text__stats", "list_tools", "reload_tools"]);
    assert_eq!(listed(&wire.call("list_tools", json!({})).await["result"]["structuredContent"]), over_mcp);
}
