//! A database file that is cut off or damaged, a clock that is wrong, and a backup that is interrupted.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use toolcell::ScopeId;
use toolcell_store::{AuditLog, Store};

use crate::support::database::{database, execute, texts};
use crate::support::{Folder, assert_has, eventually, finish};

const DAY: Duration = Duration::from_secs(24 * 3600);

fn file_of(folder: &Folder) -> PathBuf {
    folder.aside("home/toolcell/data/toolcell.db")
}

/// Overwrites the first page of the table of keys.
async fn damage_keys(folder: &Folder) {
    let url = format!("sqlite:{}", file_of(folder).display());
    let page = texts(&url, "SELECT CAST(rootpage AS TEXT) FROM sqlite_schema WHERE name = 'keys'").await;
    execute(&url, "PRAGMA wal_checkpoint(TRUNCATE)").await;
    let mut file = File::options().write(true).open(file_of(folder)).unwrap();
    file.seek(SeekFrom::Start((page[0].parse::<u64>().unwrap() - 1) * 4096)).unwrap();
    file.write_all(&[0xff; 4096]).unwrap();
}

#[tokio::test]
async fn a_file_that_was_cut_off_starts_no_server_and_is_left_as_it_is() {
    let folder = Folder::with(&[]);
    folder.key("--admin");
    for length in [8192, 4096, 100, 1, 0] {
        File::options().write(true).open(file_of(&folder)).unwrap().set_len(length).unwrap();
        let refused = finish(&mut folder.serve_command(""), b"");
        assert_eq!(refused.code, 1);
        assert_has(&refused.stderr, "Restore it from a backup");
        assert_eq!(folder.run(&["keys", "create", "--admin"]).code, 1);
        assert_eq!(file_of(&folder).metadata().unwrap().len(), length);
    }
    fs::remove_file(file_of(&folder)).unwrap();
    let key = folder.key("--admin");
    folder.serve().await.get("/v1/key", &key).await.expect(200);
}

#[tokio::test]
async fn a_node_with_a_damaged_file_is_not_ready_and_does_not_start_again() {
    let folder = Folder::with(&[]);
    let key = folder.key("--admin");
    let mut server = folder.serve().await;
    server.get("/v1/key", &key).await.expect(200);
    damage_keys(&folder).await;
    eventually("it is not ready", async || server.get("/readyz", "").await.status != 200).await;
    server.get("/readyz", "").await.refuses(503, "unavailable", "damaged");
    server.kill();
    assert_has(&finish(&mut folder.serve_command(""), b"").stderr, "Restore it from a backup");
}

#[tokio::test]
async fn a_clock_far_ahead_erases_only_what_had_expired_before_and_is_believed_after_a_week() {
    let folder = Folder::with(&["text"]);
    let url = database(&folder).await;
    let (store, scope) = (Store::at_url(&url).unwrap(), ScopeId::new("acme", "prod").unwrap());
    let entries = async || store.audit_trail(&scope, None, 100).await.unwrap().len();
    let age_all_by = async |time: Duration| {
        let ms = time.as_millis();
        execute(&url, &format!("UPDATE audit SET time_ms = time_ms - {ms}")).await;
        execute(
            &url,
            &format!(
                "UPDATE clock SET jumped_from_ms = jumped_from_ms - {ms}, jumped_to_ms = jumped_to_ms - {ms}, \
                 read_ms = read_ms - {ms}"
            ),
        )
        .await;
    };
    let start_and_call = async |retention| {
        let log = AuditLog::start(store.clone(), retention);
        let runtime = folder.builder().audit(log.clone()).build().await.unwrap();
        runtime.scope("acme", "prod").unwrap().call("text", "stats", json!({"text": ""})).await.unwrap();
        log.flush().await.unwrap();
        log
    };
    start_and_call(1000 * DAY).await;
    age_all_by(31 * DAY).await;
    execute(&url, "INSERT INTO audit (time_ms, tenant, env, entries) SELECT time_ms + 2678400000, tenant, env, entries FROM audit").await;
    execute(&url, "UPDATE clock SET read_ms = read_ms + 2678400000").await;
    assert_eq!(entries().await, 2);

    // To the next starts, it looks as if the clock had jumped by 40 days. The older entry had expired before that.
    age_all_by(40 * DAY).await;
    let log = start_and_call(30 * DAY).await;
    eventually("the older entry is gone", async || entries().await <= 2).await;
    drop(log);
    // A second start, after a pause in the same week, must not take the first one's clock for right.
    age_all_by(2 * DAY).await;
    execute(
        &url,
        "INSERT INTO audit (time_ms, tenant, env, entries) SELECT 0, tenant, env, entries FROM audit LIMIT 1",
    )
    .await;
    let log = start_and_call(30 * DAY).await;
    eventually("it has pruned again", async || entries().await <= 3).await;
    assert_eq!(entries().await, 3);
    drop(log);

    execute(&url, &format!("UPDATE clock SET jumped_to_ms = jumped_to_ms - {}", (8 * DAY).as_millis())).await;
    let _log = start_and_call(30 * DAY).await;
    eventually("the clock is believed", async || entries().await == 3).await;
}

#[tokio::test]
async fn an_interrupted_backup_leaves_nothing_and_a_killed_ones_remains_go_with_the_next() {
    let folder = Folder::with(&[]);
    folder.key("--admin");
    let url = format!("sqlite:{}", file_of(&folder).display());
    execute(&url, "CREATE TABLE ballast AS SELECT zeroblob(100000000)").await;
    let (backups, target) = (folder.aside("backups"), folder.aside("backups/copy.db"));
    let names = || Vec::from_iter(fs::read_dir(&backups).into_iter().flatten().map(|it| it.unwrap().path()));
    let interrupt = |signal: &str| {
        // The signal may come too late, and the backup then stands whole.
        let was_in_time = (0..20).any(|_| {
            let _ = fs::remove_file(&target);
            let mut child = folder.command(&["backup"]).arg(&target).spawn().unwrap();
            while !names().iter().any(|it| it == &target || it.join("backup.part").exists()) {}
            std::process::Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap();
            !child.wait().unwrap().success() && !target.exists()
        });
        assert!(was_in_time);
    };
    interrupt("TERM");
    assert!(names().is_empty());
    interrupt("KILL");
    assert_eq!(names().len(), 1);
    assert_eq!(finish(folder.command(&["backup"]).arg(&target), b"").code, 0);
    assert_eq!(names(), [target]);
}
