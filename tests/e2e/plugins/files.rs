//! What the `files` plugin needs the host for: a file's attributes, its lock, odd names and missing folders.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolcell::{ErrorKind, Scope};

use crate::support::{Folder, assert_fails, assert_has, finish};

/// The plugin with one writable folder for all tenants, and that folder.
fn granted(more: &str) -> (Folder, PathBuf) {
    let folder = Folder::with(&["files"]);
    let data = folder.aside("data");
    fs::create_dir(&data).unwrap();
    let dir = format!("{{ host = {data:?}, guest = '/data', write = true, shared = true }}");
    folder.write("files.toml", format!("allow.dirs = [{dir}]\n{more}"));
    (folder, data)
}

async fn passes(scope: &Scope, operation: &str, arguments: Value) -> Value {
    scope.call("files", operation, arguments).await.unwrap().value()
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old": old, "new": new})
}

fn put(path: &Path, text: &str, mode: u32) {
    fs::write(path, text).unwrap();
    // Only root can give a file away. For anyone else the owner stays, and is compared all the same.
    let _ = chown(path, Some(4321), Some(8765));
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

fn attributes(path: &Path) -> (u32, u32, u32, u64) {
    let file = path.metadata().unwrap();
    (file.mode(), file.uid(), file.gid(), file.nlink())
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names = Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[tokio::test]
async fn a_changed_file_keeps_its_mode_owner_and_links() {
    let (folder, data) = granted("");
    let scope = folder.scope().await;
    for (name, mode) in [("private", 0o600), ("script", 0o755), ("linked", 0o640), ("target", 0o660)] {
        put(&data.join(name), "one two", mode);
    }
    fs::hard_link(data.join("linked"), data.join("twin")).unwrap();
    symlink("target", data.join("alias")).unwrap();
    let names = names_in(&data);
    for (path, seen_at) in
        [("private", "private"), ("script", "script"), ("linked", "twin"), ("alias", "target")]
    {
        let (file, before) = (data.join(seen_at), attributes(&data.join(seen_at)));
        passes(&scope, "edit", edit(path, "two", "and a longer two")).await;
        assert_eq!((&*text(&file), attributes(&file)), ("one and a longer two", before), "{path}");
        passes(&scope, "write", json!({"path": path, "text": "3"})).await;
        assert_eq!((&*text(&file), attributes(&file)), ("3", before), "{path}");
    }
    assert_eq!(names_in(&data), names);

    passes(&scope, "write", json!({"path": "new", "text": ""})).await;
    fs::write(data.join("usual"), "").unwrap();
    assert_eq!(attributes(&data.join("new")), attributes(&data.join("usual")));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_changed_file_keeps_its_extended_attributes() {
    let (folder, data) = granted("");
    let (file, mut value) = (data.join("f"), [0; 4]);
    fs::write(&file, "old").unwrap();
    rustix::fs::setxattr(&file, "user.tag", b"blue", rustix::fs::XattrFlags::empty()).unwrap();
    passes(&folder.scope().await, "edit", edit("f", "old", "new")).await;
    rustix::fs::getxattr(&file, "user.tag", &mut value[..]).unwrap();
    assert_eq!((&*text(&file), &value), ("new", b"blue"));
}

#[tokio::test]
async fn new_content_does_not_inherit_the_right_to_run_as_the_owner() {
    let (folder, data) = granted("");
    let scope = folder.scope().await;
    ["alone", "linked"].iter().for_each(|name| put(&data.join(name), "", 0o6755));
    fs::hard_link(data.join("linked"), data.join("twin")).unwrap();
    for name in ["alone", "linked"] {
        passes(&scope, "write", json!({"path": name, "text": "new"})).await;
        assert_eq!(attributes(&data.join(name)).0, 0o100755);
    }
}

#[tokio::test]
async fn a_read_only_file_is_refused_and_no_link_leads_a_write_out() {
    let (folder, data) = granted("");
    let scope = folder.scope().await;
    put(&data.join("kept"), "old", 0o444);
    put(&folder.aside("outside"), "old", 0o644);
    symlink("kept", data.join("alias")).and_then(|()| symlink("../outside", data.join("out"))).unwrap();
    for (path, words) in [("kept", "is read-only"), ("alias", "is read-only"), ("out", "is refused")] {
        assert_fails(scope.call("files", "edit", edit(path, "old", "new")).await, ErrorKind::Tool, words);
        let written = scope.call("files", "write", json!({"path": path, "text": "new"})).await;
        assert_fails(written, ErrorKind::Tool, words);
        assert_eq!(text(&data.join(path)), "old");
    }
}

#[tokio::test]
async fn edits_from_several_scopes_at_once_are_all_applied() {
    let (folder, data) = granted("");
    let runtime = folder.runtime().await;
    let lines = |word| String::from_iter((0..12).map(|n| format!("{word} {n}.\n")));
    for is_linked in [false, true] {
        fs::write(data.join("f"), lines("old")).unwrap();
        if is_linked {
            fs::hard_link(data.join("f"), data.join("twin")).unwrap();
        }
        let change = async |n| {
            let scope = runtime.scope(format!("tenant{n}"), "prod").unwrap();
            passes(&scope, "edit", edit("f", &format!("old {n}."), &format!("new {n}."))).await
        };
        join_all((0..12).map(change)).await;
        assert_eq!(text(&data.join("f")), lines("new"));
    }
}

#[tokio::test]
async fn a_call_that_is_stopped_leaves_the_file_and_nothing_else() {
    let (folder, data) = granted("limits.fuel = 20_000_000");
    let (scope, before) = (folder.scope().await, "a ".repeat(2 << 20));
    fs::write(data.join("f"), &before).unwrap();
    let everywhere = json!({"path": "f", "old": "a", "new": "b", "all": true});
    assert_fails(scope.call("files", "edit", everywhere).await, ErrorKind::Fuel, "fuel limit");
    assert!(text(&data.join("f")) == before && names_in(&data) == ["f"]);
    File::open(data.join("f")).unwrap().try_lock().unwrap();
}

#[tokio::test]
async fn a_write_that_runs_out_of_room_loses_nothing() {
    let (folder, data) = granted("");
    let before = "a".repeat(1000);
    ["alone", "linked"].iter().for_each(|name| fs::write(data.join(name), &before).unwrap());
    fs::hard_link(data.join("linked"), data.join("twin")).unwrap();
    // This compiles the plugin, which could not be cached under the limit.
    assert_eq!(folder.run(&["call", "files", "list"]).code, 0);
    for path in ["alone", "linked"] {
        let growth = json!({"path": path, "old": "a", "new": "b".repeat(9000), "all": true}).to_string();
        let (unlimited, mut limited) =
            (folder.command(&["call", "files", "edit", &growth]), Command::new("sh"));
        limited.args(["-c", r#"trap '' XFSZ; ulimit -f 8192; exec "$0" "$@""#]).arg(unlimited.get_program());
        limited
            .args(unlimited.get_args())
            .envs(unlimited.get_envs().filter_map(|(name, it)| Some((name, it?))));
        assert_has(&finish(&mut limited, b"").stdout, "File too large");
        assert_eq!(text(&data.join(path)), before);
    }
    assert_eq!(names_in(&data), ["alone", "linked", "twin"]);
}

#[tokio::test]
async fn a_large_utf_16_file_is_edited_within_the_default_limits() {
    let (folder, data) = granted("");
    let utf_16 = |end| {
        let text = format!("\u{feff}{}{end}", "één regel\r\n".repeat(380_000));
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))
    };
    fs::write(data.join("f"), utf_16("old")).unwrap();
    passes(&folder.scope().await, "edit", edit("f", "old", "new")).await;
    assert!(fs::read(data.join("f")).unwrap() == utf_16("new"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_name_that_is_not_utf_8_hides_no_other() {
    let (folder, data) = granted("");
    let scope = folder.scope().await;
    fs::create_dir(data.join("in")).unwrap();
    let good = Vec::from_iter((10..40).map(|n| format!("{n}.txt")));
    let bad = [&b"caf\xe9.txt"[..], b"\xff"].map(OsStr::from_bytes);
    for name in good.iter().map(OsStr::new).chain(bad) {
        fs::write(data.join("in").join(name), "needle").unwrap();
    }
    let listing = passes(&scope, "list", json!({"path": "in"})).await;
    let listed = Vec::from_iter(listing["entries"].as_array().unwrap().iter().map(|it| &it["path"]));
    assert_eq!(json!([listed, listing["skipped"]]), json!([good, 2]));
    for (operation, arguments, list) in
        [("find", json!({"pattern": "*.txt"}), "entries"), ("search", json!({"text": "needle"}), "matches")]
    {
        let found = passes(&scope, operation, arguments).await;
        assert_eq!((found[list].as_array().unwrap().len(), &found["skipped"]), (30, &json!(2)));
    }
    let deleted = scope.call("files", "delete", json!({"path": "in", "recursive": true})).await;
    assert_fails(deleted, ErrorKind::Tool, "still holds a name that is not UTF-8");
}

#[tokio::test]
async fn a_missing_folder_fails_only_itself_and_only_while_it_is_missing() {
    let folder = Folder::with(&["files", "granted"]);
    let (usb, data) = (folder.aside("usb"), folder.aside("data"));
    let sidecar = format!(
        "allow.dirs = [{{ host = {usb:?}, guest = '/data/usb' }}, \
         {{ host = {data:?}, guest = '/data', write = true, shared = true }}]"
    );
    let scope = folder.write("files.toml", &sidecar).write("granted.toml", &sidecar).scope().await;
    let other_plugin = async |operation, arguments| scope.call("granted", operation, arguments).await;
    for content in ["first", "second"] {
        passes(&scope, "write", json!({"path": "/data/a", "text": "near"})).await;
        for path in ["a", "/data/usb/a"] {
            let read = scope.call("files", "read", json!({"path": path})).await;
            assert_fails(read, ErrorKind::Unavailable, "the granted folder /data/usb is missing");
        }
        assert_fails(
            scope.call("files", "read", json!({"path": "/data/b"})).await,
            ErrorKind::Tool,
            "not exist",
        );
        assert_eq!(
            passes(&scope, "folders", json!({})).await,
            json!([{"path": "/data/usb", "writable": false, "missing": true}, {"path": "/data", "writable": true}])
        );
        if content == "first" {
            assert_eq!(other_plugin("read_file", json!({"path": "/data/a"})).await.unwrap().value(), "near");
            assert!(other_plugin("write_file", json!({"path": "/data/usb", "text": ""})).await.is_err());
        }

        fs::create_dir(&usb).and_then(|()| fs::write(usb.join("a"), content)).unwrap();
        assert_eq!(passes(&scope, "read", json!({"path": "a"})).await["text"], content);
        if content == "first" {
            assert_eq!(
                other_plugin("read_file", json!({"path": "/data/usb/a"})).await.unwrap().value(),
                content
            );
        }
        fs::remove_dir_all(&usb).unwrap();
    }
    assert_eq!(names_in(&data), ["a"]);
}

#[tokio::test]
async fn a_link_that_is_moved_into_a_granted_folders_place_leads_nowhere() {
    let folder = Folder::with(&["files"]);
    let (data, outside) = (folder.aside("data"), folder.aside("outside"));
    let docs = data.join("docs");
    for (place, content) in [(&docs, "inside"), (&outside, "outside")] {
        fs::create_dir_all(place).and_then(|()| fs::write(place.join("a"), content)).unwrap();
    }
    symlink(&outside, data.join("link")).unwrap();
    let sidecar = format!(
        "allow.dirs = [{{ host = {data:?}, guest = '/data', write = true, shared = true }}, \
         {{ host = {docs:?}, guest = '/docs' }}]"
    );
    let scope = folder.write("files.toml", &sidecar).scope().await;
    assert_eq!(passes(&scope, "read", json!({"path": "/docs/a"})).await["text"], "inside");
    passes(&scope, "move", json!({"from": "docs", "to": "old"})).await;
    passes(&scope, "move", json!({"from": "link", "to": "docs"})).await;
    let read = scope.call("files", "read", json!({"path": "/docs/a"})).await;
    assert_fails(read, ErrorKind::Unavailable, "the granted folder /docs");
}
