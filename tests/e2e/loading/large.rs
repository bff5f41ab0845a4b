//! Large plugins, such as those with an interpreter in them. Compiling one holds up nothing else.
#![cfg(unix)]

use std::fs;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use serde_json::json;
use toolcell::{CallOptions, Compiler, Digest, ErrorKind, Plugin, RuntimeBuilder};
use toolcell_catalog::internal::PluginLevel;
use toolcell_store::Store;
use toolcell_store::internal::{PluginsExt, StoredPlugin};

use crate::server::mcp::Wire;
use crate::support::{
    Folder, TOOLCELL, answering, assert_fails, assert_has, eventually, finish, names, note, wasm,
    with_section,
};

fn large(answer: &str) -> Vec<u8> {
    with_section(answering(answer), "ballast", &vec![0; 4 << 20])
}

/// A builder whose compiler starts on no large plugin until the file `go` is beside the folder.
fn held_up(folder: &Folder) -> RuntimeBuilder {
    let script = r#"wasm=$(mktemp "$1.XXXXXX"); cat > "$wasm"
        while [ "$(wc -c < "$wasm")" -gt 4000000 ] && [ ! -e "$1" ]; do sleep 0.05; done
        shift; exec "$@" < "$wasm""#;
    let gate = folder.aside("go");
    let arguments = ["-c", script, "sh", gate.to_str().unwrap(), TOOLCELL.to_str().unwrap(), "compile"];
    let compiler = Compiler::default().with_child("/bin/sh", arguments);
    folder.builder().no_compile_cache().compiler(compiler).watch()
}

