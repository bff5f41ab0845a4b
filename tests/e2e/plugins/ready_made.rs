//! The plugins that ship, as components under the default limits. Their own crates test the details.

use serde_json::json;
use toolcell::ErrorKind;

use crate::support::{Folder, Server, Site, assert_fails, assert_has, eventually, finish};

#[tokio::test]
async fn jq_queries_a_large_document_and_keeps_long_numbers() {
    let folder = Folder::with(&["jq"]);
    let scope = folder.scope().await;
    let orders: Vec<_> =
        (0..50_000).map(|id| json!({"id": id, "city": (["Oslo", "Lima"][id % 2]), "total": 2.5})).collect();
    let filter = "group_by(.city)[] | {city: .[0].city, total: (map(.total) | add)}";
    assert_eq!(
        scope.call("jq", "query", json!({"filter": filter, "input": orders})).await.unwrap(),
        json!({"results": [{"city": "Lima", "total": 62_500}, {"city": "Oslo", "total": 62_500}]})
    );
    let long =
        scope.call("jq", "query", r#"{"filter": "-.", "input": 123456789012345678901234567890}"#).await;
    assert_eq!(long.unwrap().json(), r#"{"results":[-123456789012345678901234567890]}"#);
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

#[tokio::test]
async fn fetch_gives_a_page_as_markdown() {
    let (site, folder) = (Site::start().await, Folder::with(&["fetch"]));
    let scope = folder.write("fetch.toml", format!("allow.hosts = ['{}']", site.host)).scope().await;
    let page = scope.call("fetch", "get", json!({"url": site.url("/redirect?/page")})).await.unwrap().value();
    assert_eq!((&page["title"], &page["url"]), (&json!("Tea"), &json!(site.url("/page"))));
    assert_eq!(page["content"], format!("# Green tea\n\nSteep it [briefly]({}).", site.url("/how")));
}

#[tokio::test]
async fn files_works_within_its_folders() {
    let folder = Folder::with(&["files"]);
    let dirs = format!(
        "{{ host = {0:?}, guest = '/data', write = true }}, {{ host = {0:?}, guest = '/view' }}",
        folder.aside("{tenant}")
    );
    let scope = folder.write("files.toml", format!("allow.dirs = [{dirs}]")).scope().await;
    let call = async |operation, arguments| scope.call("files", operation, arguments).await;
    call("write", json!({"path": "a/b.txt", "text": "one two"})).await.unwrap();
    call("edit", json!({"path": "/data/a/b.txt", "old": "two", "new": "2"})).await.unwrap();
    call("move", json!({"from": "a/b.txt", "to": "a/c.txt"})).await.unwrap();
    assert_eq!(std::fs::read_to_string(folder.aside("acme/a/c.txt")).unwrap(), "one 2");
    assert_eq!(call("read", json!({"path": "/view/a/c.txt"})).await.unwrap().value()["text"], "one 2");
    assert_eq!(
        call("search", json!({"text": "one"})).await.unwrap().value()["matches"][0]["path"],
        "/data/a/c.txt"
    );
    let folders = call("folders", json!({})).await.unwrap().to_string();
    assert_has(&folders, r#"{"path":"/data","writable":true},{"path":"/view","writable":false}"#);
    for (operation, arguments) in
        [("write", json!({"path": "/view/x", "text": ""})), ("delete", json!({"path": "/view/a/c.txt"}))]
    {
        assert_has(call(operation, arguments).await.unwrap_err().message(), "write = true");
    }
    assert_has(call("read", json!({"path": "../../etc/passwd"})).await.unwrap_err().message(), "outside");
    call("delete", json!({"path": "a", "recursive": true})).await.unwrap();
    assert_eq!(std::fs::read_dir(folder.aside("acme")).unwrap().count(), 0);
}

#[tokio::test]
async fn time_knows_the_clock_and_the_zones() {
    let folder = Folder::with(&["time"]);
    let catalog = folder.scope().await.catalog().await;
    let seconds = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (before, now) = (seconds(), catalog.dispatch("time__now", "").await);
    assert!((before..=seconds()).contains(&now["unix"].as_u64().unwrap()), "{now}");
    let converted = catalog
        .dispatch(
            "time__convert",
            json!({"time": "2026-07-01T12:00", "from": "Europe/London", "to": "Asia/Kolkata"}),
        )
        .await;
    assert_has(converted["to"]["time"].as_str().unwrap(), "2026-07-01T16:30:00+05:30");
}

#[tokio::test]
async fn time_uses_the_machines_zone_on_a_desktop_only() {
    let folder = Folder::with(&["time"]);
    // A zone's file that says only that it is 90 minutes ahead, under the abbreviation `OWN`.
    let tzif = [&b"TZif"[..], &[0; 32], &[0, 0, 0, 1, 0, 0, 0, 4, 0, 0, 0x15, 0x18, 0, 0], b"OWN\0"].concat();
    let (copy, link, named) = (folder.aside("copy"), folder.aside("link"), folder.aside("zoneinfo/Japan"));
    std::fs::create_dir(folder.aside("zoneinfo")).unwrap();
    [&copy, &named].iter().for_each(|path| std::fs::write(path, &tzif).unwrap());
    std::os::unix::fs::symlink(&named, &link).unwrap();

    let noon = json!({"time": "2026-07-01T12:00", "duration": "0s"});
    let under = |zone: &str| {
        finish(folder.command(&["call", "time", "add", &noon.to_string()]).env("TZ", zone), b"").json()
    };
    for (zone, offset, name) in [
        ("Asia/Kolkata", "+05:30", "Asia/Kolkata"),
        (":America/New_York", "-04:00", "America/New_York"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "+02:00", "+02:00"),
        ("", "+00:00", "UTC"),
        (&format!(":{}", link.display()), "+09:00", "Japan"),
        (copy.to_str().unwrap(), "+01:30", "+01:30"),
    ] {
        let moment = under(zone);
        assert_eq!(
            json!([moment["time"], moment["timezone"]]),
            json!([format!("2026-07-01T12:00:00{offset}"), name])
        );
    }
    assert_has(under("Mars/Olympus")["error"].as_str().unwrap(), "'Mars/Olympus' is not known");

    let server = Server::start(folder.serve_command("").env("TZ", "Asia/Kolkata")).await;
    eventually("the server is ready", async || server.get("/readyz", "").await.status == 200).await;
    assert_eq!(server.call("acme", "time/now", json!({})).await.expect(200)["timezone"], "UTC");
    folder.write("time.toml", "config.timezone = 'Europe/Paris'");
    assert_eq!(under("Asia/Kolkata")["timezone"], "Europe/Paris");
}

#[test]
fn notes_outlast_the_process_and_stay_with_their_tenant() {
    let folder = Folder::with(&["notes"]);
    folder.write("notes.toml", "allow.keyvalue = true");
    folder.run(&["call", "notes", "save", r#"{"title": "Tea", "text": "Steep it briefly."}"#]);
    let found = |tenant| {
        folder.run(&["call", "notes", "search", r#"{"query": "STEEP"}"#, "--tenant", tenant]).json()["total"]
            .clone()
    };
    assert_eq!([found("default"), found("acme")], [1, 0]);
}
