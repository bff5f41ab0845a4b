//! Grants by method and path, for requests and for secrets.

use std::fs;

use serde_json::json;
use toolcell::ErrorKind;

use crate::support::{Folder, Site, assert_fails, eventually};

#[tokio::test]
async fn a_request_must_match_in_method_and_in_whole_segments_of_its_normalised_path() {
    let (site, folder) = (Site::start().await, Folder::with(&["granted"]));
    let hosts = ["GET HOST/repos/acme/*", "post HOST/repos/acme/app/issues", "HOST/redirect"];
    let scope = folder
        .write("granted.toml", format!("allow.hosts = {hosts:?}").replace("HOST", &site.host))
        .scope()
        .await;
    let send = async |method, path: &str| {
        scope.call("granted", "request", json!({"url": site.url(path), "method": method})).await
    };
    for (method, path, arrives_as) in [
        ("GET", "/repos/acme/app", "/repos/acme/app"),
        ("GET", "/repos/acme/app/pulls?q=../../x", "/repos/acme/app/pulls?q=../../x"),
        ("POST", "/repos/acme/app/issues", "/repos/acme/app/issues"),
    ] {
        assert_eq!(send(method, path).await.unwrap().value()["body"], format!("{method} {arrives_as}"));
    }
    let before = site.saw("host").len();
    for (method, path) in [
        ("DELETE", "/repos/acme/app"),
        ("POST", "/repos/acme/app/issues/1"),
        ("GET", "/repos/acme-evil/app"),
        ("GET", "/repos/ACME/app"),
        ("GET", "/repos/other?/repos/acme/app"),
    ] {
        let refused = send(method, path).await.expect_err(path);
        assert_eq!(refused.kind(), ErrorKind::Denied, "{path}: {refused}");
    }
    // The SDK's client refuses dots in a path, so these go straight through wasi:http.
    for path in
        ["../other", "%2e%2E/other", "..%2Fother", "..;/other", "..%5cother", "%252e%252e/other", "x/../app"]
    {
        let _ = scope
            .call("granted", "abandon", json!({"url": site.url(&format!("/repos/acme/{path}")), "count": 1}))
            .await;
    }
    eventually("the last has arrived", async || site.targets().len() > before).await;
    assert_eq!(site.targets()[before..], ["/repos/acme/app"]);
    assert_fails(
        send("GET", &format!("/redirect?{}", site.url("/repos/other"))).await,
        ErrorKind::Denied,
        "/repos/other",
    );
}

#[tokio::test]
async fn a_secret_goes_only_with_the_requests_that_its_hosts_name() {
    let (site, folder) = (Site::start().await, Folder::with(&["granted"]));
    fs::write(folder.aside("token"), "s3cret&=+ 7").unwrap();
    let secret = |name, method, scheme| {
        let file = folder.aside("token");
        format!(
            "[secrets.{name}]\nfile = {file:?}\nhosts = ['{method} {}/repos/acme/*']\nas = '{scheme}'\n",
            site.host
        )
    };
    let sidecar = format!(
        "allow.hosts = ['{}']\n{}{}",
        site.host,
        secret("a", "GET", "bearer"),
        secret("b", "PUT", "query:key")
    );
    let scope = folder.write("tenants/acme/granted.toml", sidecar).scope().await;
    let send = async |method, path| {
        let reply = scope.call("granted", "request", json!({"url": site.url(path), "method": method})).await;
        reply.unwrap().value()["body"].as_str().unwrap().to_owned()
    };
    send("GET", "/repos/acme/app").await;
    send("GET", "/repos/other/app").await;
    assert_eq!(send("POST", "/repos/acme/app").await, "POST /repos/acme/app");
    let mirrored = send("PUT", "/repos/acme/app?page=2&key=mine").await;
    assert_eq!(site.saw("authorization"), ["Bearer s3cret&=+ 7", "", "", ""]);
    assert_eq!(site.targets()[3], "/repos/acme/app?page=2&key=s3cret%26%3D%2B%207");
    assert!(mirrored.contains("page=2") && !mirrored.contains("s3cret"), "{mirrored}");
}
