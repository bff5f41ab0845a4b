//! A data source's files, and the `manual_upload` tool that reads them.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Desk, Tenant, assert_blames, assert_holds};
use crate::support::database::{execute, texts};
use crate::support::{Reply, assert_has};

/// A data source with the tool `files`.
struct Source<'a> {
    tenant: Tenant<'a>,
    id: String,
    tool: String,
}

impl<'a> Source<'a> {
    async fn of(tenant: Tenant<'a>, quota: Option<&str>) -> Self {
        let id = tenant
            .create("data-sources", json!({"name": "docs", "uri": "manual:", "upload_quota": quota}))
            .await;
        let tool = tenant.create("configured-tools", reader(Some(&id))).await;
        Self { tenant, id, tool }
    }

    fn request(&self, method: &str, rest: &str) -> reqwest::RequestBuilder {
        let path = format!("/v1/tenants/{}/envs/prod/data-sources/{}/{rest}", self.tenant.name, self.id);
        self.tenant.desk.server.request(method, &path, "")
    }

    async fn send(&self, method: &str, rest: &str) -> Reply {
        Reply::to(self.request(method, rest)).await
    }

    async fn put(&self, name: &str, content: impl Into<Vec<u8>>) -> Reply {
        Reply::to(self.request("PUT", &format!("files/{name}")).body(content.into())).await
    }

    async fn put_as(&self, name: &str, content_type: &str, content: &[u8]) -> Reply {
        let request = self.request("PUT", &format!("files/{name}")).header("content-type", content_type);
        Reply::to(request.body(content.to_vec())).await
    }

    async fn get(&self, key: &str, offset: u64) -> Reply {
        self.tenant.call("files", json!({"operation": "get", "key": key, "offset": offset})).await
    }
}

fn reader(source: Option<&str>) -> Value {
    json!({"name": "files", "intent": "data_exchange", "data_source_id": source, "body": {"tool_body_type": "manual_upload"}})
}

fn column(items: &Value, key: &str) -> Value {
    items.as_array().unwrap().iter().map(|it| it[key].clone()).collect()
}

#[tokio::test]
async fn files_are_uploaded_listed_downloaded_and_deleted() {
    let desk = Desk::open().await;
    let source = Source::of(desk.of("acme"), None).await;
    source.put("b.csv", "old").await.expect(201);
    assert_holds(
        &source.put("b.csv", "tea,3").await.expect(200),
        json!({"size": 5, "content_type": "text/csv"}),
    );
    for name in ["a_", "ab", "Z", "e%CC%81"] {
        source.put(name, "").await.expect(201);
    }
    let first = source.send("GET", "files?limit=3").await.expect(200);
    let rest =
        source.send("GET", &format!("files?after={}", first["next"].as_str().unwrap())).await.expect(200);
    assert_eq!(
        [&first, &rest].map(|it| column(&it["items"], "name")),
        [json!(["Z", "a_", "ab"]), json!(["b.csv", "é"])]
    );
    let list = async |arguments| source.tenant.call("files", arguments).await.expect(200);
    assert_eq!(
        column(&list(json!({"operation": "list", "prefix": "a_"})).await["objects"], "key"),
        json!(["a_"])
    );
    let token = list(json!({"operation": "list", "limit": 4})).await["continuation_token"].clone();
    let last = list(json!({"operation": "list", "limit": 1, "continuation_token": token})).await;
    assert_eq!((column(&last["objects"], "key"), &last["continuation_token"]), (json!(["é"]), &Value::Null));

    assert_holds(&source.get("é", 0).await.expect(200), json!({"content": "", "next_offset": null}));
    assert_eq!(source.send("GET", "files/b.csv").await.text, "tea,3");
    assert_eq!(source.send("DELETE", "files/b.csv").await.status, 204);
    for method in ["GET", "DELETE"] {
        source.send(method, "files/b.csv").await.expect(404);
    }
    assert_has(&source.get("b.csv", 0).await.text, "has no file 'b.csv'");
    assert_blames(
        &source.tenant.request("POST", "configured-tools", &reader(None)).await,
        &["/data_source_id"],
    );
    let described = desk.server.get("/openapi.json", "").await.expect(200);
    assert!(
        described["paths"]["/v1/tenants/{tenant}/envs/{env}/data-sources/{id}/files/{name}"]["put"]
            .is_object()
    );
}

