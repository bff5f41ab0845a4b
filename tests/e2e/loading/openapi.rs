//! OpenAPI documents as plugins. `tests/interop` checks the requests of real documents.

use serde_json::{Value, json};
use toolcell::ErrorKind;

use crate::support::{
    Folder, Reply, Site, assert_fails, assert_has, assert_reports, eventually, finish, names, wasm,
};

fn document(server: &str) -> String {
    let id = json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}]);
    let document = json!({
        "openapi": "3.0.3",
        "servers": [{"url": server}],
        "components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}},
        "security": [{"key": []}],
        "paths": {
            "/repos/{id}": {
                "parameters": id,
                "get": {"operationId": "repos/get", "tags": ["Code repositories"], "summary": "Gets one."},
                "delete": {"operationId": "repos/delete", "tags": ["Code repositories"]},
            },
            "/user": {"get": {"operationId": "getUser", "tags": ["users"]}},
        },
    });
    document.to_string()
}

#[tokio::test]
async fn a_document_has_only_its_sidecars_grants_and_secrets() {
    let (site, folder) = (Site::start().await, Folder::with(&[]));
    folder.write("api.openapi.json", document(&site.url("")));
    let scope = folder.scope().await;
    let catalog = scope.catalog().await;
    assert_eq!(names(&catalog), ["api__getUser", "api__repos_delete", "api__repos_get"]);
    let hints = |operation| catalog.get("api", operation).unwrap().hints();
    assert!(
        hints("repos_get").read_only && hints("repos_delete").destructive && !hints("repos_delete").read_only
    );
    let advice = format!(r#"/api.toml:  [allow] hosts = ["{}"]"#, site.host);
    assert_fails(scope.call("api", "repos_get", json!({"id": "a"})).await, ErrorKind::Denied, &advice);
    assert_fails(scope.call("api", "repos_get", "{}").await, ErrorKind::InvalidArguments, "id");
    assert!(site.targets().is_empty());

    std::fs::write(folder.aside("key"), "open-sesame").unwrap();
    let secret = format!(
        "file = {:?}\nhosts = ['{}']\nas = 'header:X-Key'\nshared = true",
        folder.aside("key"),
        site.host
    );
    let sidecar = format!("approve = 'writes'\nallow.hosts = ['{}']\n[secrets.key]\n{secret}", site.host);
    folder
        .write("api.toml", sidecar)
        .write("tenants/other/api.toml", format!("config.server = '{}'", site.url("/v2")));
    let runtime = folder.runtime().await;
    let [acme, other] = ["acme", "other"].map(|tenant| runtime.scope(tenant, "prod").unwrap());
    assert_has(
        &acme.call("api", "repos_get", json!({"id": "a b"})).await.unwrap().to_string(),
        "GET /repos/a%20b",
    );
    other.call("api", "getUser", "{}").await.unwrap();
    assert_fails(
        acme.call("api", "repos_delete", json!({"id": "a"})).await,
        ErrorKind::ApprovalRequired,
        "approv",
    );
    assert_eq!(site.targets(), ["/repos/a%20b", "/v2/user"]);
    assert_eq!(site.saw("x-key"), ["open-sesame"; 2]);
}

#[tokio::test]
async fn operations_selects_by_name_id_pattern_or_tag_in_any_plugin() {
    let folder = Folder::with(&[]);
    folder.write("API.OpenAPI.YML", document("https://api.example.com"));
    for (selection, expected) in [
        ("['getuser']", &["API__getUser"][..]),
        ("['repos/get', 'users']", &["API__getUser", "API__repos_get"]),
        ("['code repositories']", &["API__repos_delete", "API__repos_get"]),
        ("['*_delete']", &["API__repos_delete"]),
        ("[]", &[]),
    ] {
        let catalog =
            folder.write("api.toml", format!("operations = {selection}")).scope().await.catalog().await;
        assert_eq!((names(&catalog), catalog.diagnostics()), (expected.to_vec(), &[][..]));
    }
    folder.write("api.toml", "operations = ['users']\napprove = ['repos_delete']");
    assert_eq!(names(&folder.scope().await.catalog().await), ["API__getUser"]);
    folder.write("api.toml", "[config]\noperations = ['users']");
    let catalog = folder.scope().await.catalog().await;
    assert_reports(&catalog, "belongs above the first table");
    assert!(catalog.tools().is_empty());

    for (line, words) in [
        ("server = 'api.example.com'", "must start with https://"),
        ("base_url = 'https://api.example.com'", "reads only `server` and `omit`"),
        ("omit = ['id', 'tokn']", "'tokn', which no operation takes"),
    ] {
        assert_reports(
            &folder.write("api.toml", format!("config.{line}")).scope().await.catalog().await,
            words,
        );
    }

    let folder = Folder::with(&["notes"]);
    let catalog = folder.write("notes.toml", "operations = ['list', 'lsit']").scope().await.catalog().await;
    assert_eq!(names(&catalog), ["notes__list"]);
    assert_reports(&catalog, "'lsit', which is no operation's name or tag");
}

#[tokio::test]
async fn a_bad_or_misnamed_document_is_reported() {
    let good = document("https://api.example.com");
    let mut partly: Value = serde_json::from_str(&good).unwrap();
    partly["paths"]["/user"]["get"]["parameters"] = json!([{"$ref": "https://example.com/other.json#/p"}]);
    for (file, content, words, tools) in [
        ("a.openapi.json", partly.to_string().into_bytes(), "'getUser' is left out", 2),
        ("a.openapi.json", good[..60].into(), "line 1", 0),
        ("a.openapi.json", Vec::new(), "it is empty", 0),
        ("a.openapi.json", wasm("notes"), "it is WebAssembly", 0),
        ("a.openapi.yaml", b"openapi: 3.1.0\npaths: {}".into(), "no operation", 0),
        ("a.wasm", good.clone().into(), "not binary WebAssembly", 0),
        ("openapi.json", good.clone().into(), "save it as NAME.openapi.json", 0),
        ("pets.swagger.yaml", good.clone().into(), "save it as pets.openapi.yaml", 0),
        ("pets.openapi.json.txt", good.clone().into(), "save it as pets.openapi.json", 0),
    ] {
        let catalog = Folder::with(&[]).write(file, content).scope().await.catalog().await;
        assert_reports(&catalog, words);
        assert_eq!(catalog.tools().len(), tools, "{words}");
    }
    let catalog = Folder::with(&["notes"]).write("notes.openapi.json", good).scope().await.catalog().await;
    assert_reports(&catalog, "they name the same plugin");
}

#[tokio::test]
async fn a_changed_document_is_reloaded_and_a_broken_one_leaves_the_last() {
    let folder = Folder::with(&[]);
    folder.write("api.openapi.json", document("https://api.example.com"));
    let runtime = folder.builder().watch().build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    assert!(scope.catalog().await.find("api", "getUser").is_some());
    folder.write("api.openapi.json", document("https://api.example.com").replace("getUser", "whoAmI"));
    eventually("it is reloaded", async || scope.catalog().await.find("api", "whoAmI").is_some()).await;
    folder.write("api.openapi.json", r#"{"openapi": "#);
    assert_has(&runtime.reload(&scope).await.to_string(), "last good version stays");
    assert!(scope.catalog().await.find("api", "whoAmI").is_some());
}

#[tokio::test]
async fn a_document_is_stored_as_a_component_is() {
    let (site, folder) = (Site::start().await, Folder::with(&[]));
    let server = folder.serve_with("", &[]).await;
    let put = async |path: &str, body: String| {
        Reply::to(server.request("PUT", &format!("/v1/admin/plugins/{path}"), "").body(body)).await
    };
    put("api", "openapi: 9".to_owned()).await.refuses(422, "invalid_arguments", "version");
    put("api", document(&site.url(""))).await.expect(201);
    put("api/settings", format!("allow.hosts = ['{}']", site.host)).await.expect(200);
    assert_has(&server.call("acme", "api/repos_get", json!({"id": "7"})).await.text, "GET /repos/7");
    let read = server.request("GET", "/v1/admin/plugins/api", "").header("Accept", "application/wasm");
    let read = read.send().await.unwrap();
    assert_eq!(read.headers()["content-type"], "application/vnd.oai.openapi");
    assert_eq!(read.text().await.unwrap(), document(&site.url("")));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_proposed_sidecar_grants_nothing_until_its_lines_are_chosen() {
    let (site, folder) = (Site::start().await, Folder::with(&[]));
    folder.write("api.openapi.json", document(&site.url("")));
    assert_has(&folder.run(&["inspect", "api"]).stdout, "Code repositories (2), users (1)");
    let proposed = folder.run(&["inspect", "api", "--sidecar"]).stdout;
    let call = || finish(folder.command(&["call", "api", "getUser"]).env("KEY", "open-sesame"), b"");
    folder.write("api.toml", &proposed);
    assert_eq!(call().json()["kind"], "denied");
    folder.write("api.toml", proposed.split_once('\n').unwrap().1.replace("# ", ""));
    assert_eq!((call().code, site.saw("x-key")), (0, vec!["open-sesame".to_owned()]));
}

#[tokio::test]
async fn tenants_share_a_documents_entries_and_keep_their_own_grants() {
    let (site, folder) = (Site::start().await, Folder::with(&[]));
    folder.write("api.openapi.json", document(&site.url("")));
    for tenant in ["a", "b"] {
        std::fs::write(folder.aside(tenant), format!("token-of-{tenant}")).unwrap();
        let (hosts, file) = (format!("hosts = ['{}']", site.host), folder.aside(tenant));
        folder.write(
            &format!("tenants/{tenant}/api.toml"),
            format!("allow.{hosts}\n[secrets.key]\n{hosts}\nfile = {file:?}"),
        );
    }
    let runtime = folder.runtime().await;
    let [a, b, other] = ["a", "b", "other"].map(|tenant| runtime.scope(tenant, "prod").unwrap());
    let catalogs = [a.catalog().await, b.catalog().await, other.catalog().await];
    assert!(catalogs.iter().all(|it| std::ptr::eq(it.tools(), catalogs[0].tools())));
    for scope in [&a, &b, &a] {
        scope.call("api", "getUser", "{}").await.unwrap();
    }
    assert_fails(other.call("api", "getUser", "{}").await, ErrorKind::Denied, "hosts");
    assert_eq!(site.saw("authorization"), ["a", "b", "a"].map(|it| format!("Bearer token-of-{it}")));
}

#[tokio::test]
async fn a_model_gets_an_alias_for_a_name_that_its_api_would_refuse() {
    let (site, folder) = (Site::start().await, Folder::with(&[]));
    let names = ["$filter", "filter", "Sent<", "Sent>", "ids[]", "名"];
    let parameter = |name| json!({"name": name, "in": "query", "required": name == "ids[]", "schema": {"type": "integer"}});
    let mut document: Value = serde_json::from_str(&document(&site.url(""))).unwrap();
    document["paths"]["/user"]["get"]["parameters"] = names.map(parameter).into_iter().collect();
    folder
        .write("api.openapi.json", document.to_string())
        .write("api.toml", format!("allow.hosts = ['{}']", site.host));
    let catalog = folder.scope().await.catalog().await;
    let shown = catalog.get("api", "getUser").unwrap().parameters().for_clients();
    let aliases = Vec::from_iter(shown["properties"].as_object().unwrap().keys());
    assert_eq!(aliases[1..5], ["filter", "Sent_lt", "Sent_gt", "ids"]);
    assert!(
        aliases[0].starts_with("filter_") && aliases[5].is_ascii() && shown["required"] == json!(["ids"])
    );

    let arguments = Value::from_iter(aliases.into_iter().zip(["0", "1", "2", "3", "4", "5"]));
    assert_eq!(catalog.dispatch("api__getUser", arguments).await, "hello");
    assert_eq!(catalog.dispatch("api__getUser", json!({"ids[]": 1})).await, "hello");
    assert_eq!(
        catalog.dispatch("api__getUser", json!({"ids[]": 1, "ids": 2})).await["kind"],
        "invalid_arguments"
    );
    let all = "/user?%24filter=0&filter=1&Sent%3C=2&Sent%3E=3&ids%5B%5D=4&%E5%90%8D=5";
    assert_eq!(site.targets(), [all, "/user?ids%5B%5D=1"]);
}

#[tokio::test]
async fn a_secret_takes_the_place_of_an_omitted_token_and_joins_the_callers_cookies() {
    let (site, folder) = (Site::start().await, Folder::with(&[]));
    let mut document: Value = serde_json::from_str(&document(&site.url(""))).unwrap();
    let form = json!({"type": "object", "required": ["token"], "properties": {"token": {}, "text": {}}});
    document["paths"]["/echo"]["post"] = json!({
        "operationId": "echo",
        "parameters": [{"name": "token", "in": "query", "required": true}, {"name": "lang", "in": "cookie"}],
        "requestBody": {"content": {"application/x-www-form-urlencoded": {"schema": form}}},
    });
    folder.write("api.openapi.json", document.to_string());
    assert_has(&folder.run(&["inspect", "api", "--sidecar"]).stdout, r#"# omit = ["token", "body.token"]"#);
    std::fs::write(folder.aside("key"), "sid=open-sesame").unwrap();
    let (hosts, file) = (format!("hosts = ['{}']", site.host), folder.aside("key"));
    let secret = format!("[secrets.key]\n{hosts}\nfile = {file:?}\nas = 'header:Cookie'");
    folder.write(
        "tenants/acme/api.toml",
        format!("config.omit = ['token', 'body.token']\nallow.{hosts}\n{secret}"),
    );
    let runtime = folder.runtime().await;
    let [acme, other] = ["acme", "other"].map(|tenant| runtime.scope(tenant, "prod").unwrap());
    let arguments = json!({"lang": "de", "body": {"text": "open-sesame"}});
    assert_fails(other.call("api", "echo", arguments.clone()).await, ErrorKind::InvalidArguments, "token");
    assert_eq!(acme.call("api", "echo", arguments).await.unwrap().value(), "text=***********");
    assert_eq!(site.saw("cookie"), ["sid=open-sesame; lang=de"]);
}

#[tokio::test]
async fn a_value_spans_segments_only_where_the_document_says_and_never_climbs() {
    let (site, folder) = (Site::start().await, Folder::with(&[]));
    let plain = document(&site.url(""));
    let spanning = plain.replace(r#""in":"path""#, r#""in":"path","allowReserved":true"#);
    for (name, text) in [("plain", plain), ("spanning", spanning)] {
        folder.write(&format!("{name}.openapi.json"), text);
        folder.write(&format!("{name}.toml"), format!("allow.hosts = ['{}']", site.host));
    }
    let scope = folder.scope().await;
    for plugin in ["plain", "spanning"] {
        scope.call(plugin, "repos_get", json!({"id": "a/b..c?"})).await.unwrap();
        for id in ["..", "../admin", r"a\..\b", "%2e%2e/a", "..;/a"] {
            let refused = scope.call(plugin, "repos_get", json!({"id": id})).await;
            assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidArguments, "{id}");
        }
    }
    assert_eq!(site.targets(), ["/repos/a%2Fb..c%3F", "/repos/a/b..c%3F"]);
}