#[tokio::test(flavor = "multi_thread")]
async fn at_the_start_only_its_own_calls_and_a_whole_catalog_wait() {
    let folder = Folder::with(&[]);
    for name in ["a", "b", "c", "tenants/acme/d"] {
        folder.write(&format!("{name}.wasm"), large(name));
    }
    folder.write("d.wasm", answering("overridden")).write("small.wasm", answering("small"));
    folder.write("tenants/acme/own.wasm", answering("own"));
    let runtime = held_up(&folder).build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();

    assert_eq!(scope.call("small", "run", "{}").await.unwrap(), json!("small"));
    assert_eq!(scope.call("own", "run", "{}").await.unwrap(), json!("own"));
    let (mut call, mut catalog) = (scope.call("d", "run", "{}").boxed(), scope.catalog().boxed());
    assert!(
        (&mut call).now_or_never().is_none()
            && (&mut catalog).now_or_never().is_none()
            && !runtime.is_ready()
    );

    fs::write(folder.aside("go"), "").unwrap();
    assert_eq!(call.await.unwrap(), json!("tenants/acme/d"));
    assert_eq!(names(&catalog.await), ["a__run", "b__run", "c__run", "d__run", "own__run", "small__run"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn later_a_small_plugin_overtakes_it() {
    let folder = Folder::with(&[]);
    let runtime = held_up(&folder).build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    eventually("it is ready", async || runtime.is_ready()).await;
    folder.write("a.wasm", large("a")).write("tenants/acme/b.wasm", large("b"));
    eventually("one is compiling", async || runtime.stats().compilations > 0).await;

    folder.write("tenants/acme/small.wasm", answering("small"));
    eventually("the small one is there", async || names(&scope.catalog().await) == ["small__run"]).await;
    assert_fails(scope.call("a", "run", "{}").await, ErrorKind::UnknownTool, "still being compiled");
    fs::write(folder.aside("go"), "").unwrap();
    eventually("all are there", async || scope.catalog().await.tools().len() == 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_stored_one_overrides_never_gets_its_grants() {
    let folder = Folder::with(&[]);
    let store = Store::in_folder(folder.aside("data")).unwrap();
    let put = async |tenant, wasm, settings: Option<&str>| {
        let (level, upload) = (PluginLevel::new(tenant, None).unwrap(), Plugin::new("tool", wasm).unwrap());
        let edit = |plugin: &mut StoredPlugin| {
            plugin.add_version(&upload, None, None);
            plugin.settings = settings.map(str::to_owned);
            Ok::<_, ()>(())
        };
        store.change_plugin((&level, "tool"), Some(&upload), edit).await.unwrap().unwrap();
    };
    put(None, answering("everyone's"), None).await;
    let runtime = held_up(&folder).stored_plugins(store.clone()).build().await.unwrap();
    eventually("it is ready", async || runtime.is_ready()).await;
    put(Some("acme"), large("own"), Some("allow.keyvalue = true")).await;
    eventually("it is compiling", async || runtime.stats().compilations > 1).await;

    let scope = runtime.scope("acme", "prod").unwrap();
    let soon = CallOptions::new().deadline(Instant::now() + Duration::from_millis(200));
    assert_fails(scope.call_with("tool", "run", "{}", soon).await, ErrorKind::Timeout, "loading");
    fs::write(folder.aside("go"), "").unwrap();
    assert_eq!(scope.call("tool", "run", "{}").await.unwrap(), json!("own"));
}

#[test]
fn its_compilation_is_announced_once() {
    let folder = Folder::with(&[]);
    folder.write("big.wasm", large("big"));
    let cache = folder.aside("cache");
    let [first, second] =
        [(); 2].map(|()| folder.run(&["call", "big", "run", "--cache", cache.to_str().unwrap()]));
    assert_has(&first.stderr, "compiling 'big' (4.");
    assert_has(&first.stderr, "compiled 'big' in ");
    assert_eq!((second.json(), &*second.stderr), (json!("big"), ""));
}

#[tokio::test]
async fn an_instance_that_fills_up_is_replaced_before_a_call_fails() {
    let folder = Folder::with(&[]);
    folder.write("unruly.wasm", with_section(wasm("unruly"), "ballast", &vec![0; 4 << 20]));
    let scope = folder.write("unruly.toml", "limits.memory = '24MiB'").scope().await;
    let grow_by_4_mib = async || scope.call("unruly", "scavenge", json!({"backwards": "x?!"})).await.unwrap();
    note(&scope, "a").await;
    grow_by_4_mib().await;
    assert_eq!(note(&scope, "b").await, json!(["a", "b"]));
    for _ in 0..6 {
        grow_by_4_mib().await;
    }
    assert_eq!(note(&scope, "c").await, json!(["c"]));
}

#[tokio::test]
async fn over_stdio_its_calls_and_the_first_list_wait_for_it_and_hold_up_no_other() {
    let (folder, big) = (Folder::with(&[]), large("held up in the cache"));
    folder.write("big.wasm", &big).write("small.wasm", answering("small"));
    let cache = folder.aside("cache");
    let command =
        |arguments: &[&str]| folder.command(&[arguments, &["--cache", cache.to_str().unwrap()]].concat());
    finish(&mut command(&["check"]), b"");
    // Opening a pipe waits for its other end.
    let mut entries = fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
    let entry = entries.find(|path| path.to_str().unwrap().contains(&Digest::of(&big).to_string())).unwrap();
    fs::remove_file(&entry).unwrap();
    finish(std::process::Command::new("mkfifo").arg(&entry), b"");

    let mut wire = Wire::to(command(&["serve", "--stdio"])).await;
    wire.request(4, "tools/list", json!({})).await;
    for (id, name) in [(1, "big__run"), (2, "small__typo"), (3, "small__run")] {
        wire.request(id, "tools/call", json!({"name": name})).await;
    }
    assert_eq!(wire.receive().await["id"], 3);

    drop(fs::File::create(entry).unwrap());
    let rest = [wire.response().await, wire.response().await, wire.response().await].concat();
    for words in ["held up in the cache", "small__typo", r#""name":"big__run""#] {
        assert_has(&rest, words);
    }
}
