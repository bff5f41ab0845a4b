//! The quota of a writable folder, and listings of a large one.

use std::fs;

use serde_json::{Value, json};
use toolcell::{ErrorKind, Scope};

use super::with_data;
use crate::support::{Folder, assert_fails, wasm};

async fn is_refused(scope: &Scope, operation: &str, arguments: Value) {
    let refusal =
        assert_fails(scope.call("greedy", operation, arguments).await, ErrorKind::Denied, "quota of 1 MiB");
    assert!(refusal.message().contains(r#"quota = "2 MiB""#), "{refusal}");
}

#[tokio::test]
async fn no_kind_of_write_passes_a_folders_quota_and_deleting_makes_room() {
    let folder = with_data(", write = true, quota = '1MiB'");
    let scope = folder.scope().await;
    let passes = async |operation, arguments| drop(scope.call("greedy", operation, arguments).await.unwrap());
    let size = |name: &str| folder.aside("data").join(name).metadata().unwrap().len();
    fs::write(folder.aside("data/theirs"), vec![0; 256 << 10]).unwrap();

    is_refused(&scope, "write", json!({"path": "/data/log", "kibibytes": 2000})).await;
    assert_eq!(size("log"), 768 << 10);
    passes("write", json!({"path": "/data/log", "kibibytes": 768, "offset": 0})).await;
    is_refused(&scope, "write", json!({"path": "/data/empty", "kibibytes": 0})).await;
    passes("change", json!({"how": "remove", "path": "/data/log"})).await;
    passes("write", json!({"path": "/data/log", "kibibytes": 500})).await;

    is_refused(&scope, "write", json!({"path": "/data/log", "kibibytes": 4, "offset": 1 << 30})).await;
    is_refused(&scope, "change", json!({"how": "resize", "path": "/data/sparse", "number": 1 << 30})).await;
    is_refused(&scope, "change", json!({"how": "link", "path": "/data/log", "to": "/data/twin"})).await;
    is_refused(&scope, "hide", json!({"path": "/data/gone", "files": 10, "kibibytes": 100})).await;
    is_refused(&scope, "change", json!({"how": "folders", "path": "/data/many", "number": 1000})).await;
    assert!((60..70).contains(&fs::read_dir(folder.aside("data/many")).unwrap().count()));
    assert_eq!(size("log"), 500 << 10);

    // Another runtime knows nothing of these writes, and finds them on the disk.
    is_refused(&folder.scope().await, "write", json!({"path": "/data/log", "kibibytes": 8})).await;
}

#[tokio::test]
async fn no_file_moves_between_grants_replacing_counts_and_the_default_is_a_gibibyte() {
    let folder = Folder::with(&["greedy"]);
    let (small, usual) = (folder.aside("small"), folder.aside("usual"));
    let dirs = format!(
        "allow.dirs = [{{ host = {small:?}, guest = '/data', write = true, shared = true, quota = '1MiB' }}, \
         {{ host = {usual:?}, guest = '/usual', write = true, shared = true }}]"
    );
    let scope = folder
        .write("greedy.toml", &dirs)
        .write("files.toml", &dirs)
        .write("files.wasm", wasm("files"))
        .scope()
        .await;
    let resize = async |length: u64| {
        scope
            .call("greedy", "change", json!({"how": "resize", "path": "/usual/large", "number": length}))
            .await
    };
    assert_fails(resize((1 << 30) + 1).await, ErrorKind::Denied, "quota of 1 GiB");
    resize(1 << 30).await.unwrap();
    for how in ["rename", "link"] {
        let moving = json!({"how": how, "path": "/usual/large", "to": "/data/large"});
        assert_fails(scope.call("greedy", "change", moving).await, ErrorKind::Tool, "Cross-device");
    }

    let write = async |length| {
        scope.call("files", "write", json!({"path": "/data/a", "text": "x".repeat(length)})).await
    };
    write(900_000).await.unwrap();
    write(1_000_000).await.unwrap();
    assert_fails(write(1_100_000).await, ErrorKind::Denied, "quota of 1 MiB");
    assert_eq!(small.join("a").metadata().unwrap().len(), 1_000_000);
}

#[tokio::test]
async fn open_listings_count_against_the_instances_memory() {
    let folder = with_data("");
    (0..1000).for_each(|file| fs::write(folder.aside("data").join(format!("{file:0200}")), "").unwrap());
    let scope = folder.scope().await;
    let list = async |times| {
        let options = toolcell::CallOptions::new().memory(4 << 20);
        scope
            .call_with("greedy", "list", json!({"path": "/data", "times": times, "wait_ms": 0}), options)
            .await
    };
    for _ in 0..5 {
        assert_eq!(list(10).await.unwrap(), json!(1000));
    }
    assert_fails(list(40).await, ErrorKind::Memory, "4 MiB");
}