#[tokio::test]
async fn text_is_read_in_pages_however_it_was_saved_and_the_rest_is_attached() {
    let desk = Desk::open().await;
    let source = Source::of(desk.of("acme"), None).await;
    let text = "é€ a\r\n".repeat(20_000);
    let marked = format!("\u{feff}{text}");
    for (content_type, content) in [
        ("text/plain", text.clone().into_bytes()),
        ("application/octet-stream", marked.clone().into_bytes()),
        ("text/csv", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("text/csv; charset=windows-1252", b"\xe9\x80 a\r\n".repeat(20_000)),
    ] {
        assert!(source.put_as("long", content_type, &content).await.status < 300);
        let (mut pages, mut offset) = (Vec::new(), Some(0));
        while let Some(start) = offset {
            let page = source.get("long", start).await.expect(200);
            pages.push(page["content"].as_str().unwrap().to_owned());
            offset = page["next_offset"].as_u64();
        }
        assert!(pages.len() > 1 && pages.concat() == text, "{content_type}");
        let downloaded = source.request("GET", "files/long").send().await.unwrap().bytes().await.unwrap();
        assert!(downloaded == content);
    }
    source.put("short", "é").await.expect(201);
    for offset in [1, 3, 1 << 40] {
        source.get("short", offset).await.refuses(422, "invalid_arguments", "no character");
    }

    source.put("a.png", [0xff; 90_000]).await.expect(201);
    let path = "/v1/tenants/acme/envs/prod/tools/configured/files?full=true";
    let attached = desk.server.post(path, "", json!({"operation": "get", "key": "a.png"})).await.expect(200);
    assert_holds(&attached["result"], json!({"encoding": "attachment", "size": 90_000}));
    assert_holds(
        &attached["attachments"][0],
        json!({"media_type": "image/png", "data": "/".repeat(120_000)}),
    );
    source.put("big.png", vec![0xff; 5 << 20]).await.expect(201);
    assert_has(&source.get("big.png", 0).await.text, "Download it");
}

#[tokio::test]
async fn a_name_stays_text_and_a_bad_upload_is_refused() {
    let desk = Desk::open().await;
    let source = Source::of(desk.of("acme"), None).await;
    let name = "%22%3B%20a%3D%3Cb%3E%C3%A9.html";
    source.put(name, "<script>").await.expect(201);
    let headers = source.send("GET", &format!("files/{name}")).await.headers;
    assert_eq!(
        headers["content-disposition"],
        format!("attachment; filename=\"__ a__b__.html\"; filename*=UTF-8''{name}")
    );
    assert_eq!(headers["x-content-type-options"], "nosniff");
    for name in ["a%0D%0Ab", "a%00", "..%2Fa", "a%5Cb", "%20", &"a".repeat(256)] {
        assert_blames(&source.put(name, "x").await, &["/name"]);
        source.send("GET", &format!("files/{name}")).await.expect(404);
    }
    for content_type in ["csv", "multipart/form-data; boundary=x"] {
        assert_blames(&source.put_as("a", content_type, b"x").await, &["/content_type"]);
    }
    source.put("full", vec![0; 16 << 20]).await.expect(201);
    source.put("over", vec![0; (16 << 20) + 1]).await.refuses(413, "invalid_arguments", "16");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quota_holds_while_two_servers_take_uploads_at_once() {
    let desk = Desk::open().await;
    let (source, second) = (Source::of(desk.of("acme"), Some("5000B")).await, desk.another_server().await);
    let uploads = (0..24).map(|index| {
        let path = format!("/v1/tenants/acme/envs/prod/data-sources/{}/files/{index}", source.id);
        Reply::to([&desk.server, &second][index % 2].request("PUT", &path, "").body(vec![b'x'; 1000]))
    });
    let mut statuses = Vec::from_iter(join_all(uploads).await.iter().map(|it| it.status));
    let stored = statuses.iter().position(|it| *it == 201).unwrap().to_string();
    statuses.sort_unstable();
    assert_eq!(statuses, [[201; 5].as_slice(), &[413; 19]].concat());
    assert_holds(&source.send("GET", "quota").await.expect(200), json!({"used": 5000, "available": 0}));
    source.put(&stored, [b'y'; 1001]).await.refuses(413, "denied", "upload_quota");
    source.put(&stored, [b'y'; 999]).await.expect(200);
    source.put("last", "z").await.expect(201);
}

#[tokio::test]
async fn a_tenants_quota_covers_all_of_its_data_sources() {
    let desk = Desk::open().await;
    let (first, second) = (Source::of(desk.of("acme"), None).await, Source::of(desk.of("acme"), None).await);
    let neighbour = Source::of(desk.of("globex"), None).await;
    first.put("a", "x").await.expect(201);
    execute(&desk.database, "UPDATE uploads SET size = 1073741823").await;
    second.put("b", "xy").await.refuses(413, "denied", "tenant's quota");
    second.put("b", "x").await.expect(201);
    neighbour.put("c", "xy").await.expect(201);

    // The names are made by the database, each kind in its own way.
    let name = if desk.database.starts_with("sqlite:") { "CAST(n AS BLOB)" } else { "int4send(n)" };
    let fill = format!(
        "WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 9998) \
         INSERT INTO uploads (source, tenant, env, name, size, content_type, charset, sha256, updated_ms, content) \
         SELECT source, tenant, env, {name}, size, content_type, charset, sha256, 0, content \
         FROM uploads, counter WHERE tenant = 'globex'"
    );
    execute(&desk.database, &fill).await;
    neighbour.put("d", "").await.expect(201);
    neighbour.put("e", "").await.refuses(413, "denied", "10000 files");
    neighbour.put("d", "larger").await.expect(200);
}

#[tokio::test]
async fn files_are_their_data_sources_alone_and_go_with_it() {
    let desk = Desk::open().await;
    let (source, neighbour) =
        (Source::of(desk.of("acme"), None).await, Source::of(desk.of("globex"), None).await);
    source.put("a", "ours").await.expect(201);
    neighbour.put("b", "theirs").await.expect(201);
    assert_has(&neighbour.get("a", 0).await.text, "has no file");
    let foreign = Source { tenant: desk.of("globex"), id: source.id.clone(), tool: String::new() };
    for (method, rest) in [("GET", "files"), ("GET", "files/a"), ("PUT", "files/a"), ("DELETE", "files/a")] {
        foreign.send(method, rest).await.expect(404);
    }
    assert_blames(
        &foreign.tenant.request("POST", "configured-tools", &reader(Some(&source.id))).await,
        &["/data_source_id"],
    );

    let path = format!("data-sources/{}", source.id);
    source.tenant.request("PUT", &path, &json!({"name": "renamed", "uri": "manual:"})).await.expect(200);
    assert_eq!(source.get("a", 0).await.expect(200)["content"], "ours");
    for path in [format!("configured-tools/{}", source.tool), path] {
        assert_eq!(source.tenant.request("DELETE", &path, &Value::Null).await.status, 204);
    }
    assert_eq!(texts(&desk.database, "SELECT tenant FROM uploads").await, ["globex"]);
}

#[tokio::test]
async fn a_backup_has_the_files() {
    let desk = Desk::open().await;
    Source::of(desk.of("acme"), None).await.put("a", "kept").await.expect(201);
    let copy = desk.folder.aside("copy.db");
    let backup = desk.folder.run(&["backup", "--database", &desk.database, copy.to_str().unwrap()]);
    if desk.database.starts_with("sqlite:") {
        let copy = format!("sqlite:{}", copy.display());
        assert_eq!(texts(&copy, "SELECT CAST(content AS TEXT) FROM uploads").await, ["kept"]);
    } else {
        assert_has(&backup.stderr, "pg_dump");
    }
}

#[tokio::test]
async fn the_operator_sets_the_tenants_quota() {
    let mut desk = Desk::open().await;
    let settings = "delivery.upload_quota = '2KiB'";
    desk.server = desk.folder.serve_with(settings, &["--database", &desk.database]).await;
    let source = Source::of(desk.of("acme"), Some("1GiB")).await;
    source.put("a", [0; 2049]).await.refuses(413, "denied", "2 KiB");
    source.put("a", [0; 2048]).await.expect(201);
}

#[tokio::test]
async fn apply_deletes_no_files_unless_it_prunes() {
    let desk = Desk::open().await;
    let apply = |name: &str, flags: &[&str]| {
        let file = desk.folder.aside("tools.json");
        std::fs::write(&file, json!({"data_sources": [{"name": name, "uri": "manual:"}]}).to_string())
            .unwrap();
        desk.run(&[&["apply", file.to_str().unwrap()], flags].concat())
    };
    assert_eq!([apply("Doc", &[]).code, apply("Docs", &[]).code], [0, 0]);
    let listed = desk.server.request("GET", "/v1/tenants/acme/envs/prod/data-sources", "");
    let id = Reply::to(listed).await.expect(200)["items"][0]["id"].as_str().unwrap().to_owned();
    let source = Source { tenant: desk.of("acme"), id, tool: String::new() };
    source.put("a.txt", "kept").await.expect(201);
    assert_has(&apply("Manuals", &[]).stderr, "'Docs', whose uploaded files would be deleted");
    assert_eq!(source.send("GET", "files/a.txt").await.text, "kept");
    assert_eq!(apply("Manuals", &["--prune"]).code, 0);
    source.send("GET", "files/a.txt").await.expect(404);
}
