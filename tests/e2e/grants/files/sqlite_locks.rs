//! The folders by which SQLite locks a database. `tests/interop/test_debugging.py` has a real SQLite.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::Folder;

#[tokio::test]
async fn only_a_databases_stale_lock_is_removed() {
    let folder = Folder::with(&["wanderer"]);
    let data = folder.aside("data");
    let sidecar = format!(
        "isolation = 'fresh'\n[allow]\ndirs = [{{ host = {data:?}, guest = '/d', write = true, shared = true }}]"
    );
    let scope = folder.write("wanderer.toml", sidecar).scope().await;
    let walk =
        async |steps: &[&str]| scope.call("wanderer", "walk", json!({"steps": steps})).await.unwrap().value();
    let is_taken = async |name: &str| walk(&[&format!("mkdir /d/{name}.lock")]).await == json!([null]);
    fs::create_dir(&data).unwrap();
    for (name, content) in [("a", "SQLite format 3\0"), ("new.db", ""), ("job", ""), ("notes.db", "text")] {
        fs::write(data.join(name), content).unwrap();
        let is_database = matches!(name, "a" | "new.db");
        assert_eq!((is_taken(name).await, is_taken(name).await), (true, is_database), "{name}");
    }

    // Another program's lock holds until it is old.
    fs::create_dir(data.join("a.lock")).unwrap();
    assert!(!is_taken("a").await);
    File::open(data.join("a.lock"))
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(3600))
        .unwrap();
    assert!(is_taken("a").await);

    let steps = [
        "mkdir /d/a.lock",
        "mkdir /d/a.lock",
        "exists /d/a.lock",
        "rmdir /d/job.lock/../a.lock",
        "mkdir /d/a.lock",
    ];
    let failed =
        |all: Value| Vec::from_iter(all.as_array().unwrap().iter().map(|it| it.is_string() || *it == false));
    assert_eq!(failed(walk(&steps).await), [false, true, false, false, false]);

    // While there is a journal to roll back, the lock holds and has no folder.
    fs::write(data.join("a-journal"), "").unwrap();
    let steps =
        ["mkdir /d/a.lock", "mkdir /d/a.lock", "exists /d/a.lock", "rmdir /d/a.lock", "mkdir /d/a.lock"];
    assert_eq!(failed(walk(&steps).await), [false, true, true, false, false]);
}
